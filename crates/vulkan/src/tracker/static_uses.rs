//! The descriptors that a graphics shader may read and write, from its SPIR-V. It is never run.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Capability, Decoration, Op};
use warpscope_shader::spirv::{Id, Instruction, decode};

#[derive(Default)]
pub struct StaticUses {
    /// Whether each is read, and whether it is written.
    pub bindings: BTreeMap<Place, [bool; 2]>,
    pub uses_addresses: bool,
}

/// A set and a binding.
type Place = (u32, u32);

/// Where each pointer or image leads back to.
type Roots = FxHashMap<Id, Place>;

struct Walk<'a> {
    functions: FxHashMap<Id, &'a [Instruction<'a>]>,
    variables: Roots,
    /// The variables that hold images, which loading does not read.
    handles: FxHashSet<Place>,
    visited: FxHashSet<(Id, Vec<Option<Place>>)>,
    found: StaticUses,
}

impl StaticUses {
    /// `None` if the module is malformed, or lacks the entry point.
    pub fn of(words: &[u32], entry: &str) -> Option<Self> {
        let all = decode(words).ok()?;
        let (mut sets, mut variables) = (FxHashMap::default(), Roots::default());
        let (mut entries, mut handles, mut found) = (Vec::new(), Vec::new(), Self::default());
        for one in &all {
            match (one.op, one.operands) {
                (Op::Capability, &[it]) => {
                    found.uses_addresses |= it == Capability::PhysicalStorageBufferAddresses as u32;
                }
                (Op::EntryPoint, &[_, function, ..]) if one.string(2).0 == entry => {
                    entries.push(function);
                }
                (Op::Decorate, &[id, kind, set]) if kind == Decoration::DescriptorSet as u32 => {
                    sets.insert(id, set);
                }
                (Op::Decorate, &[id, kind, binding]) if kind == Decoration::Binding as u32 => {
                    variables.insert(id, (0, binding));
                }
                (Op::Variable, &[_, id, class, ..]) => {
                    handles.extend(
                        (class == spirv::StorageClass::UniformConstant as u32).then_some(id),
                    );
                }
                _ => {}
            }
        }
        variables.iter_mut().for_each(|(id, (set, _))| *set = sets.get(id).copied().unwrap_or(0));
        let bodies = all.split(|one| one.op == Op::FunctionEnd).filter_map(|part| {
            let body = &part[part.iter().position(|one| one.op == Op::Function)?..];
            Some((*body[0].operands.get(1)?, body))
        });
        let handles = handles.iter().filter_map(|id| variables.get(id).copied()).collect();
        let (functions, visited) = (bodies.collect(), FxHashSet::default());
        let mut walk = Walk { functions, variables, handles, visited, found };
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
        for one in body {
            let root = |at: usize| one.operands.get(at).and_then(|id| roots.get(id)).copied();
            let derived = match one.op {
                Op::FunctionParameter => arguments.next().flatten(),
                Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain => root(2),
                Op::CopyObject | Op::SampledImage | Op::Image | Op::ImageTexelPointer => root(2),
                Op::Load if root(2).is_some_and(|it| self.handles.contains(&it)) => root(2),
                Op::FunctionCall if one.operands.len() > 2 => {
                    self.call(one.operands[2], (3..one.operands.len()).map(root).collect());
                    None
                }
                op => {
                    for (operand, side) in accessed(op).into_iter().zip(0..) {
                        let used = operand.and_then(root);
                        used.inspect(|it| self.found.bindings.entry(*it).or_default()[side] = true);
                    }
                    None
                }
            };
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
