//! Steps written out as a job, in a folder with their shaders and memory.

mod memory;
mod steps;

use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;
use toml::{Table, Value};
use warpscope_commands::Step;
use warpscope_shader::Api;

use self::memory::CapturedMemory;
pub use self::memory::ranges_used;
use self::steps::Writer;
use crate::Options;

/// The label of the steps that a capture adds to compare its results with the program's.
pub const COMPARISON: &str = "the comparison with the program";

const JOB: &str = "job.toml";

/// The commands that would not come first in their step by the alphabet.
const LEADING_KEYS: [&str; 9] =
    ["queue", "layout", "dispatch", "fill", "write", "read", "signal", "sync", "wait"];

/// A job whose steps have yet to run. Its folder gets its name only when it is whole.
pub struct Capture {
    draft: TempDir,
    parent: PathBuf,
    api: Api,
    memory: CapturedMemory,
    tables: Table,
    steps: Vec<Table>,
}

/// A TOML table of these keys and values.
macro_rules! table {
    ($($key:literal: $value:expr),* $(,)?) => {
        toml::Table::from_iter([$(($key.to_owned(), toml::Value::from($value))),*])
    };
}
use table;

impl Capture {
    pub(crate) fn start(
        parent: &Path,
        api: Api,
        options: &Options,
        steps: &[Step],
    ) -> io::Result<Self> {
        let draft = tempfile::Builder::new().prefix(".capture-").tempdir_in(parent)?;
        let memory = CapturedMemory::used_by(steps);
        let mut writer = Writer::new(draft.path(), &memory, options.subgroup_size);
        steps.iter().try_for_each(|step| writer.add(step))?;
        let (mut tables, steps) = writer.finish()?;
        tables.insert("api".to_owned(), format!("{api:?}").to_lowercase().into());
        Ok(Self { draft, parent: parent.to_owned(), api, memory, tables, steps })
    }

    /// Returns the job file.
    pub(crate) fn finish(mut self) -> io::Result<PathBuf> {
        let reads = self.memory.save_results(self.draft.path())?;
        if !reads.is_empty() {
            let bits = if self.api == Api::OpenGl { "buffer_update" } else { "all" };
            self.steps.push(table! { "barrier": bits, "label": COMPARISON });
            if self.api != Api::OpenGl {
                self.steps.push(table! { "sync": "finish", "label": COMPARISON });
            }
            self.steps.extend(reads);
        }
        fs::write(self.draft.path().join(JOB), self.text())?;
        // Other processes number their captures in the same folder. A full one is never replaced.
        let mut number = 1;
        loop {
            let folder = self.parent.join(format!("{number:03}"));
            match fs::rename(self.draft.path(), &folder) {
                Err(_) if folder.exists() => number += 1,
                result => return result.map(|()| folder.join(JOB)),
            }
        }
    }

    /// With each resource and each key of a step on one line, as people write jobs.
    fn text(&self) -> String {
        let lines = |table: &Table| -> String {
            let mut entries: Vec<_> = table.iter().collect();
            entries.sort_by_key(|(name, _)| !LEADING_KEYS.contains(&name.as_str()));
            entries.iter().map(|(name, value)| format!("{} = {value}\n", quoted(name))).collect()
        };
        let mut text = format!("api = {}\n", self.tables["api"]);
        for (name, table) in self.tables.iter().filter_map(|(name, v)| Some((name, v.as_table()?)))
        {
            if !table.is_empty() {
                text += &format!("\n[{name}]\n{}", lines(table));
            }
        }
        self.steps.iter().fold(text, |text, step| text + "\n[[steps]]\n" + &lines(step))
    }
}

fn quoted(key: &str) -> String {
    let is_bare = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_bare { key.to_owned() } else { Value::from(key).to_string() }
}

/// A name like `wanted` that suits a file, and is not taken.
fn unique_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    const LONGEST: usize = 60;
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let stem: String = wanted.chars().take(LONGEST).map(plain).collect();
    let stem = if stem.is_empty() { "unnamed" } else { &stem };
    let mut names = (1..).map(|n| if n == 1 { stem.to_owned() } else { format!("{stem}_{n}") });
    names.find(|name| !is_taken(name)).expect("the names never end")
}
