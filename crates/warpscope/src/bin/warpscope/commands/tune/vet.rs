//! Dropping the candidates that are wrong, before any is timed.

use warpscope::Error;
use warpscope::session::{Loaded, Ran, Session, Setup};
use warpscope_findings::{Kind, Outcome, Severity};

use super::candidates::{Candidate, Problem};

/// A candidate that compiles, checks clean and gives the same results as the first such.
pub struct Sound {
    pub candidate: Candidate,
    pub workgroup_size: [u32; 3],
    pub session: Session,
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
    pub cause: Cause,
    pub reason: String,
}

pub struct Vetter<'a> {
    problem: &'a Problem<'a>,
    setup: &'a Setup,
    /// `None` accepts any results.
    tolerance: Option<f64>,
    reference: Option<Loaded>,
    /// The inputs that were defaulted for the reference.
    pub defaulted: Vec<(String, String)>,
}

type Refusal = (Cause, String);

fn refusal(error: Error) -> Refusal {
    let cause = if error.is_unsupported() { Cause::Incomplete } else { Cause::Invalid };
    (cause, error.to_string().lines().next().unwrap_or_default().to_owned())
}

impl<'a> Vetter<'a> {
    pub fn new(problem: &'a Problem, setup: &'a Setup, tolerance: Option<f64>) -> Self {
        Self { problem, setup, tolerance, reference: None, defaulted: Vec::new() }
    }

    pub fn vet(&mut self, candidate: Candidate) -> Result<Sound, Dropped> {
        let size = self.problem.workgroup_size(&candidate).map_err(refusal);
        match size.clone().and_then(|size| Ok((size, self.run(&candidate, size)?))) {
            Ok((workgroup_size, session)) => Ok(Sound { candidate, workgroup_size, session }),
            Err((cause, reason)) => {
                Err(Dropped { candidate, workgroup_size: size.ok(), cause, reason })
            }
        }
    }

    fn run(&mut self, candidate: &Candidate, size: [u32; 3]) -> Result<Session, Refusal> {
        let mut session = self.problem.open(candidate, size, self.setup).map_err(refusal)?;
        let Ran { report, loaded } = session.check().map_err(refusal)?;
        let outcome = judge(report.outcome)?;
        match (&self.reference, self.tolerance) {
            (None, _) => (self.reference, self.defaulted) = (Some(loaded), outcome.defaulted),
            (Some(reference), Some(tolerance)) => {
                if let Some(difference) =
                    loaded.differences(reference, tolerance).map_err(refusal)?.first()
                {
                    let summary = difference.lines().next().unwrap_or_default();
                    return Err((Cause::Results, format!("it changes the results: {summary}")));
                }
            }
            (Some(_), None) => {}
        }
        Ok(session)
    }
}

fn judge(outcome: Outcome) -> Result<Outcome, Refusal> {
    // Inputs that default to zero are often divided by. If a size is to blame, results change too.
    let mut errors = outcome.findings.iter().filter(|finding| finding.severity == Severity::Error);
    if let Some(finding) = errors.find(|finding| finding.kind != Kind::UndefinedResult) {
        let place =
            finding.sites.last().map(|site| format!(", at {}", site.location)).unwrap_or_default();
        return Err((
            Cause::Finding,
            format!("{}: {}{place}", finding.kind.name(), finding.message),
        ));
    }
    if let Some(failure) = outcome.failed_expectations.first() {
        return Err((Cause::Results, failure.lines().next().unwrap_or_default().to_owned()));
    }
    match outcome.incomplete.first() {
        Some(gap) => Err((Cause::Incomplete, gap.message.clone())),
        None => Ok(outcome),
    }
}
