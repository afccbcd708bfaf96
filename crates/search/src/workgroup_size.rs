//! A workgroup size that is a specialisation constant with no useful default. One invocation in a
//! workgroup meets no other, so usual sizes are searched in its place.

use warpscope_check::Options;
use warpscope_findings::{Chosen, Finding, Kind, Outcome, Severity, listed};
use warpscope_job::{Inputs, Recipe, axes_read};

use crate::Search;
use crate::examine::examine;

/// By the number of axes that are open, the sizes to try along each.
const USUAL: [&[u32]; 3] = [&[64, 32, 256, 128], &[8, 16], &[4, 8]];

type Constants = Vec<(String, String)>;

/// The settings to try. There are none unless some shader is left with workgroups of one.
pub fn usual(recipe: &Recipe) -> Vec<Constants> {
    let mut keys: Vec<&String> = Vec::new();
    let mut axes = 0;
    for shader in recipe.shaders() {
        let reflection = &shader.reflection;
        let open = reflection.size_constants.iter().enumerate();
        let mut own: Vec<_> = open.filter_map(|(axis, key)| Some((axis, key.as_ref()?))).collect();
        own.retain(|_| reflection.workgroup_size == [1; 3]);
        if own.len() > 1 && reflection.shared_bytes == 0 {
            // Along an axis that the shader ignores, invocations would repeat each other's work.
            let read = axes_read(shader);
            own.retain(|(axis, _)| read[*axis] || read == [false; 3]);
        }
        axes = axes.max(own.len());
        keys.extend(own.into_iter().map(|(_, key)| key));
    }
    // A flag sets the constant in every shader, also in those where the job has set it.
    keys.retain(|&key| {
        recipe.shaders().map(|shader| &shader.reflection).all(|reflection| {
            let mut constants = reflection.constants.iter();
            let declares = constants
                .any(|it| it.name == *key || it.id.is_some_and(|id| id.to_string() == *key));
            !declares || reflection.size_constants.iter().flatten().any(|open| open == key)
        })
    });
    keys.sort_unstable();
    keys.dedup();
    let sizes =
        USUAL.get(axes.wrapping_sub(1)).filter(|_| !keys.is_empty()).copied().unwrap_or_default();
    sizes
        .iter()
        .map(|size| keys.iter().map(|&key| (key.clone(), size.to_string())).collect())
        .collect()
}

/// The outcome at the first size that gives no error, or else at the one with the fewest. Errors
/// that another size avoids show an assumption.
pub fn search(sizes: &[Constants], options: &Options, search: &Search<'_>) -> Option<Outcome> {
    let errors = |outcome: &Outcome| {
        outcome.findings.iter().filter(|it| it.severity == Severity::Error).count()
    };
    let mut tried: Vec<(&Constants, Outcome)> = Vec::new();
    for constants in sizes {
        let seconds =
            search.seconds / if tried.is_empty() { 2.0 } else { 2.0 * (sizes.len() - 1) as f64 };
        let examined = (search.respecialise)(constants)
            .and_then(|mut it| examine(&mut it, options, seconds, true));
        let Ok(examined) = examined else { continue };
        let mut outcome = examined.searched.unwrap_or(examined.outcome);
        name_constants(&mut outcome, constants);
        tried.push((constants, outcome));
        if tried.last().is_some_and(|(_, outcome)| errors(outcome) == 0) {
            break;
        }
    }
    // A size that leaves more code unrun proves nothing.
    let unrun = tried.first()?.1.never_ran.len();
    let best = (0..tried.len())
        .filter(|&at| tried[at].1.never_ran.len() <= unrun)
        .min_by_key(|&at| errors(&tried[at].1))?;
    let first = tried[0].1.findings.iter().find(|it| it.severity == Severity::Error).cloned();
    let (constants, mut outcome) = tried.swap_remove(best);
    if let Some(fault) = first.filter(|_| errors(&outcome) == 0) {
        let names = listed(constants.iter().map(|(key, _)| name(key)));
        outcome.findings.push(Finding {
            kind: Kind::Assumption,
            severity: Severity::Note,
            message: format!("this is right only for some values of {names}"),
            notes: vec![
                format!("otherwise {} ({})", fault.message, fault.kind.name()),
                format!("it works at {}", constants[0].1),
            ],
            help: Some("give the real workgroup size with `--spec` to have it checked".to_owned()),
            ..fault
        });
    }
    Some(outcome)
}

fn name(key: &str) -> String {
    if key.parse::<u32>().is_ok() { format!("constant {key}") } else { format!("`{key}`") }
}

fn name_constants(outcome: &mut Outcome, constants: &Constants) {
    let arguments = Inputs { spec: constants.clone(), ..Inputs::default() }.arguments();
    let named = || constants.iter().map(|(key, value)| (name(key), value.clone()));
    for finding in
        outcome.findings.iter_mut().filter(|it| it.severity > Severity::Note || it.chosen.is_some())
    {
        let none = || Chosen { inputs: Vec::new(), arguments: Vec::new(), given: Vec::new() };
        let chosen = finding.chosen.get_or_insert_with(none);
        chosen.inputs.extend(named());
        chosen.arguments.splice(..0, arguments.clone());
    }
    outcome.defaulted.splice(..0, named().map(|(name, value)| (name.replace('`', ""), value)));
}
