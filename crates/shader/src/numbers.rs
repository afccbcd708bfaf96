//! The whole numbers that a shader is written with, and the places where it speaks of its
//! workgroup. A tuner changes some of those numbers together with the workgroup size.

use ::spirv::Op;
use rustc_hash::FxHashSet;

use crate::lexer::{Token, pair_brackets, tokenize};
use crate::preprocess::condition;
use crate::spirv::{Id, decode};
use crate::text::Files;
use crate::{Dialect, Language, Options, Shader, Span};

/// Words whose bracket holds bindings and the size itself, which are no numbers of the code.
const QUALIFIERS: [&str; 9] = [
    "layout",
    "numthreads",
    "register",
    "packoffset",
    "workgroup_size",
    "binding",
    "group",
    "align",
    "WaveSize",
];
const SHARED: [&str; 3] = ["shared", "groupshared", "workgroup"];
/// The built-in inputs of GLSL, WGSL and HLSL that tell workgroups apart, and those that count
/// within one.
const IDS: [&[&str]; 2] = [
    &["gl_WorkGroupID", "gl_NumWorkGroups", "workgroup_id", "num_workgroups", "SV_GroupID"],
    &[
        "gl_LocalInvocationID",
        "gl_LocalInvocationIndex",
        "local_invocation_id",
        "local_invocation_index",
        "SV_GroupThreadID",
        "SV_GroupIndex",
    ],
];

/// Where a number gets its value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NumberPlace {
    /// The literal that starts at this byte of a source file.
    Token { path: String, start: usize },
    /// An `OpConstant` of a binary, which stands for every use of its value.
    Binary(Id),
    /// A specialisation constant or an override, by name or id.
    Constant(String),
    /// A macro that the caller defines.
    Macro(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NumberRole {
    /// The length of an array in shared memory.
    Length,
    /// The value of a macro or a constant.
    Named,
    Code,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WrittenNumber {
    pub place: NumberPlace,
    pub value: u64,
    pub role: NumberRole,
    pub name: Option<String>,
    pub span: Option<Span>,
}

/// The tokens of one source file.
struct Scanned {
    files: Files,
    tokens: Vec<Token>,
    /// The lines from which the entry point has instructions.
    code_lines: FxHashSet<u32>,
}

impl Shader {
    /// `options` are those that it was compiled with.
    pub fn numbers(&self, options: &Options) -> Vec<WrittenNumber> {
        let named = |place, name: &String, value| WrittenNumber {
            place,
            value,
            role: NumberRole::Named,
            name: Some(name.clone()),
            span: None,
        };
        let constants = self.reflection.constants.iter().filter(|it| !it.scalar.is_float());
        let constants = constants.filter(|it| !it.name.is_empty());
        let mut all: Vec<_> = constants
            .map(|it| named(NumberPlace::Constant(it.name.clone()), &it.name, it.bits))
            .collect();
        all.extend(options.defines.iter().filter_map(|(name, text)| {
            Some(named(NumberPlace::Macro(name.clone()), name, whole(text)?))
        }));
        match self.dialect {
            Dialect::Spirv | Dialect::WgslSpirv => all.extend(binary_numbers(&self.words)),
            _ => all.extend(self.scanned().flat_map(|file| file.numbers())),
        }
        all
    }

    /// The first place where its code uses a workgroup's id without the workgroup size, or else an
    /// id within the workgroup. From there on, what it computes may depend on the size.
    pub fn use_of_workgroup_ids(&self) -> Option<Span> {
        let files: Vec<_> = self.scanned().collect();
        IDS.iter().find_map(|ids| files.iter().find_map(|file| file.first_use(ids)))
    }

    /// Where the source gives the entry point's workgroup size.
    pub fn size_declaration(&self) -> Option<Span> {
        let is_size = |token: &&Token| {
            token.text().starts_with("local_size_")
                || matches!(token.text(), "workgroup_size" | "numthreads")
        };
        self.scanned().find_map(|Scanned { files, tokens, .. }| {
            let is_entry = |two: &[Token]| two[0].is(&self.entry) && two[1].is("(");
            let entry = tokens.windows(2).position(is_entry).unwrap_or(0);
            let size = tokens[..entry].iter().rfind(is_size).or(tokens.iter().find(is_size))?;
            Some(files.span(size.origin))
        })
    }

    fn scanned(&self) -> impl Iterator<Item = Scanned> {
        let is_wgsl = matches!(self.dialect, Dialect::Wgsl | Dialect::WgslSpirv);
        let language = if is_wgsl { Language::Wgsl } else { Language::Glsl };
        let mut seen = FxHashSet::default();
        let distinct = self.sources.files.iter().filter(move |file| seen.insert(&file.path));
        distinct.filter_map(move |source| {
            let mut files = Files::default();
            let file = files.add(source.path.clone(), Some(source.text.clone()?));
            let spans = self.sources.spans.iter().filter_map(|(_, span)| span.as_ref());
            let lines = |span: &Span| {
                span.line..span.line + span.text().map_or(1, |text| text.lines().count() as u32)
            };
            let code_lines =
                spans.filter(|span| span.file.path == source.path).flat_map(lines).collect();
            Some(Scanned { tokens: tokenize(&files, file, language).ok()?, files, code_lines })
        })
    }
}

impl Scanned {
    fn numbers(&self) -> Vec<WrittenNumber> {
        let (tokens, partners) = (&self.tokens, pair_brackets(&self.tokens));
        let (mut all, mut statement, mut at) = (Vec::new(), 0, 0);
        while let Some(token) = tokens.get(at) {
            if token.is("#") && token.starts_line {
                let length = tokens[at + 1..].iter().take_while(|it| !it.starts_line).count();
                all.extend(self.defined(&tokens[at + 1..][..length]));
                at += length;
                statement = at + 1;
            } else if matches!(token.text(), ";" | "{" | "}") {
                statement = at + 1;
            } else if token.is("(") && at > 0 && QUALIFIERS.contains(&tokens[at - 1].text()) {
                at = partners[at].max(at);
            } else if whole(token.text()).is_some() {
                all.extend(self.in_statement(&tokens[statement..at], token, tokens.get(at + 1)));
            }
            at += 1;
        }
        all
    }

    /// The numbers of a `#define`. `directive` starts after the `#`.
    fn defined(&self, directive: &[Token]) -> Vec<WrittenNumber> {
        let [word, name, body @ ..] = directive else { return Vec::new() };
        let is_plain = body.iter().filter(|it| !it.is("(") && !it.is(")")).count() == 1;
        let (role, name) =
            if is_plain { (NumberRole::Named, Some(name)) } else { (NumberRole::Code, None) };
        let body = body.iter().filter(|_| word.is("define"));
        body.filter_map(|token| self.number(token, role, name)).collect()
    }

    fn in_statement(
        &self,
        before: &[Token],
        token: &Token,
        next: Option<&Token>,
    ) -> Option<WrittenNumber> {
        let has = |words: &[&str]| before.iter().any(|it| words.contains(&it.text()));
        let ends = next.is_some_and(|next| next.is(";"));
        match before {
            // Reflection has these, with the values that the caller gave them.
            _ if has(&["constant_id", "override"]) => None,
            _ if has(&SHARED) => self.number(token, NumberRole::Length, None),
            [.., name, colon, _, equals] if colon.is(":") && equals.is("=") && ends => {
                self.number(token, NumberRole::Named, Some(name)).filter(|_| has(&["const", "let"]))
            }
            [.., name, equals] if has(&["const"]) && equals.is("=") && ends => {
                self.number(token, NumberRole::Named, Some(name))
            }
            _ if has(&["const"]) || self.is_code(token) => {
                self.number(token, NumberRole::Code, None)
            }
            _ => None,
        }
    }

    fn is_code(&self, token: &Token) -> bool {
        self.code_lines.contains(&self.files.span(token.origin).line)
    }

    fn number(
        &self,
        token: &Token,
        role: NumberRole,
        name: Option<&Token>,
    ) -> Option<WrittenNumber> {
        let (value, span) = (whole(token.text())?, self.files.span(token.origin));
        let place = NumberPlace::Token { path: span.file.path.clone(), start: span.bytes.start };
        let name = name.map(|name| name.text().to_owned());
        Some(WrittenNumber { place, value, role, name, span: Some(span) })
    }

    fn first_use(&self, ids: &[&str]) -> Option<Span> {
        // WGSL and HLSL bind an id to a parameter: `@builtin(id) name` and `name : id`.
        let parameters = self.tokens.windows(3).filter_map(|three| match three {
            [id, bracket, name] if ids.contains(&id.text()) && bracket.is(")") => Some(name),
            [name, colon, id] if ids.contains(&id.text()) && colon.is(":") => Some(name),
            _ => None,
        });
        let names: Vec<_> = (parameters.filter(|name| name.is_identifier()).map(Token::text))
            .chain(ids.iter().copied().filter(|id| id.starts_with("gl_")))
            .collect();
        let mut statements = self.tokens.split(|it| matches!(it.text(), ";" | "{" | "}"));
        statements.find_map(|statement| {
            let is_use = |two: &&[Token]| {
                names.contains(&two[0].text()) && !two[1].is(":") && self.is_code(&two[0])
            };
            let last = statement.last().filter(|it| names.contains(&it.text()) && self.is_code(it));
            let found = statement.windows(2).find(is_use).map(|two| &two[0]).or(last)?;
            let minds_size = statement.iter().any(|it| it.is("gl_WorkGroupSize"));
            (!minds_size).then(|| self.files.span(found.origin))
        })
    }
}

fn whole(text: &str) -> Option<u64> {
    u64::try_from(condition::integer(text.trim_end_matches('i'))?).ok()
}

/// Another value, with the suffix that gives the literal its type.
pub(crate) fn rewritten(literal: &str, value: u64) -> String {
    let digits = literal.trim_end_matches(['u', 'U', 'l', 'L', 'i']);
    format!("{value}{}", &literal[digits.len()..])
}

fn binary_numbers(words: &[u32]) -> Vec<WrittenNumber> {
    let instructions = decode(words).unwrap_or_default();
    let operand = |op: Op, position: usize| -> FxHashSet<Id> {
        let all = instructions.iter().filter(|it| it.op == op);
        all.filter_map(|it| it.operands.get(position).copied()).collect()
    };
    let (integers, lengths) = (operand(Op::TypeInt, 0), operand(Op::TypeArray, 2));
    let numbers = instructions.iter().filter_map(|it| match (it.op, it.operands) {
        (Op::Constant, &[ty, id, value]) if integers.contains(&ty) => Some(WrittenNumber {
            place: NumberPlace::Binary(id),
            value: value.into(),
            role: if lengths.contains(&id) { NumberRole::Length } else { NumberRole::Code },
            name: None,
            span: None,
        }),
        _ => None,
    });
    numbers.collect()
}

/// A binary with the constants changed that the options name.
pub(crate) fn patched(words: &[u32], options: &Options) -> crate::error::Result<Vec<u32>> {
    let mut patched = words.to_vec();
    if options.numbers.is_empty() {
        return Ok(patched);
    }
    for instruction in decode(words)? {
        let (Op::Constant, &[_, id, _]) = (instruction.op, instruction.operands) else { continue };
        let new = options.numbers.iter().find(|(place, _)| *place == NumberPlace::Binary(id));
        if let Some(&(_, value)) = new {
            patched[instruction.word as usize + 3] = value as u32;
        }
    }
    Ok(patched)
}
