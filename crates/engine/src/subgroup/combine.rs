//! Reductions and scans.

use warpscope_kernel::ops::{Lane, Operation, Visitor};
use warpscope_kernel::{Op, Scan, Type};
use warpscope_lanes::{Registers, Slot};

use super::{Members, broadcast};

pub(super) struct Combining {
    pub result: Slot,
    pub value: Slot,
    pub identity: Slot,
    pub scan: Scan,
    pub size: usize,
}

/// Combines in a tree, as GPUs do, which vectorises. The count is a power of two.
#[inline(always)]
fn total(values: &[u32], op: impl Fn(u32, u32) -> u32) -> u32 {
    let Some((first, rest)) = values.as_chunks::<8>().0.split_first() else {
        return values[1..].iter().fold(values[0], |total, &value| op(total, value));
    };
    let eight =
        rest.iter().fold(*first, |totals, more| std::array::from_fn(|at| op(totals[at], more[at])));
    let four: [u32; 4] = std::array::from_fn(|at| op(eight[at], eight[at + 4]));
    op(op(four[0], four[2]), op(four[1], four[3]))
}

impl Combining {
    /// For words, when every lane is active.
    #[inline(always)]
    fn fold_whole(&self, registers: &mut Registers, first: usize, op: impl Fn(u32, u32) -> u32) {
        let identity = registers.word(self.identity, first);
        let (results, values) = registers.split(self.result, self.value);
        let (results, values) = (&mut results[first..][..self.size], &values[first..][..self.size]);
        match self.scan {
            Scan::Total => results.fill(total(values, op)),
            Scan::Inclusive | Scan::Exclusive => {
                let (late, mut total) = (usize::from(self.scan == Scan::Exclusive), values[0]);
                results[0] = identity;
                for (result, &next) in
                    results[late..].iter_mut().zip(values[1..].iter().chain([&0]))
                {
                    *result = total;
                    total = op(total, next);
                }
            }
        }
    }

    #[inline(always)]
    pub fn run(&self, registers: &mut Registers, groups: impl Iterator<Item = Members>, op: Op) {
        // The commonest operations have arms of their own, so that they are inlined.
        macro_rules! named {
            ($($name:ident)*) => {
                match op {
                    $(Op::$name => for members in groups {
                        self.fold(registers, members, |a, b| Op::$name.visit(Applied(a, b)));
                    })*
                    _ => {
                        let evaluate = op.evaluator();
                        groups.for_each(|members| self.fold(registers, members, |a, b| evaluate(a, b, 0)));
                    }
                }
            };
        }
        named!(Add FAdd FMin FMax UMin UMax Or);
    }

    #[inline(always)]
    fn fold(&self, registers: &mut Registers, members: Members, op: impl Fn(u64, u64) -> u64) {
        let is_whole = members.bits.count_ones() as usize == self.size;
        if is_whole && self.value.ty() == Type::Word && !self.value.is_uniform() {
            return self.fold_whole(registers, members.first, |a, b| op(a.into(), b.into()) as u32);
        }
        let leader = members.leader();
        let mut total = registers.get(self.value, leader);
        let exclusive = self.scan == Scan::Exclusive;
        let first = if exclusive { registers.get(self.identity, leader) } else { total };
        registers.set(self.result, leader, first);
        for lane in members.lanes().skip(1) {
            let before = total;
            total = op(total, registers.get(self.value, lane));
            if self.scan != Scan::Total {
                registers.set(self.result, lane, if exclusive { before } else { total });
            }
        }
        if self.scan == Scan::Total {
            broadcast(registers, self.result, members, self.size, total);
        }
    }
}

/// An operation's result for these operands.
struct Applied(u64, u64);

impl Visitor for Applied {
    type Output = u64;

    #[inline(always)]
    fn visit<O: Operation>(self) -> u64 {
        O::apply(Lane::from_bits(self.0), Lane::from_bits(self.1), Lane::from_bits(0)).bits()
    }
}
