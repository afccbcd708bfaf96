//! Text that an editor holds, which this process reads in place of the files on disk.
//!
//! The table belongs to the whole process, because shaders, their includes and jobs are read in
//! many places, and the language server gives each run a process of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use crate::text::identity;

static TEXTS: RwLock<BTreeMap<PathBuf, Arc<str>>> = RwLock::new(BTreeMap::new());

/// Replaces the whole table. A file need not exist on disk.
pub fn set<'a>(files: impl IntoIterator<Item = (&'a Path, &'a str)>) {
    let texts = files.into_iter().map(|(path, text)| (identity(path), text.into())).collect();
    *TEXTS.write().unwrap_or_else(PoisonError::into_inner) = texts;
}

pub fn get(path: &Path) -> Option<Arc<str>> {
    let texts = TEXTS.read().unwrap_or_else(PoisonError::into_inner);
    if texts.is_empty() { None } else { texts.get(&identity(path)).cloned() }
}
