//! A kernel's values in a strip, and their way from and to the register file.

use super::*;

/// A word for each lane of a strip, as its vectors. Those that the strip lacks are absent. A truth
/// value is all ones or zero.
pub(super) type Wide = [Value; 4];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lowered {
    /// A uniform word or truth value.
    Scalar(Value),
    Words(Wide),
    /// The first half of each vector's lanes, and the second.
    Doubles([Wide; 2]),
}

/// Some lanes of a strip.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub vectors: Wide,
    pub bits: Option<Value>,
}

impl Default for Lanes {
    fn default() -> Self {
        Self { vectors: [Value::NONE; 4], bits: None }
    }
}

fn offset_of(slot: Slot) -> i32 {
    i32::try_from(4 * slot.start(0)).expect("lowering limits a kernel's size")
}

impl Lowering<'_> {
    pub fn each(&mut self, mut vector: impl FnMut(&mut Self, usize) -> Value) -> Wide {
        std::array::from_fn(|at| if at < self.count { vector(self, at) } else { Value::NONE })
    }

    pub fn apply<const N: usize>(&mut self, op: P, args: [Wide; N]) -> Wide {
        self.each(|this, vector| this.g.lanewise(op, &args.map(|arg| arg[vector])))
    }

    pub fn float<const N: usize>(&mut self, op: FloatOp, args: [Wide; N]) -> Wide {
        self.apply(P::Single(op), args)
    }

    pub fn splat(&mut self, word: u32) -> Wide {
        self.each(|this, _| this.g.splat(word))
    }

    pub fn real(&mut self, value: f32) -> Wide {
        self.splat(value.to_bits())
    }

    /// A constant, by lane of the strip.
    pub fn table(&mut self, word: impl Fn(usize) -> u32) -> Wide {
        let lanes = self.g.lanes;
        self.each(|this, vector| this.g.table(|lane| word(vector * lanes + lane)))
    }

    pub fn with(&mut self, op: P, a: Wide, word: u32) -> Wide {
        let word = self.splat(word);
        self.apply(op, [a, word])
    }

    pub fn not(&mut self, a: Wide) -> Wide {
        self.with(P::Xor, a, !0)
    }

    pub fn select(&mut self, condition: Wide, holds: Wide, otherwise: Wide) -> Wide {
        self.apply(P::Select, [condition, holds, otherwise])
    }

    pub fn broadcast(&mut self, scalar: Value) -> Wide {
        let known = self.splats.get(&scalar).copied();
        let vector = known.unwrap_or_else(|| self.g.shuffle(Shuffle::Broadcast, &[scalar]));
        self.each(|_, _| vector)
    }

    /// Brings a strip's vectors together in one.
    pub fn combine(&mut self, op: P, words: Wide) -> Value {
        let mut pair = |a, b| if b == Value::NONE { a } else { self.g.lanewise(op, &[a, b]) };
        let halves = [pair(words[0], words[1]), pair(words[2], words[3])];
        pair(halves[0], halves[1])
    }

    /// From one bit for each lane to truth values.
    pub fn spread(&mut self, bits: Value) -> Wide {
        let (all, own) = (self.broadcast(bits), self.table(|lane| 1 << lane));
        let kept = self.apply(P::And, [all, own]);
        let truths = self.apply(P::Equal, [kept, own]);
        self.bit_forms.insert(truths, bits);
        truths
    }

    pub fn bits_of(&mut self, truths: Wide) -> Value {
        if let Some(&bits) = self.bit_forms.get(&truths) {
            return bits;
        }
        let mut bits = self.g.immediate(0);
        for (vector, &own) in truths[..self.count].iter().enumerate() {
            let own = self.g.scalar(ScalarOp::Signs, &[own]);
            let moved = self.g.scalar_with(ScalarOp::Shl, own, (vector * self.g.lanes) as u32);
            bits = self.g.scalar(ScalarOp::Or, &[bits, moved]);
        }
        bits
    }

    pub fn active_bits(&mut self) -> Value {
        self.active.bits.unwrap_or_else(|| self.bits_of(self.active.vectors))
    }

    pub fn lowered(&mut self, value: ir::Value) -> Lowered {
        let ty = self.type_of(value);
        let bits = match self.analysis.function.values.source(value) {
            Origin::Computed => {
                return self.values.get(&value).copied().unwrap_or_else(|| self.input(value));
            }
            Origin::Constant(bits) => bits,
            Origin::Undefined => 0,
        };
        match ty {
            Type::Bool => Lowered::Scalar(self.g.immediate((bits as u32).wrapping_neg())),
            Type::Word => Lowered::Scalar(self.g.immediate(bits as u32)),
            Type::Double => Lowered::Doubles(self.splat_double(bits)),
        }
    }

    pub fn as_words(&mut self, lowered: Lowered) -> Wide {
        match lowered {
            Lowered::Scalar(scalar) => self.broadcast(scalar),
            Lowered::Words(words) => words,
            Lowered::Doubles(_) => unreachable!("the kernel's types are verified"),
        }
    }

    /// Only for one that is uniform.
    pub fn as_scalar(&mut self, lowered: Lowered) -> Value {
        match lowered {
            Lowered::Scalar(scalar) => scalar,
            Lowered::Words(words) => self.g.lane(words[0], 0),
            Lowered::Doubles(_) => unreachable!("the kernel's types are verified"),
        }
    }

    pub fn words(&mut self, value: ir::Value) -> Wide {
        let lowered = self.lowered(value);
        self.as_words(lowered)
    }

    pub fn scalar(&mut self, value: ir::Value) -> Value {
        let lowered = self.lowered(value);
        self.as_scalar(lowered)
    }

    fn slot(&self, value: ir::Value) -> Slot {
        self.analysis.subject.slot(value).expect("a value that is read has a register")
    }

    pub fn input(&mut self, value: ir::Value) -> Lowered {
        self.read_as(value, self.slot(value))
    }

    /// From a slot that holds this value.
    pub fn read_as(&mut self, value: ir::Value, slot: Slot) -> Lowered {
        if slot.is_uniform() || self.analysis.varies(value) {
            return self.read_slot(slot);
        }
        // It differs only between strips. An inactive lane may not have it.
        let (lane, offset) =
            (self.g.scalar(ScalarOp::LowestBit, &[self.entry_bits]), offset_of(slot));
        let (lane, file) =
            (self.g.scalar(ScalarOp::Add, &[self.first_lane, lane]), self.g.base(Base::File));
        let mut word = |scale, more| {
            self.g.load_constant(
                Form::Scalar(4),
                Address { base: file, index: lane, scale, offset: offset + more },
            )
        };
        match slot.ty() {
            Type::Word => Lowered::Scalar(word(4, 0)),
            Type::Double => {
                let [low, high] = [word(8, 0), word(8, 4)].map(|half| self.broadcast(half));
                Lowered::Doubles(self.zip(low, high))
            }
            Type::Bool => {
                let (form, address) = self.bits_in(Base::File, offset);
                let bits = self.g.load_constant(form, address);
                let active = self.g.scalar(ScalarOp::And, &[bits, self.entry_bits]);
                Lowered::Scalar(self.g.scalar_with(
                    ScalarOp::Compare(Condition::Unequal),
                    active,
                    0,
                ))
            }
        }
    }

    fn read_slot(&mut self, slot: Slot) -> Lowered {
        let (offset, size) = (offset_of(slot), 4 * self.g.lanes);
        let in_file =
            |this: &mut Self, class| this.g.given(class, Source::Resident(Base::File, offset));
        match (slot.ty(), slot.is_uniform()) {
            (Type::Bool, true) => Lowered::Scalar(in_file(self, Class::Scalar)),
            (Type::Word, true) => {
                let [scalar, vector] =
                    [Class::Scalar, Class::Vector].map(|class| in_file(self, class));
                self.splats.insert(scalar, vector);
                Lowered::Scalar(scalar)
            }
            (Type::Double, true) => {
                Lowered::Doubles([self.each(|this, _| in_file(this, Class::Vector)); 2])
            }
            (Type::Bool, false) => {
                let (form, address) = self.bits_in(Base::File, offset);
                let bits = self.g.load_constant(form, address);
                Lowered::Words(self.spread(bits))
            }
            (Type::Word, false) => Lowered::Words(self.each(|this, vector| {
                this.g.given(
                    Class::Vector,
                    Source::Resident(Base::Strip, offset + (vector * size) as i32),
                )
            })),
            (Type::Double, false) => Lowered::Doubles([0, 1].map(|half| {
                self.each(|this, vector| {
                    let address = this.half_in_file(offset, vector, half);
                    this.g.load_constant(Form::Vector, address)
                })
            })),
        }
    }

    fn half_in_file(&mut self, offset: i32, vector: usize, half: usize) -> Address {
        let start =
            Address { base: self.g.base(Base::File), index: self.first_lane, scale: 8, offset };
        start.plus((2 * vector + half) * 4 * self.g.lanes)
    }

    /// What an output's register is to hold.
    pub fn settled_output(&mut self, value: ir::Value) -> Lowered {
        let (mut lowered, slot) = (self.values[&value], self.slot(value));
        if slot.is_uniform() {
            return self.detached(lowered);
        }
        if let Lowered::Scalar(_) = lowered {
            lowered = Lowered::Words(self.as_words(lowered));
        }
        if !self.analysis.is_parameter(value) {
            return self.detached(lowered);
        }
        // Lanes that wait elsewhere may have a value of their own in a parameter's register.
        let (old, active) = (self.read_slot(slot), self.active.vectors);
        match (lowered, old) {
            (Lowered::Doubles(new), Lowered::Doubles(old)) => {
                let active = self.widen_mask(active);
                Lowered::Doubles(self.doubled(P::Select, [active, new, old]))
            }
            _ => {
                let [new, old] = [lowered, old].map(|it| self.as_words(it));
                let merged = Lowered::Words(self.select(active, new, old));
                self.detached(merged)
            }
        }
    }

    pub fn output(&mut self, value: ir::Value, lowered: Lowered) {
        let slot = self.slot(value);
        let offset = offset_of(slot);
        if slot.is_uniform() {
            let staged = self.frame.reserve(8);
            self.interface.staged.push((slot, staged));
            let (form, bits) = match lowered {
                Lowered::Doubles(halves) => (Form::Part(Part::new(2, 0)), halves[0][0]),
                _ => (Form::Scalar(4), self.as_scalar(lowered)),
            };
            let address = self.field(staged);
            return self.g.store(form, address, bits);
        }
        if let Lowered::Doubles(halves) = lowered {
            for (vector, half) in (0..self.count).flat_map(|vector| [(vector, 0), (vector, 1)]) {
                let address = self.half_in_file(offset, vector, half);
                self.g.store(Form::Vector, address, halves[half][vector]);
            }
            return;
        }
        let words = self.as_words(lowered);
        if slot.ty() == Type::Bool {
            let ((form, address), bits) = (self.bits_in(Base::File, offset), self.bits_of(words));
            return self.g.store(form, address, bits);
        }
        let start = Address::at(self.g.base(Base::Strip), offset);
        for (vector, &own) in words[..self.count].iter().enumerate() {
            self.g.store(Form::Vector, start.plus(4 * self.g.lanes * vector), own);
        }
    }

    /// The same value, in a form that no later assignment or output changes.
    pub fn detached(&mut self, lowered: Lowered) -> Lowered {
        let copy = |this: &mut Self, value: Value| match this.g.graph.source(value) {
            Source::Variable | Source::Resident(Base::Strip, _) => {
                this.g.pinned(Kind::Copy, this.g.graph.class(value), &[value])
            }
            _ => value,
        };
        let mut wide = |words: Wide| self.each(|this, vector| copy(this, words[vector]));
        match lowered {
            Lowered::Words(words) => Lowered::Words(wide(words)),
            Lowered::Doubles(halves) => Lowered::Doubles(halves.map(wide)),
            Lowered::Scalar(scalar) => Lowered::Scalar(copy(self, scalar)),
        }
    }

    pub fn wide_variable(&mut self, depth: usize) -> Wide {
        self.each(|this, _| this.g.variable(Class::Vector, depth))
    }

    /// One that can hold this value.
    pub fn new_variable(&mut self, value: ir::Value, depth: usize) -> Lowered {
        match self.type_of(value) {
            Type::Double => Lowered::Doubles([(); 2].map(|()| self.wide_variable(depth))),
            _ if self.analysis.varies(value) => Lowered::Words(self.wide_variable(depth)),
            _ => Lowered::Scalar(self.g.variable(Class::Scalar, depth)),
        }
    }

    /// In all lanes, or only in some. A uniform variable has one value for all.
    pub fn assign(&mut self, variable: Lowered, value: Lowered, lanes: Option<Wide>) {
        match (variable, value) {
            (Lowered::Scalar(variable), _) => {
                let value = self.as_scalar(value);
                self.g.assign(variable, value);
            }
            (Lowered::Doubles(variables), Lowered::Doubles(values)) => {
                let lanes = lanes.map(|lanes| self.widen_mask(lanes));
                for half in 0..2 {
                    self.assign_words(variables[half], values[half], lanes.map(|it| it[half]));
                }
            }
            _ => {
                let (variable, value) = (self.as_words(variable), self.as_words(value));
                self.assign_words(variable, value, lanes);
            }
        }
    }

    pub fn assign_words(&mut self, variable: Wide, value: Wide, lanes: Option<Wide>) {
        for vector in 0..self.count {
            let (variable, value) = (variable[vector], value[vector]);
            match lanes {
                Some(lanes) => self.g.push(
                    Kind::Lanewise(P::Select),
                    variable,
                    &[lanes[vector], value, variable],
                ),
                None => self.g.assign(variable, value),
            }
        }
    }
}
