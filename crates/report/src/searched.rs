//! The words for what a search adds to a report: chosen inputs, and code that it did not reach.

use warpscope_findings::{Chosen, Finding, Unreached, listed};

use crate::text::counted;

/// The name by which a suppression accepts unreached code.
pub(crate) const UNREACHED: &str = "unreached";

/// A finding's own notes, and then the searched inputs that led to it.
pub(crate) fn notes(finding: &Finding) -> impl Iterator<Item = String> {
    finding.notes.iter().cloned().chain(finding.chosen.as_ref().map(chosen_note))
}

fn chosen_note(Chosen { inputs, arguments, .. }: &Chosen) -> String {
    let quoted = arguments.iter().map(|argument| format!(" {}", shell_word(argument)));
    let again = format!("to see it again, add `--search 0{}`", quoted.collect::<String>());
    match listed(inputs.iter().map(|(name, value)| format!("{name} is {value}"))) {
        none if none.is_empty() => again,
        inputs => format!("when {inputs}; {again}"),
    }
}

pub(crate) fn shell_word(argument: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=.,/:@+%".contains(c);
    match argument.chars().all(is_plain) {
        true => argument.to_owned(),
        false => format!("'{}'", argument.replace('\'', r"'\''")),
    }
}

pub(crate) fn unreached_message(Unreached { step, condition, sites, .. }: &Unreached) -> String {
    let what = match &sites[..] {
        [only] => format!("this {}", only.what),
        _ => format!("these {}", counted(sites.len() as u64, "place")),
    };
    let step = step.as_ref().map(|step| format!(" in {step}")).unwrap_or_default();
    let cause = if condition.is_none() { ", which dispatched no workgroup" } else { "" };
    format!("no input that was tried reaches {what}{step}{cause}")
}

pub(crate) fn condition_label(unreached: &Unreached) -> String {
    format!("this keeps every invocation out; it depends on {}", listed(unreached.inputs.clone()))
}

pub(crate) const UNREACHED_HELP: &str = "give inputs that get there, with `--uniform` or \
    `--buffer`; if nothing should, add `// warpscope: allow(unreached)` to the condition's line";
