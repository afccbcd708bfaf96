//! The answers to requests about a document, from the results that are stored.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::documents::{Document, Documents};
use super::messages::{Fix, Hint, Position, Range, Witness};
use crate::session::identity;

pub struct Question {
    pub uri: String,
    range: Range,
    topic: Topic,
}

#[derive(PartialEq)]
enum Topic {
    Hover,
    InlayHints,
    Fixes,
    /// Code actions of kinds that this server does not have.
    OtherActions,
}

impl Question {
    /// `None` for a method that is not known.
    pub fn parse(method: &str, params: &Value) -> Option<serde_json::Result<Self>> {
        let only = params["context"]["only"].as_array();
        let wants_fixes =
            only.is_none_or(|kinds| kinds.iter().any(|it| it == "quickfix" || it == ""));
        let topic = match method {
            "textDocument/hover" => Topic::Hover,
            "textDocument/inlayHint" => Topic::InlayHints,
            "textDocument/codeAction" if wants_fixes => Topic::Fixes,
            "textDocument/codeAction" => Topic::OtherActions,
            _ => return None,
        };
        let range = match topic {
            Topic::Hover => {
                Position::deserialize(&params["position"]).map(|at| Range { start: at, end: at })
            }
            _ => Range::deserialize(&params["range"]),
        };
        let uri = String::deserialize(&params["textDocument"]["uri"]);
        Some(uri.and_then(|uri| Ok(Self { uri, range: range?, topic })))
    }

    /// How long it may wait for a run. Editors ask again for hints, but not for fixes.
    pub fn patience(&self) -> Duration {
        Duration::from_secs(if self.topic == Topic::Fixes { 10 } else { 3 })
    }

    /// Whether waiting would not improve the answer.
    pub fn is_ready(&self, documents: &Documents) -> bool {
        let Some(own) = documents.0.get(&self.uri) else { return true };
        let is_header = own.reads.as_ref().is_some_and(Vec::is_empty);
        let path = identity(&own.file.path);
        let matters =
            |it: &&Document| it.file.uri == self.uri || (is_header && it.depends_on(&path));
        let mut running = documents.0.values().filter(|it| !it.is_finished()).filter(matters);
        running.all(|Document { results, .. }| match self.topic {
            Topic::Hover | Topic::InlayHints => results.hints.is_some(),
            Topic::Fixes => {
                let mut diagnostics = results.diagnostics.iter();
                results.is_checked && !diagnostics.any(|(uri, it)| self.covers(uri, it.range))
                    || results.fixes.iter().any(|fix| self.offers(fix))
            }
            Topic::OtherActions => true,
        })
    }

    /// `debug_command` is the editor's own, if it has one that starts the debugger.
    pub fn answer(&self, documents: &Documents, debug_command: Option<&str>) -> Value {
        let results = || documents.0.values().map(|document| &document.results);
        let hints = results().flat_map(|results| results.hints.iter().flatten());
        let mut hints: Vec<_> =
            hints.filter(|it| self.covers(&it.line.uri, it.line.range)).collect();
        hints.sort_by_key(|hint| hint.line.range.start.line);
        match self.topic {
            Topic::Hover => hover(&hints),
            Topic::InlayHints => {
                hints.dedup_by_key(|hint| hint.line.range.start.line);
                hints.into_iter().map(inlay_hint).collect()
            }
            Topic::Fixes => {
                let all = results().flat_map(|results| &results.fixes);
                let mut offered: Vec<&Fix> = Vec::new();
                for fix in all.filter(|fix| self.offers(fix)) {
                    if offered.iter().all(|other| other.edits != fix.edits) {
                        offered.push(fix);
                    }
                }
                let mut actions: Vec<_> =
                    offered.into_iter().map(|fix| self.code_action(fix)).collect();
                let witnesses = results().flat_map(|results| &results.witnesses);
                for action in witnesses.filter_map(|it| self.debug_action(it, debug_command?)) {
                    if !actions.contains(&action) {
                        actions.push(action);
                    }
                }
                actions.into()
            }
            Topic::OtherActions => json!([]),
        }
    }

    /// Whole lines count, so that the cursor need not be on the underlined word.
    fn covers(&self, uri: &str, range: Range) -> bool {
        uri == self.uri && (self.range.start.line..=self.range.end.line).contains(&range.start.line)
    }

    fn offers(&self, fix: &Fix) -> bool {
        fix.diagnostics.iter().any(|(uri, diagnostic)| self.covers(uri, diagnostic.range))
    }

    fn debug_action(&self, witness: &Witness, command: &str) -> Option<Value> {
        let (_, diagnostic) =
            witness.diagnostics.iter().find(|(uri, it)| self.covers(uri, it.range))?;
        let title = format!("Debug this `{}` at its witness", diagnostic.code);
        let command = json!({ "title": title, "command": command, "arguments": witness.arguments });
        Some(json!({ "title": title, "kind": "quickfix", "command": command }))
    }

    fn code_action(&self, fix: &Fix) -> Value {
        let mut changes: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
        for (at, text) in &fix.edits {
            changes.entry(&at.uri).or_default().push(json!({ "range": at.range, "newText": text }));
        }
        let own = fix.diagnostics.iter().filter(|(uri, _)| *uri == self.uri);
        json!({
            "title": fix.title,
            "kind": "quickfix",
            "isPreferred": true,
            "diagnostics": own.map(|(_, diagnostic)| diagnostic).collect::<Vec<_>>(),
            "edit": { "changes": changes },
        })
    }
}

/// A line has several hints if several entry points run it.
fn hover(hints: &[&Hint]) -> Value {
    let Some(first) = hints.first() else { return Value::Null };
    let mut details: Vec<_> = hints.iter().map(|hint| hint.details.as_str()).collect();
    details.dedup();
    let contents = json!({ "kind": "markdown", "value": details.join("\n---\n\n") });
    json!({ "contents": contents, "range": first.line.range })
}

fn inlay_hint(hint: &Hint) -> Value {
    json!({
        "position": hint.line.range.end,
        "label": hint.summary,
        "tooltip": { "kind": "markdown", "value": hint.details },
        "paddingLeft": true,
    })
}
