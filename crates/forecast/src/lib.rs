//! What a kernel's integers will be in one dispatch, as far as can be told before it runs.
//!
//! Each word gets a linear form, such as `64 * workgroup + local index + 4096 * lap`, that equals
//! it up to a multiple of 2³² in every invocation and whatever the data. The forms use all that is
//! fixed for the dispatch: its size, the sizes of what is bound, and the memory that it does not
//! write, which is where uniforms are. What has no form becomes a symbol of its own.
//!
//! A symbol stands for the latest value that the invocation has computed. The kernel is in SSA
//! form, so a value is never older than those that it is computed from, and the forms and
//! conditions at one instruction all hold together.
//!
//! | module | its job |
//! |---|---|
//! | `linear`, `symbols`, `operations` | Forms, and arithmetic on them |
//! | `control` | Which blocks can run, under what conditions, and how often loops go round |
//! | `patterns` | The bytes that an access touches, and whether two invocations' can meet |
//! | `likeness` | Whether all workgroups take the same paths and make the same accesses |
//! | `solver` | Whether a few linear inequalities have a solution in integers |
//! | `whole_stores` | Which stores write all of an image or an array |

mod control;
mod likeness;
mod linear;
mod operations;
mod patterns;
mod solver;
mod symbols;
mod whole_stores;

use std::ops::Range;

use linear::{Bounds, Linear, Symbol, UNSIGNED};
pub use patterns::{Among, Reach};
use rustc_hash::FxHashMap;
use symbols::{Meaning, Symbols};
use warpscope_engine::Launch;
use warpscope_kernel::flow::Flow;
use warpscope_kernel::{
    AccessKind, Builtin, Class, Instruction, Kernel, Kind, Op, Storage, Target, Type, Value,
    VariableId,
};
use warpscope_memory::{AllocationId, BufferRange, Descriptor};
pub use whole_stores::WholeStore;

/// A value at the end of a longer chain of operations is unknown. This bounds the stack.
const DEEPEST: u32 = 96;

#[derive(Clone, Copy)]
enum Definition<'a> {
    /// A constant, or an undefined value.
    None,
    Parameter {
        block: usize,
        position: usize,
    },
    Result {
        block: usize,
        instruction: &'a Instruction,
    },
}

/// All that a dispatch may write.
pub type Written = Vec<(AllocationId, Range<u32>)>;

/// A word of memory on which a forecast rests.
#[derive(Clone)]
pub struct Reading {
    resource: usize,
    element: usize,
    offset: u64,
    /// The end of the whole load, which must be in bounds.
    end: u64,
    word: u32,
}

impl Reading {
    /// Whether another launch has the same word there.
    pub fn holds_in(&self, launch: &Launch<'_>) -> bool {
        let descriptor = launch.bindings.get(self.resource).and_then(|it| it.get(self.element));
        let range = descriptor.and_then(Descriptor::buffer).filter(|it| self.end <= it.len.into());
        range.is_some_and(|range| read_word(range, self.offset) == self.word)
    }
}

fn read_word(range: &BufferRange, offset: u64) -> u32 {
    let mut bytes = [0; 4];
    range.allocation.read(range.offset as usize + offset as usize, &mut bytes);
    u32::from_le_bytes(bytes)
}

pub struct Forecast<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch<'a>,
    /// `None` if no memory is to be read.
    written: Option<Written>,
    flow: Flow,
    /// By value.
    definitions: Vec<Definition<'a>>,
    symbols: Symbols,
    /// The local index, and the axes of the workgroup's ID.
    identity: [Linear; 4],
    forms: FxHashMap<Value, Linear>,
    depth: u32,
    /// By block: whether each of its edges may be taken.
    open_edges: Vec<[bool; 2]>,
    /// By block: it may run.
    is_live: Vec<bool>,
    /// By the loop's header.
    laps: FxHashMap<usize, Symbol>,
    patterns: patterns::Patterns,
    pub readings: Vec<Reading>,
}

impl<'a> Forecast<'a> {
    pub fn new(kernel: &'a Kernel, launch: &'a Launch<'a>, written: Option<Written>) -> Self {
        Self::among(launch.groups.map(|count| 0..count), kernel, launch, written)
    }

    /// For only these workgroups on each axis, counted from the launch's first.
    pub fn among(
        groups: [Range<u32>; 3],
        kernel: &'a Kernel,
        launch: &'a Launch<'a>,
        written: Option<Written>,
    ) -> Self {
        let function = &kernel.function;
        let mut definitions = vec![Definition::None; function.values.count()];
        for (block, contents) in function.blocks.iter().enumerate() {
            for (position, parameter) in contents.params.iter().enumerate() {
                definitions[parameter.index()] = Definition::Parameter { block, position };
            }
            for instruction in &contents.instructions {
                let results = instruction.results.iter();
                results.for_each(|it| {
                    definitions[it.index()] = Definition::Result { block, instruction }
                });
            }
        }
        let mut symbols = Symbols::default();
        let mut count = |meaning, first: u32, count: u32| {
            symbols.form(meaning, Bounds::new(0, i128::from(count.max(1)) - 1).moved(first.into()))
        };
        let local = count(Meaning::LocalIndex, 0, kernel.geometry.invocations);
        let [x, y, z] = [0, 1, 2].map(|axis| {
            let first = launch.base_group[axis].saturating_add(groups[axis].start);
            count(Meaning::Workgroup, first, groups[axis].len() as u32)
        });
        let mut this = Self {
            kernel,
            launch,
            written,
            flow: Flow::of(function),
            definitions,
            symbols,
            identity: [local, x, y, z],
            forms: FxHashMap::default(),
            depth: 0,
            open_edges: vec![[true; 2]; function.blocks.len()],
            is_live: vec![true; function.blocks.len()],
            laps: FxHashMap::default(),
            patterns: Default::default(),
            readings: Vec::new(),
        };
        this.follow_control();
        this
    }

    /// As [`warpscope_kernel::Facts::shared_pattern_repeats`], for this dispatch alone.
    pub fn shared_pattern_repeats(&mut self) -> bool {
        let function = &self.kernel.function;
        for (_, instruction) in self.live_instructions() {
            let access = function.site_of(instruction).and_then(|(_, site)| site.access());
            if let Some(access) = access.filter(|access| access.class == Class::Shared) {
                instruction.args[..access.first_data()].iter().for_each(|&it| _ = self.form(it));
            }
        }
        let mut is_alike = vec![false; function.values.count()];
        for (value, form) in &self.forms {
            // The analysis takes an instruction's first result to stand for all.
            let is_alone = match self.definitions[value.index()] {
                Definition::Result { instruction, .. } => instruction.results.len() == 1,
                _ => false,
            };
            is_alike[value.index()] = is_alone && self.symbols.is_local(form);
        }
        // Following the branches of blocks that never run would only take time.
        let dead = function.blocks.iter().zip(&self.is_live).filter(|(_, is_live)| !**is_live);
        dead.flat_map(|(block, _)| block.definitions()).for_each(|it| is_alike[it.index()] = true);
        self.kernel.shared_pattern_repeats_given(&self.flow, &is_alike, &self.is_live)
    }

    /// The instructions that may run, each with its block.
    pub fn live_instructions(&self) -> impl Iterator<Item = (usize, &'a Instruction)> + use<'a> {
        let blocks = self.kernel.function.blocks.iter().enumerate().zip(self.is_live.clone());
        let live = blocks.filter_map(|(block, is_live)| is_live.then_some(block));
        live.flat_map(|(index, block)| block.instructions.iter().map(move |it| (index, it)))
    }

    /// A `Bool` is 0 or 1. The form of a `Double` means nothing.
    fn form(&mut self, value: Value) -> Linear {
        let values = &self.kernel.function.values;
        let ty = values.type_of(value);
        if let Some(bits) = values.bits(value).filter(|_| ty != Type::Double) {
            return Linear::from(i128::from(bits)).wrapped();
        }
        if let Some(known) = self.forms.get(&value) {
            return known.clone();
        }
        self.depth += 1;
        let found = (ty != Type::Double && self.depth < DEEPEST).then(|| self.derive(value));
        self.depth -= 1;
        let all = if ty == Type::Bool { Bounds::new(0, 1) } else { Bounds::of_word(UNSIGNED) };
        let form = found.flatten().unwrap_or_else(|| self.symbols.form(Meaning::Unknown, all));
        self.forms.insert(value, form.clone());
        form
    }

    fn word(&mut self, value: Value) -> Option<u32> {
        self.form(value).word()
    }

    fn truth(&mut self, value: Value) -> Option<bool> {
        Some(self.word(value)? != 0)
    }

    fn derive(&mut self, value: Value) -> Option<Linear> {
        let instruction = match self.definitions[value.index()] {
            Definition::None => return None,
            Definition::Parameter { block, position } => return self.parameter(block, position),
            Definition::Result { instruction, .. } => instruction,
        };
        let (args, launch) = (&instruction.args[..], self.launch);
        let position = instruction.results.iter().position(|&result| result == value)?;
        let word = match instruction.kind {
            kind if is_copy(kind) => return Some(self.form(args[0])),
            Kind::Op(op) => return self.operation(op, args),
            Kind::Builtin(Builtin::LocalIndex) => return Some(self.identity[0].clone()),
            Kind::Builtin(Builtin::WorkgroupId(axis)) => {
                return Some(self.identity[1 + usize::from(axis)].clone());
            }
            Kind::Builtin(Builtin::WorkgroupCount(axis)) => launch.groups[usize::from(axis)],
            Kind::BufferBytes(variable) => self.descriptor(variable, args[0])?.buffer()?.len,
            Kind::ImageSize(variable) => {
                let levels = &self.descriptor(variable, args[0])?.image()?.levels;
                *levels.get(self.word(args[1])? as usize)?.size.get(position)?
            }
            Kind::Site(_) => self.load(instruction, position)?,
            _ => return None,
        };
        Some(Linear::from(i128::from(word)).wrapped())
    }

    fn operation(&mut self, op: Op, args: &[Value]) -> Option<Linear> {
        if op.is_select() {
            let arms = match self.truth(args[0]) {
                Some(holds) => &args[2 - usize::from(holds)..][..1],
                None => &args[1..],
            };
            let arms: Vec<_> = arms.iter().map(|&arm| self.form(arm)).collect();
            return self.symbols.either(&arms);
        }
        let mut operands = Vec::new();
        for &arg in args {
            let form = self.form(arg);
            (form.word().is_some() || operations::is_understood(op))
                .then(|| operands.push(form))?;
        }
        let words = operands.iter().map(|form| form.word().map(u64::from));
        match words.collect::<Option<Vec<_>>>() {
            Some(words) => Some(Linear::from(i128::from(op.evaluate(&words))).wrapped()),
            None => self.symbols.operate(op, &operands),
        }
    }

    fn resource(&self, variable: VariableId) -> Option<usize> {
        match self.kernel.function.variable(variable).storage {
            Storage::Resource(id) => Some(id.0 as usize),
            _ => None,
        }
    }

    fn descriptor(&mut self, variable: VariableId, element: Value) -> Option<&'a Descriptor> {
        self.launch.bindings.get(self.resource(variable)?)?.get(self.word(element)? as usize)
    }

    /// One part of a load from a fixed place that the dispatch does not write.
    fn load(&mut self, instruction: &Instruction, part: usize) -> Option<u32> {
        let access = self.kernel.function.site_of(instruction)?.1.access()?;
        let Target::Variable(variable) = access.target else { return None };
        let shape = access.memory().filter(|_| access.kind == AccessKind::Load)?;
        let part = shape.parts.get(part).filter(|part| part.bytes == 4)?;
        let range = self.descriptor(variable, instruction.args[0])?.buffer()?;
        let mut start = u64::from(shape.offset);
        for (index, &arg) in shape.indices.iter().zip(&instruction.args[1..]) {
            let steps = self.word(arg).filter(|&it| index.bound.is_none_or(|bound| it < bound))?;
            start = start.checked_add(u64::from(steps) * u64::from(index.stride))?;
        }
        let end = start.checked_add(shape.span().into()).filter(|&end| end <= range.len.into())?;
        let offset = start + u64::from(part.offset);
        let at = range.offset + offset as u32;
        let is_written = self.written.as_ref()?.iter().any(|(allocation, bytes)| {
            *allocation == range.allocation.id() && bytes.start < at + 4 && at < bytes.end
        });
        let word = (!is_written).then(|| read_word(range, offset))?;
        let (resource, element) = (self.resource(variable)?, self.word(instruction.args[0])?);
        self.readings.push(Reading { resource, element: element as usize, offset, end, word });
        Some(word)
    }
}

/// Whether its result is its first argument.
fn is_copy(kind: Kind) -> bool {
    matches!(kind, Kind::Recall(_) | Kind::Keep | Kind::Decide | Kind::Poison(_))
}
