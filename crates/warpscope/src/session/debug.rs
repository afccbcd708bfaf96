//! Opening an input in the debugger, and the command by which each finding does so.

use std::path::Path;

pub use warpscope_debug::*;
use warpscope_findings::{Finding, Outcome};
use warpscope_job::{Inputs, Meaning};
use warpscope_memory::{BufferRange, ImageView, Level};
use warpscope_script::is_script;

use super::{Loaded, Session, Setup};

/// The inputs that were left open get the plain defaults of `run`. Nothing is saved or compared.
pub fn open(
    path: &Path,
    inputs: &Inputs,
    setup: &Setup,
    start: &Start,
) -> super::Result<(Debugger, Stop)> {
    let inputs = Inputs { saves: Vec::new(), expects: Vec::new(), ..inputs.clone() };
    let visible = Inputs { keeps_variables: !is_script(path), ..inputs.clone() };
    let loaded = Session::open(path, &visible, setup)?.load()?;
    let declared = match &loaded {
        Loaded::Job(job) => job.resources().iter().map(declared).collect(),
        Loaded::Script(..) => Vec::new(),
    };
    let (workload, settings) = (loaded.workload().clone(), setup.settings().clone());
    let (path, own) = (path.to_owned(), setup.clone());
    let findings =
        move || findings(&path, &inputs, &own).map_err(|it| Error::Invalid(it.to_string()));
    Ok(Debugger::open(workload, declared, settings, start, Box::new(findings))?)
}

fn declared((range, meaning): &(BufferRange, Meaning)) -> Declared {
    match *meaning {
        Meaning::Elements(ref layout) => Declared::Buffer(range.clone(), layout.clone()),
        Meaning::Texels { format, size } => Declared::Image(ImageView {
            format,
            levels: vec![Level { bytes: range.clone(), size }],
        }),
    }
}

/// Those of one run, the gravest first.
fn findings(path: &Path, inputs: &Inputs, setup: &Setup) -> super::Result<Vec<Finding>> {
    let loaded = Session::open(path, inputs, setup)?.load()?;
    let outcome = warpscope_check::check(loaded.workload(), &setup.options)?.outcome;
    Ok(warpscope_report::Report::new(outcome).outcome.findings)
}

impl Session {
    /// Each command has the user's own arguments, and then the inputs that the search chose.
    pub(super) fn add_debug_commands(&self, outcome: &mut Outcome) {
        let own = [self.inputs.arguments(), self.setup.arguments.clone()].concat();
        let command = |finding: &Finding| {
            let mut inputs = finding.chosen.as_ref().map_or(own.clone(), |it| it.all_arguments());
            if let Some(size) = finding.subgroup_size {
                inputs.extend(["--subgroup-size".to_owned(), size.to_string()]);
            }
            let witness = ["--finding".to_owned(), selector(finding, &outcome.findings)?];
            Some([std::slice::from_ref(&self.name), &inputs[..], &witness].concat())
        };
        // Neither source nor data that a program handed over can be named on a command line.
        if self.source.is_none() && self.inputs.has_arguments() {
            let commands: Vec<_> = outcome.findings.iter().map(command).collect();
            outcome.findings.iter_mut().zip(commands).for_each(|(it, own)| it.debug = own);
        }
    }
}
