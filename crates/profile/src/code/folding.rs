//! The operations that cost nothing, because a machine instruction does them together with another.

use warpscope_kernel::{Function, Instruction, Kind, Op, Value};

const SIGN: u64 = 1 << 31;
const ONE: u64 = 1_f32.to_bits() as u64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Folding {
    Kept,
    Free,
    /// A sum that has taken in another, which only the integer pipe can do.
    ThreeOperands,
}

struct Folder<'a> {
    function: &'a Function,
    /// By value. An instruction that has taken another in is not listed, since it has no room left.
    definitions: Vec<Option<(Op, &'a Instruction)>>,
    uses: Vec<u32>,
    foldings: Vec<Folding>,
}

/// By value: what becomes of the operation that gives it.
pub(super) fn folded(function: &Function) -> Vec<Folding> {
    let count = function.values.count();
    let mut folder = Folder {
        function,
        definitions: vec![None; count],
        uses: vec![0; count],
        foldings: vec![Folding::Kept; count],
    };
    for value in function.blocks.iter().flat_map(|block| block.uses()) {
        folder.uses[value.index()] += 1;
    }
    for instruction in function.instructions() {
        if let (Kind::Op(op), Some(result)) = (instruction.kind, instruction.results.first()) {
            let is_alone = !folder.fold(op, &instruction.args, *result);
            folder.definitions[result.index()] = is_alone.then_some((op, instruction));
        }
    }
    folder.foldings
}

impl<'a> Folder<'a> {
    /// Whether anything was folded.
    fn fold(&mut self, op: Op, args: &[Value], result: Value) -> bool {
        use Op::*;
        let has = |args: &[Value], bits| {
            args.iter().any(|&it| self.function.values.bits(it) == Some(bits))
        };
        let is_floor = |(op, floor): (Op, &Instruction)| op == FMax && has(&floor.args, 0);
        let is_modifier = match op {
            // A float operand can be negated or made positive, and a result clamped from 0 to 1.
            Xor => has(args, SIGN),
            And => has(args, SIGN - 1),
            FMin => has(args, ONE) && args.iter().filter_map(|&it| self.only_use(it)).any(is_floor),
            _ => false,
        };
        if is_modifier {
            self.foldings[result.index()] = Folding::Free;
        }
        match op {
            FMin if is_modifier => self.absorb(args, &[FMax], 1),
            _ if is_modifier => true,
            FAdd | FSub | DAdd | DSub => self.absorb(args, &[FMul, DMul], 1),
            FAddAdd => self.absorb(args, &[FMul], 2),
            Or if self.is_rotation(args) => self.absorb(args, &[Shl, UShr], 2),
            // These take three operands.
            And | Or | Xor => self.absorb(args, &[And, Or, Xor], 1),
            Add if self.absorb(args, &[Mul, Shl], 1) => true,
            Add if self.absorb(args, &[Add, Sub], 1) => {
                self.foldings[result.index()] = Folding::ThreeOperands;
                true
            }
            _ => false,
        }
    }

    fn only_use(&self, value: Value) -> Option<(Op, &'a Instruction)> {
        self.definitions[value.index()].filter(|_| self.uses[value.index()] == 1)
    }

    fn is_rotation(&self, args: &[Value]) -> bool {
        match (self.only_use(args[0]), self.only_use(args[1])) {
            (Some((Op::Shl, a)), Some((Op::UShr, b)))
            | (Some((Op::UShr, a)), Some((Op::Shl, b))) => a.args[0] == b.args[0],
            _ => false,
        }
    }

    /// Folds in up to so many of the arguments that these operations give.
    fn absorb(&mut self, args: &[Value], ops: &[Op], most: usize) -> bool {
        let fits = |arg: &&Value| self.only_use(**arg).is_some_and(|(op, _)| ops.contains(&op));
        let taken: Vec<_> = args.iter().filter(fits).take(most).collect();
        taken.iter().for_each(|value| self.foldings[value.index()] = Folding::Free);
        !taken.is_empty()
    }
}
