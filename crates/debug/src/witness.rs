//! Finds the moment at which a finding's witness is about to do what the finding describes.

use warpscope_findings::{AccessMode, Finding, Kind, Site};

use crate::debugger::{FindingSource, Moment};
use crate::grid::Grid;
use crate::recording::Step;
use crate::target::Target;
use crate::{Debugger, Direction, Reason, Result, Stop, invalid};

/// A finding does not say in which dispatch of its shader it happened, so this many are tried.
const MOST_DISPATCHES: usize = 64;

const ELSEWHERE: &str =
    "that invocation gets there only in another order or at another subgroup size";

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
/// `None` if it is at no place in a shader. The kind is `any` where the inputs or the subgroup
/// size that it was found with give the fault itself, under another kind.
pub fn selector(finding: &Finding, all: &[Finding]) -> Option<String> {
    let mut own = parts(finding)?;
    let is_alike = |other: &[String; 3]| other[..2] == own[..2] && other[2] != own[2];
    let length = if all.iter().filter_map(parts).any(|it| is_alike(&it)) { 3 } else { 2 };
    if finding.kind == Kind::Assumption || finding.subgroup_size.is_some() {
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
            if self.witnesses.findings.iter().flatten().any(|it| it.kind == Kind::Race) {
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
        let start = self.moment();
        let Some((moment, text)) = self.place_finding(finding)? else {
            self.visit(start)?;
            let witness = site_of(finding).and_then(|site| site.invocation);
            let aside = witness.map_or(String::new(), |_| format!("\n{ELSEWHERE}"));
            return Ok(Stop::new(Reason::Start, heading(finding) + &aside));
        };
        self.visit(moment)?;
        self.is_fresh = false;
        Ok(Stop::new(Reason::Finding, text))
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
                moments.extend(self.place_finding(&finding)?);
            }
            moments.sort();
            self.witnesses.moments = Some(moments);
        }
        Ok(self.witnesses.moments.clone().unwrap_or_default())
    }

    /// Where to stand for a finding, and what to say there.
    fn place_finding(&mut self, finding: &Finding) -> Result<Option<(Moment, String)>> {
        let Some(site) = site_of(finding) else { return Ok(None) };
        let (dispatches, mut best) = (self.dispatches_of(site), None);
        for &dispatch in &dispatches {
            let found = self.find_witness(dispatch, site, finding)?;
            best = best.into_iter().chain(found).min();
            if best.is_some_and(|(fit, _)| fit == Fit::Exact) {
                break;
            }
        }
        if let Some((_, moment)) = best {
            return Ok(Some((moment, heading(finding))));
        }
        let aside =
            site.invocation.map_or(String::new(), |_| format!("\n{ELSEWHERE}, so this is another"));
        for dispatch in dispatches {
            let Some(statement) = statement_of(&*self.target_of(dispatch)?, site) else { continue };
            if self.run_to_statement(dispatch, statement)? {
                return Ok(Some((self.moment(), heading(finding) + &aside)));
            }
        }
        Ok(None)
    }

    /// Those of a site's shader. A hazard between commands names the step in its label.
    fn dispatches_of(&self, site: &Site) -> Vec<usize> {
        let runs_it = |&it: &usize| self.replay.dispatch(it).shader.name == site.location.shader;
        let mut all: Vec<_> = (0..self.replay.dispatches.len()).filter(runs_it).collect();
        all.sort_by_key(|&it| !site.label.ends_with(&self.replay.step(it).origin.label));
        all.truncate(MOST_DISPATCHES);
        all
    }

    /// The step of a dispatch that fits a site's witness best.
    fn find_witness(
        &mut self,
        dispatch: usize,
        site: &Site,
        finding: &Finding,
    ) -> Result<Option<(Fit, Moment)>> {
        let (target, grid) = (self.target_of(dispatch)?, self.replay.grid(dispatch)?);
        let Some(own) = Witness::of(site, &target, &grid) else { return Ok(None) };
        let others = finding.sites.iter().filter(|it| finding.kind == Kind::Race && *it != site);
        let rival = others
            .filter_map(|it| Witness::of(it, &target, &grid))
            .find(|it| it.group == own.group);
        self.visit(Moment { dispatch, group: own.group, step: 0, position: own.position })?;
        self.allow_windows();
        // Since the last barrier: the witness's access, and whether the other side has made its own.
        let (mut best, mut latest, mut is_rivalled) = (None, None, false);
        while let Some(step) = self.recording.current().filter(|_| self.windows_left > 0) {
            let here = own.fit(&target, step).map(|fit| (fit, self.moment()));
            best = best.into_iter().chain(here).min();
            latest = latest.or(here.filter(|(fit, _)| *fit == Fit::Shows));
            is_rivalled |=
                rival.as_ref().is_none_or(|it| it.fit(&target, step) == Some(Fit::Shows));
            if let (Some((_, moment)), true) = (latest, is_rivalled) {
                return Ok(Some((Fit::Exact, moment)));
            }
            if step.releases {
                (latest, is_rivalled) = (None, false);
            }
            self.advance(Direction::Forward)?;
        }
        Ok(best)
    }
}

/// How well a step fits a finding's site, the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// It shows the fault, and no barrier separates it from the other side of a race.
    Exact,
    Shows,
    /// It is only the right invocation at the right statement.
    Runs,
}

struct Witness<'a> {
    site: &'a Site,
    statement: u32,
    group: u64,
    position: u32,
}

impl<'a> Witness<'a> {
    fn of(site: &'a Site, target: &Target, grid: &Grid) -> Option<Self> {
        let (group, position) = grid.locate(site.invocation?.global_id)?;
        Some(Self { site, statement: statement_of(target, site)?, group, position })
    }

    fn fit(&self, target: &Target, step: &Step) -> Option<Fit> {
        let is_there = step.point.statement == self.statement && step.has(self.position);
        is_there.then(|| {
            if shows(target, step, self.position, self.site) { Fit::Shows } else { Fit::Runs }
        })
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
