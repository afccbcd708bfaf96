//! Source files as people save them, and positions within them.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::{NumberPlace, Options, SourceFile, Span, limits};

/// Reads a file, but no further than any shader may go: it could be a device or a pipe.
pub(crate) fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    if let Some(text) = crate::unsaved::get(path) {
        return Ok(text.as_bytes().to_vec());
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(limits::BINARY_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Decodes UTF-8, or UTF-16 after a byte-order mark. Bytes that are neither become U+FFFD.
pub fn decode_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// Reads a source file that another one, or a flag, names.
pub(crate) fn load(path: &Path) -> Result<String> {
    let unreadable = |why: String| Error::bad(format!("cannot read {}: {why}", path.display()));
    let bytes = read(path).map_err(|why| unreadable(why.to_string()))?;
    normalise(&decode_text(&bytes)).map_err(|why| unreadable(why.message))
}

/// The canonical path, which is the same for all paths to one file.
pub(crate) fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Checks that text can be source, and gives it one kind of line ending.
pub(crate) fn normalise(text: &str) -> Result<String> {
    if text.len() > limits::SOURCE_BYTES {
        let limit = limits::SOURCE_BYTES >> 20;
        return Err(Error::bad(format!("the source is larger than the limit of {limit} MiB")));
    }
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\0', '\u{1a}']);
    if text.contains('\0') {
        return Err(Error::bad(
            "this is a binary file, but neither source text nor SPIR-V; if it is text, save it as UTF-8",
        ));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// An index into [`Files`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct FileId(u32);

/// A range of bytes in one of the [`Files`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SourceRange {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl SourceRange {
    /// The smallest range that covers both, or `self` if they are in different files.
    pub fn through(self, other: Self) -> Self {
        if self.file != other.file {
            return self;
        }
        Self { file: self.file, start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

/// The files of one shader, and the literals in them that are read as other values.
#[derive(Default)]
pub(crate) struct Files(Vec<(Arc<SourceFile>, LineIndex)>, Vec<(NumberPlace, u64)>);

/// Finds a line and a column by binary search. Scanning the line would be slow in minified source.
struct LineIndex {
    lines: Vec<u32>,
    /// The offsets of UTF-8 continuation bytes, which do not count as columns.
    continuations: Vec<u32>,
}

impl Files {
    pub fn for_compiling(options: &Options) -> Self {
        Self(Vec::new(), options.numbers.clone())
    }

    /// The value that the caller wants in place of the literal at this byte.
    pub fn number_at(&self, file: FileId, byte: usize) -> Option<u64> {
        self.1.iter().find_map(|(place, value)| match place {
            NumberPlace::Token { path, start } if *start == byte && path == self.path(file) => {
                Some(*value)
            }
            _ => None,
        })
    }

    pub fn add(&mut self, path: String, text: Option<String>) -> FileId {
        let breaks = text.as_deref().unwrap_or_default().match_indices('\n');
        let lines = std::iter::once(0).chain(breaks.map(|(at, _)| at as u32 + 1)).collect();
        let bytes = (0..).zip(text.as_deref().unwrap_or_default().bytes());
        let continuations = bytes.filter(|(_, byte)| byte >> 6 == 0b10).map(|(at, _)| at).collect();
        self.0.push((Arc::new(SourceFile { path, text }), LineIndex { lines, continuations }));
        FileId(self.0.len() as u32 - 1)
    }

    pub fn load(&mut self, path: &Path) -> Result<FileId> {
        Ok(self.add(path.display().to_string(), Some(load(path)?)))
    }

    /// The byte at a line and a column, both from 1, as a compiler reports them.
    pub fn offset(&self, file: FileId, line: u32, column: u32) -> Option<usize> {
        let start = *self.0[file.0 as usize].1.lines.get(line.checked_sub(1)? as usize)?;
        Some(start as usize + column.saturating_sub(1) as usize)
    }

    pub fn path(&self, file: FileId) -> &str {
        &self.0[file.0 as usize].0.path
    }

    pub fn text(&self, file: FileId) -> &str {
        self.0[file.0 as usize].0.text.as_deref().unwrap_or_default()
    }

    pub fn all(&self) -> Vec<Arc<SourceFile>> {
        self.0.iter().map(|(file, _)| Arc::clone(file)).collect()
    }

    pub fn span(&self, origin: SourceRange) -> Span {
        let (file, LineIndex { lines, continuations }) = &self.0[origin.file.0 as usize];
        let line = lines.partition_point(|&start| start <= origin.start);
        let characters = |end: u32| end - continuations.partition_point(|&at| at < end) as u32;
        Span {
            file: Arc::clone(file),
            line: line as u32,
            column: characters(origin.start) - characters(lines[line - 1]) + 1,
            bytes: origin.start as usize..origin.end as usize,
        }
    }

    /// From a column to the end of its line, as a binary's debug information gives it.
    /// Column 0 stands for the whole line.
    pub fn rest_of_line(&self, file: FileId, line: u32, column: u32) -> Option<Span> {
        let (source, LineIndex { lines, .. }) = &self.0[file.0 as usize];
        let Some(&start) =
            lines.get(line.checked_sub(1)? as usize).filter(|_| source.text.is_some())
        else {
            return Some(Span {
                file: Arc::clone(source),
                line,
                column: column.max(1),
                bytes: 0..0,
            });
        };
        let text = self.text(file);
        let end = lines.get(line as usize).map_or(text.len(), |&next| next as usize);
        let whole = text[start as usize..end].trim_end();
        let rest = whole.get(column.saturating_sub(1) as usize..).unwrap_or(whole).trim_start();
        let end = start + whole.len() as u32;
        Some(self.span(SourceRange { file, start: end - rest.len() as u32, end }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "// é\nvoid";
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let encodings = [
            [b"\xef\xbb\xbf", text.as_bytes()].concat(),
            [b"\xff\xfe", &little[..]].concat(),
            [b"\xfe\xff", &big[..]].concat(),
            b"// \xc3\xa9\r\nvoid\0".to_vec(),
            b"// \xc3\xa9\rvoid".to_vec(),
        ];
        for bytes in encodings {
            assert_eq!(normalise(&decode_text(&bytes)).unwrap(), text);
        }
        assert_eq!(decode_text(b"// \xe9\nvoid"), "// \u{fffd}\nvoid");
    }
}
