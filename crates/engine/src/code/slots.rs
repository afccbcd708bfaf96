//! The slots of a kernel's values.

use warpscope_kernel::{Builtin, Kernel, Kind, Register, Source, Type, Value};
use warpscope_lanes::{Layout, Registers, Slot};

pub(crate) struct Slots {
    pub layout: Layout,
    pub by_value: Vec<Option<Slot>>,
    constants: Vec<(Slot, u64)>,
    pub undefined: Vec<Slot>,
    /// By axis, if the kernel reads it. They are set as a workgroup starts.
    pub workgroup_ids: [Option<Slot>; 3],
}

impl Slots {
    pub fn of(kernel: &Kernel) -> Self {
        let mut layout = Layout::new(kernel.geometry.lanes_per_batch as usize);
        let (mut by_value, mut constants, mut undefined) = (Vec::new(), Vec::new(), Vec::new());
        let mut pools: [Vec<Option<Slot>>; 6] = Default::default();
        for (value, register) in (0..).map(Value).zip(&kernel.registers) {
            let slot = register.map(|Register { uniform, number }| {
                let ty = kernel.function.values.type_of(value);
                let pool = &mut pools[ty as usize * 2 + usize::from(uniform)];
                pool.resize(pool.len().max(number as usize + 1), None);
                *pool[number as usize].get_or_insert_with(|| layout.add(ty, uniform))
            });
            match (slot, kernel.function.values.source(value)) {
                (Some(slot), Source::Constant(bits)) => constants.push((slot, bits)),
                (Some(slot), Source::Undefined) => undefined.push(slot),
                _ => {}
            }
            by_value.push(slot);
        }
        let mut workgroup_ids = [None; 3];
        for instruction in kernel.function.instructions() {
            if let Kind::Builtin(Builtin::WorkgroupId(axis)) = instruction.kind
                && let Some(result) = by_value[instruction.results[0].index()]
            {
                let add = || layout.add(Type::Word, result.is_uniform());
                workgroup_ids[usize::from(axis)].get_or_insert_with(add);
            }
        }
        Self { layout, by_value, constants, undefined, workgroup_ids }
    }

    /// `None` for a value that nothing reads.
    pub fn find(&self, value: Value) -> Option<Slot> {
        self.by_value[value.index()]
    }

    pub fn operand(&self, value: Value) -> Slot {
        self.find(value).expect("a value that is read has a register")
    }

    /// A register file that holds the constants.
    pub fn registers(&self) -> Registers {
        let mut registers = Registers::new(&self.layout);
        self.constants.iter().for_each(|&(slot, bits)| registers.fill(slot, bits));
        registers
    }
}
