//! What each of the race checker's shortcuts gains: the time of `check` without it, over the time
//! with it.

use std::path::Path;

use warpscope_check::{Options, Shortcut, Shortcuts};
use warpscope_job::{Inputs, Recipe};

use crate::kernel::Kernel;
use crate::suite::Entry;
use crate::{Arguments, Result, options, run_once};

/// By shortcut. `None` for one that is not taken.
type Gains = [Option<f64>; Shortcut::ALL.len()];

pub fn of_kernels(arguments: &Arguments, entries: &[Entry]) -> Result<()> {
    print_table(entries.iter().map(|entry| {
        let kernel = Kernel::load(&arguments.folder, entry)?;
        let check = |options: &Options| warpscope_check::check(&kernel.workload, options);
        let time = |options: &Options| Ok(run_once(&kernel, || check(options))?.execute_seconds);
        Ok((entry.name.clone(), measure(arguments, time)?))
    }))
}

/// A row for each folder that `warpscope exec --capture` has filled.
pub fn of_captures(arguments: &Arguments) -> Result<()> {
    print_table(arguments.captures.iter().map(|folder| {
        let recipes = read_captures(folder)?;
        let time = |options: &Options| {
            let seconds = |recipe: &Recipe| -> Result<f64> {
                let finished = warpscope_check::check(&recipe.build()?.workload, options)?;
                Ok(finished.outcome.execute_seconds)
            };
            recipes.iter().map(seconds).sum()
        };
        let name = folder.file_name().unwrap_or_default().display().to_string();
        Ok((name, measure(arguments, time)?))
    }))
}

fn read_captures(folder: &Path) -> Result<Vec<Recipe>> {
    let entries = folder.read_dir().map_err(|why| format!("{}: {why}", folder.display()))?;
    entries
        .map(|one| Ok(Recipe::open(&one?.path().join("job.toml"), &Inputs::default())?))
        .collect()
}

/// Returns the seconds with all shortcuts too. Those that `WARPSCOPE_WITHOUT` names stay off.
fn measure(arguments: &Arguments, time: impl Fn(&Options) -> Result<f64>) -> Result<(f64, Gains)> {
    let with = options(arguments);
    let (mut fastest, mut gains) = (time(&with)?, Gains::default());
    for (gain, shortcut) in gains.iter_mut().zip(Shortcut::ALL) {
        if !with.shortcuts.has_taken(shortcut) {
            continue;
        }
        let off = Shortcut::ALL.into_iter().filter(|&s| s == shortcut || !with.shortcuts.allow(s));
        let without = Options { shortcuts: Shortcuts::without(off), ..with.clone() };
        // The two take turns, since a shared machine's speed drifts.
        let pairs = (0..arguments.repeats).map(|_| Ok((time(&without)?, time(&with)?)));
        let pairs = pairs.collect::<Result<Vec<_>>>()?;
        fastest = pairs.iter().fold(fastest, |fastest, pair| fastest.min(pair.1));
        *gain = Some(warpscope_gpu::median(pairs.iter().map(|(without, with)| without / with)));
    }
    Ok((fastest, gains))
}

fn print_table(rows: impl ExactSizeIterator<Item = Result<(String, (f64, Gains))>>) -> Result<()> {
    print_row("", "check ms", Shortcut::ALL.map(|shortcut| shortcut.name().to_owned()));
    let (count, mut logarithms) = (rows.len() as f64, Shortcut::ALL.map(|_| 0.0));
    for row in rows {
        let (name, (seconds, gains)) = row?;
        let cells = gains.map(|gain| gain.map_or("-".into(), |gain| format!("{gain:.2}")));
        print_row(&name, &format!("{:.2}", seconds * 1e3), cells);
        for (sum, gain) in logarithms.iter_mut().zip(gains) {
            *sum += gain.map_or(0.0, f64::ln);
        }
    }
    print_row("geometric mean", "", logarithms.map(|sum| format!("{:.2}", (sum / count).exp())));
    Ok(())
}

fn print_row(name: &str, time: &str, cells: [String; Shortcut::ALL.len()]) {
    let padded = |(cell, of): (&String, Shortcut)| format!("{cell:>0$}", of.name().len() + 2);
    let cells: String = cells.iter().zip(Shortcut::ALL).map(padded).collect();
    println!("{name:<22}{time:>10}{cells}");
}
