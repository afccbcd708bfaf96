//! The pragmas of Unity's `.compute` files, which Unity reads before it preprocesses them.

use crate::Language;
use crate::error::Result;
use crate::language::SourceText;
use crate::lexer::tokenize;
use crate::text::Files;

/// What Unity defines when it compiles for Direct3D 11.
pub(super) const MACROS: [(&str, &str); 5] = [
    ("SHADER_API_D3D11", "1"),
    ("SHADER_API_DESKTOP", "1"),
    ("SHADER_STAGE_COMPUTE", "1"),
    ("SHADER_TARGET", "50"),
    ("UNITY_COMPILER_HLSL", "1"),
];

/// The words of each `#pragma`.
pub(super) struct Pragmas(Vec<Vec<String>>);

impl Pragmas {
    /// Other languages have none.
    pub fn of(source: SourceText) -> Result<Self> {
        if source.language != Language::Unity {
            return Ok(Self(Vec::new()));
        }
        let mut files = Files::default();
        let file = files.add(source.name.to_owned(), Some(source.text.to_owned()));
        let tokens = tokenize(&files, file, source.language)?;
        let pragmas = tokens.chunk_by(|_, next| !next.starts_line).filter_map(|line| {
            let [hash, pragma, rest @ ..] = line else { return None };
            let words = rest.chunk_by(|token, next| token.touches(next));
            let words = words.map(|word| word.iter().map(|token| token.text()).collect());
            (hash.is("#") && pragma.is("pragma")).then(|| words.collect())
        });
        Ok(Self(pragmas.collect()))
    }

    /// Each `#pragma kernel NAME MACRO=VALUE ...`, as its name and its macros.
    fn kernel_lines(&self) -> impl Iterator<Item = (&String, &[String])> {
        self.0.iter().filter_map(|words| match &words[..] {
            [kernel, name, macros @ ..] if kernel == "kernel" => Some((name, macros)),
            _ => None,
        })
    }

    pub fn kernels(&self) -> Vec<String> {
        let mut names: Vec<String> = self.kernel_lines().map(|(name, _)| name.clone()).collect();
        names.dedup();
        names
    }

    /// Adds a kernel's macros, and from each set of keywords of which the user gave none, the one
    /// that Unity starts with. Returns notes on those choices.
    pub fn add_macros(&self, kernel: &str, defines: &mut Vec<(String, String)>) -> Vec<String> {
        let given: Vec<String> = defines.iter().map(|(name, _)| name.clone()).collect();
        let line = self.kernel_lines().find(|(name, _)| *name == kernel);
        for definition in line.into_iter().flat_map(|(_, macros)| macros) {
            let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
            if !given.iter().any(|given| given == name) {
                defines.push((name.to_owned(), value.to_owned()));
            }
        }
        let mut notes = Vec::new();
        for (kind, keywords) in self.0.iter().filter_map(|words| words.split_first()) {
            let is_feature = kind.starts_with("shader_feature");
            let is_set = is_feature || kind.starts_with("multi_compile");
            if !is_set || keywords.iter().any(|keyword| given.contains(keyword)) {
                continue;
            }
            // Underscores stand for no keyword, which a lone feature may also have.
            let is_named = |keyword: &&String| keyword.contains(|c| c != '_');
            let first =
                keywords.first().filter(|_| !is_feature || keywords.len() > 1).filter(is_named);
            defines.extend(first.map(|keyword| (keyword.clone(), "1".to_owned())));
            let others = keywords.iter().filter(is_named).filter(|keyword| Some(*keyword) != first);
            let others =
                others.map(|keyword| format!("`{keyword}`")).collect::<Vec<_>>().join(", ");
            if !others.is_empty() {
                notes.push(format!("the variant for {others} was left out; -D NAME checks it"));
            }
        }
        notes
    }
}
