//! From the files, lines and characters of reports to the URIs and positions of the protocol.

use std::path::{Path, PathBuf};

use warpscope_job::read_text;
use warpscope_report::Place;
use warpscope_shader::unsaved;

use super::messages::{Location, OpenFile, Position, Range};
use crate::editor::uri;
use crate::session::identity;

/// The files of one task.
pub struct Sources {
    /// Each with its canonical path.
    open: Vec<(PathBuf, OpenFile)>,
}

impl Sources {
    pub fn new(open: Vec<OpenFile>) -> Self {
        Self { open: open.into_iter().map(|file| (identity(&file.path), file)).collect() }
    }

    /// Makes this process read the editor's texts, and over them those in `changed`.
    pub fn install(&self, changed: &[(PathBuf, String)]) {
        let open = self.open.iter().map(|(path, file)| (path.as_path(), file.text.as_str()));
        unsaved::set(open.chain(changed.iter().map(|(path, text)| (path.as_path(), &text[..]))));
    }

    fn find(&self, path: &Path) -> Option<&OpenFile> {
        let wanted = identity(path);
        self.open.iter().find(|(path, _)| *path == wanted).map(|(_, file)| file)
    }

    pub fn uri(&self, path: &Path) -> String {
        self.find(path).map_or_else(|| uri::of_path(path), |file| file.uri.clone())
    }

    /// With its own line endings.
    pub fn raw_text(&self, path: &Path) -> Option<String> {
        match self.find(path) {
            Some(file) => Some(file.text.clone()),
            None => path.is_file().then(|| read_text(path).ok())?,
        }
    }

    /// With `\n` for each of the protocol's three line endings. No position changes by that.
    pub fn text(&self, path: &Path) -> Option<String> {
        Some(self.raw_text(path)?.replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// `None` if the file is not there, as when a binary names the source that it came from.
    pub fn locate(&self, place: &Place) -> Option<Location> {
        let path = Path::new(&place.path);
        Some(Location { uri: self.uri(path), range: range_of(&self.text(path)?, place) })
    }
}

pub fn range_of(text: &str, place: &Place) -> Range {
    let line = place.line.saturating_sub(1);
    let own = text.split('\n').nth(line as usize).unwrap_or_default();
    // Compilers never see a byte-order mark, so their columns leave it out.
    let code = own.trim_start_matches('\u{feff}');
    let byte = |column: u32| code.char_indices().nth(column as usize).map_or(code.len(), |c| c.0);
    let [start, end] = match &place.columns {
        Some(columns) => [byte(columns.start), byte(columns.end)],
        None => [code.find(|c: char| !c.is_whitespace()).unwrap_or(0), code.trim_end().len()],
    };
    let at = |byte| Position { line, character: width(&own[..own.len() - code.len() + byte]) };
    Range { start: at(start), end: at(end) }
}

pub fn position_of(text: &str, byte: usize) -> Position {
    let before = &text[..byte];
    let own = before.rsplit('\n').next().unwrap_or_default();
    Position { line: before.matches('\n').count() as u32, character: width(own) }
}

/// The byte at which a place starts.
pub fn offset_of(text: &str, place: &Place) -> usize {
    let Position { line, character } = range_of(text, place).start;
    let start: usize = text.split_inclusive('\n').take(line as usize).map(str::len).sum();
    let mut units = 0;
    let before = text[start..].chars().take_while(|c| {
        units += c.len_utf16() as u32;
        units <= character
    });
    start + before.map(char::len_utf8).sum::<usize>()
}

fn width(text: &str) -> u32 {
    text.encode_utf16().count() as u32
}
