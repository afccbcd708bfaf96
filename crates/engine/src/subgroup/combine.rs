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

/// Combines the upper half into the lower until one word is left, as GPUs and machine code do. The
/// count is a power of two.
#[inline(always)]
fn total(values: &mut [u32], op: impl Fn(u32, u32) -> u32) -> u32 {
    let mut count = values.len();
    while count > 8 {
        count /= 2;
        let (low, high) = values.split_at_mut(count);
        for (low, high) in low.as_chunks_mut::<8>().0.iter_mut().zip(high.as_chunks::<8>().0) {
            *low = std::array::from_fn(|at| op(low[at], high[at]));
        }
    }
    while count > 1 {
        count /= 2;
        (0..count).for_each(|at| values[at] = op(values[at], values[at + count]));
    }
    values[0]
}

impl Combining {
    /// For words, when every lane is active.
    #[inline(always)]
    fn fold_whole(&self, registers: &mut Registers, first: usize, op: impl Fn(u32, u32) -> u32) {
        let identity = registers.word(self.identity, first);
        let (results, values) = registers.split(self.result, self.value);
        let (results, values) = (&mut results[first..][..self.size], &values[first..][..self.size]);
        match self.scan {
            Scan::Total => {
                results.copy_from_slice(values);
                let total = total(results, op);
                results.fill(total);
            }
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
        if self.value.ty() == Type::Word && self.scan == Scan::Total {
            let identity = registers.word(self.identity, leader);
            registers.words_mut(self.result)[members.first..][..self.size].fill(identity);
            members
                .lanes()
                .for_each(|lane| registers.set(self.result, lane, registers.get(self.value, lane)));
            let words = &mut registers.words_mut(self.result)[members.first..][..self.size];
            let total = total(words, |a, b| op(a.into(), b.into()) as u32);
            return words.fill(total);
        }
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
