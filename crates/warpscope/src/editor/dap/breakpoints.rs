//! The editor sends each set of breakpoints whole, and the debugger takes them one by one.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Answer;
use super::sources::{Source, Sources};
use crate::session::debug::Debugger;

#[derive(Deserialize)]
pub struct Lines {
    source: Source,
    #[serde(default)]
    breakpoints: Vec<Line>,
}

#[derive(Deserialize)]
struct Line {
    line: u32,
    condition: Option<String>,
}

#[derive(Deserialize)]
pub struct Elements {
    breakpoints: Vec<Element>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Element {
    /// An expression.
    data_id: String,
}

/// The debugger's ids.
#[derive(Default)]
pub struct Breakpoints {
    by_file: BTreeMap<String, Vec<u32>>,
    watchpoints: Vec<u32>,
    stops_at_nan: bool,
}

impl Breakpoints {
    pub fn is_empty(&self) -> bool {
        self.by_file.values().all(Vec::is_empty)
            && self.watchpoints.is_empty()
            && !self.stops_at_nan
    }

    pub fn set_lines(&mut self, debugger: &mut Debugger, new: Lines, sources: &Sources) -> Answer {
        let (path, shift) = (sources.path(new.source)?, sources.origin.line);
        let ids = self.by_file.entry(path.clone()).or_default();
        Ok(replace(debugger, ids, new.breakpoints, |debugger, Line { line, condition }| {
            let condition = condition.as_deref().filter(|text| !text.trim().is_empty());
            let bound =
                debugger.add_breakpoint(Some(&path), line.saturating_add(shift), condition)?;
            Ok((bound.id, json!({ "line": bound.line - shift })))
        }))
    }

    pub fn set_elements(&mut self, debugger: &mut Debugger, new: Elements) -> Value {
        replace(debugger, &mut self.watchpoints, new.breakpoints, |debugger, element| {
            Ok((debugger.add_watchpoint(&element.data_id)?, json!({})))
        })
    }

    pub fn set_exceptions(&mut self, debugger: &mut Debugger, filters: &Value) {
        self.stops_at_nan = filters.as_array().is_some_and(|all| all.contains(&"nan".into()));
        debugger.stop_at_nan(self.stops_at_nan);
    }
}

/// One that cannot be added stays unverified, with the cause.
fn replace<T>(
    debugger: &mut Debugger,
    ids: &mut Vec<u32>,
    wanted: Vec<T>,
    add: impl Fn(&mut Debugger, T) -> Answer<(u32, Value)>,
) -> Value {
    for id in ids.drain(..) {
        debugger.remove(id);
    }
    let results = wanted.into_iter().map(|one| match add(debugger, one) {
        Ok((id, mut result)) => {
            ids.push(id);
            (result["id"], result["verified"]) = (id.into(), true.into());
            result
        }
        Err(error) => {
            json!({ "verified": false, "reason": "failed", "message": error.to_string() })
        }
    });
    json!({ "breakpoints": results.collect::<Vec<_>>() })
}
