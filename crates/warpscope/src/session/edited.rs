//! What runs on behalf of a file that is open in an editor. It never writes a file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use warpscope_findings::Outcome;
use warpscope_job::{Inputs, Recipe, read_text};
use warpscope_profile::Profile;
use warpscope_report::{Report, Suppressions};
use warpscope_shader::{Content, Shader, entry_points, is_named_as_shader, recognise};

use super::folders::{identity, is_test};
use super::input::Input;
use super::{Profiling, Result, Session, Setup, isolated};
use crate::Error;

/// A job, or a shader's job and the entry points which that leaves out. It is empty for a header,
/// a shader of another stage, or a TOML file that is no job.
#[derive(Default)]
pub struct Edited {
    sessions: Vec<Session>,
    /// Why the others could not be opened.
    refusals: Vec<Error>,
}

impl Edited {
    pub fn open(path: &Path, inputs: &Inputs, setup: &Setup) -> Self {
        let mut edited = Self::default();
        if Recipe::is_job(path) {
            if is_test(path) {
                edited.add(path, inputs, setup);
            }
            return edited;
        }
        if let Some(job) = job_beside(path) {
            edited.add(&job, inputs, setup);
            if !edited.refusals.is_empty() {
                return edited;
            }
        } else if !is_compute_shader(path, inputs) {
            return edited;
        }
        let entries = match &inputs.entry {
            Some(entry) => vec![entry.clone()],
            None => entry_points(path, &inputs.shader_options()).unwrap_or_default(),
        };
        if entries.len() <= 1 && edited.is_empty() {
            edited.add(path, inputs, setup);
        } else if entries.len() > 1 {
            for entry in entries {
                let is_it = |shader: &Arc<Shader>| {
                    shader.entry == entry && identity(Path::new(&shader.name)) == identity(path)
                };
                if !edited.shaders().any(is_it) {
                    edited.add(path, &Inputs { entry: Some(entry), ..inputs.clone() }, setup);
                }
            }
        }
        edited
    }

    fn add(&mut self, path: &Path, inputs: &Inputs, setup: &Setup) {
        match isolated(path, || Session::open(path, inputs, setup)) {
            Ok(mut session) => {
                if let Input::Recipe(recipe) = &mut session.input {
                    recipe.forget_saves();
                }
                self.sessions.push(session);
            }
            Err(error) => self.refusals.push(error),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty() && self.refusals.is_empty()
    }

    pub fn shaders(&self) -> impl Iterator<Item = &Arc<Shader>> {
        self.sessions.iter().filter_map(Session::recipe).flat_map(Recipe::shaders)
    }

    /// The sources and jobs that were read. After an error they are not known.
    pub fn files(&self) -> Option<Vec<PathBuf>> {
        let sources = self.sessions.iter().flat_map(|session| session.input.sources());
        let paths = sources.map(|file| file.path.clone());
        let paths = paths.chain(self.shaders().map(|shader| shader.name.clone()));
        self.refusals.is_empty().then(|| paths.map(|path| identity(Path::new(&path))).collect())
    }

    /// The report on all that ran, and the errors of the rest. The searches together take at most
    /// `seconds`.
    pub fn check(&self, seconds: f64, mut suppressions: Suppressions) -> (Report, Vec<Error>) {
        let (mut all, mut errors) = (Outcome::default(), self.refusals.clone());
        for session in &self.sessions {
            session.add_comments(&mut suppressions);
            let checked = session.on_copy(|copy| {
                let share = seconds / self.sessions.len() as f64;
                copy.setup.search_seconds = copy.setup.search_seconds.min(share);
                copy.run_checker()
            });
            match checked {
                Ok((_, outcome)) if self.sessions.len() == 1 => all = outcome,
                Ok((_, mut outcome)) => {
                    // These have their places already, and need no name in front.
                    all.incomplete.append(&mut outcome.incomplete);
                    all.unreached.append(&mut outcome.unreached);
                    all.failed_expectations.append(&mut outcome.failed_expectations);
                    warpscope_report::merge(&mut all, outcome, &session.name);
                }
                Err(error) => errors.push(error),
            }
        }
        let mut report = Report::new(all);
        report.suppress(suppressions);
        (report, errors)
    }

    /// The profiles that can be made. Open inputs take the values that `init` would write, since
    /// on zeros most code does not run.
    pub fn profiles(&self) -> Vec<Profile> {
        let profile = |copy: &mut Session| {
            if let (Input::Recipe(recipe), true) =
                (&mut copy.input, copy.setup.search_seconds > 0.0)
            {
                let (chosen, _) = warpscope_search::starting_inputs(recipe, &copy.setup.options)?;
                **recipe = recipe.with(&chosen)?;
            }
            let options = copy.setup.profiler(Profiling::default());
            Ok(warpscope_profile::profile(copy.load()?.workload(), &options)?.profile)
        };
        self.sessions.iter().filter_map(|session| session.on_copy(profile).ok()).collect()
    }
}

impl Session {
    /// A run changes its session, and several threads run this one.
    fn on_copy<T>(&self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let Some(recipe) = self.recipe() else {
            return Err(Error::unsupported(format!("{}: it is a test script", self.name)));
        };
        let mut copy = Self {
            name: self.name.clone(),
            input: Input::Recipe(Box::new(recipe.clone())),
            source: self.source.clone(),
            inputs: self.inputs.clone(),
            setup: self.setup.clone(),
            typical: None,
        };
        isolated(Path::new(&self.name), || work(&mut copy))
    }
}

/// A file whose name says nothing is taken for one, since the editor sent it.
fn is_compute_shader(path: &Path, inputs: &Inputs) -> bool {
    let recognised = || recognise(vec![path.to_owned()], &inputs.shader_options());
    !is_named_as_shader(path) || matches!(recognised()[..], [(_, Content::Compute)])
}

/// Of the jobs in the shader's folder that name it, the one that is called like it, or else the
/// first by name.
pub fn job_beside(shader: &Path) -> Option<PathBuf> {
    let (folder, own) = (shader.parent()?, identity(shader));
    let names_shader = |job: &PathBuf| {
        let table = read_text(job).ok().and_then(|text| text.parse::<toml::Table>().ok());
        let shaders = table.as_ref().and_then(|table| table.get("shaders")?.as_table());
        let declared = shaders.into_iter().flat_map(|shaders| shaders.values());
        let mut paths = declared.filter_map(|keys| keys.get("path")?.as_str());
        paths.any(|path| identity(&folder.join(path)) == own)
    };
    let listed = folder.join(".").read_dir().ok()?.flatten();
    let paths = listed.map(|entry| folder.join(entry.file_name()));
    let mut jobs: Vec<_> = paths.filter(|path| Recipe::is_job(path) && path.is_file()).collect();
    jobs.sort_by_key(|job| (job.file_stem() != shader.file_stem(), job.clone()));
    jobs.into_iter().find(names_shader)
}
