//! The shader clock. It counts an invocation's readings of it, so that every run is the same and a
//! loop that waits for time to pass ends. Its upper word starts at the dispatch's index, so that a
//! later dispatch reads a later time.

use super::access::Visibility;
use super::{Lowering, Result, Spirv};
use crate::*;

/// How far the clock moves from one reading to the next.
const TICKS: u64 = 64;

impl Lowering<'_> {
    pub(super) fn read_clock(&mut self, i: &Spirv) -> Result<Vec<Value>> {
        let clock = self.clock.unwrap_or_else(|| self.start_clock());
        let before = self.access_clock(clock, None)[0];
        let now = self.op_with(Op::Add, before, TICKS);
        self.access_clock(clock, Some(now));
        Ok(match self.scalar_count(i.operand(0)?)? {
            1 => vec![now],
            _ => [Op::Low, Op::High].map(|half| self.op(half, [now])).into(),
        })
    }

    fn start_clock(&mut self) -> VariableId {
        let clock = VariableId(self.function.variables.len() as u32);
        let storage = Storage::Private { bytes: 8 };
        self.function.variables.push(Variable { name: "clock".into(), storage, layout: None });
        // In the first block, which comes before every reading.
        let block = std::mem::take(&mut self.block);
        let words = [self.word(0), self.input(Builtin::DispatchIndex)];
        let start = self.op(Op::Join, words);
        self.access_clock(clock, Some(start));
        self.block = block;
        *self.clock.insert(clock)
    }

    /// Stores a time, or with none, loads it.
    fn access_clock(&mut self, clock: VariableId, time: Option<Value>) -> Values {
        let kind = if time.is_some() { AccessKind::Store } else { AccessKind::Load };
        let shape =
            MemoryShape { parts: vec![Part { offset: 0, bytes: 8 }], ..MemoryShape::default() };
        let (target, shape) = (Target::Variable(clock), Shape::Memory(shape));
        let access = Visibility::default().access(kind, Class::Private, false, target, shape);
        let args: Vec<Value> = std::iter::once(self.word(0)).chain(time).collect();
        self.site(Action::Access(access), &args, time.is_none().then_some(Type::Double))
    }
}
