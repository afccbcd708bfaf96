//! What the text of a shader of any stage does with its buffers, images and counters.
//!
//! Only compute shaders are compiled, so this reads tokens. It errs towards calling a name written:
//! it does not ask whether the code runs, or whether a local variable hides the name.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::PreprocessedProgram;
use crate::lexer::{Token, list_items, pair_brackets};
use crate::{Api, Error, Options, limits, text};

/// Names are spelt as OpenGL's program interface does: a member of a block that has an instance
/// name is `Block.member`, and all else goes by its own name.
#[derive(Clone, Debug, Default)]
pub struct StaticUses {
    /// The written ones too.
    pub used: FxHashSet<String>,
    pub written: FxHashSet<String>,
}

impl StaticUses {
    /// Of the shader objects of an OpenGL program.
    pub fn of_glsl(sources: &[&str], options: &Options) -> Result<Self, Error> {
        limits::on_large_stack(|| {
            let mut uses = Self::default();
            for source in sources {
                let source = text::normalise(source)?;
                let program =
                    PreprocessedProgram::read(&[("", &source)], Some(Api::OpenGl), options)?;
                program.units.iter().for_each(|unit| Scan::new(&unit.tokens).add_to(&mut uses));
            }
            Ok(uses)
        })
    }
}

/// An identifier, with the subscripts and members that follow it.
struct Path<'a> {
    root: &'a str,
    /// The first member.
    member: Option<&'a str>,
    tokens: Range<usize>,
}

struct Scan<'a> {
    tokens: &'a [Token],
    partners: Vec<usize>,
    /// By instance name: the block's name.
    blocks: FxHashMap<&'a str, &'a str>,
    /// By function and position: the tokens of the parameter, in each overload.
    parameters: FxHashMap<(&'a str, usize), Vec<&'a [Token]>>,
    /// By the tokens of an argument: its function and position.
    arguments: FxHashMap<Range<usize>, (&'a str, usize)>,
}

impl<'a> Scan<'a> {
    fn new(tokens: &'a [Token]) -> Self {
        let (blocks, parameters, arguments) = Default::default();
        let partners = pair_brackets(tokens);
        let mut scan = Self { tokens, partners, blocks, parameters, arguments };
        for at in (1..tokens.len()).filter(|&at| tokens[at - 1].is_callable()) {
            let (name, end) = (tokens[at - 1].text(), scan.partners[at]);
            if tokens[at].is("{") && scan.token(end + 1).is_some_and(Token::is_identifier) {
                scan.blocks.insert(tokens[end + 1].text(), name);
            } else if tokens[at].is("(") {
                let is_declaration = scan.is_declared(at - 1);
                for (position, item) in list_items(tokens, &scan.partners, at).iter().enumerate() {
                    if is_declaration {
                        let overloads = scan.parameters.entry((name, position)).or_default();
                        overloads.push(&tokens[item.clone()]);
                    } else {
                        scan.arguments.insert(item.clone(), (name, position));
                    }
                }
            }
        }
        scan
    }

    fn token(&self, at: usize) -> Option<&'a Token> {
        self.tokens.get(at)
    }

    fn text(&self, at: usize) -> &'a str {
        self.token(at).map_or("", Token::text)
    }

    /// Whether a type stands before the name.
    fn is_declared(&self, at: usize) -> bool {
        self.token(at.wrapping_sub(1)).is_some_and(Token::is_callable)
    }

    /// `None` where no use of a variable's contents starts.
    fn path(&self, start: usize) -> Option<Path<'a>> {
        let is_root = self.tokens[start].is_identifier() && self.text(start.wrapping_sub(1)) != ".";
        if !is_root || self.is_declared(start) {
            return None;
        }
        let (mut member, mut end) = (None, start + 1);
        loop {
            end = match self.text(end) {
                "[" => self.partners[end].max(end) + 1,
                "." => {
                    member.get_or_insert(self.text(end + 1));
                    end + 2
                }
                // A call, or an array's `length()`.
                "(" => return None,
                _ => return Some(Path { root: self.text(start), member, tokens: start..end }),
            };
        }
    }

    fn is_written(&self, path: &Path<'_>, written: &FxHashSet<&str>) -> bool {
        let Range { start, end } = path.tokens;
        let writes_parameter = |parameter: &&[Token]| {
            let has = |test: fn(&str) -> bool| parameter.iter().any(|token| test(token.text()));
            let is_handle = has(|word| word.contains("image") || word == "atomic_uint");
            let name = parameter.iter().rfind(|token| token.is_identifier());
            has(|word| matches!(word, "out" | "inout"))
                || is_handle && name.is_some_and(|name| written.contains(name.text()))
        };
        self.token(end).is_some_and(|next| next.is_assignment() || next.is_step())
            || self.token(start.wrapping_sub(1)).is_some_and(Token::is_step)
            || self.arguments.get(&path.tokens).is_some_and(|place| {
                match self.parameters.get(place) {
                    Some(overloads) => overloads.iter().any(writes_parameter),
                    None => built_in_writes(place.0, place.1),
                }
            })
    }

    fn add_to(&self, uses: &mut StaticUses) {
        let paths: Vec<_> = (0..self.tokens.len()).filter_map(|at| self.path(at)).collect();
        // An image may be handed down through functions, which takes a pass for each.
        let mut roots = FxHashSet::default();
        for _ in 0..limits::NESTING {
            let written = paths.iter().filter(|path| self.is_written(path, &roots));
            let more: FxHashSet<_> = written.map(|path| path.root).collect();
            if std::mem::replace(&mut roots, more).len() == roots.len() {
                break;
            }
        }
        for path in &paths {
            let name = match self.blocks.get(path.root).zip(path.member) {
                Some((block, member)) => format!("{block}.{member}"),
                None => path.root.to_owned(),
            };
            if self.is_written(path, &roots) {
                uses.written.insert(name.clone());
            }
            uses.used.insert(name);
        }
    }
}

fn built_in_writes(function: &str, position: usize) -> bool {
    match function {
        "atomicCounter" | "atomicLoad" | "imageAtomicLoad" => false,
        "modf" | "frexp" => position == 1,
        "uaddCarry" | "usubBorrow" | "umulExtended" | "imulExtended" => position >= 2,
        _ => {
            let families = ["atomic", "imageAtomic", "imageStore"];
            position == 0 && families.iter().any(|family| function.starts_with(family))
        }
    }
}
