//! Files and positions, as the editor names them.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use warpscope_shader::SourceFile;

use super::Answer;
use crate::editor::uri;
use crate::session::debug::Frame;

/// What the editor subtracts from lines and columns that count from 1.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub line: u32,
    column: u32,
}

impl Origin {
    pub fn of_client(initialize: &Value) -> Self {
        let shift = |key| u32::from(initialize[key] == false);
        Self { line: shift("linesStartAt1"), column: shift("columnsStartAt1") }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    path: Option<String>,
    source_reference: Option<usize>,
}

pub struct Sources {
    pub origin: Origin,
    /// Texts that are in no file, such as listings. The reference of each is its index plus 1.
    served: Vec<Arc<SourceFile>>,
}

impl Sources {
    pub fn new(origin: Origin) -> Self {
        Self { origin, served: Vec::new() }
    }

    pub fn frame(&mut self, id: usize, frame: &Frame) -> Value {
        let Frame { function, span, instruction } = frame;
        // The protocol counts columns in UTF-16.
        let mut lines = span.file.text.iter().flat_map(|text| text.lines());
        let before = span.column.saturating_sub(1);
        let width = |line: &str| line.chars().take(before as usize).map(char::len_utf16).sum();
        let column = lines.nth(span.line.saturating_sub(1) as usize).map_or(before as usize, width);
        json!({
            "id": id,
            "name": instruction.as_ref().map_or(function.clone(), |it| format!("{function}: {it}")),
            "source": self.source(&span.file),
            "line": span.line.saturating_sub(self.origin.line),
            "column": column as u32 + 1 - self.origin.column,
        })
    }

    fn source(&mut self, file: &Arc<SourceFile>) -> Value {
        let path = Path::new(&file.path);
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
        if path.is_file() || file.text.is_none() {
            return json!({ "name": name, "path": uri::absolute(path).to_string_lossy() });
        }
        let index = self.served.iter().position(|known| known == file).unwrap_or_else(|| {
            self.served.push(file.clone());
            self.served.len() - 1
        });
        json!({ "name": name, "sourceReference": index + 1 })
    }

    fn served(&self, reference: Option<usize>) -> Option<&SourceFile> {
        self.served.get(reference?.checked_sub(1)?).map(Arc::as_ref)
    }

    /// The name by which the debugger knows a source.
    pub fn path(&self, source: Source) -> Answer<String> {
        let served = self.served(source.source_reference).map(|file| file.path.clone());
        Ok(served.or(source.path).ok_or("the source has no path")?)
    }

    pub fn text(&self, source: &Source) -> Answer {
        let file =
            self.served(source.source_reference).ok_or("the shader's source is not known")?;
        Ok(json!({ "content": file.text }))
    }
}
