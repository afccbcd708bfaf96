//! Which of a folder's files are compute shaders, and which are shader code of another kind.
//!
//! An extension only says that a file is worth reading, since few of them fix the language or the
//! stage. The code decides, and in doubt a file counts as a compute shader: then the user sees
//! its findings or its error, and is never told "clean" of a shader that was not run.

mod scan;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use self::scan::Included;
pub(crate) use self::scan::TokenScan;
use crate::language::{self, ExtensionHint, SourceText};
use crate::text::{self, identity};
use crate::{Language, Options, entry_points, limits};

/// Keywords of C# that neither GLSL nor HLSL has.
const C_SHARP: [&str; 3] = ["public", "internal", "using System"];

/// What a file of shader code holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    Compute,
    /// A compute shader in this language, which warpscope cannot read.
    Unreadable(&'static str),
    /// A header, or a shader of another stage.
    Other,
}

/// A file in a folder, with all that a language needs in order to classify it.
pub(crate) struct ScannedFile<'a> {
    pub source: SourceText<'a>,
    pub options: &'a Options,
    pub hint: ExtensionHint,
    pub own: &'a TokenScan,
    pub included: &'a Included,
}

impl ScannedFile<'_> {
    /// As [`TokenScan::has`], for the file and all that it includes.
    pub fn has(&self, phrases: &[&str]) -> bool {
        self.own.has(phrases) || self.included.files.iter().any(|(_, scan)| scan.has(phrases))
    }
}

/// What a file is, judged alone. Some answers also depend on which other files include it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Classification {
    Compute,
    /// A compute shader, unless one includes it: then it is the body that variants share.
    BodyIfIncluded,
    /// A compute shader, unless any file includes it.
    HeaderIfIncluded,
    Unreadable(&'static str),
    Other,
}

impl Classification {
    pub fn compute_if(is_compute: bool) -> Self {
        if is_compute { Self::Compute } else { Self::Other }
    }
}

/// The files that hold shader code, in the given order, each with what it holds.
pub fn recognise(files: Vec<PathBuf>, options: &Options) -> Vec<(PathBuf, Content)> {
    let (mut included, mut included_by_compute) = (HashSet::new(), HashSet::new());
    let mut examined = Vec::new();
    for path in files {
        let Some((class, includes)) = examine(&path, options) else { continue };
        if class != Classification::Other {
            included_by_compute.extend(includes.iter().cloned());
        }
        included.extend(includes);
        examined.push((path, class));
    }
    let settle = |(path, class): (PathBuf, Classification)| {
        let is_in = |files: &HashSet<PathBuf>| files.contains(&identity(&path));
        let content = match class {
            Classification::BodyIfIncluded if is_in(&included_by_compute) => Content::Other,
            Classification::HeaderIfIncluded if is_in(&included) => Content::Other,
            Classification::Other => Content::Other,
            Classification::Unreadable(language) => Content::Unreadable(language),
            _ => Content::Compute,
        };
        (path, content)
    };
    examined.into_iter().map(settle).collect()
}

/// Classifies a file and lists the files that it includes. `None` if it is no shader code.
fn examine(path: &Path, options: &Options) -> Option<(Classification, Vec<PathBuf>)> {
    if language::is_named_as_binary(path) {
        let is_other = entry_points(path, options).is_ok_and(|entries| entries.is_empty());
        return Some((Classification::compute_if(!is_other), Vec::new()));
    }
    if let Some(foreign) = language::foreign(path) {
        let is_kernel = TokenScan::new(&text::load(path).ok()?).has(foreign.marks);
        return is_kernel.then(|| (Classification::Unreadable(foreign.name), Vec::new()));
    }
    let hint = language::hint(path)?;
    let Ok(text) = text::load(path) else {
        // Opening it will show the error.
        return (hint != ExtensionHint::Ambiguous).then(|| (Classification::Compute, Vec::new()));
    };
    let own = TokenScan::new(&text);
    if hint == ExtensionHint::Ambiguous && own.has(&C_SHARP) {
        return None;
    }
    let (name, language) = (path.display().to_string(), Language::of(path, &own, options));
    let included = own.included(path, &options.include_dirs);
    let source = SourceText { name: &name, text: &text, language };
    let file = ScannedFile { source, options, hint, own: &own, included: &included };
    let class = limits::on_large_stack(|| Ok((language.front_end().classify)(&file)));
    let includes = included.files.into_iter().map(|(file, _)| file).collect();
    Some((class.unwrap_or(Some(Classification::Compute))?, includes))
}
