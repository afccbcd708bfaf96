//! The files under a folder, through links too.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::Error;

/// Folders that hold no sources of the user's own.
const SKIPPED: [&str; 2] = ["target", "node_modules"];

#[derive(Default)]
pub(super) struct Walked {
    /// In order of path. A link that leads nowhere is among them, so that its error is shown.
    pub files: Vec<PathBuf>,
    /// The folders that could not be listed.
    pub unreadable: Vec<(PathBuf, Error)>,
}

/// The same for all paths that lead to one file.
pub(crate) fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Each folder is listed once, which ends any cycle of links. Links wait until the real folders
/// are done, so that a file that has both kinds of path is called by its real one.
pub(super) fn walk(root: &Path) -> Walked {
    // A link to a folder above would lead to everything beside the root, and back to the root.
    let mut listed: HashSet<_> = identity(root).ancestors().skip(1).map(Path::to_owned).collect();
    let (mut walked, mut waiting) = (Walked::default(), VecDeque::from([root.to_owned()]));
    while let Some(folder) = waiting.pop_front() {
        if !listed.insert(identity(&folder)) {
            continue;
        }
        let paths = entries(&folder).unwrap_or_else(|error| {
            let error = Error::bad_input(format!("cannot read {}: {error}", folder.display()));
            walked.unreadable.push((folder, error));
            Vec::new()
        });
        for path in paths {
            match path.metadata() {
                Ok(target) if target.is_dir() && path.is_symlink() => waiting.push_back(path),
                Ok(target) if target.is_dir() => waiting.push_front(path),
                // Reading a pipe could wait for ever.
                Ok(target) if !target.is_file() => {}
                _ => walked.files.push(path),
            }
        }
    }
    walked.files.sort();
    walked
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        !name.starts_with('.') && !SKIPPED.contains(&name.as_str())
    });
    entries.sort_by_key(fs::DirEntry::file_name);
    Ok(entries.iter().map(fs::DirEntry::path).collect())
}
