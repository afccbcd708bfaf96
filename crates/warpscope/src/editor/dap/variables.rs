//! Scopes and values, as a tree that the editor opens by reference.

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::Answer;
use crate::session::debug::{Debugger, Scope, Value};

/// For an editor that asks for a whole array, which may have millions of elements.
const MOST_CHILDREN: u64 = 4096;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    variables_reference: usize,
    filter: Option<String>,
    #[serde(default)]
    start: u64,
    /// 0 asks for all.
    #[serde(default)]
    count: u64,
}

/// A child of a reference, or without one an expression.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Named {
    #[serde(default)]
    variables_reference: usize,
    name: String,
}

enum Parent {
    /// With the index of its frame.
    Scope(Scope, usize),
    Value(Box<Value>),
}

/// The reference of a parent is its index plus 1. They last until the debugger moves.
#[derive(Default)]
pub struct Variables {
    parents: Vec<Parent>,
    /// The reference, name and expression of each watchable value that the editor has been shown.
    watchable: Vec<(usize, String, String)>,
}

impl Variables {
    fn reference(&mut self, parent: Parent) -> usize {
        self.parents.push(parent);
        self.parents.len()
    }

    pub fn scopes(&mut self, debugger: &Debugger, frame: usize) -> Json {
        let is_shown = |scope: &Scope| {
            *scope == Scope::Locals || !debugger.variables(*scope, frame).is_empty()
        };
        let scopes = Scope::ALL.into_iter().filter(is_shown).map(|scope| {
            let (first, rest) = scope.name().split_at(1);
            let mut shown = json!({
                "name": first.to_uppercase() + rest,
                "variablesReference": self.reference(Parent::Scope(scope, frame)),
                "expensive": false,
            });
            if scope == Scope::Locals {
                shown["presentationHint"] = "locals".into();
            }
            shown
        });
        json!({ "scopes": scopes.collect::<Vec<_>>() })
    }

    pub fn children(&mut self, debugger: &Debugger, page: &Page) -> Answer {
        let reference = page.variables_reference;
        let parent = reference.checked_sub(1).and_then(|index| self.parents.get(index));
        let parent = parent.ok_or("that value is from before the last step")?;
        let is_array = matches!(parent, Parent::Value(value) if value.is_array);
        let count = if page.count == 0 { MOST_CHILDREN } else { page.count.min(MOST_CHILDREN) };
        let end = page.start.saturating_add(count);
        let (values, left_out) = match parent {
            _ if page.filter.as_ref().is_some_and(|kind| (kind == "indexed") != is_array) => {
                (Vec::new(), 0)
            }
            Parent::Scope(scope, frame) => (debugger.variables(*scope, *frame), 0),
            Parent::Value(value) => {
                (debugger.children(value, page.start..end), value.children.saturating_sub(end))
            }
        };
        let mut rows: Vec<_> = values.into_iter().map(|value| self.row(reference, value)).collect();
        if left_out > 0 && count != page.count {
            let value = format!("{left_out} more; evaluate an element to see it");
            rows.push(json!({ "name": "…", "value": value, "variablesReference": 0 }));
        }
        Ok(json!({ "variables": rows }))
    }

    fn row(&mut self, parent: usize, value: Value) -> Json {
        if value.is_watchable {
            self.watchable.push((parent, value.name.clone(), value.expression.clone()));
        }
        let row =
            json!({ "name": value.name, "evaluateName": value.expression, "value": value.text });
        self.with_type_and_children(row, value)
    }

    pub fn result(&mut self, value: Value) -> Json {
        self.with_type_and_children(json!({ "result": value.text }), value)
    }

    fn with_type_and_children(&mut self, mut shown: Json, value: Value) -> Json {
        shown["type"] = value.type_name.clone().into();
        if value.is_array {
            shown["indexedVariables"] = value.children.min(i32::MAX as u64).into();
        }
        let reference =
            if value.children > 0 { self.reference(Parent::Value(value.into())) } else { 0 };
        shown["variablesReference"] = reference.into();
        shown
    }

    /// Whether a watchpoint can be set on a value, and by which id.
    pub fn watch_info(&self, debugger: &Debugger, named: &Named, frame: usize) -> Json {
        let expression = match named.variables_reference {
            0 => (debugger.evaluate(&named.name, frame).ok())
                .and_then(|value| value.is_watchable.then_some(value.expression)),
            reference => (self.watchable.iter())
                .find(|(parent, name, _)| *parent == reference && *name == named.name)
                .map(|(.., expression)| expression.clone()),
        };
        let refusal = "only elements of buffers, images and shared memory can be watched";
        let description = expression.as_deref().unwrap_or(refusal);
        json!({ "dataId": expression, "description": description, "accessTypes": ["write"] })
    }
}
