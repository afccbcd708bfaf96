//! From the token that glslang names for an instruction to the expression that it stands for.
//!
//! glslang names the last token that it visited. For a load that is a token within the access, or
//! the `)` of the call that the access is an argument of. For a store it is the operator. The
//! variable that the pointer leads back to tells nested accesses apart, and each access and call
//! is claimed once, in the order in which they run.

use std::ops::RangeInclusive;

use ::spirv::{GlslStd450Op, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::FIRST_LINE;
use crate::error::Result;
use crate::lexer::{Token, list_items, pair_brackets};
use crate::source_map::function_name;
use crate::spirv::{Instruction, decode};
use crate::text::SourceRange;

/// The variable to which glslang copies a constant array in order to index it.
const ARRAY_COPY: &str = "indexable";

/// Indices of tokens.
type TokenRange = RangeInclusive<usize>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum TokenRole {
    Load,
    Store,
    Call,
    Operator,
}

pub(super) struct ExpressionLocator<'a> {
    tokens: &'a [Token],
    partners: Vec<usize>,
    /// For each token, the `(` or `[` around it.
    parents: Vec<Option<usize>>,
    /// For each pointer, the name that its expression starts with.
    roots: FxHashMap<u32, String>,
    claimed: FxHashSet<(usize, TokenRole)>,
}

impl<'a> ExpressionLocator<'a> {
    pub fn new(tokens: &'a [Token], words: &[u32]) -> Result<Self> {
        let partners = pair_brackets(tokens);
        let mut open: Vec<usize> = Vec::new();
        let parent = |(index, token): (usize, &Token)| {
            open.pop_if(|opening| partners[*opening] <= index);
            let parent = open.last().copied();
            if token.is("(") || token.is("[") {
                open.push(index);
            }
            parent
        };
        let parents = tokens.iter().enumerate().map(parent).collect();
        Ok(Self { tokens, partners, parents, roots: roots(words)?, claimed: FxHashSet::default() })
    }

    pub fn locate(&mut self, instruction: &Instruction, line: usize) -> Option<SourceRange> {
        let hint = line.checked_sub(FIRST_LINE).filter(|&hint| hint < self.tokens.len())?;
        let operand = |index: usize| instruction.operands.get(index).copied().unwrap_or(0);
        let range = match instruction.op {
            // The last load of a returned value comes after the keyword is visited.
            Op::Load if self.is(hint, "return") && hint + 1 < self.tokens.len() => {
                self.access(hint + 1, operand(2), TokenRole::Load)
            }
            Op::Load => self.access(hint, operand(2), TokenRole::Load),
            Op::Store => self.access(hint, operand(0), TokenRole::Store),
            Op::ExtInst => {
                let name = GlslStd450Op::from_u32(operand(3)).map(function_name);
                name.and_then(|name| self.call(hint, &[&name]))
            }
            opcode => match operator(opcode) {
                Some(operator) => self.operation(hint, operator),
                None => built_ins(opcode).and_then(|prefixes| self.call(hint, prefixes)),
            },
        };
        let range = range.or_else(|| self.call_ending_at(hint)).unwrap_or(hint..=hint);
        Some(self.tokens[*range.start()].origin.through(self.tokens[*range.end()].origin))
    }

    fn is(&self, index: usize, text: &str) -> bool {
        self.tokens.get(index).is_some_and(|token| token.is(text))
    }

    /// The whole of `a.b[c].d` or `f(x).y`, given any token of its outermost level.
    fn path_at(&self, index: usize) -> Option<TokenRange> {
        let mut start = index;
        loop {
            let token = self.tokens.get(start)?;
            start = match token.text() {
                "]" | ")" if self.partners[start] < start => self.partners[start],
                "[" | "." => start.checked_sub(1)?,
                "(" if self.tokens.get(start.wrapping_sub(1)).is_some_and(Token::is_callable) => {
                    start - 1
                }
                "(" => break,
                _ if !token.is_identifier() => return None,
                _ if self.is(start.wrapping_sub(1), ".") => start - 1,
                _ => break,
            };
        }
        let mut end = self.partners[start].max(start);
        loop {
            end = match self.tokens.get(end + 1).map(Token::text) {
                Some("[" | "(") if self.partners[end + 1] > end + 1 => self.partners[end + 1],
                Some(".") if end + 2 < self.tokens.len() => end + 2,
                _ => return Some(start..=end),
            };
        }
    }

    fn is_indexed(&self, path: &TokenRange) -> bool {
        path.clone().any(|at| self.is(at, "[") && self.parents[at] == self.parents[*path.start()])
    }

    /// The token, and then the opening brackets around it from the inside out.
    fn outwards(&self, hint: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(hint), |&index| self.parents[index])
    }

    fn call_ending_at(&self, hint: usize) -> Option<TokenRange> {
        let name = self.partners[hint].checked_sub(1).filter(|_| self.is(hint, ")"))?;
        self.tokens[name].is_callable().then_some(name..=hint)
    }

    /// The arguments of the call that ends here, where they are accesses and nothing more.
    fn arguments(&self, closing: usize) -> Vec<TokenRange> {
        const MOST: usize = 1024;
        let opening = self.partners[closing];
        if !self.is(closing, ")") || closing.abs_diff(opening) > MOST {
            return Vec::new();
        }
        let items = list_items(self.tokens, &self.partners, opening).into_iter();
        items
            .filter_map(|item| self.path_at(item.start).filter(|path| *path.end() + 1 == item.end))
            .collect()
    }

    fn access(&mut self, hint: usize, pointer: u32, usage: TokenRole) -> Option<TokenRange> {
        let root = self.roots.get(&pointer).map_or("", String::as_str);
        let starts_at_root = |path: &TokenRange| {
            let first = self.tokens[path.clone()].iter().find(|token| !token.is("("));
            first.is_some_and(|token| token.is(root))
        };
        let around: Vec<TokenRange> =
            self.outwards(hint).filter_map(|index| self.path_at(index)).collect();
        if self.tokens[hint].is_assignment() {
            return self.path_at(hint.checked_sub(1)?);
        }
        let is_stepped = |path: &&TokenRange| {
            let neighbours = [path.start().wrapping_sub(1), path.end() + 1];
            neighbours.iter().any(|&index| self.tokens.get(index).is_some_and(Token::is_step))
        };
        let mut candidates = self.arguments(hint);
        if usage == TokenRole::Store {
            // An argument that is stored and was not loaded is an `out` parameter.
            candidates.sort_by_key(|path| self.claimed.contains(&(*path.start(), TokenRole::Load)));
            candidates.extend(around.iter().filter(is_stepped).cloned());
        } else {
            candidates.extend(around.iter().cloned());
        }
        candidates.retain(starts_at_root);
        if candidates.is_empty() && root == ARRAY_COPY && usage == TokenRole::Load {
            candidates.extend(around.iter().filter(|path| self.is_indexed(path)).cloned());
        }
        let unclaimed =
            candidates.iter().find(|path| !self.claimed.contains(&(*path.start(), usage)));
        let Some(found) = unclaimed.or(candidates.first()).cloned() else {
            // An access through a cast address starts with no variable's name.
            let is_cast =
                |path: &TokenRange| self.is(path.start() + 1, "(") && !self.is(*path.end(), ")");
            return around.into_iter().find(is_cast);
        };
        self.claimed.insert((*found.start(), usage));
        Some(found)
    }

    /// The innermost unclaimed call around a token whose name has one of the prefixes.
    fn call(&mut self, hint: usize, prefixes: &[&str]) -> Option<TokenRange> {
        let calls = self
            .outwards(hint)
            .filter_map(|index| self.call_ending_at(self.partners[index].max(index)));
        let named = |call: &TokenRange| {
            prefixes.iter().any(|p| self.tokens[*call.start()].text().starts_with(p))
        };
        let calls: Vec<TokenRange> = calls.filter(named).collect();
        let unclaimed =
            calls.iter().find(|call| !self.claimed.contains(&(*call.start(), TokenRole::Call)));
        let found = unclaimed.or(calls.first())?.clone();
        self.claimed.insert((*found.start(), TokenRole::Call));
        Some(found)
    }

    /// The nearest unclaimed use of a binary operator, with its operands.
    fn operation(&mut self, hint: usize, operator: &str) -> Option<TokenRange> {
        let is_own = |at: &usize| self.tokens[*at].text().trim_end_matches('=') == operator;
        let found = self.outwards(hint).find_map(|inner| {
            let sides = [false, true].map(|forwards| self.siblings(inner, forwards, 0));
            let all = sides.concat().into_iter().chain([inner]).filter(is_own);
            let unclaimed = all.filter(|&at| !self.claimed.contains(&(at, TokenRole::Operator)));
            unclaimed.min_by_key(|&at| (at.abs_diff(inner), at))
        })?;
        self.claimed.insert((found, TokenRole::Operator));
        let own = self.precedence(found)?;
        let [left, right] = [(false, own), (true, own + 1)].map(|(forwards, least)| {
            let least = if self.tokens[found].is_assignment() { 1 } else { least };
            self.siblings(found, forwards, least).last().copied().unwrap_or(found)
        });
        Some(left..=right)
    }

    /// The tokens to one side at the same depth, both brackets of each pair among them. They end with
    /// the expression, or at an operator that binds less tightly than `least`.
    fn siblings(&self, from: usize, forwards: bool, least: u8) -> Vec<usize> {
        const MOST: usize = 256;
        let (mut all, partner) = (Vec::new(), self.partners[from]);
        let mut at = if forwards { from.max(partner) } else { from.min(partner) };
        while let Some(next) = at.checked_add_signed(if forwards { 1 } else { -1 })
            && let Some(token) = self.tokens.get(next).filter(|_| all.len() < MOST)
            && !matches!(token.text(), ";" | "," | "{" | "}" | "return" | "else")
            && !self.ends_head(next)
            && (self.partners[next] == next || (self.partners[next] > next) == forwards)
            && self.precedence(next).is_none_or(|own| own >= least)
        {
            at = self.partners[next];
            all.extend([next, at]);
        }
        all
    }

    /// Whether this is the bracket that closes the head of an `if` or a loop.
    fn ends_head(&self, at: usize) -> bool {
        let keyword = self.partners[at].wrapping_sub(1);
        self.is(at, ")") && ["if", "for", "while"].iter().any(|head| self.is(keyword, head))
    }

    /// How tightly a binary operator binds. Those below the shifts are all alike here.
    fn precedence(&self, at: usize) -> Option<u8> {
        let before = self.tokens.get(at.checked_sub(1)?)?;
        let follows_operand = before.is_word() || matches!(before.text(), ")" | "]" | "++" | "--");
        let token = Some(&self.tokens[at]).filter(|_| follows_operand)?;
        match token.text() {
            "*" | "/" | "%" => Some(4),
            "+" | "-" => Some(3),
            "<<" | ">>" => Some(2),
            _ if token.is_assignment() => Some(0),
            text => text.starts_with(['<', '>', '=', '!', '&', '|', '^', '?', ':']).then_some(1),
        }
    }
}

/// The operator that compiles to an instruction which can have no defined or no finite result.
fn operator(opcode: Op) -> Option<&'static str> {
    Some(match opcode {
        Op::UDiv | Op::SDiv | Op::FDiv => "/",
        Op::UMod | Op::SMod | Op::SRem => "%",
        Op::ShiftLeftLogical => "<<",
        Op::ShiftRightLogical | Op::ShiftRightArithmetic => ">>",
        Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesVector | Op::VectorTimesMatrix => "*",
        Op::FAdd => "+",
        Op::FSub => "-",
        _ => return None,
    })
}

/// How the names of the functions that compile to an instruction begin.
fn built_ins(opcode: Op) -> Option<&'static [&'static str]> {
    let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(opcode as u32));
    Some(match opcode {
        Op::ImageRead => &["imageLoad"],
        Op::ImageWrite => &["imageStore"],
        Op::ConvertFToU => &["uint", "uvec", "u8", "u16", "u32", "u64"],
        Op::ConvertFToS => &["int", "ivec", "i8", "i16", "i32", "i64"],
        Op::FConvert => &["float", "f16"],
        Op::FMod => &["mod"],
        Op::Dot => &["dot"],
        Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => &["bitfield"],
        Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT => &["atomic", "imageAtomic"],
        _ if within(Op::AtomicLoad, Op::AtomicXor) => &["atomic", "imageAtomic"],
        _ if within(Op::ImageSampleImplicitLod, Op::ImageDrefGather) => &["texture", "texelFetch"],
        _ if within(Op::GroupNonUniformElect, Op::GroupNonUniformQuadSwap) => &["subgroup"],
        _ => return None,
    })
}

/// For each pointer, the name that its expression starts with: a variable's, or in a block with no
/// instance name, a member's.
fn roots(words: &[u32]) -> Result<FxHashMap<u32, String>> {
    let mut roots: FxHashMap<u32, String> = FxHashMap::default();
    let mut members = FxHashMap::default();
    let (mut pointees, mut blocks, mut constants) =
        (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
    for instruction in decode(words)? {
        match (instruction.op, instruction.operands) {
            (Op::Name, &[id, ..]) => drop(roots.insert(id, instruction.string(1).0)),
            (Op::MemberName, &[id, member, ..]) => {
                drop(members.insert((id, member), instruction.string(2).0))
            }
            (Op::TypePointer, &[id, _, pointee]) => drop(pointees.insert(id, pointee)),
            (Op::Constant, &[_, id, value]) => drop(constants.insert(id, value)),
            (Op::Variable, &[pointer, id, ..]) if roots.get(&id).is_none_or(String::is_empty) => {
                blocks.extend(pointees.get(&pointer).map(|&block| (id, block)));
            }
            (Op::AccessChain | Op::Load, &[_, id, base, ref indices @ ..]) => {
                let member =
                    || members.get(&(*blocks.get(&base)?, *constants.get(indices.first()?)?));
                let root = member().or(roots.get(&base)).cloned();
                roots.extend(root.map(|root| (id, root)));
            }
            _ => {}
        }
    }
    Ok(roots)
}
