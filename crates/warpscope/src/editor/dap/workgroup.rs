//! The `workgroup` request: every lane's state, and an expression's value in each.

use serde_json::{Value, json};

use crate::session::debug::{Debugger, Lane, LaneState};

pub fn describe(debugger: &Debugger, expression: &str, frame: usize) -> Value {
    let (values, error) = match expression.trim() {
        "" => (Vec::new(), None),
        expression => match debugger.across(expression, frame) {
            Ok(values) => (values, None),
            Err(error) => (Vec::new(), Some(error.to_string())),
        },
    };
    let (lanes, chosen, dispatch) = (debugger.lanes(), debugger.invocation(), debugger.dispatch());
    let described = lanes.iter().enumerate().map(|(index, Lane { invocation, state, line })| {
        json!({
            "localId": invocation.local_id,
            "globalId": invocation.global_id,
            "state": match state {
                LaneState::Active => "active",
                LaneState::Inactive => "inactive",
                LaneState::Barrier => "barrier",
                LaneState::Finished => "finished",
            },
            "line": line,
            "value": values.get(index).map(|value| &value.text),
            // JSON has no NaN or infinity, so those become null.
            "number": values.get(index).and_then(|value| value.number),
        })
    });
    json!({ "workgroup": {
        "dispatch": dispatch.number,
        "id": chosen.workgroup_id,
        "groups": dispatch.groups,
        "size": dispatch.workgroup_size,
        "subgroupSize": dispatch.subgroup_size,
        "chosen": lanes.iter().position(|lane| lane.invocation.local_id == chosen.local_id),
        "lanes": described.collect::<Vec<_>>(),
        "error": error,
    }})
}
