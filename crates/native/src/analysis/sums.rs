//! Words as sums of constant multiples of other words, which wrap as the kernel's own do.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpscope_kernel::{Instruction, Kind, Op, Value, ValueTable};

/// A value with more is an atom itself.
const MOST_ATOMS: usize = 6;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sum {
    /// Each value with its factor, in order.
    pub atoms: SmallVec<[(Value, u32); 3]>,
    pub constant: u32,
}

impl Sum {
    pub fn of(known: &FxHashMap<Value, Self>, values: &ValueTable, value: Value) -> Self {
        match values.bits(value) {
            Some(bits) => Self { atoms: SmallVec::new(), constant: bits as u32 },
            None => (known.get(&value).cloned())
                .unwrap_or_else(|| Self { atoms: [(value, 1)][..].into(), constant: 0 }),
        }
    }

    /// Adds an instruction's result to `known`, if it is a sum.
    pub fn follow(
        known: &mut FxHashMap<Value, Self>,
        values: &ValueTable,
        instruction: &Instruction,
    ) {
        let arg = |position: usize| Self::of(known, values, instruction.args[position]);
        let factor = |position: usize| Some(values.bits(instruction.args[position])? as u32);
        let product = || {
            let scaled = |(at, by)| Some(Self::default().plus(&arg(at), factor(by)?));
            [(0, 1), (1, 0)].into_iter().find_map(scaled)
        };
        let sum = match instruction.kind {
            Kind::Op(Op::Add) => Some(arg(0).plus(&arg(1), 1)),
            Kind::Op(Op::Sub) => Some(arg(0).plus(&arg(1), !0)),
            Kind::Op(Op::Mul) => product(),
            Kind::Op(Op::MulAdd) => product().map(|product| product.plus(&arg(2), 1)),
            Kind::Op(Op::Shl) => {
                factor(1).map(|by| Self::default().plus(&arg(0), 1u32.wrapping_shl(by)))
            }
            _ => None,
        };
        if let Some(sum) = sum.filter(|sum| sum.atoms.len() <= MOST_ATOMS) {
            known.insert(instruction.results[0], sum);
        }
    }

    #[must_use]
    pub fn plus(mut self, other: &Self, factor: u32) -> Self {
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        for &(atom, own) in &other.atoms {
            let more = own.wrapping_mul(factor);
            match self.atoms.binary_search_by_key(&atom, |it| it.0) {
                Ok(at) => self.atoms[at].1 = self.atoms[at].1.wrapping_add(more),
                Err(at) => self.atoms.insert(at, (atom, more)),
            }
        }
        self.atoms.retain(|it| it.1 != 0);
        self
    }

    /// The atoms that `is_chosen` accepts, and the rest with the constant.
    pub fn split(&self, is_chosen: impl Fn(Value) -> bool) -> (Self, Self) {
        let (chosen, rest) = self.atoms.iter().copied().partition(|it| is_chosen(it.0));
        (Self { atoms: chosen, constant: 0 }, Self { atoms: rest, constant: self.constant })
    }
}
