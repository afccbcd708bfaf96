//! A module as pseudocode, which reports show where there is no source.
//!
//! It is for reading, not for compiling. A value that is used once is written where it is used,
//! control flow is nested where the blocks lie in the usual order, and whatever has no name goes
//! by its id, as in a disassembly.

mod code;
mod flow;
mod names;
mod values;

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::OnceLock;

use ::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::code::Code;
pub(crate) use self::names::{listed_name, namesakes};
use crate::Shader;
use crate::spirv::{Id, Instruction, Module};

/// How many of the lines that compute its operands are shown with a site.
const DEFINITIONS: usize = 6;

/// Deeper nesting is not indented further.
const MOST_INDENTS: usize = 16;

/// The lines around one instruction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    /// Each with its number, in order. There may be gaps.
    pub lines: Vec<(u32, String)>,
    /// The number of the instruction's line, and the bytes that it takes there.
    pub line: u32,
    pub bytes: Range<usize>,
    /// What the names in that line stand for, such as a buffer's binding or a member's offset.
    pub legend: Vec<String>,
}

/// A shader's listing, which is written when a finding first needs it.
#[derive(Clone, Debug, Default)]
pub struct LazyListing(OnceLock<Listing>);

#[derive(Clone, Debug, Default)]
pub(crate) struct Listing {
    lines: Vec<Code>,
    /// By an instruction's word offset: its line, and its bytes there.
    places: FxHashMap<u32, (usize, Range<usize>)>,
}

struct Writer<'a> {
    module: &'a Module<'a>,
    shader: &'a Shader,
    listing: Listing,
    /// How often each word is still to come as an operand. Literals count too, which only makes more lines.
    uses: FxHashMap<Id, u32>,
    types: FxHashMap<Id, Id>,
    namesakes: FxHashMap<Id, String>,
    values: FxHashMap<Id, Code>,
    /// Values that read memory and have uses to come. A store must not overtake them.
    unused_reads: Vec<Id>,
    /// By variable: the line that last stored to it.
    stores: FxHashMap<Id, usize>,
    open: Vec<flow::Construct>,
    jumped_to: FxHashSet<Id>,
}

impl Shader {
    /// `None` if the instruction at this word offset has source text.
    pub fn excerpt(&self, word: u32) -> Option<Excerpt> {
        if self.sources.span(word).is_some_and(|span| span.file.text.is_some()) {
            return None;
        }
        self.listing().excerpt(word)
    }

    pub(crate) fn listing(&self) -> &Listing {
        self.listing.0.get_or_init(|| Listing::of(self))
    }
}

impl Listing {
    fn of(shader: &Shader) -> Self {
        let Ok(module) = Module::parse(&shader.words) else { return Self::default() };
        let mut writer = Writer::new(&module, shader);
        let mut is_in_function = false;
        for (at, instruction) in module.instructions.iter().enumerate() {
            is_in_function |= instruction.op == Op::Function;
            if is_in_function && !writer.control_flow(instruction, at) {
                writer.instruction(instruction);
            }
        }
        writer.listing
    }

    pub fn text(&self) -> String {
        self.lines.iter().flat_map(|line| [&line.text, "\n"]).collect()
    }

    /// The line of the instruction at this word offset, from 1, and its bytes there.
    pub fn place(&self, word: u32) -> Option<(u32, Range<usize>)> {
        self.places.get(&word).map(|(line, bytes)| (*line as u32 + 1, bytes.clone()))
    }

    fn excerpt(&self, word: u32) -> Option<Excerpt> {
        let (line, bytes) = self.places.get(&word)?.clone();
        let (mut shown, mut wanted) = (BTreeSet::new(), VecDeque::from([line]));
        while let Some(next) = wanted.pop_front().filter(|_| shown.len() <= DEFINITIONS) {
            if shown.insert(next) {
                wanted.extend(&self.lines[next].definitions);
            }
        }
        let mut legend: Vec<String> = Vec::new();
        for entry in shown.iter().rev().flat_map(|&at| &self.lines[at].legend) {
            legend.extend(Some(entry.clone()).filter(|entry| !legend.contains(entry)));
        }
        shown.extend(line.saturating_sub(2)..self.lines.len().min(line + 2));
        // A gap of one line takes as much room as the line.
        let gaps: Vec<_> = shown.iter().filter(|&at| shown.contains(&(at + 2))).copied().collect();
        shown.extend(gaps.into_iter().map(|at| at + 1));
        let lines = shown.into_iter().map(|at| (at as u32 + 1, self.lines[at].text.clone()));
        Some(Excerpt { lines: lines.collect(), line: line as u32 + 1, bytes, legend })
    }
}

impl<'a> Writer<'a> {
    fn new(module: &'a Module<'a>, shader: &'a Shader) -> Self {
        let (mut uses, mut types) = (FxHashMap::default(), FxHashMap::default());
        for instruction in &module.instructions {
            let result = result_of(module, instruction);
            types.extend(result.map(|(ty, id)| (id, ty)));
            let op = instruction.op;
            if !(op.is_debug() || op.is_annotation() || op.is_constant() || op == Op::Line) {
                // A phi comes before some of the values that it names, so those need names.
                let weight = if op == Op::Phi { 2 } else { 1 };
                for &operand in values::id_operands(instruction, result.is_some()) {
                    *uses.entry(operand).or_default() += weight;
                }
            }
        }
        let (listing, values, unused_reads, stores, open, jumped_to) = Default::default();
        let mut writer = Self {
            module,
            shader,
            listing,
            uses,
            types,
            values,
            unused_reads,
            stores,
            open,
            jumped_to,
            namesakes: namesakes(module),
        };
        writer.name_globals();
        writer
    }

    /// Adds a line, and returns its position.
    fn line(&mut self, code: Code) -> usize {
        let indent = "  ".repeat(self.open.len().min(MOST_INDENTS));
        let (line, at) = (Code::from(indent) + code, self.listing.lines.len());
        for (word, bytes) in &line.marks {
            self.listing.places.entry(*word).or_insert((at, bytes.clone()));
        }
        self.listing.lines.push(line);
        at
    }

    /// Adds a line that may change memory, or that ends a block.
    fn statement(&mut self, code: Code) -> usize {
        self.name_unused_reads();
        self.line(code)
    }

    fn name_unused_reads(&mut self) {
        for id in std::mem::take(&mut self.unused_reads) {
            self.values.remove(&id).into_iter().for_each(|value| self.assign(id, value));
        }
    }
}

/// The result's type and id.
pub(crate) fn result_of(module: &Module, instruction: &Instruction) -> Option<(Id, Id)> {
    let (op, &[ty, id, ..]) = (instruction.op, instruction.operands) else { return None };
    let names_types = op.is_type() || op.is_debug() || op.is_annotation() || op == Op::Line;
    (!names_types && module.ty(ty).is_ok()).then_some((ty, id))
}
