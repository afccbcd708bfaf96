//! The tests that a checked kernel makes of its arithmetic.

use smallvec::SmallVec;
use warpscope_kernel::ops::Float;
use warpscope_kernel::{CheckId, Function, Kind, Op, Type, Value};
use warpscope_lanes::{Layout, Loop, Slot};

use crate::{Simd, Undefined};

/// An operation whose result must be finite, unless an operand is not.
pub(crate) struct FiniteTest {
    pub op: Op,
    pub pass: Loop,
    pub float: Float,
    /// Copies the operand that the result overwrites.
    pub save: Option<Loop>,
    /// Where the operands are afterwards.
    pub operands: SmallVec<[Slot; 3]>,
    pub origin: Undefined,
}

pub(crate) struct DomainTest {
    pub check: CheckId,
    pub is_outside: Slot,
    pub operands: SmallVec<[Slot; 3]>,
}

impl DomainTest {
    /// `args` start with the condition.
    pub fn new(check: CheckId, args: &[Slot]) -> Self {
        Self { check, is_outside: args[0], operands: args[1..].into() }
    }
}

/// What making a kernel's finite tests takes.
pub(crate) struct FiniteTests {
    /// For saved operands: a `Word` and a `Double`, each varying and uniform.
    spares: [[Slot; 2]; 2],
    /// By value: it can reach an access as a number, and not only through a comparison.
    is_storable: Vec<bool>,
}

impl FiniteTests {
    pub fn of(function: &Function, layout: &mut Layout) -> Option<Self> {
        function.is_checked.then(|| Self {
            spares: [Type::Word, Type::Double].map(|ty| [false, true].map(|it| layout.add(ty, it))),
            is_storable: storable(function),
        })
    }

    /// `None` for an operation that needs no test.
    pub fn test(&self, simd: Simd, (op, pass): (Op, Loop), value: Value) -> Option<FiniteTest> {
        let float = op.float_result().filter(|_| op.can_leave_finite())?;
        let result = pass.result();
        let spare =
            self.spares[usize::from(result.ty() == Type::Double)][usize::from(result.is_uniform())];
        let given = (0..op.signature().operands().count()).map(|at| pass.operand(at));
        let operands: SmallVec<_> = given.map(|it| if it == result { spare } else { it }).collect();
        let save = operands.contains(&spare).then(|| Loop::copy(simd, spare, result, false));
        let origin = Undefined::NotFinite { value, is_storable: self.is_storable[value.index()] };
        Some(FiniteTest { op, pass, float, save, operands, origin })
    }
}

fn storable(function: &Function) -> Vec<bool> {
    let (mut sources, mut pending) = (vec![Vec::new(); function.values.count()], Vec::new());
    for block in &function.blocks {
        for i in &block.instructions {
            let passed = match i.kind {
                Kind::Site(_) => {
                    pending.extend_from_slice(&i.args);
                    continue;
                }
                Kind::Op(op) if op.is_comparison() => continue,
                Kind::Poison(_) => &i.args[..1],
                _ => &i.args,
            };
            i.results.iter().for_each(|result| sources[result.index()] = passed.to_vec());
        }
        for edge in block.terminator.edges() {
            let params = &function.blocks[edge.target.index()].params;
            params
                .iter()
                .zip(&edge.args)
                .for_each(|(param, &arg)| sources[param.index()].push(arg));
        }
    }
    let mut is_storable = vec![false; sources.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_storable[value.index()], true) {
            pending.append(&mut sources[value.index()]);
        }
    }
    is_storable
}
