//! Expressions, and the statements that are not control flow.

use ::spirv::{GlslStd450Op, Op, StorageClass};

use super::code::Code;
use super::{Writer, result_of};
use crate::Scalar;
use crate::spirv::{Id, Instruction, Type};

/// A longer expression gets a line of its own. One that is used more than once must be shorter.
const LONGEST: usize = 56;
const LONGEST_REPEATED: usize = 24;
const LONGEST_PLACE: usize = 200;

const MOST_ARGUMENTS: usize = 16;

/// The most reads that wait for their use at a time.
const MOST_UNUSED: usize = 64;

/// The operands after the result, up to the first literal of the common instructions.
pub(super) fn id_operands<'a>(instruction: &Instruction<'a>, has_result: bool) -> &'a [Id] {
    let operands = instruction.rest(if has_result { 2 } else { 0 });
    let ids = match instruction.op {
        Op::Load | Op::CompositeExtract | Op::BranchConditional | Op::Switch => 0..1,
        Op::Store | Op::CopyMemory | Op::CompositeInsert | Op::VectorShuffle => 0..2,
        Op::ExtInst => 2..operands.len(),
        Op::Variable => 1..operands.len(),
        Op::SelectionMerge | Op::LoopMerge | Op::Function => 0..0,
        op if op.is_type() => 0..0,
        _ => 0..operands.len(),
    };
    operands.get(ids).unwrap_or_default()
}

fn operator(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        IAdd | FAdd => "+",
        ISub | FSub => "-",
        IMul | FMul | VectorTimesScalar | MatrixTimesScalar | VectorTimesMatrix
        | MatrixTimesVector | MatrixTimesMatrix => "*",
        UDiv | SDiv | FDiv => "/",
        UMod | SRem | SMod | FRem | FMod => "%",
        ShiftLeftLogical => "<<",
        ShiftRightLogical | ShiftRightArithmetic => ">>",
        BitwiseAnd => "&",
        BitwiseOr => "|",
        BitwiseXor => "^",
        LogicalAnd => "&&",
        LogicalOr => "||",
        IEqual | LogicalEqual | FOrdEqual | FUnordEqual => "==",
        INotEqual | LogicalNotEqual | FOrdNotEqual | FUnordNotEqual => "!=",
        ULessThan | SLessThan | FOrdLessThan | FUnordLessThan => "<",
        ULessThanEqual | SLessThanEqual | FOrdLessThanEqual | FUnordLessThanEqual => "<=",
        UGreaterThan | SGreaterThan | FOrdGreaterThan | FUnordGreaterThan => ">",
        UGreaterThanEqual | SGreaterThanEqual | FOrdGreaterThanEqual | FUnordGreaterThanEqual => {
            ">="
        }
        _ => return None,
    })
}

/// Such as `atomicIAdd`.
fn function_name(op: impl std::fmt::Debug) -> String {
    let mut name = format!("{op:?}");
    name[..1].make_ascii_lowercase();
    name
}

impl Writer<'_> {
    /// Uses a value.
    pub(super) fn value(&mut self, id: Id) -> Code {
        let left = self.uses.entry(id).or_default();
        *left = left.saturating_sub(1);
        if *left == 0 {
            self.unused_reads.retain(|unused| *unused != id);
        }
        let known = self.values.get(&id).cloned();
        known.unwrap_or_else(|| self.constant(id).unwrap_or_else(|| self.name(id)).into())
    }

    fn arguments(&mut self, ids: &[Id]) -> Vec<Code> {
        let mut all: Vec<_> = ids.iter().take(MOST_ARGUMENTS).map(|&id| self.value(id)).collect();
        all.extend((ids.len() > MOST_ARGUMENTS).then(|| "..".into()));
        all
    }

    /// Gives a value a line, and a name by which later lines use it.
    pub(super) fn assign(&mut self, id: Id, value: Code) {
        let name = self.name(id);
        let line = self.line(Code::from(format!("{name} = ")) + value + ";");
        self.values.insert(id, Code { definitions: vec![line], ..name.into() });
    }

    pub(super) fn instruction(&mut self, instruction: &Instruction) {
        let Instruction { op, word, .. } = *instruction;
        let Some((ty, id)) = result_of(self.module, instruction) else {
            return self.effect(instruction);
        };
        let uses = self.uses.get(&id).copied().unwrap_or(0);
        let Some(value) = self.expression(instruction, ty, id) else { return };
        let value = value.marked(word);
        let has_effect = op == Op::FunctionCall || instruction.name().starts_with("OpAtomic");
        let longest = match self.module.ty(ty) {
            Ok(Type::Pointer { .. }) if op != Op::Phi && !has_effect => LONGEST_PLACE,
            _ if has_effect || op == Op::Phi || uses == 0 => 0,
            _ if uses == 1 => LONGEST,
            _ if value.is_compound || value.reads && !self.loads_local(instruction) => 0,
            _ => LONGEST_REPEATED,
        };
        // Instructions that add no text, such as copies, still add marks.
        let is_short = value.text.len().max(value.marks.len()) <= longest;
        if has_effect && uses == 0 {
            self.statement(value + ";");
        } else if has_effect {
            self.name_unused_reads();
            self.assign(id, value);
        } else if is_short && self.unused_reads.len() < MOST_UNUSED {
            self.unused_reads.extend((value.reads && longest != LONGEST_PLACE).then_some(id));
            self.values.insert(id, value);
        } else {
            self.assign(id, value);
        }
    }

    /// An instruction with no result.
    fn effect(&mut self, instruction: &Instruction) {
        let Instruction { op, word, operands, .. } = *instruction;
        let call = match (op, operands) {
            (Op::Line | Op::NoLine | Op::Nop, _) => return,
            (Op::Store | Op::CopyMemory, &[place, value, ..]) => {
                let (place, value) = (self.value(place), self.value(value));
                let variable = place.variable;
                let line = self.statement(place.marked(word) + " = " + value + ";");
                return self.stores.extend(variable.map(|variable| (variable, line)));
            }
            (Op::ControlBarrier, _) => "barrier()".into(),
            (Op::MemoryBarrier, _) => "memoryBarrier()".into(),
            (Op::AtomicStore, &[place, .., value]) => {
                Code::call("atomicStore", self.arguments(&[place, value]))
            }
            (Op::ImageWrite, &[image, at, texel, ..]) => {
                Code::call("imageStore", self.arguments(&[image, at, texel]))
            }
            _ => Code::call(function_name(op), self.arguments(operands)),
        };
        self.statement(call.marked(word) + ";");
    }

    /// `None` for what is not shown.
    fn expression(&mut self, instruction: &Instruction, ty: Id, id: Id) -> Option<Code> {
        use Op::*;
        let (op, operands) = (instruction.op, instruction.rest(2));
        Some(match (op, operands) {
            (Variable | FunctionParameter, _) => {
                let place = Code { variable: Some(id), ..self.name(id).into() };
                if let Some(&first) = operands.get(1) {
                    let start = place.clone() + " = " + self.value(first) + ";";
                    let line = self.line(start);
                    self.stores.insert(id, line);
                }
                self.values.insert(id, place);
                return None;
            }
            (Undef, _) => "undefined".into(),
            (Load, &[place, ..]) => self.load(place),
            (AccessChain | InBoundsAccessChain, &[base, ref indices @ ..]) => {
                let start = (self.value(base), self.pointee(base).map_or(0, |it| it.1));
                let parts =
                    indices.iter().take(MOST_ARGUMENTS).fold(start, |(whole, ty), &index| {
                        let number = self.module.bits(index).ok().map(|bits| bits as u32);
                        let index = self.value(index);
                        self.part(whole, ty, index, number)
                    });
                parts.0
            }
            (CompositeExtract, &[whole, ref numbers @ ..]) => self.extract(whole, numbers),
            (CompositeInsert, &[part, whole, ref numbers @ ..]) => {
                let mut arguments = self.arguments(&[whole, part]);
                arguments.extend(numbers.iter().take(MOST_ARGUMENTS).map(|n| n.to_string().into()));
                Code::call("insert", arguments)
            }
            (VectorShuffle, &[first, second, ref lanes @ ..]) => self.shuffle(first, second, lanes),
            (CopyObject | CopyLogical, &[value]) => self.value(value),
            (Bitcast, &[value]) if self.is_integer(ty) && self.is_integer(self.type_of(value)) => {
                self.value(value)
            }
            (Bitcast, _) => {
                Code::call(format!("bitcast<{}>", self.type_name(ty)), self.arguments(operands))
            }
            (CompositeConstruct | ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF, _)
            | (UConvert | SConvert | FConvert, _) => {
                Code::call(self.type_name(ty), self.arguments(operands))
            }
            (SNegate | FNegate, &[value]) => Code::from("-") + self.value(value).enclosed(),
            (Not, &[value]) => Code::from("~") + self.value(value).enclosed(),
            (LogicalNot, &[value]) => Code::from("!") + self.value(value).enclosed(),
            (Select, &[condition, yes, no]) => {
                let choice = self.value(condition).infix("?", self.value(yes));
                Code { is_compound: true, ..choice + " : " + self.value(no).enclosed() }
            }
            (Phi, _) => {
                let values: Vec<_> = operands.iter().step_by(2).copied().collect();
                Code::call("oneOf", self.arguments(&values))
            }
            (ArrayLength, &[block, _]) => Code::call("arrayLength", self.arguments(&[block])),
            (FunctionCall, &[callee, ref rest @ ..]) => {
                Code::call(self.name(callee), self.arguments(rest))
            }
            (ExtInst, &[set, number, ref rest @ ..]) => {
                let is_standard = self.module.string(set) == Some("GLSL.std.450");
                let function = GlslStd450Op::from_u32(number).filter(|_| is_standard)?;
                Code::call(function_name(function), self.arguments(rest))
            }
            (_, &[left, right]) if let Some(operator) = operator(op) => {
                self.value(left).infix(operator, self.value(right))
            }
            _ => self.other(instruction),
        })
    }

    /// Leaves out scopes, semantics and other literals.
    fn other(&mut self, instruction: &Instruction) -> Code {
        let (name, operands) = (function_name(instruction.op), instruction.rest(2));
        let shown = match *operands {
            [place, _, _, _, value, expected] if name.starts_with("atomic") => {
                vec![place, expected, value]
            }
            [place, _, _, ref rest @ ..] if name.starts_with("atomic") => [&[place], rest].concat(),
            [image, at, ..] if name.starts_with("image") => vec![image, at],
            [_, .., value] if name.starts_with("group") => vec![value],
            _ => operands.to_vec(),
        };
        let reads = name.starts_with("image") || name.contains("Load");
        let call = Code::call(name, self.arguments(&shown));
        Code { reads: reads || call.reads, ..call }
    }

    fn load(&mut self, pointer: Id) -> Code {
        use StorageClass::{Function, Input, Private, PushConstant, UniformConstant};
        let (mut place, class) = (self.value(pointer), self.pointee(pointer).map(|it| it.0));
        if let (Some(Function | Private), Some(variable)) = (class, place.variable) {
            place.definitions.extend(self.stores.get(&variable));
        }
        place.reads |= !matches!(class, Some(Input | PushConstant | UniformConstant));
        place
    }

    fn loads_local(&self, instruction: &Instruction) -> bool {
        let source = instruction.operands.get(2).and_then(|&pointer| self.pointee(pointer));
        instruction.op == Op::Load && matches!(source, Some((StorageClass::Function, _)))
    }

    fn extract(&mut self, whole: Id, numbers: &[u32]) -> Code {
        let start = (self.value(whole), self.type_of(whole));
        let part = |(whole, ty), &number: &u32| {
            self.part(whole, ty, number.to_string().into(), Some(number))
        };
        numbers.iter().take(MOST_ARGUMENTS).fold(start, part).0
    }

    fn shuffle(&mut self, first: Id, second: Id, lanes: &[u32]) -> Code {
        let count = match self.module.ty(self.type_of(first)) {
            Ok(&Type::Vector { count, .. }) => count.min(4),
            _ => 0,
        };
        let lanes = &lanes[..lanes.len().min(MOST_ARGUMENTS)];
        if lanes.iter().all(|lane| *lane < count) {
            let letters: String = lanes.iter().map(|&n| ['x', 'y', 'z', 'w'][n as usize]).collect();
            return self.value(first).enclosed() + "." + letters;
        }
        let mut arguments = self.arguments(&[first, second]);
        arguments.extend(lanes.iter().map(|lane| lane.to_string().into()));
        Code::call("shuffle", arguments)
    }

    fn type_of(&self, value: Id) -> Id {
        self.types.get(&value).copied().unwrap_or(0)
    }

    fn pointee(&self, pointer: Id) -> Option<(StorageClass, Id)> {
        match *self.module.ty(self.type_of(pointer)).ok()? {
            Type::Pointer { class, pointee } => Some((class, pointee)),
            _ => None,
        }
    }

    fn is_integer(&self, ty: Id) -> bool {
        use Scalar::{I32, I64, U32, U64};
        matches!(self.module.ty(ty), Ok(Type::Scalar(I32 | U32 | I64 | U64)))
    }
}
