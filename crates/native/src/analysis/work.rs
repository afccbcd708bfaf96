//! Which instructions machine code has, and about how many machine instructions each takes for a
//! vector.

use warpscope_kernel::{
    Action, Builtin, Instruction, Kind, Op, Scan, Shape, Storage, SubgroupOp, Type,
};

use super::{Access, Analysis, WIDEST_STRIP};
use crate::Barriers;

/// Whether an operation has machine code.
pub fn compiles(op: Op) -> bool {
    work_of(op).is_some()
}

fn work_of(op: Op) -> Option<u32> {
    use Op::*;
    Some(match op {
        BoolNot | BoolAnd | BoolOr | BoolXor | SelectBool | Select => 1,
        Add | Sub | Mul | And | Or | Xor | Shl | UShr | SShr | UMin | UMax | SMin | SMax | SAbs => {
            1
        }
        Eq | Ne | SLess | FEq | FNe | FLess | FLessEq | FAdd | FSub | FMul | Fma | SToF => 1,
        FFloor | FCeil | FTrunc | FRoundEven | FDiv | FSqrt => 1,
        SignExtend8 | SignExtend16 | ULess | ULessEq | SLessEq | MulAdd | FInverseSqrt => 2,
        FMulAdd | FMulSub | FSubMul | FMulMul | FAddAdd | FMin | FMax | HToF | FToH => 2,
        FToS | UToF | UMulHigh | SMulHigh | FToU => 5,
        BitCount | BitReverse | LowestBit | HighestBit => 7,
        UDiv | URem | SDiv | SRem | SMod => 15,
        FExp | FExp2 | FSin | FCos | FTanh => 18,
        FLog | FLog2 | FTan | FAsin | FAcos | FAtan | FAtan2 => 32,
        FPow => 70,
        Add64 | Sub64 | And64 | Or64 | Xor64 | DAdd | DSub | DMul | DDiv | DFma | DSqrt => 2,
        DFloor | DCeil | DTrunc | DRoundEven | FToD | DToF | Low | High | DInverseSqrt => 3,
        Select64 | Join | SignExtend32 | Shl64 | UShr64 | DMin | DMax => 6,
        Eq64 | Ne64 | ULess64 | ULessEq64 | SLess64 | SLessEq64 | DEq | DNe | DLess | DLessEq => 6,
        Mul64 | SShr64 | UMin64 | UMax64 | SMin64 | SMax64 => 14,
        _ => return None,
    })
}

impl Analysis<'_> {
    /// `None` for one that the interpreter must run. It is not an access.
    pub(super) fn work(&self, instruction: &Instruction) -> Option<u32> {
        let work = match instruction.kind {
            Kind::Op(op) => work_of(op)?,
            Kind::Keep | Kind::Poison(_) | Kind::Trap(_) => 1,
            Kind::Recall(_) | Kind::Decide | Kind::Builtin(Builtin::WorkgroupId(_)) => 0,
            Kind::RequireUniform(_) if !self.subject.varies(instruction.args[0]) => 0,
            Kind::BufferBytes(variable) | Kind::ImageSize(variable) => {
                let memory = self.bound(variable, instruction.args[0])?;
                let (binding, is_image) = (self.binding(memory)?, instruction.args.len() > 1);
                let is_known = match binding.format {
                    Some((_, levels)) => {
                        is_image && (levels == 1 || self.constant(instruction.args[0]).is_some())
                    }
                    None => !is_image && binding.covered.is_some(),
                };
                is_known.then_some(4)?
            }
            Kind::Forget(variable) => match self.function.variable(variable).storage {
                Storage::Private { bytes } if self.forgets(variable) => return Some(bytes / 4),
                _ => 0,
            },
            Kind::Site(site) => match self.function.site(site).action {
                Action::Barrier(barrier) => {
                    let is_alone = self.subject.kernel.geometry.batches_per_group == 1;
                    let is_free = match self.conditions.watching.barriers {
                        Barriers::None => is_alone || !barrier.stops_workgroup(),
                        Barriers::Divergent => {
                            self.only_strip().is_some() || !barrier.stops_workgroup()
                        }
                        Barriers::All => false,
                    };
                    return is_free.then_some(0);
                }
                Action::Subgroup(op) => self.subgroup_work(op, instruction)?,
                _ => return None,
            },
            _ => return None,
        };
        Some(if self.is_varying(instruction) { work } else { 0 })
    }

    pub(super) fn is_varying(&self, instruction: &Instruction) -> bool {
        instruction.args.iter().chain(&instruction.results).any(|&it| self.varies(it))
    }

    /// Whether starting a local array's life again takes any code.
    pub fn forgets(&self, variable: warpscope_kernel::VariableId) -> bool {
        self.follows_undefined() && self.subject.first_rows[variable.index()] != u32::MAX
    }

    fn subgroup_work(&self, op: SubgroupOp, instruction: &Instruction) -> Option<u32> {
        let mut values = instruction.args.iter().chain(&instruction.results);
        if self.subgroup_lanes(op) > WIDEST_STRIP
            || values.any(|&value| self.function.values.type_of(value) == Type::Double)
        {
            return None;
        }
        match op {
            // The interpreter rounds after each lane in turn.
            SubgroupOp::Combine { op, scan, .. }
                if op.float_result().is_some() && scan != Scan::Total =>
            {
                None
            }
            SubgroupOp::Combine { op, .. } => Some(10 * work_of(op)?),
            SubgroupOp::Elect | SubgroupOp::Ballot => Some(3),
            SubgroupOp::First | SubgroupOp::Shuffle => Some(10),
        }
    }

    /// The lanes that an operation brings together.
    pub fn subgroup_lanes(&self, op: SubgroupOp) -> usize {
        let size = self.subject.kernel.geometry.subgroup_size;
        match op {
            SubgroupOp::Combine { cluster, .. } if cluster.is_power_of_two() => {
                cluster.min(size) as usize
            }
            _ => size as usize,
        }
    }

    pub(super) fn access_work(&self, access: &Access<'_>) -> u32 {
        let guess = |term: &super::Term| {
            let varying = self.sum(term.index).split(|atom| self.varies(atom)).0;
            varying.atoms.is_empty()
                || matches!(self.guess(&varying), super::Shape::Banded { step: 0 | 1, .. })
        };
        match access.shape {
            Shape::Sample(_) => 200,
            Shape::Texel => 30,
            Shape::Memory(_) if !self.is_varying(access.instruction) => 0,
            Shape::Memory(_) if access.terms.iter().all(guess) => 2 * access.parts.len() as u32,
            Shape::Memory(_) => 10 + 3 * access.parts.len() as u32,
        }
    }
}
