//! The code of loads and stores.

use super::vectors::{extraction, insertion};
use super::*;

impl Emitter<'_> {
    /// It may use both scratch registers.
    pub(super) fn address(&mut self, Address { base, index, scale, offset }: Address) -> Memory {
        let index = (index != Value::NONE).then(|| (self.in_gpr(index, RDX), scale));
        Memory::At { base: self.in_gpr(base, RAX), index, offset }
    }

    pub(super) fn load(&mut self, form: Form, result: Value, memory: Memory, rest: Value) {
        if let Form::Scalar(bytes) = form {
            let opcode = [MOVZX_8, MOVZX_16, MOV, MOV.w1()][bytes.ilog2() as usize];
            return self
                .scalar_result(result, |this, to| this.backend.code.legacy(opcode, to, memory));
        }
        self.vector_result(result, |this, to| {
            let rest = if rest == Value::NONE { ABSENT } else { this.in_vector(rest, SCRATCH[0]) };
            let (operands, backend) = ([to, rest, memory.into()], &mut *this.backend);
            match form {
                Form::Vector => backend.vector(VMOVUPS, operands),
                Form::Splat => backend.vector(VPBROADCASTD, operands),
                Form::Packed(1) => backend.vector(VPMOVZXBD, operands),
                Form::Packed(_) => backend.vector(VPMOVZXWD, operands),
                Form::Part(Part { lanes: 1, index: 0 }) => {
                    backend.sized(Size::Xmm, VMOVD, operands)
                }
                Form::Part(Part { lanes: 1, index }) => {
                    backend.sized(Size::Xmm, VINSERTPS.with(index << 4), operands);
                }
                Form::Part(part @ Part { index: 0, .. }) => {
                    backend.sized(size_of(part), VMOVUPS, operands)
                }
                Form::Part(part) => backend.vector(insertion(part), operands),
                Form::Scalar(_) | Form::Masked | Form::ForScalars | Form::Prefetch => {
                    panic!("no load is {form:?}")
                }
            }
        });
    }

    pub(super) fn store(&mut self, form: Form, memory: Memory, value: Value, mask: Value) {
        match form {
            Form::Scalar(bytes) => return self.store_scalar(bytes, memory, value),
            Form::Packed(bytes) => return self.store_packed(bytes, memory, value),
            Form::Prefetch => return self.backend.code.legacy(PREFETCH, ABSENT, memory),
            _ => {}
        }
        let mask = if mask == Value::NONE { ABSENT } else { self.in_vector(mask, SCRATCH[1]) };
        let from = self.in_vector(value, SCRATCH[0]);
        let (operands, backend) = ([from, ABSENT, memory.into()], &mut *self.backend);
        match form {
            // A scalar load cannot take its word from the upper half of a store of 64 bytes in flight.
            Form::ForScalars if backend.has_masks => {
                let Memory::At { base, index, offset } = memory else {
                    panic!("code is read-only")
                };
                backend.sized(Size::Ymm, VMOVUPS_TO, operands);
                let upper = Memory::At { base, index, offset: offset + 32 };
                backend.vector(VEXTRACT_OCTET.with(1), [from, ABSENT, upper.into()]);
            }
            Form::Vector | Form::ForScalars => backend.vector(VMOVUPS_TO, operands),
            Form::Masked if backend.has_masks => {
                backend.vector(VPMOVD2M, [MASK, ABSENT, mask]);
                backend.code.evex(Size::Zmm, MASK.number(), VMOVUPS_TO, operands);
            }
            Form::Masked => backend.vector(VPMASKMOVD_TO, [from, mask, memory.into()]),
            Form::Part(Part { lanes: 1, index }) => {
                backend.sized(Size::Xmm, VEXTRACTPS.with(index), operands)
            }
            Form::Part(Part { lanes: 2, index }) => {
                backend.sized(Size::Xmm, [VMOVLPS_TO, VMOVHPS_TO][usize::from(index)], operands);
            }
            Form::Part(part @ Part { index: 0, .. }) => {
                backend.sized(size_of(part), VMOVUPS_TO, operands)
            }
            Form::Part(part) => backend.vector(extraction(part), operands),
            Form::Scalar(_) | Form::Packed(_) | Form::Splat | Form::Prefetch => {
                panic!("no store is {form:?}")
            }
        }
    }

    fn store_scalar(&mut self, bytes: u8, mut memory: Memory, value: Value) {
        if let (1, Some(word)) = (bytes, self.graph.word(value)) {
            return self.backend.code.legacy(MOV_IMMEDIATE_8.with(word as u8), ABSENT, memory);
        }
        if let Memory::At { index: Some((RDX, _)), .. } = memory {
            self.backend.code.legacy(LEA.w1(), RAX, memory);
            memory = Memory::at(RAX, 0);
        }
        let from = self.in_gpr(value, RDX);
        let opcode = [MOV_TO_8, MOV_TO_16, MOV_TO, MOV_TO.w1()][bytes.ilog2() as usize];
        self.backend.code.legacy(opcode, from, memory);
    }

    fn store_packed(&mut self, bytes: u8, memory: Memory, value: Value) {
        if self.backend.has_masks {
            let (from, opcode) =
                (self.in_vector(value, SCRATCH[0]), if bytes == 1 { VPMOVDB } else { VPMOVDW });
            return self.backend.vector(opcode, [from, ABSENT, memory.into()]);
        }
        let packed = self.pack_halves(value);
        if bytes == 1 {
            self.backend.sized(Size::Xmm, VPACKUSWB, [packed; 3]);
        }
        let opcode = if bytes == 1 { VMOVLPS_TO } else { VMOVUPS_TO };
        self.backend.sized(Size::Xmm, opcode, [packed, ABSENT, memory.into()]);
    }
}

fn size_of(part: Part) -> Size {
    if part.lanes == 4 { Size::Xmm } else { Size::Ymm }
}
