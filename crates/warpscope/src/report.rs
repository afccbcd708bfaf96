//! What a run found, and the memory that it left.

use std::fmt;

use bytemuck::Pod;
use warpscope_findings::Chosen;
use warpscope_report::{Status, render_finding};

use crate::Error;
use crate::session::{Loaded, Ran};

/// What a run found, and the memory that it left. It displays as the command line's report.
pub struct Report {
    loaded: Loaded,
    judged: warpscope_report::Report,
}

/// One fault, however often it happened. It displays like a compiler's error.
#[derive(Clone, Copy)]
pub struct Finding<'a>(&'a warpscope_findings::Finding);

impl Report {
    pub(crate) fn new(Ran { report, loaded }: Ran) -> Self {
        Self { loaded, judged: report }
    }

    /// Whether everything ran, with no error, no warning and no failed expectation.
    pub fn is_clean(&self) -> bool {
        self.judged.status() == Status::Clean
    }

    /// # Panics
    /// With the whole report, unless it [is clean](Self::is_clean).
    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(self.is_clean(), "\n{self}");
    }

    /// The gravest come first. Those that a comment silences are left out.
    pub fn findings(&self) -> impl ExactSizeIterator<Item = Finding<'_>> {
        self.judged.outcome.findings.iter().map(Finding)
    }

    /// The expectations of a job or a test script that did not hold, each described.
    pub fn failed_expectations(&self) -> impl ExactSizeIterator<Item = &str> {
        self.judged.outcome.failed_expectations.iter().map(String::as_str)
    }

    /// The contents of a buffer, or of the first level of an image, after the run.
    /// A test script's cannot be read.
    pub fn read<T: Pod>(&self, key: &str) -> Result<Vec<T>, Error> {
        let bytes = self.loaded.read(key)?;
        let (len, each) = (bytes.len(), size_of::<T>());
        if each == 0 || !len.is_multiple_of(each) {
            let cause = format!("`{key}` has {len} bytes, which are not whole values of {each}");
            return Err(Error::bad_input(cause));
        }
        Ok(bytes.chunks_exact(each).map(bytemuck::pod_read_unaligned).collect())
    }

    /// What `--format json` prints.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.judged.json()).expect("a report has only plain values")
    }
}

impl<'a> Finding<'a> {
    /// Such as `race` or `out-of-bounds`. Later versions may add kinds.
    pub fn kind(self) -> &'static str {
        self.0.kind.name()
    }

    /// `error`, `warning` or `note`.
    pub fn severity(self) -> &'static str {
        self.0.severity.name()
    }

    /// The heading, in one line. Its wording may change.
    pub fn message(self) -> &'a str {
        &self.0.message
    }

    /// The source lines involved, counted from 1.
    pub fn lines(self) -> Vec<u32> {
        self.0.sites.iter().filter_map(|site| Some(site.location.span.as_ref()?.line)).collect()
    }

    /// Where searched inputs led to it: the arguments which give it again after
    /// `warpscope check INPUT --search 0`. Contents that were given as slices are not among them.
    pub fn reproduce(self) -> Option<Vec<String>> {
        self.0.chosen.as_ref().map(Chosen::all_arguments)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.judged.text(false))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Finding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&render_finding(self.0, false))
    }
}

impl fmt::Debug for Finding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
