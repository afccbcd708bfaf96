//! Breakpoints, watchpoints and the stop at a NaN, and whether a step meets one.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_kernel::Point;
use warpscope_shader::Shader;

use crate::effects::Bytes;
use crate::expression::{Binder, Expression, Node, parse};
use crate::recording::{Recording, Step};
use crate::search::Focus;
use crate::target::Target;
use crate::{Debugger, Error, Reason, Result, Stop, invalid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Breakpoint {
    pub id: u32,
    /// Where it was bound, which is later than asked if that line has no code.
    pub line: u32,
}

pub(crate) struct LineStop {
    id: u32,
    description: String,
    pub condition: Option<Expression>,
    /// Its statement in each shader that has one.
    statements: Vec<(Arc<Shader>, u32)>,
}

impl LineStop {
    pub fn statement_in(&self, shader: &Arc<Shader>) -> Option<u32> {
        self.statements.iter().find(|(own, _)| Arc::ptr_eq(own, shader)).map(|it| it.1)
    }
}

pub(crate) struct Watchpoint {
    pub id: u32,
    pub element: String,
    pub bytes: Bytes,
    /// Shared memory lives only as long as its unit, which is this dispatch's and workgroup's.
    pub unit: Option<(usize, u64)>,
}

#[derive(Default)]
pub(crate) struct Stops {
    last_id: u32,
    pub breakpoints: Vec<LineStop>,
    pub watchpoints: Vec<Watchpoint>,
    pub at_nan: bool,
    /// The conditions by breakpoint and point, as bound for one dispatch.
    bound: (usize, FxHashMap<(u32, Point), Option<Node>>),
}

impl Debugger {
    /// With no file, it is that of the current statement. Of several statements on the line, it is
    /// at the first.
    pub fn add_breakpoint(
        &mut self,
        file: Option<&str>,
        line: u32,
        condition: Option<&str>,
    ) -> Result<Breakpoint> {
        let file = file.map_or_else(|| self.frames()[0].span.file.path.clone(), str::to_owned);
        let mut found = Vec::new();
        for target in self.targets_with(&file)? {
            found.extend(statement_from(&target, &file, line).map(|it| (it, target)));
        }
        let Some(line) = found.iter().map(|((line, _), _)| *line).min() else {
            return invalid(format!("{file} has no code that runs on line {line} or after it"));
        };
        found.retain(|((own, _), _)| *own == line);
        let text = condition.map(str::trim).filter(|text| !text.is_empty());
        let condition = text.map(parse).transpose()?;
        if let Some(condition) = &condition {
            let points = found
                .iter()
                .flat_map(|((_, it), target)| target.points_of(*it).map(move |at| (target, at)));
            let bound =
                points.map(|(target, at)| Binder { target, point: Some(at) }.condition(condition));
            bound.reduce(Result::or).transpose()?;
        }
        self.stops.last_id += 1;
        let when = text.map_or(String::new(), |text| format!(" if {text}"));
        self.stops.breakpoints.push(LineStop {
            id: self.stops.last_id,
            description: format!("at {file}:{line}{when}"),
            condition,
            statements: found
                .iter()
                .map(|((_, it), target)| (target.compiled.shader.clone(), *it))
                .collect(),
        });
        Ok(Breakpoint { id: self.stops.last_id, line })
    }

    /// The first dispatch of each shader that has code in a file.
    fn targets_with(&mut self, file: &str) -> Result<Vec<Arc<Target>>> {
        let (mut seen, mut targets) = (FxHashSet::default(), Vec::new());
        for index in 0..self.replay.dispatches.len() {
            let shader = &self.replay.dispatch(index).shader;
            let listing = format!("{}.listing", shader.name);
            let paths = || shader.sources.files.iter().map(|file| &file.path).chain([&listing]);
            if seen.insert(Arc::as_ptr(shader)) && paths().any(|path| is_same_file(path, file)) {
                targets.push(self.target_of(index)?);
            }
        }
        if targets.is_empty() {
            invalid(format!("no shader here has a file {file}"))
        } else {
            Ok(targets)
        }
    }

    /// The expression's indices are evaluated now, for the chosen invocation.
    pub fn add_watchpoint(&mut self, expression: &str) -> Result<u32> {
        let bytes =
            self.evaluate(expression, 0)?.place.bytes().ok_or_else(|| unwatchable(expression))?;
        Ok(self.watch(expression, bytes))
    }

    pub(crate) fn watch(&mut self, element: &str, bytes: Bytes) -> u32 {
        let unit =
            bytes.memory.is_none().then_some((self.target.index, self.recording.groups.start));
        self.stops.last_id += 1;
        let (id, element) = (self.stops.last_id, element.trim().to_owned());
        self.stops.watchpoints.push(Watchpoint { id, element, bytes, unit });
        id
    }

    /// Returns whether there was a breakpoint or a watchpoint with this id.
    pub fn remove(&mut self, id: u32) -> bool {
        let Stops { breakpoints, watchpoints, .. } = &mut self.stops;
        breakpoints.extract_if(.., |it| it.id == id).count()
            + watchpoints.extract_if(.., |it| it.id == id).count()
            > 0
    }

    pub fn stop_at_nan(&mut self, is_on: bool) {
        self.stops.at_nan = is_on;
    }

    /// The id of each breakpoint and watchpoint, and a line about it.
    pub fn stops(&self) -> Vec<(u32, String)> {
        let Stops { breakpoints, watchpoints, .. } = &self.stops;
        let lines = breakpoints
            .iter()
            .map(|it| (it.id, format!("breakpoint {} {}", it.id, it.description)));
        let elements = watchpoints
            .iter()
            .map(|it| (it.id, format!("watchpoint {} on `{}`", it.id, it.element)));
        let mut all: Vec<_> = lines.chain(elements).collect();
        all.sort();
        all
    }

    /// Whether to stop before the step at the cursor. It chooses an invocation that is the cause.
    pub(crate) fn hit(&mut self, focus: &Focus) -> Option<Stop> {
        let here = self.moment();
        let test = Test {
            target: &self.target,
            recording: &self.recording,
            step: self.recording.current()?,
            focus,
        };
        let (reason, positions) = (self.stops.breakpoint(&test))
            .or_else(|| self.stops.watchpoint(&test))
            .or_else(|| self.stops.nan(&test))?;
        let preferred = focus.position_in(here).unwrap_or(here.position);
        self.position = if positions.contains(&preferred) { preferred } else { positions[0] };
        let text = match reason {
            Reason::Breakpoint(id) => format!("breakpoint {id}"),
            Reason::Watchpoint(id) => {
                format!("watchpoint {id}: this stores {}", self.watched_store(id)?)
            }
            _ => format!("this stores a NaN to `{}`", self.nan_store()?),
        };
        let is_conditional =
            |it: &LineStop| reason == Reason::Breakpoint(it.id) && it.condition.is_some();
        let is_selective = !matches!(reason, Reason::Breakpoint(_))
            || self.stops.breakpoints.iter().any(is_conditional);
        Some(match positions.len() {
            count @ 2.. if is_selective => {
                Stop::new(reason, format!("{text} (one of {count} invocations)"))
            }
            _ => Stop::new(reason, text),
        })
    }

    /// Such as `data[3] = 5`.
    fn watched_store(&self, id: u32) -> Option<String> {
        let bytes = &self.stops.watchpoints.iter().find(|it| it.id == id)?.bytes;
        let step = self.recording.current()?;
        let (effect, lane, _) =
            step.writers(bytes).find(|it| Some(it.1) == step.lane(self.position))?;
        let access = effect.described(&self.target).access(lane);
        Some(format!("{} = {}", access.element, access.value))
    }

    fn nan_store(&self) -> Option<String> {
        let step = self.recording.current()?;
        let lane = step.lane(self.position)?;
        let effect = step.effects.iter().find(|effect| effect.nan.contains(lane))?;
        Some(effect.described(&self.target).element(lane))
    }
}

pub(crate) fn unwatchable(expression: &str) -> Error {
    Error::Invalid(format!(
        "`{}` is not in a buffer, an image or shared memory; for a local variable, give a \
         breakpoint a condition",
        expression.trim()
    ))
}

/// One step, being tested.
struct Test<'a> {
    target: &'a Target,
    recording: &'a Recording,
    step: &'a Step,
    focus: &'a Focus,
}

/// The positions that cause a stop. There is at least one.
type Hit = (Reason, Vec<u32>);

impl Test<'_> {
    fn unit(&self) -> (usize, u64) {
        (self.target.index, self.recording.groups.start)
    }

    fn hit(&self, reason: Reason, positions: impl Iterator<Item = u32>) -> Option<Hit> {
        let positions: Vec<_> = positions.filter(|&it| self.focus.admits(it)).collect();
        (!positions.is_empty()).then_some((reason, positions))
    }
}

impl Stops {
    pub fn only_at(shader: &Arc<Shader>, statement: u32) -> Self {
        let statements = vec![(shader.clone(), statement)];
        let breakpoint =
            LineStop { id: 0, description: String::new(), condition: None, statements };
        Self { breakpoints: vec![breakpoint], ..Self::default() }
    }

    fn breakpoint(&mut self, test: &Test<'_>) -> Option<Hit> {
        let &Test { target, recording, step, focus } = test;
        if std::mem::replace(&mut self.bound.0, target.index) != target.index {
            self.bound.1.clear();
        }
        let is_here =
            |it: &&LineStop| it.statement_in(&target.compiled.shader) == Some(step.point.statement);
        self.breakpoints.iter().filter(|it| !step.resumes && is_here(it)).find_map(|breakpoint| {
            let (reason, all) = (Reason::Breakpoint(breakpoint.id), step.positions(&step.lanes));
            let Some(condition) = &breakpoint.condition else {
                let counts = |&it: &u32| focus.stops_plainly(step.point.statement, test.unit(), it);
                return test.hit(reason, all.filter(counts));
            };
            let bind = || Binder { target, point: Some(step.point) }.condition(condition).ok();
            let condition =
                self.bound.1.entry((breakpoint.id, step.point)).or_insert_with(bind).as_ref()?;
            test.hit(reason, all.filter(|&it| condition.holds(&recording.view(it))))
        })
    }

    fn watchpoint(&self, test: &Test<'_>) -> Option<Hit> {
        let mut live =
            self.watchpoints.iter().filter(|it| it.unit.is_none_or(|unit| unit == test.unit()));
        live.find_map(|watchpoint| {
            let writers = test.step.writers(&watchpoint.bytes);
            test.hit(
                Reason::Watchpoint(watchpoint.id),
                writers.map(|it| test.step.first_lane + it.1 as u32),
            )
        })
    }

    fn nan(&self, test: &Test<'_>) -> Option<Hit> {
        let mut effects = test.step.effects.iter().filter(|_| self.at_nan);
        effects.find_map(|effect| test.hit(Reason::Nan, test.step.positions(&effect.nan)))
    }
}

/// The line and number of the statement that covers a line, or else of the next one that can run.
fn statement_from(target: &Target, file: &str, line: u32) -> Option<(u32, u32)> {
    let statements = &target.compiled.info.statements;
    let paths: FxHashSet<&str> = statements.iter().map(|it| it.span.file.path.as_str()).collect();
    let paths: Vec<_> = paths.into_iter().filter(|path| is_same_file(path, file)).collect();
    let spans = target.points().map(|point| (&target.statement(point).span, point.statement));
    let last_line = |span: &warpscope_shader::Span| {
        span.line + span.text().map_or(0, |it| it.matches('\n').count()) as u32
    };
    let later =
        spans.filter(|(span, _)| paths.contains(&&*span.file.path) && last_line(span) >= line);
    // In a listing the instructions of a line run from the inside out, so the first that runs counts.
    let order = |(span, number): &(&warpscope_shader::Span, u32)| {
        let is_listed = statements[*number as usize].instruction.is_some();
        (span.line != line, span.line, if is_listed { 0 } else { span.column })
    };
    later.min_by_key(order).map(|(span, number)| (span.line, number))
}

/// `given` may be any path to the file, or the end of its own.
fn is_same_file(own: &str, given: &str) -> bool {
    let canonical = |path: &str| Path::new(path).canonicalize().ok();
    Path::new(own).ends_with(given)
        || canonical(own).is_some_and(|own| Some(own) == canonical(given))
}
