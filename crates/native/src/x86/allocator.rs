//! Keeps a segment's values in vector registers, and evicts the one that is needed latest.

use super::assembler::{Assembler, MemoryOperand, Operand, Register};
use super::opcodes::{LOAD, STORE};
use super::{FIRST_FREE, Tables};
use crate::graph::{Graph, Value};

/// Where a value is, and the positions that will read it, the next last.
#[derive(Clone, Default)]
struct ValueLocation {
    register: Option<Register>,
    memory: Option<MemoryOperand>,
    /// The line of the frame that `memory` is, if that can serve again afterwards.
    line: Option<usize>,
    reads: Vec<usize>,
}

pub(super) struct Allocator<'a> {
    pub code: &'a mut Assembler,
    pub tables: &'a mut Tables,
    graph: &'a Graph,
    values: Vec<ValueLocation>,
    /// By register.
    holders: Vec<Option<Value>>,
    /// One bit for each register that the current node uses.
    pinned: u32,
    free_lines: Vec<usize>,
    lines: usize,
}

impl<'a> Allocator<'a> {
    /// The first two lines of the frame are left to the subroutines.
    pub fn new(
        (code, tables): (&'a mut Assembler, &'a mut Tables),
        graph: &'a Graph,
        order: &[Value],
    ) -> Self {
        let mut values = vec![ValueLocation::default(); graph.nodes.len()];
        for (position, node) in order.iter().enumerate().rev() {
            for operand in graph.nodes[node.index()].operands() {
                values[operand.index()].reads.push(position);
            }
        }
        let holders = vec![None; code.width.registers()];
        Self { code, tables, graph, values, holders, pinned: 0, free_lines: Vec::new(), lines: 2 }
    }

    /// Notes that memory holds a value, unless some does already.
    pub fn lodge(&mut self, value: Value, memory: MemoryOperand) {
        self.values[value.index()].memory.get_or_insert(memory);
    }

    /// Gives a value a line of the frame, which the caller fills.
    pub fn lodge_in_frame(&mut self, value: Value) -> MemoryOperand {
        let varies = self.graph.varies(value);
        // Every vector reads a uniform value again, so its line of the frame is never reused.
        let line = self.free_lines.pop_if(|_| varies).unwrap_or_else(|| {
            self.lines += 1;
            self.lines - 1
        });
        let (memory, place) = (self.tables.temporary(line), &mut self.values[value.index()]);
        (place.memory, place.line) = (Some(memory), varies.then_some(line));
        memory
    }

    pub fn memory(&self, value: Value) -> MemoryOperand {
        self.values[value.index()].memory.expect("it was lodged")
    }

    pub fn is_in_register(&self, value: Value) -> bool {
        self.values[value.index()].register.is_some()
    }

    pub fn register(&mut self, value: Value) -> Register {
        let register = self.values[value.index()].register.unwrap_or_else(|| {
            let (register, memory) = (self.result(value), self.memory(value));
            self.code.vector(LOAD, register, 0, memory);
            register
        });
        self.pinned |= 1 << register;
        register
    }

    /// Leaves a value in memory unless it will be read again and a register is free.
    pub fn operand(&mut self, value: Value) -> Operand {
        let has_room =
            self.candidates().filter(|&r| self.holders[r as usize].is_none()).count() > 4;
        match self.is_in_register(value) || has_room && self.values[value.index()].reads.len() > 1 {
            true => self.register(value).into(),
            false => self.memory(value).into(),
        }
    }

    /// A register for a new value. It is none of the operands' unless those were released.
    pub fn result(&mut self, value: Value) -> Register {
        let next_read = |register: &Register| match self.holders[*register as usize] {
            Some(holder) => self.values[holder.index()].reads.last().copied().unwrap_or(0),
            None => usize::MAX,
        };
        let register = self.candidates().rev().max_by_key(next_read).expect("a node pins few");
        self.evict(register);
        self.hold(register, value);
        register
    }

    /// A register for a new value that starts as a copy of an operand.
    pub fn result_over(&mut self, value: Value, operand: Value) -> Register {
        let place = &mut self.values[operand.index()];
        if let Some(register) = place.register.take_if(|_| place.reads.len() == 1) {
            self.hold(register, value);
            return register;
        }
        let from = self.operand(operand);
        let register = self.result(value);
        self.code.vector(LOAD, register, 0, from);
        register
    }

    /// Frees what the node at this position read for the last time.
    pub fn release(&mut self, position: usize, operands: &[Value]) {
        for operand in operands {
            let place = &mut self.values[operand.index()];
            while place.reads.pop_if(|read| *read == position).is_some() {}
            if place.reads.is_empty() {
                self.free_lines.extend(place.line.take());
                if let Some(register) = place.register.take() {
                    self.holders[register as usize] = None;
                }
            }
        }
        self.pinned = 0;
    }

    pub fn evict_all(&mut self) {
        self.candidates().for_each(|register| self.evict(register));
    }

    fn candidates(&self) -> impl DoubleEndedIterator<Item = Register> + use<> {
        let pinned = self.pinned;
        (FIRST_FREE..self.holders.len() as u8).filter(move |register| pinned >> register & 1 == 0)
    }

    fn hold(&mut self, register: Register, value: Value) {
        self.holders[register as usize] = Some(value);
        self.values[value.index()].register = Some(register);
        self.pinned |= 1 << register;
    }

    fn evict(&mut self, register: Register) {
        let Some(value) = self.holders[register as usize].take() else { return };
        self.values[value.index()].register = None;
        if self.values[value.index()].memory.is_none() {
            let memory = self.lodge_in_frame(value);
            self.code.vector(STORE, register, 0, memory);
        }
    }
}
