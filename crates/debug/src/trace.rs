//! Whole stories: one invocation's path, and the stores to one element.

use warpscope_findings::Invocation;
use warpscope_kernel::{Class, Point, Symbol, Target as Accessed};
use warpscope_shader::Layout;

use crate::datum::MOST_SCALARS;
use crate::debugger::Moment;
use crate::effects::{Bytes, Described};
use crate::expression::{Binder, parse};
use crate::names::place_of;
use crate::place::{Home, Place};
use crate::recording::Step;
use crate::replay::written_by;
use crate::stops::unwatchable;
use crate::{Access, Datum, Debugger, Direction, Error, Frame, Reason, Result};

#[derive(Clone, Debug)]
pub struct InvocationPath {
    pub steps: Vec<PathStep>,
    /// Why the steps end before the invocation does.
    pub cut: Option<Cut>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cut {
    /// There are more than were asked for.
    Limit,
    Incomplete(String),
}

/// A statement that makes calls comes again after them, if it then loads or stores.
#[derive(Clone, Debug)]
pub struct PathStep {
    pub frame: Frame,
    /// How many calls it is in.
    pub depth: usize,
    /// How many invocations of the subgroup run it together.
    pub active: u32,
    /// The variables that it assigned, as it left them.
    pub values: Vec<(String, Datum)>,
    pub loads: Vec<Access>,
    pub stores: Vec<Access>,
}

#[derive(Clone, Debug)]
pub struct History {
    pub initial: Datum,
    pub writers: Vec<Writer>,
    /// What it holds in the end, unless the writers are cut short.
    pub last: std::result::Result<Datum, Cut>,
}

#[derive(Clone, Debug)]
pub struct Writer {
    /// The label of the dispatch or transfer, and its file and line.
    pub step: String,
    pub place: Option<(String, u32)>,
    /// `None` for a copy, a fill or the host.
    pub store: Option<Store>,
    /// The element that was asked for, or the part of it that was stored.
    pub access: Access,
    /// Its position among the workload's steps.
    order: usize,
}

#[derive(Clone, Debug)]
pub struct Store {
    /// From 1.
    pub dispatch: usize,
    pub invocation: Invocation,
    pub frame: Frame,
    /// The variables that the statement names, as they were before it, and what it loaded.
    pub operands: Vec<(String, Datum)>,
    pub loads: Vec<Access>,
}

/// A caller's variable, which the call at this point has assigned through a pointer.
type Lent = (Point, String, Place);

impl Debugger {
    /// Follows the chosen invocation from where it stands, for up to `limit` steps.
    pub fn path(&mut self, limit: usize) -> Result<InvocationPath> {
        let (mut steps, mut lent) = (Vec::new(), Vec::new());
        let cut = loop {
            let stop = self.find_ahead()?;
            self.end_calls(&mut lent, &mut steps, stop.is_none());
            match stop {
                Some(stop) if stop.reason == Reason::Finished => break None,
                Some(stop) => break Some(Cut::Incomplete(stop.text)),
                None if steps.len() >= limit => break Some(Cut::Limit),
                None => steps.extend(self.take_step(&mut lent)?),
            }
            self.allow_windows();
        };
        let cut = if steps.len() > limit { Some(Cut::Limit) } else { cut };
        steps.truncate(limit);
        Ok(InvocationPath { steps, cut })
    }

    /// A statement that ends with its call has no step after that. It gets one here, if the call
    /// assigned its variables.
    fn end_calls(&self, lent: &mut Vec<Lent>, steps: &mut Vec<PathStep>, goes_on: bool) {
        let symbols = &self.target.function().symbols;
        let next = self.recording.current().filter(|_| goes_on);
        let open = next.iter().flat_map(|it| symbols.stack(it.point).skip((!it.resumes).into()));
        let open: Vec<_> = open.collect();
        let mut ended: Vec<_> = lent.extract_if(.., |it| !open.contains(&it.0)).collect();
        ended.sort_by_key(|it| std::cmp::Reverse(it.0.call));
        for variables in ended.chunk_by(|a, b| a.0 == b.0) {
            let depth = symbols.stack(variables[0].0).count() - 1;
            let Some(call) = steps.iter().rfind(|it| it.depth == depth) else { continue };
            let values = variables.iter().map(|(_, name, place)| (name.clone(), self.read(place)));
            let (values, loads, stores) = (values.collect(), Vec::new(), Vec::new());
            steps.push(PathStep { values, loads, stores, ..call.clone() });
        }
    }

    /// Whether a step follows a call, and gives the chosen invocation's `out` arguments their values.
    pub(crate) fn copies_out(&self, step: &Step) -> bool {
        let text = self.target.statement(step.point).span.text().unwrap_or_default();
        let arguments = text.split_once('(').map_or("", |(_, rest)| rest);
        let is_argument = |symbol: &Symbol| {
            let mut words = arguments.split(|c: char| !c.is_alphanumeric() && c != '_');
            words.any(|word| word == symbol.source.name)
        };
        let locals = &self.target.function().symbols.calls[step.point.call as usize].locals;
        let lane = (self.position - step.first_lane) as usize;
        step.resumes
            && self.effects(step, lane).any(|effect| {
                self.assigned(locals.iter().filter(|it| is_argument(it)), &effect, lane).is_some()
            })
    }

    /// Runs the step at the cursor, which is the chosen invocation's. `None` if it only ends a
    /// statement and has nothing to show.
    fn take_step(&mut self, lent: &mut Vec<Lent>) -> Result<Option<PathStep>> {
        let step = self.recording.current().expect("the cursor is at a step");
        let (point, resumes, lane) =
            (step.point, step.resumes, (self.position - step.first_lane) as usize);
        let grid = &self.recording.grid;
        let subgroup = |position: u32| {
            (
                position / grid.geometry.stride,
                position % grid.geometry.stride / grid.geometry.subgroup_size,
            )
        };
        let active =
            step.positions(&step.lanes).filter(|&it| subgroup(it) == subgroup(self.position));
        self.note_assignments(step, lane, lent);
        let assigned: Vec<_> = lent.extract_if(.., |it| it.0 == point).collect();
        let mut taken = PathStep {
            frame: self.frame(point),
            depth: self.target.function().symbols.stack(point).count() - 1,
            active: active.count() as u32,
            values: Vec::new(),
            loads: self.accesses(step, lane, false),
            stores: self.accesses(step, lane, true),
        };
        self.advance(Direction::Forward)?;
        taken.values =
            assigned.into_iter().map(|(_, name, place)| (name, self.read(&place))).collect();
        let is_empty = taken.values.is_empty() && taken.loads.is_empty() && taken.stores.is_empty();
        Ok(Some(taken).filter(|_| !(resumes && is_empty)))
    }

    /// Adds what a step assigns, by the names that its own function and each caller have for it.
    fn note_assignments(&self, step: &Step, lane: usize, all: &mut Vec<Lent>) {
        let symbols = &self.target.function().symbols;
        for effect in self.effects(step, lane) {
            for point in symbols.stack(step.point) {
                let globals = symbols.globals.iter().filter(|_| point == step.point);
                let known = symbols.calls[point.call as usize].locals.iter().chain(globals);
                let Some((name, place)) = self.assigned(known, &effect, lane) else { continue };
                all.retain(|it| (it.0, &it.1) != (point, &name));
                all.push((point, name, place));
            }
        }
    }

    fn read(&self, place: &Place) -> Datum {
        Datum::read(place, &self.recording.view(self.position))
    }

    fn effects<'a>(&'a self, step: &'a Step, lane: usize) -> impl Iterator<Item = Described<'a>> {
        let own = step.effects.iter().filter(move |effect| effect.lanes.contains(lane));
        own.map(|effect| effect.described(&self.target))
    }

    /// A lane's loads or stores of memory that is not private, each once.
    fn accesses(&self, step: &Step, lane: usize, writes: bool) -> Vec<Access> {
        let is_wanted = |it: &Described<'_>| {
            it.marked.writes == writes && it.access.class != Class::Private && !it.is_declined(lane)
        };
        let mut all = Vec::new();
        for access in self.effects(step, lane).filter(is_wanted).map(|it| it.access(lane)) {
            all.extend(Some(access).filter(|access| !all.contains(access)));
        }
        all
    }

    /// The variable that a store assigns, if it is one of these. Of a large array it is the element.
    fn assigned<'a>(
        &self,
        mut known: impl Iterator<Item = &'a Symbol>,
        effect: &Described<'_>,
        lane: usize,
    ) -> Option<(String, Place)> {
        let (Accessed::Variable(variable), Class::Private) =
            (effect.access.target, effect.access.class)
        else {
            return None;
        };
        let (function, shape) = (self.target.function(), effect.access.memory()?);
        let symbol = known.find(|it| it.variable == variable)?;
        let (name, whole) = (symbol.source.name.clone(), place_of(function, symbol));
        if whole.layout.size() <= 2 * MOST_SCALARS as u64 || shape.indices.is_empty() {
            return Some((name, whole));
        }
        let element = effect.element(lane);
        let path = &element[element.find(['[', '.'])?..];
        let (offset, layout) = whole.layout.find(path).ok()?;
        Some((name + path, Place::new(whole.home, whole.offset + offset, &layout)))
    }

    /// Up to `limit` stores to an element, over all the work. One of shared memory is the chosen
    /// workgroup's. The debugger is used up, since it has gone everywhere.
    pub fn history(mut self, element: &str, limit: usize) -> Result<History> {
        let place = self.find_element(element)?;
        let bytes = place.bytes().ok_or_else(|| unwatchable(element))?;
        let start = Moment { step: 0, ..self.moment() };
        let initial = self.go_to_start(start, &place)?;
        self.watch(element, bytes.clone());
        let (mut writers, mut cut) = (Vec::new(), None);
        self.is_fresh = true;
        while cut.is_none()
            && let Some(stop) = self.next_stop(Direction::Forward)?
        {
            self.is_fresh = false;
            self.allow_windows();
            writers.extend(self.stores_here(element, (&bytes, &place)));
            cut = (stop.reason == Reason::Paused).then_some(Cut::Incomplete(stop.text));
            cut = cut.or((writers.len() > limit).then_some(Cut::Limit));
        }
        let reached = writers.last().map(|it| it.order).filter(|_| cut.is_some());
        writers.extend(self.transfers(
            element,
            (&bytes, &place),
            reached.unwrap_or(self.replay.steps.len()),
        )?);
        writers.sort_by_key(|writer| writer.order);
        let last = match cut.or((writers.len() > limit).then_some(Cut::Limit)) {
            Some(cut) => Err(cut),
            None => Ok(self.go_to_end(start).map(|()| self.read(&place))?),
        };
        writers.truncate(limit);
        Ok(History { initial, writers, last })
    }

    /// Its names are those of the chosen dispatch, or else of the first that has them.
    fn find_element(&mut self, element: &str) -> Result<Place> {
        let (expression, mut refusal) = (parse(element)?, None);
        for dispatch in std::iter::once(self.target.index).chain(0..self.replay.dispatches.len()) {
            let target = self.target_of(dispatch)?;
            let term = Binder { target: &target, point: None }.term(&expression);
            match term.and_then(|term| term.place(&self.recording.view(self.position))) {
                Ok(place)
                    if dispatch == self.target.index || !matches!(place.home, Home::Shared) =>
                {
                    return Ok(place);
                }
                Ok(_) => {}
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        Err(Error::Invalid(format!(
            "`{element}`: {}",
            refusal.expect("the chosen dispatch refused it")
        )))
    }

    /// Goes to where a place has its first value, and gives that.
    fn go_to_start(&mut self, unit: Moment, place: &Place) -> Result<Datum> {
        if matches!(place.home, Home::Shared) {
            self.visit(unit)?;
            return Ok(self.read(place));
        }
        self.replay.seek_step(0)?;
        let initial = self.read(place);
        let dispatch = crate::debugger::first_with_work(&mut self.replay)?;
        self.visit(Moment { dispatch, group: 0, step: 0, position: 0 })?;
        Ok(initial)
    }

    fn stores_here(&self, element: &str, (bytes, place): (&Bytes, &Place)) -> Vec<Writer> {
        let (Some(step), origin) =
            (self.recording.current(), &self.replay.step(self.target.index).origin)
        else {
            return Vec::new();
        };
        // The bytes of one channel are those of its whole texel.
        let is_channel = matches!(place.home, Home::Image(..)) && !place.offset.is_multiple_of(16);
        let writer = |(effect, lane, address): (&crate::effects::Effect, usize, u32)| {
            let (effect, position) =
                (effect.described(&self.target), step.first_lane + lane as u32);
            let part = effect.part(lane, address, (bytes, &place.layout)).filter(|_| !is_channel);
            let whole =
                |value| Access { element: element.to_owned(), value, is_out_of_bounds: false };
            let store = Store {
                dispatch: self.target.index + 1,
                invocation: self.recording.grid.invocation(self.recording.groups.start, position),
                frame: self.frame(step.point),
                operands: self.operands(step.point, position),
                loads: self.accesses(step, lane, false),
            };
            Writer {
                step: origin.label.clone(),
                place: origin.place.clone(),
                store: Some(store),
                access: part.map_or_else(|| effect.access(lane), whole),
                order: self.replay.dispatches[self.target.index],
            }
        };
        step.writers(bytes).map(writer).collect()
    }

    /// The private variables and built-ins that a statement names.
    fn operands(&self, point: Point, position: u32) -> Vec<(String, Datum)> {
        let operand = |name: &String| {
            let place = self.target.look_up(name, Some(point)).ok()?;
            let is_small = !matches!(place.layout, Layout::Array { count: Some(17..), .. });
            let is_own = matches!(place.home, Home::Private(_) | Home::Builtin(_));
            (is_own && is_small)
                .then(|| (name.clone(), Datum::read(&place, &self.recording.view(position))))
        };
        self.target.statement(point).operands.iter().filter_map(operand).collect()
    }

    /// The copies, fills and host writes among the first steps that reach an element.
    fn transfers(
        &mut self,
        element: &str,
        (bytes, place): (&Bytes, &Place),
        steps: usize,
    ) -> Result<Vec<Writer>> {
        let mut writers = Vec::new();
        for order in 0..steps {
            let step = &self.replay.steps[order];
            let meets = written_by(&step.command)
                .iter()
                .any(|it| bytes.meets(Some(it.allocation.id()), it.bytes()));
            if meets && self.replay.dispatches.binary_search(&order).is_err() {
                let (step, place_of_step) = (step.origin.label.clone(), step.origin.place.clone());
                self.replay.seek_step(order + 1)?;
                let access = Access {
                    element: element.to_owned(),
                    value: self.read(place),
                    is_out_of_bounds: false,
                };
                writers.push(Writer { step, place: place_of_step, store: None, access, order });
            }
        }
        Ok(writers)
    }
}
