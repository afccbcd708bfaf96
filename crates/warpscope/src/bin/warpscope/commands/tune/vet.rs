//! Dropping the candidates that are wrong, before any is timed.

use warpscope::Error;
use warpscope::session::{Loaded, ROUNDING, Ran, Session, Setup};
use warpscope_findings::{Address, Finding, Kind, Outcome, Severity};
use warpscope_report::{Report, Suppressions};
use warpscope_shader::Location;

use super::candidates::Candidate;
use super::extremes;
use super::leeway::{self, Leeway};
use super::problem::{Opened, Problem};

/// A candidate that compiles, has no new finding, and gives the results of the shader as written.
pub struct Sound {
    pub candidate: Candidate,
    pub workgroup_size: [u32; 3],
    pub groups: Option<[u32; 3]>,
    pub session: Session,
    /// The leeway that its results took, in words.
    pub leeway: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Finding,
    Results,
    Incomplete,
    Invalid,
}

pub struct Dropped {
    pub candidate: Candidate,
    pub workgroup_size: Option<[u32; 3]>,
    pub groups: Option<[u32; 3]>,
    pub cause: Cause,
    pub reason: String,
    pub location: Option<Location>,
    /// The device is to blame, and not the shader.
    pub is_past_limits: bool,
}

/// What the check of the shader as written showed.
#[derive(Default)]
pub struct AsWritten {
    /// Its errors and warnings. They drop no candidate, since no size causes them.
    pub findings: Vec<Finding>,
    pub failed_expectations: Vec<String>,
    pub defaulted: Vec<(String, String)>,
    /// The accesses and barriers that the inputs did not reach.
    pub never_ran: Vec<Location>,
}

pub struct Vetter<'a> {
    problem: &'a Problem<'a>,
    setup: &'a Setup,
    suppressions: &'a Suppressions,
    /// `None` accepts any results.
    tolerance: Option<f64>,
    /// The results of the shader as written, or else of the first sound candidate.
    reference: Option<Loaded>,
    leeway: Vec<Leeway>,
    /// Why equal results would prove nothing of another size.
    doubt: Option<String>,
    pub as_written: AsWritten,
}

struct Checked {
    opened: Opened,
    report: Report,
    loaded: Loaded,
}

pub type Vetted<T> = Result<T, Box<Dropped>>;

impl Dropped {
    fn new(
        candidate: &Candidate,
        opened: Option<&Opened>,
        cause: Cause,
        reason: &str,
    ) -> Box<Self> {
        Box::new(Self {
            candidate: candidate.clone(),
            workgroup_size: opened.map(|it| it.workgroup_size).or(candidate.workgroup_size),
            groups: opened.and_then(|it| it.groups),
            cause,
            reason: reason.lines().next().unwrap_or_default().to_owned(),
            location: None,
            is_past_limits: false,
        })
    }

    /// It compiled and fits the device, but went wrong.
    pub fn blames_shader(&self) -> bool {
        self.cause != Cause::Invalid && !self.is_past_limits
    }

    fn refused(candidate: &Candidate, opened: Option<&Opened>, error: &Error) -> Box<Self> {
        let cause = if error.is_unsupported() { Cause::Incomplete } else { Cause::Invalid };
        Self::new(candidate, opened, cause, &error.to_string())
    }
}

impl<'a> Vetter<'a> {
    pub fn new(
        problem: &'a Problem,
        (setup, suppressions): (&'a Setup, &'a Suppressions),
        tolerance: Option<f64>,
    ) -> Self {
        let (reference, leeway, doubt, as_written) = Default::default();
        Self { problem, setup, suppressions, tolerance, reference, leeway, doubt, as_written }
    }

    pub fn accepts_any_results(&self) -> bool {
        self.tolerance.is_none()
    }

    pub fn vet_as_written(&mut self) -> Vetted<Sound> {
        let candidate = Candidate::default();
        let mut checked = self.check(&candidate)?;
        let Report { outcome, suppressed, .. } = &checked.report;
        let faults = outcome.findings.iter().filter(|it| it.severity > Severity::Note);
        let chosen = &self.problem.typical.chosen;
        let is_left = |it: &&(String, String)| chosen.iter().all(|(name, _)| *name != it.0);
        self.as_written = AsWritten {
            findings: faults.filter(|it| it.kind != Kind::Limit).cloned().collect(),
            failed_expectations: outcome.failed_expectations.clone(),
            defaulted: chosen
                .iter()
                .chain(outcome.defaulted.iter().filter(is_left))
                .cloned()
                .collect(),
            never_ran: outcome.never_ran.iter().map(|site| site.location.clone()).collect(),
        };
        let mut findings = outcome.findings.iter().chain(suppressed.iter().map(|it| &it.finding));
        let races = findings.any(races_for_results);
        self.doubt = self.tolerance.and_then(|_| self.doubt_of(&mut checked));
        self.leeway = leeway::of_atomics(self.problem, &checked.loaded);
        if races {
            let session = &mut checked.opened.session;
            self.leeway.extend(leeway::of_races(session, &checked.loaded, self.setup));
        }
        self.judge(candidate, checked, None).map(|vetted| self.keep(vetted))
    }

    fn doubt_of(&self, Checked { opened, loaded, .. }: &mut Checked) -> Option<String> {
        let initial = opened.session.reload().ok().filter(|it| matches!(it, Loaded::Job(_)));
        if initial.is_some_and(|it| leeway::contents(&it).eq(leeway::contents(loaded))) {
            let help = "give its buffers contents, or add --any-results";
            return Some(format!("these inputs change no value, so results prove nothing; {help}"));
        }
        let name = extremes::of_one_subgroup(self.problem)?;
        Some(format!(
            "only one subgroup's values reach `{name}`, which would hide the others' loss"
        ))
    }

    pub fn vet(&mut self, candidate: Candidate) -> Vetted<Sound> {
        self.try_out(candidate, None).map(|vetted| self.keep(vetted))
    }

    fn keep(&mut self, (sound, results): (Sound, Loaded)) -> Sound {
        self.reference.get_or_insert(results);
        sound
    }

    /// Where any results are accepted, they must still be `like` these.
    pub fn try_out(&self, candidate: Candidate, like: Option<&Loaded>) -> Vetted<(Sound, Loaded)> {
        let checked = self.check(&candidate)?;
        self.judge(candidate, checked, like)
    }

    fn check(&self, candidate: &Candidate) -> Vetted<Checked> {
        let opened = self.problem.open(candidate, self.setup);
        let mut opened = opened.map_err(|error| Dropped::refused(candidate, None, &error))?;
        match opened.session.check_with(self.suppressions.clone()) {
            Ok(Ran { report, loaded }) => Ok(Checked { opened, report, loaded }),
            Err(error) => Err(Dropped::refused(candidate, Some(&opened), &error)),
        }
    }

    fn judge(
        &self,
        candidate: Candidate,
        Checked { opened, report, loaded }: Checked,
        like: Option<&Loaded>,
    ) -> Vetted<(Sound, Loaded)> {
        let drop = |cause, reason: &str| Dropped::new(&candidate, Some(&opened), cause, reason);
        let outcome = &report.outcome;
        if let Some(finding) = self.new_fault(outcome) {
            let location = finding.sites.iter().find(|it| it.primary).or(finding.sites.last());
            return Err(Box::new(Dropped {
                location: location.map(|site| site.location.clone()),
                is_past_limits: finding.kind == Kind::Limit,
                ..*drop(Cause::Finding, &format!("{}: {}", finding.kind.name(), finding.message))
            }));
        }
        if let Some(gap) = outcome.incomplete.first() {
            return Err(drop(Cause::Incomplete, &gap.message));
        }
        let reference = if self.accepts_any_results() { like } else { self.reference.as_ref() };
        let mut leeway = Vec::new();
        if let Some(reference) = reference {
            leeway.extend(self.leeway.iter().filter_map(|it| it.grant(&loaded, reference)));
            // Below 1 a tolerance is absolute, which would excuse any change in small results.
            let tolerance =
                |magnitude: f64| self.tolerance.unwrap_or(ROUNDING) * magnitude.min(1.0);
            let differences = loaded.differences(reference, tolerance);
            let differences =
                differences.map_err(|error| Dropped::refused(&candidate, Some(&opened), &error))?;
            if let Some(difference) = differences.first() {
                return Err(drop(Cause::Results, &format!("it changes the results: {difference}")));
            }
        }
        // An expectation knows of no leeway.
        let expects = leeway.is_empty() && self.as_written.failed_expectations.is_empty();
        if let Some(failure) = outcome.failed_expectations.first().filter(|_| expects) {
            return Err(drop(Cause::Results, failure));
        }
        if outcome.stored_nothing {
            let reason = "it stores nothing on these inputs, so there are no results to compare";
            return Err(drop(Cause::Incomplete, reason));
        }
        if let Some(doubt) = &self.doubt
            && opened.workgroup_size != self.problem.own_size()
        {
            return Err(drop(Cause::Incomplete, doubt));
        }
        let Opened { session, workgroup_size, groups } = opened;
        Ok((Sound { candidate, workgroup_size, groups, session, leeway }, loaded))
    }

    fn new_fault<'o>(&self, outcome: &'o Outcome) -> Option<&'o Finding> {
        let is_known = |finding: &Finding| {
            let mut known = self.as_written.findings.iter();
            known.any(|known| known.severity >= finding.severity && is_same(known, finding))
        };
        outcome.findings.iter().find(|it| it.severity > Severity::Note && !is_known(it))
    }
}

/// A race in shared memory is settled the same way in every run, so it excuses no difference.
fn races_for_results(finding: &Finding) -> bool {
    let mut addresses = finding.sites.iter().filter_map(|it| it.access.as_ref()?.address.as_ref());
    matches!(finding.kind, Kind::Race | Kind::OrderDependent)
        && !addresses.any(|it| matches!(it, Address::Shared { .. }))
}

/// The same kind at the same places. Where there is no source, instructions move with the size, so
/// the words decide.
fn is_same(a: &Finding, b: &Finding) -> bool {
    let identity = |finding: &Finding| {
        let sites = warpscope_check::causes(finding).iter();
        let mut spans: Vec<_> = sites.filter_map(|it| it.location.span.clone()).collect();
        spans.sort();
        let words = spans.is_empty().then(|| finding.message.replace(char::is_numeric, ""));
        (finding.kind, spans, words)
    };
    identity(a) == identity(b)
}
