//! Subgroup operations, in terms of the few that the engine has.

use spirv::{GroupOperation, Op as S};
use warpscope_shader::Scalar;
use warpscope_shader::spirv::Id;

use super::arithmetic::takes_signed;
use super::emit::doubled;
use super::{Lowering, Result, Spirv, invalid, mismatch, unsupported};
use crate::{Action, Op, Scan, SubgroupOp, Type, Value};

fn combining(op: S) -> Option<Op> {
    Some(match op {
        S::GroupNonUniformIAdd => Op::Add,
        S::GroupNonUniformFAdd => Op::FAdd,
        S::GroupNonUniformIMul => Op::Mul,
        S::GroupNonUniformFMul => Op::FMul,
        S::GroupNonUniformSMin => Op::SMin,
        S::GroupNonUniformUMin => Op::UMin,
        S::GroupNonUniformFMin => Op::FMin,
        S::GroupNonUniformSMax => Op::SMax,
        S::GroupNonUniformUMax => Op::UMax,
        S::GroupNonUniformFMax => Op::FMax,
        S::GroupNonUniformBitwiseAnd | S::GroupNonUniformLogicalAnd => Op::And,
        S::GroupNonUniformBitwiseOr | S::GroupNonUniformLogicalOr => Op::Or,
        S::GroupNonUniformBitwiseXor | S::GroupNonUniformLogicalXor => Op::Xor,
        _ => return None,
    })
}

impl Lowering<'_> {
    pub(super) fn subgroup_operation(&mut self, i: &Spirv) -> Result<Option<Vec<Value>>> {
        // The instructions of the first extensions have no scope before their operands.
        let (op, operands) = match i.op {
            S::SubgroupBallotKHR => (S::GroupNonUniformBallot, i.rest(2)),
            S::SubgroupFirstInvocationKHR => (S::GroupNonUniformBroadcastFirst, i.rest(2)),
            S::SubgroupReadInvocationKHR => (S::GroupNonUniformBroadcast, i.rest(2)),
            S::SubgroupAllKHR => (S::GroupNonUniformAll, i.rest(2)),
            S::SubgroupAnyKHR => (S::GroupNonUniformAny, i.rest(2)),
            S::SubgroupAllEqualKHR => (S::GroupNonUniformAllEqual, i.rest(2)),
            S::GroupNonUniformQuadAllKHR | S::GroupNonUniformQuadAnyKHR => (i.op, i.rest(2)),
            op => (op, i.rest(3)),
        };
        let operand = |at: usize| operands.get(at).copied().ok_or_else(mismatch);
        let size = self.subgroup_size;
        Ok(Some(match op {
            S::GroupNonUniformElect => vec![self.across(SubgroupOp::Elect, &[], Type::Bool)],
            S::GroupNonUniformAll => self.vote(Op::And, operand(0)?, size)?,
            S::GroupNonUniformAny => self.vote(Op::Or, operand(0)?, size)?,
            S::GroupNonUniformQuadAllKHR => self.vote(Op::And, operand(0)?, 4)?,
            S::GroupNonUniformQuadAnyKHR => self.vote(Op::Or, operand(0)?, 4)?,
            S::GroupNonUniformAllEqual => self.all_equal(operand(0)?)?,
            S::GroupNonUniformBroadcastFirst => {
                let values = self.scalars(operand(0)?)?;
                values.iter().map(|&value| self.exchange(SubgroupOp::First, value, None)).collect()
            }
            S::GroupNonUniformBroadcast
            | S::GroupNonUniformShuffle
            | S::GroupNonUniformShuffleXor
            | S::GroupNonUniformShuffleUp
            | S::GroupNonUniformShuffleDown
            | S::GroupNonUniformQuadBroadcast
            | S::GroupNonUniformQuadSwap
            | S::GroupNonUniformRotateKHR => {
                let lane = Some(self.source_lane(op, operand(1)?, operands.get(2).copied())?);
                let values = self.scalars(operand(0)?)?;
                values
                    .iter()
                    .map(|&value| self.exchange(SubgroupOp::Shuffle, value, lane))
                    .collect()
            }
            S::GroupNonUniformBallot => {
                let vote = self.scalar(operand(0)?)?;
                self.function.sees_subgroups = true;
                self.site(Action::Subgroup(SubgroupOp::Ballot), &[vote], [Type::Word; 4]).to_vec()
            }
            S::GroupNonUniformInverseBallot => {
                let lane = self.lane();
                self.ballot_bit(operand(0)?, lane)?
            }
            S::GroupNonUniformBallotBitExtract => {
                let lane = self.scalar(operand(1)?)?;
                self.ballot_bit(operand(0)?, lane)?
            }
            S::GroupNonUniformBallotBitCount => {
                let words = self.ballot_part(operand(1)?, scan(operand(0)?)?)?;
                let counts: Vec<_> = words.iter().map(|&w| self.op(Op::BitCount, [w])).collect();
                let count = self.reduce(Op::Add, &counts);
                self.results(i, &[count])?
            }
            S::GroupNonUniformBallotFindLSB => self.find_lane(i, Op::LowestBit, Op::UMin)?,
            S::GroupNonUniformBallotFindMSB => self.find_lane(i, Op::HighestBit, Op::SMax)?,
            _ => {
                let Some(op) = combining(op) else { return Ok(None) };
                let (scalar, scan) = (self.scalar_of(i.operand(0)?)?, scan(operand(0)?)?);
                let cluster = self.cluster(operands.get(2).copied())?;
                self.map(i, 4, takes_signed(op), |this, [value]| {
                    this.combine(op, value, scalar, scan, cluster)
                })?
            }
        }))
    }

    fn across(&mut self, op: SubgroupOp, args: &[Value], result: Type) -> Value {
        self.function.sees_subgroups = true;
        self.site(Action::Subgroup(op), args, [result])[0]
    }

    /// An operation whose result has the type of its first argument, which may be a `Bool`.
    pub(super) fn exchange(
        &mut self,
        op: SubgroupOp,
        value: Value,
        second: Option<Value>,
    ) -> Value {
        if self.type_of(value) == Type::Bool {
            let word = self.bool_to_word(value);
            let word = self.exchange(op, word, second);
            return self.word_to_bool(word);
        }
        let args: Vec<_> = std::iter::once(value).chain(second).collect();
        self.across(op, &args, self.type_of(value))
    }

    fn combine(&mut self, op: Op, value: Value, scalar: Scalar, scan: Scan, cluster: u32) -> Value {
        let most = u64::MAX >> (65 - 8 * scalar.bytes());
        let like = if self.type_of(value) == Type::Bool { self.word(0) } else { value };
        let identity = match op {
            Op::FMul => self.float_like(like, 1.0),
            Op::FMin => self.float_like(like, f64::INFINITY),
            Op::FMax => self.float_like(like, f64::NEG_INFINITY),
            Op::Mul => self.bits_like(like, 1),
            Op::And | Op::UMin => self.bits_like(like, !0),
            Op::SMin => self.bits_like(like, most),
            Op::SMax => self.bits_like(like, !most),
            _ => self.bits_like(like, 0),
        };
        let op = if self.is_double(value) { doubled(op) } else { op };
        self.exchange(SubgroupOp::Combine { op, scan, cluster }, value, Some(identity))
    }

    /// A cluster larger than the subgroup is the whole subgroup.
    fn cluster(&mut self, size: Option<Id>) -> Result<u32> {
        let size = size.map_or(Ok(self.subgroup_size), |size| self.literal(size))?;
        if !size.is_power_of_two() {
            return Err(invalid(format!("a cluster size of {size} is not a power of two")));
        }
        Ok(size.min(self.subgroup_size))
    }

    fn vote(&mut self, op: Op, vote: Id, cluster: u32) -> Result<Vec<Value>> {
        let vote = self.scalar(vote)?;
        Ok(vec![self.combine(op, vote, Scalar::Bool, Scan::Total, cluster)])
    }

    fn all_equal(&mut self, id: Id) -> Result<Vec<Value>> {
        let scalar = self.get(id).and_then(|value| self.scalar_of(value.ty))?;
        let differs = match scalar {
            Scalar::Bool => Op::BoolXor,
            _ if scalar.is_float() => Op::FNe,
            _ => Op::Ne,
        };
        let values = self.numbers(id, false)?;
        let compare = |value| {
            let first = self.exchange(SubgroupOp::First, value, None);
            self.op(differs, [value, first])
        };
        let differences: Vec<_> = values.into_iter().map(compare).collect();
        let here = self.reduce(Op::BoolOr, &differences);
        let anywhere = self.combine(Op::Or, here, Scalar::Bool, Scan::Total, self.subgroup_size);
        Ok(vec![self.not(anywhere)])
    }

    /// The lane that a shuffle of any kind reads.
    fn source_lane(&mut self, op: S, operand: Id, cluster: Option<Id>) -> Result<Value> {
        let operand = self.scalar(operand)?;
        let (operand, lane) = (self.saturate_to_word(operand), self.lane());
        let cluster_size = self.cluster(cluster)?;
        let mut in_cluster = |place: Option<Value>, size: u32| {
            let place = place.unwrap_or_else(|| self.op(Op::Add, [lane, operand]));
            let start = self.op_with(Op::And, lane, !u64::from(size - 1));
            let place = self.op_with(Op::And, place, (size - 1).into());
            self.op(Op::Or, [start, place])
        };
        Ok(match op {
            S::GroupNonUniformQuadBroadcast => in_cluster(Some(operand), 4),
            S::GroupNonUniformRotateKHR => in_cluster(None, cluster_size),
            S::GroupNonUniformShuffleXor => self.op(Op::Xor, [lane, operand]),
            S::GroupNonUniformShuffleUp => self.op(Op::Sub, [lane, operand]),
            S::GroupNonUniformShuffleDown => self.op(Op::Add, [lane, operand]),
            S::GroupNonUniformQuadSwap => {
                let flipped = self.op_with(Op::Add, operand, 1);
                self.op(Op::Xor, [lane, flipped])
            }
            _ => operand,
        })
    }

    fn ballot_bit(&mut self, ballot: Id, lane: Value) -> Result<Vec<Value>> {
        let (words, lane) = (self.scalars(ballot)?, self.low_word(lane));
        let index = self.shift(Op::UShr, lane, 5);
        let word = self.pick(&words, index)?;
        let shifted = self.op(Op::UShr, [word, lane]);
        let bit = self.op_with(Op::And, shifted, 1);
        Ok(vec![self.word_to_bool(bit)])
    }

    /// The words of a ballot, with only the lanes that a scan takes in.
    fn ballot_part(&mut self, ballot: Id, scan: Scan) -> Result<Vec<Value>> {
        let (words, lane, zero) = (self.scalars(ballot)?, self.lane(), self.word(0));
        let end = match scan {
            Scan::Total => self.word(self.subgroup_size),
            Scan::Inclusive => self.op_with(Op::Add, lane, 1),
            Scan::Exclusive => lane,
        };
        let mask = self.lanes_between(zero, end);
        let used = words.iter().zip(mask).take(self.subgroup_size.div_ceil(32) as usize);
        Ok(used.map(|(&word, mask)| self.op(Op::And, [word, mask])).collect())
    }

    /// `find` gives all ones for an empty word, which loses under `best`.
    fn find_lane(&mut self, i: &Spirv, find: Op, best: Op) -> Result<Vec<Value>> {
        let words = self.ballot_part(i.operand(3)?, Scan::Total)?;
        let place = |(index, word): (u64, Value)| {
            let bit = self.op(find, [word]);
            self.op_with(Op::Or, bit, 32 * index)
        };
        let places: Vec<_> = (0..).zip(words).map(place).collect();
        let lane = self.reduce(best, &places);
        self.results(i, &[lane])
    }
}

fn scan(operation: u32) -> Result<Scan> {
    match GroupOperation::from_u32(operation) {
        Some(GroupOperation::Reduce | GroupOperation::ClusteredReduce) => Ok(Scan::Total),
        Some(GroupOperation::InclusiveScan) => Ok(Scan::Inclusive),
        Some(GroupOperation::ExclusiveScan) => Ok(Scan::Exclusive),
        _ => Err(unsupported("a partitioned subgroup operation")),
    }
}
