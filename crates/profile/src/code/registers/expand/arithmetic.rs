//! Copying instructions, with constants folded and equal expressions shared.

use warpscope_kernel::{Action, Builtin, Class, Instruction, Kind, Op, SubgroupOp, Target, Type};

use super::super::program::{File, Id, Ids, Unit};
use super::{Expander, Key};

const ONE: u64 = 1f32.to_bits() as u64;

impl Expander<'_> {
    pub(super) fn copy_instruction(&mut self, instruction: &Instruction) {
        let args: Ids = instruction.args.iter().map(|&arg| self.id_of(arg)).collect();
        let results = match instruction.kind {
            Kind::Op(op) => [self.operation(op, &args)][..].into(),
            Kind::Keep | Kind::Recall(_) | Kind::Decide | Kind::Poison(_) => args[..1].into(),
            Kind::Forget(variable) => return self.forget(variable),
            Kind::Trap(_) | Kind::RequireUniform(_) => return,
            Kind::Builtin(_) | Kind::BufferBytes(_) | Kind::ImageSize(_) => {
                self.input(instruction, args)
            }
            Kind::Site(site) => match &self.function.site(site).action {
                Action::Access(access) => self.access(access, instruction, args),
                action => self.other_site(action, instruction, args),
            },
        };
        for (value, id) in instruction.results.iter().zip(results) {
            self.current[value.index()] = Some(id);
        }
    }

    pub(super) fn can_be_predicated(&self, instruction: &Instruction) -> bool {
        self.function.site_of(instruction).is_none_or(|(_, site)| {
            site.access().is_some_and(|access| match (access.class, access.target) {
                (Class::Private, Target::Variable(array)) => !self.indexed.contains(&array),
                (class, _) => class == Class::Uniform || self.habits.predicates_accesses,
            })
        })
    }

    pub(super) fn new_results(&mut self, instruction: &Instruction, if_uniform: File) -> Ids {
        instruction.results.iter().map(|&value| self.new_value(value, if_uniform)).collect()
    }

    fn input(&mut self, instruction: &Instruction, args: Ids) -> Ids {
        let key = Key::Pure(instruction.kind);
        self.recall(key, &args).unwrap_or_else(|| {
            let file = match instruction.kind {
                Kind::Builtin(Builtin::WorkgroupId(_)) => File::Scalar,
                _ => self.habits.uniforms,
            };
            let results = self.new_results(instruction, file);
            self.push(Unit::Pure, args.clone(), results.clone(), 0);
            self.remember(key, args, results.clone());
            results
        })
    }

    fn other_site(&mut self, action: &Action, instruction: &Instruction, args: Ids) -> Ids {
        let (unit, temporaries) = match action {
            Action::Barrier(_) => (Unit::Barrier, 0),
            Action::Subgroup(SubgroupOp::Combine { .. }) => (Unit::Effect, 2),
            _ => (Unit::Effect, 0),
        };
        if unit == Unit::Barrier {
            self.epochs.pass_barrier();
        }
        let results = self.new_results(instruction, self.habits.uniform_values);
        self.push(unit, args, results.clone(), temporaries);
        results
    }

    /// A value as another plus a constant. A constant is zero plus itself.
    pub(super) fn split(&mut self, id: Id) -> (Id, u32) {
        match self.program.value(id).bits {
            Some(bits) => (self.constant(0), bits as u32),
            None => self.sums.get(&id).copied().unwrap_or((id, 0)),
        }
    }

    /// Constants move to the outside of integer sums, where an address takes them as its offset.
    fn operation(&mut self, op: Op, args: &[Id]) -> Id {
        let bits: smallvec::SmallVec<[_; 3]> =
            args.iter().map(|&arg| self.program.value(arg).bits).collect();
        if bits.iter().all(Option::is_some) {
            return self.constant(op.evaluate(&bits.into_iter().flatten().collect::<Vec<_>>()));
        }
        match (op, &bits[..]) {
            (_, [Some(holds), ..]) if op.is_select() => args[if *holds != 0 { 1 } else { 2 }],
            (Op::BoolAnd, [Some(0), _]) | (Op::BoolOr, [Some(1), _]) => args[0],
            (Op::BoolAnd, [_, Some(0)]) | (Op::BoolOr, [_, Some(1)]) => args[1],
            (Op::BoolAnd | Op::BoolOr, [Some(_), _]) => args[1],
            (Op::BoolAnd | Op::BoolOr, [_, Some(_)]) => args[0],
            (Op::MulAdd, _) => {
                let product = self.operation(Op::Mul, &args[..2]);
                self.operation(Op::Add, &[product, args[2]])
            }
            (Op::FMulAdd | Op::FMulSub | Op::FMulMul | Op::FAddAdd, _) => {
                let (inner, outer) = match op {
                    Op::FMulAdd => (Op::FMul, Op::FAdd),
                    Op::FMulSub => (Op::FMul, Op::FSub),
                    Op::FMulMul => (Op::FMul, Op::FMul),
                    _ => (Op::FAdd, Op::FAdd),
                };
                let first = self.operation(inner, &args[..2]);
                self.operation(outer, &[first, args[2]])
            }
            // Graphics APIs let a compiler ignore NaNs and the sign of zero.
            (Op::FMul, [Some(0), _] | [_, Some(ONE)]) | (Op::FAdd | Op::FSub, [_, Some(0)]) => {
                args[0]
            }
            (Op::FMul, [_, Some(0)] | [Some(ONE), _]) | (Op::FAdd, [Some(0), _]) => args[1],
            (Op::Add, _) | (Op::Sub, [_, Some(_)]) => {
                let [(a, first), (b, second)] = [args[0], args[1]].map(|arg| self.split(arg));
                let offset = op.evaluate(&[first.into(), second.into()]) as u32;
                let base = self.sum(a, b);
                self.offset(base, offset)
            }
            (Op::Mul, [Some(_), None]) => self.operation(op, &[args[1], args[0]]),
            (Op::Mul, [_, Some(0)]) => args[1],
            (Op::Mul, [_, Some(1)]) | (Op::Shl | Op::UShr | Op::Or | Op::Xor, [_, Some(0)]) => {
                args[0]
            }
            (Op::Mul | Op::Shl, [_, Some(factor)]) => {
                let (base, offset) = self.split(args[0]);
                let scaled = self.pure(op, &[base, args[1]]);
                self.offset(scaled, op.evaluate(&[offset.into(), *factor]) as u32)
            }
            _ => self.pure(op, args),
        }
    }

    fn sum(&mut self, a: Id, b: Id) -> Id {
        match [a, b].map(|id| self.program.value(id).bits) {
            [Some(0), _] => b,
            [_, Some(0)] => a,
            _ => self.pure(Op::Add, &[a.min(b), a.max(b)]),
        }
    }

    fn offset(&mut self, base: Id, offset: u32) -> Id {
        let constant = self.constant(offset.into());
        let sum = self.sum(base, constant);
        if sum != base {
            self.sums.insert(sum, (base, offset));
        }
        sum
    }

    fn pure(&mut self, op: Op, args: &[Id]) -> Id {
        let (key, args) = (Key::Pure(Kind::Op(op)), Ids::from(args));
        if let Some(results) = self.recall(key, &args) {
            return results[0];
        }
        let varies = args.iter().any(|&arg| self.program.value(arg).varies);
        let file =
            if varies || !self.habits.has_scalar_form(op) { File::Vector } else { File::Scalar };
        let result = match op.signature().result {
            Type::Bool => self.program.add_condition(varies),
            // Two 16-bit floats share a register.
            Type::Word => self.program.add_value(file, if op == Op::FToH { 1 } else { 2 }),
            Type::Double => self.program.add_value(file, 4),
        };
        self.push(Unit::Pure, args.clone(), [result][..].into(), temporaries(op));
        self.remember(key, args, [result][..].into());
        result
    }
}

/// An operation that takes many instructions holds some values of its own meanwhile.
fn temporaries(op: Op) -> u8 {
    let cost = op.cost();
    match cost.float + cost.integer + cost.special + 2 * cost.double {
        0..=4 => 0,
        5..=20 => 2,
        _ => 8,
    }
}
