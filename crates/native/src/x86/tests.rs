//! The encoder against a disassembler, for every form of every node, with few spills and with many.

use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};
use warpscope_ops::{FloatOp, Primitive as P};

use super::opcodes::Immediate;
use super::*;

fn primitives() -> impl Iterator<Item = P> {
    use FloatOp::*;
    let floats = [
        Add, Sub, Mul, Div, Sqrt, Fma, Min, Max, RoundEven, Floor, Ceil, Trunc, Equal, Unequal,
        Less, LessEq,
    ];
    let others = [
        P::And,
        P::AndNot,
        P::Or,
        P::Xor,
        P::Select,
        P::Add,
        P::Sub,
        P::Mul,
        P::UMin,
        P::UMax,
        P::SMin,
        P::SMax,
        P::Abs,
        P::Shl,
        P::UShr,
        P::SShr,
        P::Equal,
        P::Greater,
        P::ToFloat,
        P::Truncate,
        P::HalfToFloat,
        P::FloatToHalf,
        P::RoundToHalf,
        P::Add64,
        P::Sub64,
        P::Shl64,
        P::UShr64,
        P::Equal64,
        P::Greater64,
        P::UProduct,
        P::SProduct,
        P::Widen,
        P::Narrow,
    ];
    floats.into_iter().flat_map(|op| [P::Single(op), P::Double(op)]).chain(others)
}

/// Each kind of node, with the classes of its result and its operands.
fn kinds(lanes: usize, label: crate::graph::Label) -> Vec<(Kind, Option<Class>, Vec<Class>)> {
    use Class::{Scalar as S, Vector as V};
    use Condition::*;
    use Shuffle::*;
    let mut all = Vec::from_iter(
        primitives().map(|op| (Kind::Lanewise(op), Some(V), vec![V; op.operands()])),
    );
    let halves = [Part::new(4, 1), Part::new(lanes / 2, 1), Part::new(4, lanes / 4 - 1)];
    let shuffles = [Permute, LookUpBytes, InterleaveLow, InterleaveHigh, LowPairs, HighPairs];
    let shuffles = shuffles
        .into_iter()
        .chain(halves.into_iter().flat_map(|part| [Extract(part), Insert(part)]));
    all.extend(shuffles.map(|it| (Kind::Shuffle(it), Some(V), vec![V; 2])));
    let scalars = {
        use ScalarOp::*;
        [
            Add,
            Sub,
            Mul,
            And,
            Or,
            Xor,
            Shl,
            UShr,
            SShr,
            Add64,
            LowestBit,
            Compare(Less),
            Choose(NotBelow64),
        ]
    };
    all.extend(scalars.map(|op| (Kind::Scalar(op), Some(S), vec![S; 2])));
    all.extend(
        [ScalarOp::FirstLane, ScalarOp::Signs].map(|op| (Kind::Scalar(op), Some(S), vec![V])),
    );
    all.extend(
        [(Below, S), (Meet, V)].map(|(it, class)| (Kind::Branch(it, label), None, vec![class; 2])),
    );
    all.extend([S, V].map(|class| (Kind::Copy, Some(class), vec![class])));
    all.push((Kind::Yield, None, vec![S]));
    let plain = [
        Form::Vector,
        Form::Packed(1),
        Form::Packed(2),
        Form::Part(Part::new(1, 0)),
        Form::Part(Part::new(4, 0)),
    ];
    let merging = halves.into_iter().chain([Part::new(1, 3)]).map(Form::Part);
    for (scale, offset) in [(1, 0), (4, 64), (8, -100), (2, 70_000)] {
        for bytes in [1, 2, 4, 8] {
            all.push((Kind::Load(Form::Scalar(bytes), scale, offset), Some(S), vec![S; 2]));
            all.push((Kind::Store(Form::Scalar(bytes), scale, offset), None, vec![S; 3]));
        }
        let loads = plain.into_iter().chain([Form::Splat]);
        all.extend(loads.map(|form| (Kind::Load(form, scale, offset), Some(V), vec![S; 2])));
        all.extend(
            merging.clone().map(|form| (Kind::Load(form, scale, offset), Some(V), vec![S, S, V])),
        );
        let pairs = [Form::Part(Part::new(2, 0)), Form::Part(Part::new(2, 1)), Form::ForScalars];
        let stores = plain.into_iter().chain(merging.clone()).chain(pairs);
        all.extend(stores.map(|form| (Kind::Store(form, scale, offset), None, vec![S, S, V])));
        all.push((Kind::Store(Form::Masked, scale, offset), None, vec![S, S, V, V]));
        all.push((Kind::Store(Form::Prefetch, scale, offset), None, vec![S; 2]));
    }
    all
}

/// Operands are drawn from the last so many values of each class, and from constants.
fn graph(lanes: usize, recent: usize, random: &mut fastrand::Rng) -> Graph {
    let mut g = Builder::new(lanes);
    let (label, frame) = (g.label(), Address::at(g.base(Base::Frame), 0));
    let constants = [
        vec![
            g.splat(0),
            g.splat(5),
            g.table(|lane| lane as u32 ^ 1),
            g.given(Class::Vector, Source::Resident(Base::Strip, 640)),
        ],
        vec![
            g.immediate(3),
            g.immediate(1 << 20),
            g.given(Class::Scalar, Source::Resident(Base::File, 64)),
        ],
    ];
    let mut made = [vec![g.load(Form::Vector, frame)], vec![g.load(Form::Scalar(8), frame)]];
    for (kind, result, operands) in (0..12).flat_map(|_| kinds(lanes, label)) {
        let mut operand = |&class: &Class| {
            let own = &made[class as usize];
            let choices = if random.u32(..4) == 0 {
                &constants[class as usize]
            } else {
                &own[own.len().saturating_sub(recent)..]
            };
            choices[random.usize(..choices.len())]
        };
        let args = Vec::from_iter(operands.iter().map(&mut operand));
        let Some(class) = result else {
            g.push(kind, Value::NONE, &args);
            continue;
        };
        made[class as usize].push(g.pinned(kind, class, &args));
        let last = made[1][made[1].len() - 1];
        made[0].push(g.pinned(Kind::Shuffle(Shuffle::Broadcast), Class::Vector, &[last]));
        g.store(
            [Form::Vector, Form::Scalar(8)][class as usize],
            frame,
            made[class as usize][made[class as usize].len() - 2],
        );
    }
    g.place(label);
    g.finish()
}

fn operand_of(register: Register) -> Operand {
    let number = register.full_register().number() as u8;
    match register {
        _ if register.is_gpr() => Gpr(number).into(),
        _ if register.is_k() => Operand::Mask(number),
        _ => Operand::Vector(number),
    }
}

fn assert_decodes_as(
    instruction: &Instruction,
    opcode: Opcode,
    operands: Operands,
    code_end: usize,
) {
    let context = format!("{opcode:?} {operands:?} at {:#x}", instruction.ip());
    let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
    assert!(opcode.name.split(' ').any(|start| name.starts_with(start)), "{name}: {context}");
    let mut found = Vec::new();
    for position in 0..instruction.op_count() {
        match (instruction.op_kind(position), opcode.immediate) {
            (OpKind::Register, _) => found.push(operand_of(instruction.op_register(position))),
            (OpKind::Memory, _) if instruction.is_ip_rel_memory_operand() => {
                let is_constant = instruction.ip_rel_memory_address() >= code_end as u64;
                assert_eq!(is_constant, name != "lea", "{context}");
                found.extend(
                    Some(operands[2]).filter(|it| matches!(it, Operand::Memory(Memory::Label(_)))),
                );
            }
            (OpKind::Memory, _) => {
                let gpr = |register: Register| Gpr(register.number() as u8);
                let index = Some(instruction.memory_index()).filter(|&it| it != Register::None);
                let index = index.map(|index| (gpr(index), instruction.memory_index_scale() as u8));
                let offset = instruction.memory_displacement32() as i32;
                found.push(
                    Memory::At { base: gpr(instruction.memory_base()), index, offset }.into(),
                );
            }
            (_, Immediate::Byte(byte)) => {
                assert_eq!(instruction.immediate(position) as u8, byte, "{context}")
            }
            (_, Immediate::Word(word)) => {
                assert_eq!(instruction.immediate(position) as u32, word, "{context}")
            }
            (_, Immediate::None) => panic!("an immediate too many: {context}"),
        }
    }
    let mut expected = Vec::from_iter(operands.into_iter().filter(|&it| it != ABSENT));
    if let ("vblendvps", Immediate::Byte(byte)) = (opcode.name, opcode.immediate) {
        expected.push(Operand::Vector(byte >> 4));
    }
    // A store has the same fields as a load, and names them in the other order.
    let reversed = Vec::from_iter(expected.iter().rev().copied());
    let is_shift = opcode.name.ends_with('x') && found == [operands[0], operands[2], operands[1]];
    assert!(found == expected || found == reversed || is_shift, "{found:?}: {context}");
}

#[test]
fn a_disassembler_reads_each_instruction_as_it_was_meant() {
    let mut random = fastrand::Rng::with_seed(1);
    for (has_masks, recent) in [(false, 4), (false, 60), (true, 4), (true, 150)] {
        let mut backend = Backend::new(has_masks);
        backend.function(&graph(backend.lanes(), recent, &mut random), &mut Reservations::new(0));
        let (listing, code_end) =
            (std::mem::take(&mut backend.code.listing), backend.code.align(1));
        let bytes = backend.finish();
        let mut listed = listing.iter().peekable();
        for instruction in Decoder::new(64, &bytes[..code_end], DecoderOptions::NONE) {
            assert!(!instruction.is_invalid(), "{:?}", listed.peek());
            let needs_masks = instruction
                .cpuid_features()
                .iter()
                .any(|it| format!("{it:?}").starts_with("AVX512"));
            assert!(has_masks || !needs_masks, "{:?}", listed.peek());
            if let Some(&(_, opcode, operands)) =
                listed.next_if(|it| it.0 as u64 == instruction.ip())
            {
                assert_decodes_as(&instruction, opcode, operands, code_end);
            }
        }
        assert!(
            listing.len() > 5000 && listed.next().is_none(),
            "an instruction starts inside another"
        );
    }
}
