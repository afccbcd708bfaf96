//! From the position that slangc gives an instruction to the expression that it stands for.
//!
//! slangc names a token of the statement. An access is then found in that statement by the name
//! of its variable. Where several could be meant, the span is the whole statement.

use std::ops::Range;
use std::path::{Path, PathBuf};

use ::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Language;
use crate::compile::DebugLine;
use crate::error::Result;
use crate::lexer::{Token, pair_brackets, tokenize};
use crate::rendering::Rendering;
use crate::spirv::{Id, Instruction, Module};
use crate::text::{self, FileId, Files, SourceRange};

/// What slangc calls its standard input.
const INPUT: &str = "<stdin>";
/// Stands for the name of an array that slangc copies to a nameless variable in order to index it.
const NAMELESS: &str = "";
const CONTROL: [&str; 4] = ["if", "for", "while", "switch"];

/// The tokens of one text that slangc read.
struct TokenisedFile {
    tokens: Vec<Token>,
    partners: Vec<usize>,
    /// The file, if it is a module that slangc opened by itself.
    file: Option<FileId>,
}

/// The preprocessed shader, and the modules that it imports.
pub(super) struct SlangcSources {
    rendering: Rendering,
    rendered: (Files, FileId),
    /// By slangc's name for each.
    by_name: FxHashMap<String, Option<TokenisedFile>>,
    /// The shader's folder, as the user wrote it.
    folder: PathBuf,
}

impl SlangcSources {
    pub fn new(tokens: Vec<Token>, shader: &Path) -> Self {
        let (rendering, mut files) = (Rendering::new(&tokens), Files::default());
        let file = files.add(INPUT.to_owned(), Some(rendering.text.clone()));
        Self {
            rendering,
            rendered: (files, file),
            by_name: FxHashMap::from_iter([(
                INPUT.to_owned(),
                Some(TokenisedFile::new(tokens, None)),
            )]),
            folder: shader.parent().unwrap_or(shader).to_owned(),
        }
    }

    pub fn input(&self) -> &str {
        &self.rendering.text
    }

    /// The index of the token at a line and a column, if the file is the preprocessed shader.
    pub fn input_token(&self, name: &str, (line, column): (u32, u32)) -> Option<usize> {
        let offset = self.rendered.0.offset(self.rendered.1, line, column);
        self.rendering.token_at(offset.filter(|_| name == INPUT)?)
    }

    pub fn origin(
        &mut self,
        name: &str,
        line: u32,
        column: u32,
        files: &mut Files,
    ) -> Option<SourceRange> {
        let (text, at) = self.token(name, line, column, files)?;
        text.origin(at..at + 1)
    }

    fn token(
        &mut self,
        name: &str,
        line: u32,
        column: u32,
        files: &mut Files,
    ) -> Option<(&TokenisedFile, usize)> {
        let open = || {
            let (path, folder) =
                (text::identity(name.as_ref()), text::identity(&self.folder.join(".")));
            let path = path.strip_prefix(folder).map_or(name.into(), |rest| self.folder.join(rest));
            let file = files.load(&path).ok()?;
            Some(TokenisedFile::new(tokenize(files, file, Language::Slang).ok()?, Some(file)))
        };
        let text = self.by_name.entry(name.to_owned()).or_insert_with(open).as_ref()?;
        let at = match text.file {
            None => {
                self.rendering.token_at(self.rendered.0.offset(self.rendered.1, line, column)?)
            }
            Some(file) => {
                let offset = files.offset(file, line, column)?;
                text.tokens.partition_point(|t| t.origin.start as usize <= offset).checked_sub(1)
            }
        };
        Some((text, at?))
    }
}

impl TokenisedFile {
    fn new(tokens: Vec<Token>, file: Option<FileId>) -> Self {
        Self { partners: pair_brackets(&tokens), tokens, file }
    }

    fn text(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", Token::text)
    }

    fn origin(&self, range: Range<usize>) -> Option<SourceRange> {
        let first = self.tokens.get(range.start)?.origin;
        let last = self.tokens.get(range.end.checked_sub(1)?)?.origin;
        Some(first.through(last)).filter(|_| first != SourceRange::default())
    }

    /// The statement or condition around a token. Of an `if` or a loop it is only the head.
    fn statement(&self, at: usize) -> Range<usize> {
        if CONTROL.contains(&self.text(at)) && self.text(at + 1) == "(" {
            return at..self.partners[at + 1].max(at) + 1;
        }
        let mut start = at;
        while let Some(before) = start.checked_sub(1) {
            let opening = self.partners[before].min(before);
            let ends_head =
                self.text(before) == ")" && CONTROL.contains(&self.text(opening.wrapping_sub(1)));
            if ends_head || matches!(self.text(before), ";" | "{" | "}" | "(" | ":" | "else" | "do")
            {
                break;
            }
            start = opening;
        }
        let mut end = self.partners[at].max(at) + 1;
        while !matches!(self.text(end), "" | ";" | ")" | "}")
            && (self.text(end) != "{" || self.text(end - 1) == "=")
        {
            end = self.partners[end].max(end) + 1;
        }
        start..if matches!(self.text(at), "{" | "}") { at + 1 } else { end }
    }

    /// The expressions such as `a[i].b` or `a.Load(i)` that start with a name, inner ones first.
    fn accesses(
        &self,
        statement: Range<usize>,
        is_name: impl Fn(usize) -> bool,
    ) -> Vec<Range<usize>> {
        let starts = statement.filter(|&at| is_name(at) && self.text(at.wrapping_sub(1)) != ".");
        let extend = |start: usize| {
            let mut end = start + 1;
            loop {
                end = match self.text(end) {
                    "[" | "(" => self.partners[end].max(end) + 1,
                    // As in `Load<float2>(at)`.
                    "<" if self.text(end + 2) == ">" && self.text(end + 3) == "(" => end + 3,
                    "." if end + 1 < self.tokens.len() => end + 2,
                    _ => return start..end,
                };
            }
        };
        let mut accesses: Vec<_> = starts.map(extend).collect();
        accesses.sort_by_key(|access| (self.is_assigned(access), access.end));
        accesses
    }

    fn is_assigned(&self, access: &Range<usize>) -> bool {
        let token = |at: usize| self.tokens.get(at);
        token(access.end).is_some_and(|next| next.is_assignment() || next.is_step())
            || token(access.start.wrapping_sub(1)).is_some_and(Token::is_step)
    }

    /// Whether an access is a call of a method, or the first argument of a function, of this name.
    fn is_in_call(&self, access: &Range<usize>, prefix: &str) -> bool {
        self.text(access.start + 2).starts_with(prefix)
            || self.text(access.start.wrapping_sub(2)).starts_with(prefix)
    }

    /// Matches the `count` instructions that apply `op` to a variable in one statement with their
    /// expressions, in order. If they cannot be matched, each gets the whole statement.
    fn expressions(
        &self,
        statement: Range<usize>,
        is_name: impl Fn(usize) -> bool,
        op: MemoryOp,
        count: usize,
    ) -> Vec<Range<usize>> {
        let mut accesses = self.accesses(statement.clone(), is_name);
        if accesses.len() > 1 {
            accesses.retain(|access| match op {
                MemoryOp::Atomic => self.is_in_call(access, "Interlocked"),
                MemoryOp::Store => self.is_assigned(access) || self.is_in_call(access, "Store"),
                MemoryOp::Load => {
                    self.text(access.end) != "="
                        && !["Store", "Interlocked"]
                            .iter()
                            .any(|call| self.is_in_call(access, call))
                }
            });
        }
        if accesses.len() != count {
            let mut spellings = FxHashSet::default();
            let spelling =
                |access: &Range<usize>| access.clone().map(|at| self.text(at)).collect::<String>();
            accesses.retain(|access| spellings.insert(spelling(access)));
        }
        match &accesses[..] {
            all if all.len() == count => accesses,
            [only] => vec![only.clone(); count],
            _ => vec![statement; count],
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum MemoryOp {
    Load,
    Store,
    Atomic,
}

/// How an instruction uses memory, and the id of its pointer or image.
fn access(instruction: &Instruction) -> Option<(MemoryOp, Id)> {
    let is_within =
        |first: Op, last: Op| (first as u16..=last as u16).contains(&instruction.opcode);
    let (op, operand) = match instruction.op {
        Op::Store | Op::ImageWrite => (MemoryOp::Store, 0),
        Op::AtomicStore => (MemoryOp::Atomic, 0),
        Op::Load => (MemoryOp::Load, 2),
        _ if is_within(Op::ImageSampleImplicitLod, Op::ImageRead) => (MemoryOp::Load, 2),
        _ if is_within(Op::AtomicLoad, Op::AtomicXor) => (MemoryOp::Atomic, 2),
        _ => return None,
    };
    Some((op, *instruction.operands.get(operand)?))
}

pub(super) struct StatementLocator {
    statements: FxHashMap<DebugLine, SourceRange>,
    /// By an instruction's line and operands, which specialisation leaves as they are.
    accesses: FxHashMap<(DebugLine, Vec<u32>), SourceRange>,
}

impl StatementLocator {
    pub fn new(words: &[u32], mut texts: SlangcSources, files: &mut Files) -> Result<Self> {
        let module = Module::parse(words)?;
        let mut locator = Self { statements: FxHashMap::default(), accesses: FxHashMap::default() };
        let lines = accesses_by_line(&module);
        let named: FxHashSet<&str> = lines.values().flatten().map(|(key, _)| key.0).collect();
        for (line, groups) in lines {
            let name = module.string(line[0]).unwrap_or_default();
            let Some((text, at)) = texts.token(name, line[1], line[2], files) else { continue };
            let statement = text.statement(at);
            locator.statements.extend(text.origin(statement.clone()).map(|origin| (line, origin)));
            for ((name, op), instructions) in groups {
                let is_name = |at: usize| match name {
                    NAMELESS => {
                        text.text(at + 1) == "["
                            && text.tokens[at].is_callable()
                            && !named.contains(text.text(at))
                    }
                    _ => text.text(at) == name,
                };
                let expressions =
                    text.expressions(statement.clone(), is_name, op, instructions.len());
                let origins = instructions.into_iter().zip(expressions);
                locator.accesses.extend(origins.filter_map(|(operands, expression)| {
                    Some(((line, operands.to_vec()), text.origin(expression)?))
                }));
            }
        }
        Ok(locator)
    }

    pub fn locate(&self, instruction: &Instruction, line: DebugLine) -> Option<SourceRange> {
        let exact = access(instruction)
            .and_then(|_| self.accesses.get(&(line, instruction.operands.to_vec())));
        exact.or(self.statements.get(&line)).copied()
    }
}

/// The operands of one line's accesses, by the name that their expression starts with.
type AccessesByName<'a> = FxHashMap<(&'a str, MemoryOp), Vec<&'a [u32]>>;

fn accesses_by_line<'a>(module: &'a Module) -> FxHashMap<DebugLine, AccessesByName<'a>> {
    let (mut lines, mut line) = (FxHashMap::<DebugLine, AccessesByName>::default(), None);
    let mut roots: FxHashMap<Id, &str> = FxHashMap::default();
    let blocks: FxHashMap<Id, Id> = module.variables.iter().map(|v| (v.id, v.pointee)).collect();
    let mut locals = FxHashSet::default();
    for instruction in &module.instructions {
        let root = |id: Id| roots.get(&id).copied().or(module.name(id));
        let derived = match (instruction.op, instruction.operands) {
            (Op::Line, &[file, number, column]) => {
                lines.entry(*line.insert([file, number, column])).or_default();
                continue;
            }
            (Op::NoLine | Op::FunctionEnd, _) => {
                line = None;
                continue;
            }
            (Op::Variable, &[_, id, ..]) if !blocks.contains_key(&id) => {
                locals.insert(id);
                continue;
            }
            (Op::AccessChain, &[_, id, base, index, ..]) => {
                let member =
                    || module.member_name(*blocks.get(&base)?, module.bits(index).ok()? as u32);
                Some((
                    id,
                    root(base).or_else(member).or(locals.contains(&base).then_some(NAMELESS)),
                ))
            }
            (Op::SampledImage | Op::ImageTexelPointer, &[_, id, base, ..]) => {
                Some((id, root(base)))
            }
            // Loading a texture's handle is no access.
            (Op::Load, &[ty, id, base, ..]) if module.layout(ty).is_err() => Some((id, root(base))),
            _ => None,
        };
        match (derived, line.zip(access(instruction))) {
            (Some((id, name)), _) => roots.extend(name.map(|name| (id, name))),
            (None, Some((line, (op, pointer)))) => {
                let Some(name) = root(pointer) else { continue };
                lines
                    .entry(line)
                    .or_default()
                    .entry((name, op))
                    .or_default()
                    .push(instruction.operands);
            }
            (None, None) => {}
        }
    }
    lines
}
