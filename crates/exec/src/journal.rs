//! The files in which processes keep what they have found so far.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use warpscope_findings::{Incomplete, Outcome};

use crate::options::session_folder;
use crate::sampling::LeftOut;

const EXTENSION: &str = "journal";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Journal {
    pub outcome: Outcome,
    pub left_out: LeftOut,
    /// Those that were checked.
    pub shaders: Vec<String>,
    /// The job files that were written.
    pub captured: Vec<PathBuf>,
}

/// A file of the session that no other writer has.
#[derive(Default)]
pub(crate) struct JournalFile(Option<PathBuf>);

impl JournalFile {
    /// Replaces the file in one step, so that a crash leaves the last version whole.
    pub fn write(&mut self, journal: &Journal) {
        let Some(folder) = session_folder() else { return };
        if let Err(error) = self.replace(folder, journal) {
            let _ = writeln!(io::stderr(), "warpscope: cannot record findings: {error}");
        }
    }

    fn replace(&mut self, folder: &Path, journal: &Journal) -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&serde_json::to_vec(journal)?)?;
        let path = self.0.get_or_insert_with(|| draft.path().with_extension(EXTENSION));
        draft.persist(path).map(drop).map_err(|error| error.error)
    }
}

/// Records that this process was not fully checked, as when it needs an unsupported feature.
pub fn report_gap(message: impl Into<String>, help: Option<&str>) {
    static GAPS: Mutex<Option<(Journal, JournalFile)>> = Mutex::new(None);
    let mut gaps = GAPS.lock().unwrap_or_else(PoisonError::into_inner);
    let (journal, file) = gaps.get_or_insert_default();
    let gap = Incomplete { message: message.into(), location: None, help: help.map(str::to_owned) };
    if !journal.outcome.incomplete.contains(&gap) {
        journal.outcome.incomplete.push(gap);
        file.write(journal);
    }
}

/// The oldest first.
pub(crate) fn read_all(folder: &Path) -> io::Result<Vec<Journal>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == EXTENSION) {
            paths.push((path.metadata()?.modified()?, path));
        }
    }
    paths.sort();
    paths.iter().map(|(_, path)| Ok(serde_json::from_slice(&fs::read(path)?)?)).collect()
}
