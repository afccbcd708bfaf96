//! From a SPIR-V instruction back to the text that it came from.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use ::spirv::{GlslStd450Op, Op};
use serde::{Deserialize, Serialize};

/// A source file as the user wrote it, decoded to UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceFile {
    pub path: String,
    /// Absent when a binary names the file but does not embed it.
    pub text: Option<String>,
}

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    pub file: Arc<SourceFile>,
    /// From 1.
    pub line: u32,
    /// From 1, in characters.
    pub column: u32,
    /// The bytes of the file's text to underline, such as the whole of `tile[t - 1]`.
    pub bytes: Range<usize>,
}

impl Ord for Span {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        let place = |span: &Self| (span.line, span.column, span.bytes.start, span.bytes.end);
        self.file.cmp(&other.file).then(place(self).cmp(&place(other)))
    }
}

impl PartialOrd for Span {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Span {
    /// The underlined text, if the source is known.
    pub fn text(&self) -> Option<&str> {
        self.file.text.as_deref()?.get(self.bytes.clone()).filter(|text| !text.is_empty())
    }
}

/// Where something is in a shader, with or without source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    /// The shader's name.
    pub shader: String,
    pub span: Option<Span>,
    /// The SPIR-V instruction, such as `OpStore at word 212`.
    pub instruction: String,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.span {
            Some(span) => write!(f, "{}:{}:{}", span.file.path, span.line, span.column),
            None => write!(f, "{}: {}", self.shader, self.instruction),
        }
    }
}

/// The spans of a module's instructions.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    pub files: Vec<Arc<SourceFile>>,
    /// Sorted by word offset. Each entry holds until the next.
    pub(crate) spans: Vec<(u32, Option<Span>)>,
}

impl SourceMap {
    /// The span of the instruction that starts at this offset into the module's words.
    pub fn span(&self, word: u32) -> Option<&Span> {
        let after = self.spans.partition_point(|(start, _)| *start <= word);
        self.spans.get(after.checked_sub(1)?)?.1.as_ref()
    }
}

impl crate::Shader {
    /// The name in GLSL of the built-in function that the instruction at this word offset calls.
    pub fn function_at(&self, word: u32) -> Option<String> {
        let &[first, _, _, _, number] = self.words.get(word as usize..)?.first_chunk()?;
        let function =
            GlslStd450Op::from_u32(number).filter(|_| first & 0xffff == Op::ExtInst as u32);
        function.map(function_name)
    }

    /// Where the instruction at this word offset came from.
    pub fn locate(&self, word: u32) -> Location {
        let opcode = self.words.get(word as usize).and_then(|w| Op::from_u32(w & 0xffff));
        let name = opcode.map_or("instruction".to_owned(), |opcode| format!("Op{opcode:?}"));
        Location {
            shader: self.name.clone(),
            span: self.sources.span(word).cloned(),
            instruction: format!("{name} at word {word}"),
        }
    }
}

/// What GLSL calls a function of `GLSL.std.450`.
pub(crate) fn function_name(function: GlslStd450Op) -> String {
    use GlslStd450Op::*;
    let name = format!("{function:?}");
    match function {
        MatrixInverse => "inverse".to_owned(),
        Atan2 => "atan".to_owned(),
        FClamp | UClamp | SClamp | NClamp | FMix => name[1..].to_lowercase(),
        PackHalf2x16 => "packHalf2x16".to_owned(),
        _ => name.to_lowercase(),
    }
}
