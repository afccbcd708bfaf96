//! The profiles of captured submissions.

use std::path::{Path, PathBuf};

use serde_json::{Value, to_value};
use warpscope::Error;
use warpscope::session::{Profiling, Result, Setup};
use warpscope_findings::{Incomplete, Outcome};
use warpscope_job::{Inputs, Recipe};
use warpscope_profile::{Options, Profile};
use warpscope_report::{Report, profile as render};

pub struct Profiles(Vec<Profile>);

impl Profiles {
    /// A job that cannot be profiled makes the outcome incomplete.
    pub fn of(jobs: &[PathBuf], setup: &Setup, outcome: &mut Outcome) -> Self {
        let options = setup.profiler(Profiling::default());
        let mut profiles = Vec::new();
        for job in jobs {
            match profile(job, &options) {
                Ok(profile) => profiles.push(profile),
                Err(failure) => {
                    let message = format!("a submission was not profiled: {failure}");
                    outcome.incomplete.push(Incomplete { message, location: None, help: None });
                }
            }
        }
        Self(profiles)
    }

    pub fn text(&self) -> String {
        let each = |(number, profile)| {
            format!("Submission {number}\n\n{}", render::text(profile, false, true))
        };
        (1..).zip(&self.0).map(each).collect()
    }

    /// The report, with a list of what `warpscope profile` adds to it for each submission.
    pub fn json(&self, report: &Report) -> Result<Value> {
        let mut document = to_value(report.json()).map_err(Error::bad_input)?;
        let own_fields = |profile| {
            let mut all = to_value(render::json(report, profile)).map_err(Error::bad_input)?;
            if let Some(fields) = all.as_object_mut() {
                fields.retain(|name, _| document.get(name).is_none());
            }
            Ok(all)
        };
        let profiles = self.0.iter().map(own_fields).collect::<Result<Vec<_>>>()?;
        if !profiles.is_empty() {
            document["profiles"] = profiles.into();
        }
        Ok(document)
    }
}

fn profile(job: &Path, options: &Options) -> Result<Profile> {
    let mut workload = Recipe::open(job, &Inputs::default())?.build()?.workload;
    workload.steps.retain(|step| step.origin.label != warpscope_exec::COMPARISON);
    Ok(warpscope_profile::profile(&workload, options)?.profile)
}
