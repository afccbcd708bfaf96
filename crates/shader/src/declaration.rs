//! Where the source declares a resource. Compilers record no place for that.

use std::sync::Arc;

use crate::{Location, Resource, Shader, SourceFile, Span};

impl Shader {
    /// The first line of code that holds the resource's name.
    pub fn declaration(&self, resource: &Resource) -> Location {
        let mut files = self.sources.files.iter();
        Location {
            shader: self.name.clone(),
            span: files.find_map(|file| first_mention(file, &resource.name)),
            instruction: format!("OpVariable %{}", resource.variable),
        }
    }
}

fn first_mention(file: &Arc<SourceFile>, name: &str) -> Option<Span> {
    let text = file.text.as_deref().filter(|_| !name.is_empty())?;
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(name).find_map(|(start, _)| {
        let (before, after) = (&text[..start], &text[start + name.len()..]);
        let line = before.rsplit('\n').next().unwrap_or_default();
        let is_comment = line.contains("//") || before.rfind("/*") > before.rfind("*/");
        (!is_comment && !before.ends_with(is_letter) && !after.starts_with(is_letter)).then(|| {
            Span {
                file: file.clone(),
                line: before.matches('\n').count() as u32 + 1,
                column: line.chars().count() as u32 + 1,
                bytes: start..start + name.len(),
            }
        })
    })
}
