//! The launcher's side: starting the program, and merging what its processes found.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use tempfile::TempDir;
use warpscope_findings::{Incomplete, NeverRan, Outcome};

use crate::journal::{self, Journal};
use crate::options::{self, Options};
use crate::sampling::LeftOut;

pub struct Session {
    folder: TempDir,
    frames: Option<Range<u64>>,
}

pub struct Ended {
    /// The program's exit code, or 128 plus the signal that killed it.
    pub status: u8,
    pub outcome: Outcome,
    /// The job files that were captured, in order.
    pub captured: Vec<PathBuf>,
}

impl Session {
    pub fn new(options: &Options) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("warpscope-").tempdir()?;
        fs::write(folder.path().join(options::FILE), serde_json::to_vec(options)?)?;
        Ok(Self { folder, frames: options.frames.clone() })
    }

    /// Writes a file that lasts as long as the session, such as a library to load.
    pub fn install(&self, name: &str, bytes: &[u8]) -> io::Result<PathBuf> {
        let path = self.folder.path().join(name);
        fs::write(&path, bytes).map(|()| path)
    }

    pub fn run(self, command: &mut Command) -> io::Result<Ended> {
        command.env(options::VARIABLE, self.folder.path());
        #[cfg(unix)]
        let status = crate::signals::run(command)?;
        #[cfg(not(unix))]
        let status = command.status()?.code().map_or(1, |code| code.clamp(0, 255) as u8);
        let journals = journal::read_all(self.folder.path())?;
        let mut captured: Vec<_> =
            journals.iter().flat_map(|journal| journal.captured.clone()).collect();
        captured.sort();
        let mut outcome = merge(journals, self.frames.as_ref());
        crate::no_device::explain(self.folder.path(), &mut outcome)?;
        #[cfg(target_os = "linux")]
        outcome.incomplete.extend(crate::mapping::left_pending(self.folder.path())?);
        if status != 0 {
            let message = format!("the program ended with status {status}");
            outcome.incomplete.push(Incomplete { message, location: None, help: None });
        }
        Ok(Ended { status, outcome, captured })
    }
}

fn merge(journals: Vec<Journal>, frames: Option<&Range<u64>>) -> Outcome {
    let total = |count: fn(&Journal) -> u64| journals.iter().map(count).sum::<u64>();
    let by_pattern = total(|journal| journal.left_out.by_pattern);
    let by_sampling = total(|journal| journal.left_out.by_sampling);
    let by_allowance = total(|journal| journal.left_out.by_allowance);
    let ran_out = journals.iter().map(|journal| journal.left_out).find(|it| it.by_allowance > 0);
    let never_ran = never_ran_anywhere(&journals);
    let mut all = Outcome::default();
    for journal in journals {
        warpscope_report::merge(&mut all, journal.outcome, "");
    }
    all.never_ran = never_ran;
    drop_repeats(&mut all.incomplete);
    drop_repeats(&mut all.remarks);
    if by_pattern > 0 {
        all.remarks.push(format!("dispatches not checked because of `--only`: {by_pattern}"));
    }
    if by_sampling > 0 {
        all.remarks
            .push(format!("repeated dispatches not checked (see `--sample`): {by_sampling}"));
    }
    if let Some(LeftOut { allowance, .. }) = ran_out {
        let dispatches = all.dispatches + by_allowance;
        let message = format!(
            "{by_allowance} of {dispatches} dispatches were not checked, since checking used up \
             its allowance of {allowance} s"
        );
        let help = "`--sample all` checks every one, and `--sample N` accepts a sample".to_owned();
        all.incomplete.push(Incomplete { message, location: None, help: Some(help) });
    }
    if let Some(&Range { start, end }) = frames {
        let end = if end == u64::MAX { String::new() } else { end.to_string() };
        all.remarks.push(format!("OpenGL dispatches were checked only in frames {start}..{end}"));
    }
    if all.dispatches == 0 && all.incomplete.is_empty() {
        all.incomplete.push(nothing_checked(by_pattern, frames.is_some()));
    }
    all
}

fn nothing_checked(left_out: u64, has_frames: bool) -> Incomplete {
    let (message, help) = match left_out {
        0 if has_frames => (
            "nothing was dispatched in the frames that `--frames` chose",
            "frames count from 0, and each swap of buffers starts the next",
        ),
        0 => (
            "the program dispatched nothing that warpscope could see",
            "it must use a supported API, and must not rule out warpscope's device by name or type",
        ),
        _ => ("`--only` matched no dispatch", "a pattern is part of a pipeline's or shader's name"),
    };
    Incomplete { message: message.to_owned(), location: None, help: Some(help.to_owned()) }
}

/// The sites that every user of their shader lists.
fn never_ran_anywhere(journals: &[Journal]) -> Vec<NeverRan> {
    let (mut users, mut listed) = (HashMap::new(), HashMap::new());
    for shader in journals.iter().flat_map(|journal| &journal.shaders) {
        *users.entry(shader).or_insert(0) += 1;
    }
    let sites = journals.iter().flat_map(|journal| &journal.outcome.never_ran);
    let is_last_mention = |site: &&NeverRan| {
        let mentions = listed.entry((site.location.clone(), site.what.clone())).or_insert(0);
        *mentions += 1;
        users.get(&site.location.shader) == Some(mentions)
    };
    sites.filter(is_last_mention).cloned().collect()
}

fn drop_repeats<T: PartialEq>(items: &mut Vec<T>) {
    for item in std::mem::take(items) {
        if !items.contains(&item) {
            items.push(item);
        }
    }
}
