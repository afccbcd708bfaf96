//! The configuration that a client sends before its `launch`, when there is no shader to bind to.

use serde_json::{Value, json};

use super::client::Request;

/// Above any id that the debugger gives.
const FIRST_ID: u32 = 1 << 30;

#[derive(Default)]
pub struct Early {
    /// Each with the ids that its breakpoints were given.
    pub requests: Vec<(Request, Vec<u32>)>,
    count: u32,
}

impl Early {
    /// Keeps a request for later and gives its answer for now, unless it is no configuration.
    pub fn keep(&mut self, request: &Request) -> Option<Value> {
        let mut ids = Vec::new();
        let answer = match &request.command[..] {
            "setBreakpoints" | "setDataBreakpoints" => {
                let wanted = request.arguments["breakpoints"].as_array().map_or(0, Vec::len);
                ids.extend((FIRST_ID + self.count..).take(wanted));
                let pending = |id| json!({ "id": id, "verified": false, "reason": "pending" });
                json!({ "breakpoints": ids.iter().map(pending).collect::<Vec<_>>() })
            }
            "setExceptionBreakpoints" | "configurationDone" => Value::Null,
            _ => return None,
        };
        self.count += ids.len() as u32;
        self.requests.push((request.clone(), ids));
        Some(answer)
    }
}
