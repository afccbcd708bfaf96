//! The descriptors that a graphics shader may read and write, from its SPIR-V. It is never run.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, Op, StorageClass};
use warpscope_shader::spirv::{Id, Instruction, decode};

#[derive(Default)]
pub struct StaticUses {
    /// Whether each is read, and whether it is written.
    pub bindings: BTreeMap<Place, [bool; 2]>,
    pub uses_addresses: bool,
}

/// A set, a binding, and the element of an array if a constant names it.
type Place = (u32, u32, Option<u32>);

/// Where each pointer or image leads back to.
type Roots = FxHashMap<Id, Place>;

struct Walk<'a> {
    functions: FxHashMap<Id, &'a [Instruction<'a>]>,
    variables: Roots,
    /// The variables that hold images, which loading does not read.
    handles: FxHashSet<(u32, u32)>,
    declared: Declarations,
    visited: FxHashSet<(Id, Vec<Option<Place>>)>,
    found: StaticUses,
}

#[derive(Default)]
struct Declarations {
    constants: FxHashMap<Id, u32>,
    /// The types of arrays, the types of pointers to those, and the variables of such types.
    arrays: FxHashSet<Id>,
    /// The types of pointers that hold device addresses.
    address_types: FxHashSet<Id>,
}

impl Declarations {
    fn add(&mut self, one: &Instruction) {
        match (one.op, one.operands) {
            (Op::Constant, &[_, id, value]) => _ = self.constants.insert(id, value),
            (Op::TypeArray | Op::TypeRuntimeArray, &[id, ..]) => _ = self.arrays.insert(id),
            (Op::TypePointer, &[id, class, _])
                if class == StorageClass::PhysicalStorageBuffer as u32 =>
            {
                self.address_types.insert(id);
            }
            (Op::TypePointer, &[id, _, of]) | (Op::Variable, &[of, id, ..])
                if self.arrays.contains(&of) =>
            {
                self.arrays.insert(id);
            }
            _ => {}
        }
    }

    /// The element that an access chain takes from a variable, if that is constant.
    fn element(&self, chain: &Instruction) -> Option<u32> {
        let &[_, _, base, index, ..] = chain.operands else { return None };
        self.constants.get(&index).copied().filter(|_| self.arrays.contains(&base))
    }
}

impl StaticUses {
    /// `None` if the module is malformed, or lacks the entry point.
    pub fn of(words: &[u32], entry: &str) -> Option<Self> {
        let all = decode(words).ok()?;
        let (mut sets, mut variables) = (FxHashMap::default(), Roots::default());
        let (mut entries, mut handles, mut declared) =
            (Vec::new(), Vec::new(), Declarations::default());
        for one in &all {
            declared.add(one);
            match (one.op, one.operands) {
                (Op::EntryPoint, &[_, function, ..]) if one.string(2).0 == entry => {
                    entries.push(function);
                }
                (Op::Decorate, &[id, kind, set]) if kind == Decoration::DescriptorSet as u32 => {
                    sets.insert(id, set);
                }
                (Op::Decorate, &[id, kind, binding]) if kind == Decoration::Binding as u32 => {
                    variables.insert(id, (0, binding, None));
                }
                (Op::Variable, &[_, id, class, ..]) => {
                    handles.extend((class == StorageClass::UniformConstant as u32).then_some(id));
                }
                _ => {}
            }
        }
        variables.iter_mut().for_each(|(id, (set, ..))| *set = sets.get(id).copied().unwrap_or(0));
        let bodies = all.split(|one| one.op == Op::FunctionEnd).filter_map(|part| {
            let body = &part[part.iter().position(|one| one.op == Op::Function)?..];
            Some((*body[0].operands.get(1)?, body))
        });
        let handles =
            handles.iter().filter_map(|id| variables.get(id)).map(|it| (it.0, it.1)).collect();
        let (functions, visited) = (bodies.collect(), FxHashSet::default());
        let mut walk =
            Walk { functions, variables, handles, declared, visited, found: Self::default() };
        entries.iter().for_each(|entry| walk.call(*entry, Vec::new()));
        (!entries.is_empty()).then_some(walk.found)
    }
}

impl Walk<'_> {
    fn call(&mut self, function: Id, arguments: Vec<Option<Place>>) {
        let Some(&body) = self.functions.get(&function) else { return };
        if !self.visited.insert((function, arguments.clone())) {
            return;
        }
        let (mut roots, mut arguments) = (self.variables.clone(), arguments.into_iter());
        let mut addresses = FxHashSet::default();
        for one in body {
            let root = |at: usize| one.operands.get(at).and_then(|id| roots.get(id)).copied();
            let derived = match one.op {
                Op::FunctionParameter => arguments.next().flatten(),
                Op::AccessChain | Op::InBoundsAccessChain => {
                    root(2).map(|(set, binding, element)| {
                        (set, binding, element.or(self.declared.element(one)))
                    })
                }
                Op::PtrAccessChain => root(2).map(|(set, binding, _)| (set, binding, None)),
                Op::CopyObject | Op::SampledImage | Op::Image | Op::ImageTexelPointer => root(2),
                Op::Load if root(2).is_some_and(|it| self.handles.contains(&(it.0, it.1))) => {
                    root(2)
                }
                Op::FunctionCall if one.operands.len() > 2 => {
                    self.call(one.operands[2], (3..one.operands.len()).map(root).collect());
                    None
                }
                op => {
                    for (operand, side) in accessed(op).into_iter().zip(0..) {
                        let pointer = operand.and_then(|at| one.operands.get(at));
                        self.found.uses_addresses |=
                            pointer.is_some_and(|id| addresses.contains(id));
                        let used = operand.and_then(root);
                        used.inspect(|it| self.found.bindings.entry(*it).or_default()[side] = true);
                    }
                    None
                }
            };
            if let &[kind, id, ..] = one.operands
                && self.declared.address_types.contains(&kind)
            {
                addresses.insert(id);
            }
            roots.extend(one.operands.get(1).copied().zip(derived));
        }
    }
}

/// The operand that an instruction reads through, and the one that it writes through.
fn accessed(op: Op) -> [Option<usize>; 2] {
    let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
    match op {
        Op::Store | Op::AtomicStore | Op::ImageWrite => [None, Some(0)],
        Op::CopyMemory => [Some(1), Some(0)],
        Op::Load | Op::AtomicLoad | Op::ImageSparseRead => [Some(2), None],
        Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT => [Some(2); 2],
        _ if within(Op::AtomicExchange, Op::AtomicXor) => [Some(2); 2],
        _ if within(Op::ImageSampleImplicitLod, Op::ImageRead) => [Some(2), None],
        _ if within(Op::ImageSparseSampleImplicitLod, Op::ImageSparseDrefGather) => [Some(2), None],
        _ => [None; 2],
    }
}
