//! A job that is ready to run, and what happens to its results.

use std::collections::HashMap;
use std::path::PathBuf;

use warpscope_commands::{Command, Readbacks, Workload};
use warpscope_findings::{Incomplete, Mismatch, Outcome};
use warpscope_memory::BufferRange;

use crate::Outline;
use crate::build::Guess;
use crate::data::{self, Meaning};
use crate::error::{Result, refuse, unknown};

/// Its resources hold their initial contents, so it runs once.
#[derive(Debug)]
pub struct Job {
    pub workload: Workload,
    pub outline: Outline,
    /// Set by whoever stops its run early, so that nobody takes what it left for results.
    pub is_abandoned: bool,
    pub(crate) outputs: Vec<Output>,
    pub(crate) guesses: Vec<Guess>,
    pub(crate) remarks: Vec<String>,
    /// By the job's names, and by those that its shaders use.
    pub(crate) memory: HashMap<String, BufferRange>,
    /// Each buffer and image, in order of name.
    pub(crate) resources: Vec<(BufferRange, Meaning)>,
    /// The rows and columns of each array from a file that has two axes or more.
    pub(crate) shapes: Vec<[u64; 2]>,
}

#[derive(Debug)]
pub(crate) struct Output {
    pub name: String,
    pub source: Source,
    pub meaning: Meaning,
    pub save: Option<PathBuf>,
    pub expected: Option<Expected>,
}

#[derive(Debug)]
pub(crate) enum Source {
    /// What the run's `read` step of this index saw.
    Readback(usize),
    /// The memory after the last step. No command reads it, so no finding can come of that.
    Final(BufferRange),
}

#[derive(Debug)]
pub(crate) struct Expected {
    /// The file, or the line of the job.
    pub origin: String,
    pub bytes: Vec<u8>,
    pub tolerance: f64,
    /// The user did not choose the buffer's size, so what follows these bytes does not count.
    pub is_prefix: bool,
}

impl Job {
    /// Whether any result is saved or compared.
    pub fn has_outputs(&self) -> bool {
        !self.outputs.is_empty()
    }

    pub fn has_expectations(&self) -> bool {
        self.outputs.iter().any(|output| output.expected.is_some())
    }

    /// A buffer, or the first level of an image.
    pub fn memory(&self, key: &str) -> Result<&BufferRange> {
        if self.is_abandoned {
            refuse!(
                "there is no `{key}` to read: the run did not end with the inputs that were left to default"
            );
        }
        let mut keys: Vec<_> = self.memory.keys().map(String::as_str).collect();
        keys.sort_unstable();
        self.memory.get(key).ok_or_else(|| unknown("resource", key, keys))
    }

    /// Each buffer and image, whole, in order of name.
    pub fn resources(&self) -> &[(BufferRange, Meaning)] {
        &self.resources
    }

    /// A buffer or an image as text, or a range of it such as `B[4..8]`.
    pub fn show(&self, wanted: &str) -> Result<String> {
        let is_named = self.memory.contains_key(wanted);
        let (key, elements) = if is_named { (wanted, None) } else { data::split_range(wanted)? };
        let range = self.memory(key)?;
        let mut all = self.resources.iter();
        let own = all.find(|(other, _)| other.allocation.id() == range.allocation.id());
        let Some((whole, meaning)) = own else { refuse!("`{key}` has no type to show it by") };
        data::show(key, meaning, &whole.to_vec(), elements)
    }

    /// After a run: saves and compares the results, and adds what was assumed to the outcome.
    pub fn finish(&self, readbacks: &Readbacks, outcome: &mut Outcome) -> Result<()> {
        self.explain(outcome);
        if self.has_outputs() && !outcome.incomplete.is_empty() {
            let remark = "the run was incomplete, so its results were neither saved nor compared";
            outcome.remarks.push(remark.to_owned());
            return Ok(());
        }
        let mut outputs = self.outputs.iter().enumerate();
        outputs.try_for_each(|(position, output)| output.deliver(position, readbacks, outcome))
    }

    /// The memory that a result comes from, and how many steps run before it is taken.
    pub fn source_of(&self, mismatch: &Mismatch) -> Option<(&BufferRange, usize)> {
        let steps = &self.workload.steps;
        let mut reads = steps.iter().enumerate().filter_map(|(at, step)| match &step.command {
            Command::HostRead { range, .. } => Some((range, at)),
            _ => None,
        });
        match &self.outputs.get(mismatch.output)?.source {
            Source::Readback(index) => reads.nth(*index),
            Source::Final(range) => Some((range, steps.len())),
        }
    }

    /// After both have run: where the resources differ from those of another build of the same
    /// input, as far as both reach. Integers must be equal, unless the tolerance is 1 or more.
    /// `tolerance` is given the largest magnitude in the reference's resource.
    pub fn differences(
        &self,
        reference: &Self,
        tolerance: impl Fn(f64) -> f64,
    ) -> Result<Vec<String>> {
        let mut differences = Vec::new();
        for ((range, meaning), (other, other_meaning)) in
            self.resources.iter().zip(&reference.resources)
        {
            let (name, own, other) = (range.name(), range.to_vec(), other.to_vec());
            let pair = match (meaning, other_meaning) {
                (Meaning::Texels { size, .. }, Meaning::Texels { size: other_size, .. })
                    if size != other_size =>
                {
                    differences.push(format!("`{name}` has another size"));
                    continue;
                }
                _ => (&own[..own.len().min(other.len())], &other[..own.len().min(other.len())]),
            };
            if pair.0 == pair.1 {
                continue;
            }
            let tolerance = tolerance(data::magnitude(meaning, pair.1)?);
            let difference = data::compare(name, meaning, pair, tolerance)?;
            differences.extend(difference.map(|it| format!("in `{name}`, {}", it.text)));
        }
        Ok(differences)
    }

    fn explain(&self, outcome: &mut Outcome) {
        let defaults = self.workload.defaults.iter();
        outcome.defaulted = defaults.map(|d| (d.name.clone(), d.value.clone())).collect();
        let new = self.remarks.iter().filter(|remark| !outcome.remarks.contains(remark));
        outcome.remarks.extend(new.cloned().collect::<Vec<_>>());
        if outcome.stored_nothing && !outcome.defaulted.is_empty() {
            let inputs =
                outcome.defaulted.iter().map(|(name, value)| format!("`{name}` ({value})"));
            let inputs = inputs.collect::<Vec<_>>().join(", ");
            outcome.incomplete.push(Incomplete {
                message: format!("the shader stored nothing with the defaulted {inputs}"),
                location: None,
                help: Some(
                    "give real inputs with `--uniform NAME=VALUE` or `--buffer NAME=SOURCE`".into(),
                ),
            });
        }
    }
}

impl Output {
    fn deliver(&self, position: usize, readbacks: &Readbacks, outcome: &mut Outcome) -> Result<()> {
        let name = &self.name;
        let copied;
        let bytes = match &self.source {
            Source::Readback(index) => match readbacks.get(*index) {
                Some(bytes) => bytes,
                None => {
                    outcome
                        .failed_expectations
                        .push(format!("the run ended before reading `{name}`"));
                    return Ok(());
                }
            },
            Source::Final(range) => {
                copied = range.to_vec();
                &copied
            }
        };
        if let Some(path) = &self.save {
            self.meaning.save(bytes, path)?;
        }
        let Some(expected) = &self.expected else { return Ok(()) };
        let prefix = bytes.get(..expected.bytes.len()).filter(|_| expected.is_prefix);
        let prefix = prefix.filter(|prefix| !prefix.is_empty());
        if let Some(prefix) = prefix.filter(|prefix| bytes[prefix.len()..].iter().any(|&b| b != 0))
        {
            let (origin, compared) = (&expected.origin, prefix.len());
            outcome.remarks.push(format!(
                "{origin} covers only the first {compared} bytes of `{name}`, which holds results after them"
            ));
        }
        let pair = (prefix.unwrap_or(bytes), &expected.bytes[..]);
        if let Some(difference) = data::compare(name, &self.meaning, pair, expected.tolerance)? {
            let data::Differences { text, first: element, offsets } = difference;
            let expectation = outcome.failed_expectations.len();
            outcome
                .failed_expectations
                .push(format!("`{name}` does not match {}: {text}", expected.origin));
            if !offsets.is_empty() {
                outcome.mismatches.push(Mismatch {
                    expectation,
                    output: position,
                    element,
                    offsets,
                });
            }
        }
        Ok(())
    }
}
