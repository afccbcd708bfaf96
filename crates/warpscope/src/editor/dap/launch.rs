//! A `launch` request, as the command line that it stands for.

use std::path::PathBuf;

use serde::Deserialize;
use warpscope_job::{Inputs, Recipe, read_text};
use warpscope_shader::entry_points;

use super::{Answer, Client, Prompt, Request, arguments};
use crate::session::debug::{Debugger, Stop};
use crate::session::{Result, Session, isolated, job_beside};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    input: PathBuf,
    #[serde(default)]
    args: Vec<String>,
    invocation: Option<[u32; 3]>,
    dispatch: Option<usize>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    find_inputs: bool,
    /// The cursor's, from 1.
    line: Option<usize>,
    pub stop_on_entry: Option<bool>,
    #[serde(default)]
    pub stop_at_end: bool,
    #[serde(default)]
    pub no_debug: bool,
}

pub struct Launch {
    pub settings: Settings,
    pub debugger: Debugger,
    /// Where it stands, which the editor hears after it has set its breakpoints.
    pub first: Stop,
}

impl Launch {
    pub fn start(request: &Request, prompt: &dyn Prompt, client: &Client) -> Answer<Self> {
        let mut settings: Settings = arguments(request)?;
        if let Some(cwd) = &settings.cwd {
            std::env::set_current_dir(cwd).map_err(|why| format!("{}: {why}", cwd.display()))?;
        }
        let (debugger, first) = isolated(&settings.input.clone(), || {
            if settings.find_inputs {
                settings.complete(prompt)?;
                let (input, flags) = (settings.input.display(), settings.args.join(" "));
                client.print(&format!("debugging {input} {flags}"));
            }
            prompt.open(&settings.words())
        })?;
        Ok(Self { settings, debugger, first })
    }
}

impl Settings {
    fn words(&self) -> Vec<String> {
        let mut words = self.args.clone();
        words.extend(self.invocation.map(|[x, y, z]| format!("--invocation={x},{y},{z}")));
        words.extend(self.dispatch.map(|number| format!("--dispatch={number}")));
        words.extend(["--".to_owned(), self.input.display().to_string()]);
        words
    }

    /// Takes the job beside the shader or else the entry point at the cursor, and values for the inputs that are
    /// still open. On the plain defaults, which are zeros, most code would not run.
    fn complete(&mut self, prompt: &dyn Prompt) -> Result<()> {
        let (mut inputs, setup) = prompt.parse(&self.words())?;
        if let Some(job) = job_beside(&self.input) {
            self.input = job;
        } else if inputs.entry.is_none() && !Recipe::is_job(&self.input) {
            inputs.entry = self.entry_at_cursor(&inputs);
            self.args.extend(inputs.entry.iter().map(|entry| format!("--entry={entry}")));
        }
        if let Some(recipe) = Session::open(&self.input, &inputs, &setup)?.recipe() {
            let (chosen, _) = warpscope_search::starting_inputs(recipe, &setup.options)?;
            self.args.extend(chosen.arguments());
        }
        Ok(())
    }

    /// Of several, the last that starts at or above the cursor, or else the first.
    fn entry_at_cursor(&self, inputs: &Inputs) -> Option<String> {
        let all = entry_points(&self.input, &inputs.shader_options()).ok()?;
        let text = read_text(&self.input).unwrap_or_default();
        let headings = text.lines().take(self.line.unwrap_or(0)).flat_map(|line| line.split('('));
        let names = headings.filter_map(|heading| heading.split_whitespace().next_back());
        let above = names.filter_map(|name| all.iter().find(|entry| *entry == name)).last();
        above.or(all.first()).filter(|_| all.len() > 1).cloned()
    }
}
