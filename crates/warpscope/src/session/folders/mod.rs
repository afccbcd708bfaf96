//! From the paths that `check` and `test` are given to the things that they run.

mod walk;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use warpscope_commands::Command;
use warpscope_job::{Inputs, Recipe, read_text};
use warpscope_script::is_script;
use warpscope_shader::{Content, entry_points, recognise};

pub(crate) use self::walk::identity;
use self::walk::walk;
use super::{Result, Session, Setup, isolated};
use crate::Error;

/// One job, script or entry point.
pub(super) struct Subject {
    pub path: PathBuf,
    /// Set where the file has several.
    pub entry: Option<String>,
    /// Shaders are compiled only when their turn comes.
    opened: Option<Result<Session>>,
}

#[derive(Default)]
pub(super) struct Found {
    pub subjects: Vec<Subject>,
    /// Headers, and shaders of other stages.
    pub passed_over: Vec<PathBuf>,
}

impl Subject {
    pub fn name(&self) -> String {
        match &self.entry {
            Some(entry) => format!("{} (`{entry}`)", self.path.display()),
            None => self.path.display().to_string(),
        }
    }

    pub fn open(self, inputs: &Inputs, setup: &Setup) -> Result<Session> {
        let inputs = Inputs { entry: self.entry.or(inputs.entry.clone()), ..inputs.clone() };
        self.opened.unwrap_or_else(|| Session::open(&self.path, &inputs, setup))
    }
}

/// A file that several paths lead to is found once.
pub(super) fn find(paths: &[PathBuf], inputs: &Inputs, setup: &Setup) -> Found {
    let (found, seen, run_by_tests) = Default::default();
    let mut finder = Finder { inputs, setup, found, seen, run_by_tests };
    for path in paths {
        if path.is_dir() {
            finder.add_folder(path);
        } else {
            let entries = finder.entries(path);
            finder.add_entries(path, entries);
        }
    }
    finder.found
}

/// The jobs and test scripts at a path. There is at least one.
pub fn find_tests(path: &Path) -> Result<Vec<PathBuf>> {
    let name = path.display();
    let refuse = |cause: String| Err(Error::bad_input(cause));
    let mut walked = match path.metadata() {
        Err(error) => return refuse(format!("cannot read {name}: {error}")),
        Ok(metadata) if metadata.is_dir() => walk(path),
        Ok(_) if Recipe::is_job(path) || is_script(path) => return Ok(vec![path.to_owned()]),
        Ok(_) => {
            let kinds = "a job (.toml) nor a test script (.amber, .vkscript, .shader_test)";
            return refuse(format!("{name} is neither {kinds}"));
        }
    };
    if let Some((_, error)) = walked.unreadable.pop() {
        return Err(error);
    }
    walked.files.retain(|path| is_test(path));
    if walked.files.is_empty() {
        refuse(format!("{name} holds no job and no test script"))
    } else {
        Ok(walked.files)
    }
}

pub(super) fn is_test(path: &Path) -> bool {
    // Most TOML files are something else. A job with a syntax error must still show it.
    let is_job = |text: String| match text.parse::<toml::Table>() {
        _ if !text.contains("steps") => false,
        Ok(table) => table.get("shaders").is_some_and(toml::Value::is_table),
        Err(_) => text.contains("[shaders") || text.contains("shaders."),
    };
    is_script(path) || Recipe::is_job(path) && read_text(path).is_ok_and(is_job)
}

struct Finder<'a> {
    inputs: &'a Inputs,
    setup: &'a Setup,
    found: Found,
    /// The subjects so far, by the file's identity and the entry point.
    seen: HashSet<(PathBuf, Option<String>)>,
    /// The entry points that the folders' jobs and scripts dispatch, by the file's identity.
    run_by_tests: HashSet<(PathBuf, String)>,
}

impl Finder<'_> {
    /// An entry point that a job dispatches is left to that job, which knows its inputs.
    fn add_folder(&mut self, folder: &Path) {
        let walked = walk(folder);
        let (tests, others): (Vec<_>, _) = walked.files.into_iter().partition(|path| is_test(path));
        let mut is_empty = tests.is_empty() && walked.unreadable.is_empty();
        for (path, error) in walked.unreadable {
            self.add(&path, None, Some(Err(error)));
        }
        for path in tests {
            self.add_test(&path);
        }
        for (path, content) in recognise(others, &self.inputs.shader_options()) {
            is_empty &= content == Content::Other;
            match content {
                Content::Compute => self.add_shader(&path),
                Content::Unreadable(language) => self.add_unreadable(&path, language),
                Content::Other if self.found.passed_over.contains(&path) => {}
                Content::Other => self.found.passed_over.push(path),
            }
        }
        if is_empty {
            let cause = format!("{} holds no compute shader and no job", folder.display());
            self.add(folder, None, Some(Err(Error::bad_input(cause))));
        }
    }

    fn add_test(&mut self, path: &Path) {
        let mut session = isolated(path, || Session::open(path, self.inputs, self.setup));
        let loaded = session.as_mut().ok().and_then(|each| isolated(path, || each.reload()).ok());
        let mut shaders = HashSet::new();
        for step in loaded.iter().flat_map(|loaded| &loaded.workload().steps) {
            let Command::Dispatch(dispatch) = &step.command else { continue };
            let shader = &dispatch.shader;
            if !shaders.insert(Arc::as_ptr(shader)) {
                continue;
            }
            // A binary's debug info names its source, which the job then covers too.
            let files = shader.sources.files.iter().map(|file| &file.path).chain([&shader.name]);
            let entries = files.map(|file| (identity(Path::new(file)), shader.entry.clone()));
            self.run_by_tests.extend(entries);
        }
        self.add(path, None, Some(session));
    }

    fn add_shader(&mut self, path: &Path) {
        let (entries, file) = (self.entries(path), identity(path));
        let is_run = |entry: &String| self.run_by_tests.contains(&(file.clone(), entry.clone()));
        let left: Vec<_> = entries.iter().filter(|entry| !is_run(entry)).cloned().collect();
        if left.len() == entries.len() {
            return self.add_entries(path, entries);
        }
        left.into_iter().for_each(|entry| self.add(path, Some(entry), None));
    }

    fn add_unreadable(&mut self, path: &Path, language: &str) {
        let cause = format!(
            "{}: warpscope cannot read {language}; compile it to SPIR-V, and check that",
            path.display()
        );
        self.add(path, None, Some(Err(Error::unsupported(cause))));
    }

    /// None for a job or a script, or for a file whose error will show when it is opened.
    fn entries(&self, path: &Path) -> Vec<String> {
        match &self.inputs.entry {
            _ if Recipe::is_job(path) || is_script(path) => Vec::new(),
            Some(entry) => vec![entry.clone()],
            None => entry_points(path, &self.inputs.shader_options()).unwrap_or_default(),
        }
    }

    fn add_entries(&mut self, path: &Path, entries: Vec<String>) {
        if entries.len() <= 1 {
            return self.add(path, None, None);
        }
        entries.into_iter().for_each(|entry| self.add(path, Some(entry), None));
    }

    fn add(&mut self, path: &Path, entry: Option<String>, opened: Option<Result<Session>>) {
        if self.seen.insert((identity(path), entry.clone())) {
            self.found.subjects.push(Subject { path: path.to_owned(), entry, opened });
        }
    }
}
