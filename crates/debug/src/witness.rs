//! Finds the moment at which a finding's witness is about to do what the finding describes.

use warpscope_findings::{AccessMode, Finding, Kind, Site};

use crate::debugger::{FindingSource, Moment};
use crate::recording::Step;
use crate::target::Target;
use crate::{Debugger, Direction, Error, Reason, Result, Stop, invalid};

/// A finding does not say in which dispatch of its shader it happened, so this many are tried.
const MOST_DISPATCHES: usize = 64;

pub(crate) struct Witnesses {
    source: Option<FindingSource>,
    findings: Result<Vec<Finding>>,
    /// Each that was found, with its heading, in the order of time.
    moments: Option<Vec<(Moment, String)>>,
}

impl Witnesses {
    pub fn new(source: FindingSource) -> Self {
        Self { source: Some(source), findings: Ok(Vec::new()), moments: None }
    }
}

/// The site to stand at: the one that the heading points at, unless only another has a witness.
fn site_of(finding: &Finding) -> Option<&Site> {
    finding.sites.iter().max_by_key(|site| (site.invocation.is_some(), site.primary))
}

/// Its line in the source or else in the listing, and its column.
fn place_of(site: &Site) -> Option<[u32; 2]> {
    let in_listing = site.code.as_ref().map(|code| [code.line, code.bytes.start as u32 + 1]);
    in_listing.or(site.location.span.as_ref().map(|span| [span.line, span.column]))
}

/// The parts of `KIND:LINE:COLUMN`.
fn parts(finding: &Finding) -> Option<[String; 3]> {
    let [line, column] = place_of(site_of(finding)?)?;
    Some([finding.kind.name().to_owned(), line.to_string(), column.to_string()])
}

/// What tells a finding from the others of its run: `KIND:LINE`, and the column if that is needed.
/// `None` if it is at no place in a shader. An assumption has the kind `any`, because its inputs
/// give the fault itself.
pub fn selector(finding: &Finding, all: &[Finding]) -> Option<String> {
    let mut own = parts(finding)?;
    let is_alike = |other: &[String; 3]| other[..2] == own[..2] && other[2] != own[2];
    let length = if all.iter().filter_map(parts).any(|it| is_alike(&it)) { 3 } else { 2 };
    if finding.kind == Kind::Assumption {
        own[0] = "any".to_owned();
    }
    Some(own[..length].join(":"))
}

fn heading(finding: &Finding) -> String {
    let label = site_of(finding).map(|site| &site.label).filter(|label| !label.is_empty());
    let label = label.map_or(String::new(), |label| format!("\n{label}"));
    format!("{}[{}]: {}{label}", finding.severity.name(), finding.kind.name(), finding.message)
}

impl Debugger {
    fn findings(&mut self) -> Result<Vec<Finding>> {
        if let Some(source) = self.witnesses.source.take() {
            self.witnesses.findings = source();
            // The checker's witness of a race is from a run on one thread.
            if self
                .witnesses
                .findings
                .as_ref()
                .is_ok_and(|all| all.iter().any(|it| it.kind == Kind::Race))
            {
                self.replay.settings.threads = 1;
            }
        }
        self.witnesses.findings.clone()
    }

    pub(crate) fn open_finding(&mut self, wanted: &str) -> Result<Stop> {
        let findings = self.findings()?;
        let is_meant = |finding: &&Finding| {
            let agree = |(given, own): (&str, String)| given == own || given == "any";
            parts(finding).is_some_and(|own| wanted.split(':').zip(own).all(agree))
        };
        let Some(finding) = findings.iter().find(is_meant) else {
            let known: Vec<_> = findings.iter().filter_map(|it| selector(it, &findings)).collect();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            return invalid(format!("these inputs give no finding `{wanted}`; they give {known}"));
        };
        let lost = || Error::Incomplete(format!("no invocation gets to the place of `{wanted}`"));
        let moment = self.find_witness(finding)?.ok_or_else(lost)?;
        self.visit(moment)?;
        self.is_fresh = false;
        Ok(Stop::new(Reason::Finding, heading(finding)))
    }

    pub(crate) fn run_to_finding(&mut self, direction: Direction) -> Result<Stop> {
        let (here, was_at_end) = (self.moment(), self.is_at_end);
        let time = |moment: &Moment| Moment { position: 0, ..*moment };
        let all = self.witnessed()?;
        let next = match direction {
            Direction::Forward => {
                all.iter().find(|(it, _)| time(it) > time(&here) || self.is_fresh)
            }
            Direction::Back => all.iter().rfind(|(it, _)| time(it) < time(&here) || was_at_end),
        };
        let Some(&(moment, _)) = next else {
            if was_at_end {
                self.go_to_end(here)?
            } else {
                self.visit(here)?
            }
            let side = if direction == Direction::Forward { "later" } else { "earlier" };
            return Ok(Stop::new(Reason::Step, format!("there is no {side} finding in a shader")));
        };
        self.visit(moment)?;
        let at_once = all.iter().filter(|(it, _)| time(it) == time(&moment));
        Ok(Stop::new(Reason::Finding, at_once.map(|it| &*it.1).collect::<Vec<_>>().join("\n")))
    }

    fn witnessed(&mut self) -> Result<Vec<(Moment, String)>> {
        if self.witnesses.moments.is_none() {
            let mut moments = Vec::new();
            for finding in self.findings()? {
                moments.extend(self.find_witness(&finding)?.map(|it| (it, heading(&finding))));
            }
            moments.sort();
            self.witnesses.moments = Some(moments);
        }
        Ok(self.witnesses.moments.clone().unwrap_or_default())
    }

    /// The first step that shows the fault, or failing that the first at its statement.
    fn find_witness(&mut self, finding: &Finding) -> Result<Option<Moment>> {
        let Some(site) = site_of(finding) else { return Ok(None) };
        let runs_it =
            |&index: &usize| self.replay.dispatch(index).shader.name == site.location.shader;
        let dispatches = (0..self.replay.dispatches.len()).filter(runs_it).take(MOST_DISPATCHES);
        let mut nearest = None;
        for dispatch in dispatches.collect::<Vec<_>>() {
            let (target, grid) = (self.target_of(dispatch)?, self.replay.grid(dispatch)?);
            let witness = site.invocation.map(|invocation| grid.locate(invocation.global_id));
            let (Some(statement), Some((group, position)), 1..) =
                (statement_of(&target, site), witness.unwrap_or(Some((0, 0))), grid.count())
            else {
                continue;
            };
            self.visit(Moment { dispatch, group, step: 0, position })?;
            self.allow_windows();
            while let Some(step) = self.recording.current().filter(|_| self.windows_left > 0) {
                let own = if witness.is_some() {
                    Some(position)
                } else {
                    step.positions(&step.lanes).next()
                };
                if let Some(position) =
                    own.filter(|&it| step.point.statement == statement && step.has(it))
                {
                    let moment = Moment { position, ..self.moment() };
                    if witness.is_none() || shows(&target, step, position, site) {
                        return Ok(Some(moment));
                    }
                    nearest = nearest.or(Some(moment));
                }
                self.advance(Direction::Forward)?;
            }
        }
        Ok(nearest)
    }
}

fn statement_of(target: &Target, site: &Site) -> Option<u32> {
    let is_there = |point: &warpscope_kernel::Point| {
        let own = target.statement(*point);
        match (&own.instruction, &site.location.span) {
            (Some(instruction), _) => *instruction == site.location.instruction,
            (None, Some(span)) => {
                span.file.path == own.span.file.path
                    && (own.span.bytes.contains(&span.bytes.start)
                        || span.bytes.contains(&own.span.bytes.start))
            }
            (None, None) => false,
        }
    };
    target
        .points()
        .filter(is_there)
        .min_by_key(|&it| target.statement(it).span.bytes.start)
        .map(|it| it.statement)
}

/// Whether the invocation makes the site's access here, or else does anything doubtful.
fn shows(target: &Target, step: &Step, position: u32, site: &Site) -> bool {
    let lane = (position - step.first_lane) as usize;
    let Some(access) = site.access.as_ref().filter(|it| it.address.is_some()) else {
        return step.suspect.contains(lane);
    };
    let writes = !matches!(access.mode, AccessMode::Read | AccessMode::AtomicRead);
    let effects = step.effects.iter().filter(|effect| effect.lanes.contains(lane));
    effects.map(|effect| effect.described(target)).any(|effect| {
        effect.marked.writes == writes
            && access.element.indices.starts_with(&effect.indices(lane))
            && effect.access.class != warpscope_kernel::Class::Private
            && effect.indices(lane).is_empty() == access.element.indices.is_empty()
    })
}
