//! The code of loads and stores of local arrays.

use super::assembler::{MemoryOperand, Scalar};
use super::emit::Body;
use super::opcodes::*;
use super::scattered::gather_lane;
use super::{CURSOR, RAX, RCX, SCRATCH};
use crate::graph::{Cells, Value};

impl Body<'_> {
    /// Valid until the next call.
    fn cell(&mut self, Cells { start, offsets }: Cells, lane: usize) -> MemoryOperand {
        let origin = MemoryOperand::at(CURSOR, 4 * start as i32);
        let Some(offsets) = offsets else { return origin };
        self.read_offset(offsets, lane);
        origin.indexed(RAX, 4)
    }

    fn is_row(&self, cells: Cells) -> bool {
        cells.offsets.is_none_or(|offsets| !self.graph.varies(offsets))
    }

    pub fn load_private(&mut self, value: Value, cells: Cells) {
        let to = self.values.result(value);
        if self.is_row(cells) {
            let row = self.cell(cells, 0);
            return self.code().vector(LOAD, to, 0, row);
        }
        for lane in 0..self.width().lanes() {
            let word = self.cell(cells, lane);
            gather_lane(self.code(), lane, word);
        }
        self.code().vector(LOAD, to, 0, SCRATCH[0]);
    }

    pub fn store_private(&mut self, cells: Cells, value: Value) {
        if self.is_row(cells) {
            let (from, row) = (self.values.register(value), self.cell(cells, 0));
            return self.store_active(from, row, true);
        }
        for lane in 0..self.width().lanes() {
            let (word, values) = (self.cell(cells, lane), self.values.memory(value));
            self.code().scalar(Scalar::LOAD, RCX, values.plus(4 * lane));
            self.code().scalar(Scalar::STORE, RCX, word);
        }
    }
}
