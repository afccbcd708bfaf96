//! The built-in inputs, computed from the few that the engine supplies.

use spirv::{BuiltIn, Decoration};
use warpscope_shader::spirv::Variable as Declaration;

use super::{Lowering, Result, invalid, unsupported};
use crate::{Builtin, Kind, Op, Type, Value};

impl Lowering<'_> {
    pub(super) fn builtin(&mut self, variable: &Declaration) -> Result<Vec<Value>> {
        let builtin = self.module.decoration(variable.id, Decoration::BuiltIn);
        let Some(builtin) = builtin.and_then(BuiltIn::from_u32) else {
            let name = self.name_of(variable.id);
            return Err(invalid(format!("the input `{name}` is not a built-in")));
        };
        let (size, axes) = (self.shader.reflection.workgroup_size, [0, 1, 2]);
        let words = match builtin {
            BuiltIn::LocalInvocationIndex => vec![self.input(Builtin::LocalIndex)],
            BuiltIn::LocalInvocationId => self.local_id().into(),
            BuiltIn::WorkgroupId => axes.map(|axis| self.input(Builtin::WorkgroupId(axis))).into(),
            BuiltIn::NumWorkgroups => axes.map(|a| self.input(Builtin::WorkgroupCount(a))).into(),
            BuiltIn::WorkgroupSize => size.map(|extent| self.word(extent)).into(),
            BuiltIn::GlobalInvocationId => self.global_id().into(),
            BuiltIn::DeviceIndex => vec![self.word(0)],
            other => self.subgroup_builtin(other)?,
        };
        let wide = self.scalar_of(variable.pointee)?.bytes() == 8;
        Ok(words.into_iter().map(|word| if wide { self.zero_extend(word) } else { word }).collect())
    }

    fn subgroup_builtin(&mut self, builtin: BuiltIn) -> Result<Vec<Value>> {
        let size = self.subgroup_size;
        let lane = self.lane();
        let (zero, next, end) = (self.word(0), self.op_with(Op::Add, lane, 1), self.word(size));
        Ok(match builtin {
            BuiltIn::SubgroupSize => vec![end],
            BuiltIn::SubgroupLocalInvocationId => vec![lane],
            BuiltIn::SubgroupId => {
                let index = self.input(Builtin::LocalIndex);
                vec![self.op_with(Op::UDiv, index, size.into())]
            }
            BuiltIn::NumSubgroups => {
                let invocations: u32 = self.shader.reflection.workgroup_size.iter().product();
                vec![self.word(invocations.div_ceil(size))]
            }
            BuiltIn::SubgroupEqMask => self.lanes_between(lane, next).into(),
            BuiltIn::SubgroupGeMask => self.lanes_between(lane, end).into(),
            BuiltIn::SubgroupGtMask => self.lanes_between(next, end).into(),
            BuiltIn::SubgroupLeMask => self.lanes_between(zero, next).into(),
            BuiltIn::SubgroupLtMask => self.lanes_between(zero, lane).into(),
            other => return Err(unsupported(format!("the built-in {other:?}"))),
        })
    }

    pub(super) fn input(&mut self, builtin: Builtin) -> Value {
        self.emit(Kind::Builtin(builtin), &[], [Type::Word])[0]
    }

    /// The invocation's place in its subgroup.
    pub(super) fn lane(&mut self) -> Value {
        self.function.sees_subgroups = true;
        let index = self.input(Builtin::LocalIndex);
        self.op_with(Op::And, index, (self.subgroup_size - 1).into())
    }

    /// A ballot with the bits from `start` up to `end`, which is not included.
    pub(super) fn lanes_between(&mut self, start: Value, end: Value) -> [Value; 4] {
        [0, 32, 64, 96].map(|first: u32| {
            if first >= self.subgroup_size {
                return self.word(0);
            }
            let [below_start, below_end] = [start, end].map(|lane| {
                let lane = self.op_with(Op::UMax, lane, first.into());
                let count = self.op_with(Op::Sub, lane, first.into());
                self.low_bits(count, count)
            });
            self.op(Op::Xor, [below_start, below_end])
        })
    }

    fn local_id(&mut self) -> [Value; 3] {
        let size = self.shader.reflection.workgroup_size;
        let index = self.input(Builtin::LocalIndex);
        [0, 1, 2].map(|axis| {
            let product = |extents: &[u32]| u64::from(extents.iter().product::<u32>());
            if size[axis] == 1 {
                return self.word(0);
            }
            let quotient = self.op_with(Op::UDiv, index, product(&size[..axis]));
            match product(&size[axis + 1..]) {
                1 => quotient,
                _ => self.op_with(Op::URem, quotient, size[axis].into()),
            }
        })
    }

    fn global_id(&mut self) -> [Value; 3] {
        let (size, local) = (self.shader.reflection.workgroup_size, self.local_id());
        [0, 1, 2].map(|axis| {
            let group = self.input(Builtin::WorkgroupId(axis as u8));
            let first = self.op_with(Op::Mul, group, size[axis].into());
            self.op(Op::Add, [first, local[axis]])
        })
    }
}
