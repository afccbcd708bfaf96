//! Tests of values, which give a vector back to the interpreter if an active lane fails one.

use warpscope_ops::{Float, Op};

use super::{Graph, Node, Value};
use crate::x86::Opcode;
use crate::x86::opcodes::*;

/// What all of a segment's tests have come to so far. One guard at its end looks at both.
#[derive(Default)]
pub(super) struct Tests {
    /// Not zero where a condition has held.
    conditions: Option<Value>,
    /// The sum of the floats. It may overflow although each is finite, which only costs time.
    sum: Option<Value>,
}

impl Graph {
    /// Gives up on a vector in which a `Bool` holds for an active lane.
    pub fn forbid(&mut self, condition: Value) {
        self.tests.conditions = Some(self.accumulate(OR, self.tests.conditions, condition));
    }

    /// Gives up on a vector in which an active lane is infinite or NaN, and seldom on another.
    pub fn require_finite(&mut self, value: Value, float: Float) {
        if float == Float::Half {
            let exponent = self.constant(float.exponent() as u32);
            let is_special = self.chain(Op::And, Op::Eq, [value, exponent, exponent]);
            return self.forbid(is_special);
        }
        self.tests.sum = Some(self.accumulate(FLOAT_ADD, self.tests.sum, value));
    }

    fn accumulate(&mut self, opcode: Opcode, so_far: Option<Value>, next: Value) -> Value {
        so_far.map_or(next, |so_far| self.binary(opcode, so_far, next))
    }

    pub(super) fn guard_tests(&mut self) {
        if let Some(sum) = self.tests.sum.take() {
            let nan_or_zero = self.binary(FLOAT_SUBTRACT, sum, sum);
            self.forbid(nan_or_zero);
        }
        if let Some(conditions) = self.tests.conditions.take() {
            let zero = self.constant(0);
            self.add(Node::Guard(conditions, zero));
        }
    }
}
