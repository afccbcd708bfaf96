//! The instructions in use. Most vector ones have the same opcode under VEX and under EVEX.

#[derive(Clone, Copy, Debug)]
pub(super) enum Immediate {
    None,
    Byte(u8),
    Word(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Opcode {
    /// How a disassembler's names for it start.
    #[cfg(test)]
    pub name: &'static str,
    /// The opcode's map and its mandatory prefix, as VEX numbers them.
    pub map: u8,
    pub prefix: u8,
    pub code: u8,
    pub w: bool,
    /// What stands in place of the first register.
    pub digit: Option<u8>,
    pub immediate: Immediate,
    /// Its memory operand is as large as its vectors.
    pub is_full: bool,
}

impl Opcode {
    pub const fn with(self, byte: u8) -> Self {
        Self { immediate: Immediate::Byte(byte), ..self }
    }

    pub const fn with_word(self, word: u32) -> Self {
        Self { immediate: Immediate::Word(word), ..self }
    }

    /// On 64 bits. Where VEX ignores this, EVEX does not.
    pub const fn w1(self) -> Self {
        Self { w: true, ..self }
    }

    /// For the opcodes that end in a condition code.
    pub const fn when(self, condition: u8) -> Self {
        Self { code: self.code + condition, ..self }
    }

    pub const fn digit(self, digit: u8) -> Self {
        Self { digit: Some(digit), ..self }
    }

    const fn partial(self) -> Self {
        Self { is_full: false, ..self }
    }

    /// The same float instruction for `f64`.
    pub const fn doubled(self) -> Self {
        Self { prefix: 1, code: self.code + (self.map == 3) as u8, w: true, ..self }
    }

    /// Takes the bytes as the processor manuals list them.
    const fn new(_name: &'static str, bytes: &[u8]) -> Self {
        let (prefix, rest) = match bytes {
            [0x66, rest @ ..] => (1, rest),
            [0xf3, rest @ ..] => (2, rest),
            [0xf2, rest @ ..] => (3, rest),
            _ => (0, bytes),
        };
        let (map, code) = match *rest {
            [code] => (0, code),
            [0x0f, code] => (1, code),
            [0x0f, 0x38, code] => (2, code),
            [0x0f, 0x3a, code] => (3, code),
            _ => panic!("no such opcode map"),
        };
        Self {
            #[cfg(test)]
            name: _name,
            map,
            prefix,
            code,
            w: false,
            digit: None,
            immediate: Immediate::None,
            is_full: true,
        }
    }
}

macro_rules! opcodes {
    ($($constant:ident $name:literal = $($byte:literal)+ $(.$method:ident($($argument:expr)?))*;)*) => {$(
        pub(super) const $constant: Opcode =
            Opcode::new($name, &[$($byte),+])$(.$method($($argument)?))*;
    )*};
}

opcodes! {
    MOV "mov" = 0x8b;
    MOV_IMMEDIATE "mov" = 0xc7 .digit(0);
    MOV_IMMEDIATE_8 "mov" = 0xc6 .digit(0);
    MOV_TO "mov" = 0x89;
    MOV_TO_8 "mov" = 0x88;
    MOV_TO_16 "mov" = 0x66 0x89;
    MOVZX_8 "movzx" = 0x0f 0xb6;
    MOVZX_16 "movzx" = 0x0f 0xb7;
    CMOV "cmov" = 0x0f 0x40;
    SET "set" = 0x0f 0x90 .digit(0);
    LEA "lea" = 0x8d;
    PREFETCH "prefetcht0" = 0x0f 0x18 .digit(1);
    ADD "add" = 0x03;
    OR "or" = 0x0b;
    AND "and" = 0x23;
    SUB "sub" = 0x2b;
    XOR "xor" = 0x33;
    CMP "cmp" = 0x3b;
    IMUL "imul" = 0x0f 0xaf;
    IMUL_IMMEDIATE "imul" = 0x69;
    NEG "neg" = 0xf7 .digit(3);
    SHL "shl" = 0xc1 .digit(4);
    SHR "shr" = 0xc1 .digit(5);
    SAR "sar" = 0xc1 .digit(7);
    SHLX "shlx" = 0x66 0x0f 0x38 0xf7;
    SHRX "shrx" = 0xf2 0x0f 0x38 0xf7;
    SARX "sarx" = 0xf3 0x0f 0x38 0xf7;
    TZCNT "tzcnt" = 0xf3 0x0f 0xbc;
    JMP_INDIRECT "jmp" = 0xff .digit(4);
    PUSH "push" = 0xff .digit(6);
    POP "pop" = 0x8f .digit(0);

    VMOVUPS "vmovups" = 0x0f 0x10;
    VMOVUPS_TO "vmovups" = 0x0f 0x11;
    VMOVLPS_TO "vmovlps" = 0x0f 0x13 .partial();
    VMOVHPS_TO "vmovhps" = 0x0f 0x17 .partial();
    VMOVD "vmovd" = 0x66 0x0f 0x6e .partial();
    VMOVD_TO "vmovd" = 0x66 0x0f 0x7e .partial();
    VPBROADCASTD "vpbroadcastd" = 0x66 0x0f 0x38 0x58 .partial();
    VINSERTPS "vinsertps" = 0x66 0x0f 0x3a 0x21 .partial();
    VEXTRACTPS "vextractps" = 0x66 0x0f 0x3a 0x17 .partial();
    VINSERT_QUAD "vinserti" = 0x66 0x0f 0x3a 0x38 .partial();
    VEXTRACT_QUAD "vextracti" = 0x66 0x0f 0x3a 0x39 .partial();
    VPMOVZXBD "vpmovzxbd" = 0x66 0x0f 0x38 0x31 .partial();
    VPMOVZXWD "vpmovzxwd" = 0x66 0x0f 0x38 0x33 .partial();

    VPAND "vpand" = 0x66 0x0f 0xdb;
    VPANDN "vpandn" = 0x66 0x0f 0xdf;
    VPOR "vpor" = 0x66 0x0f 0xeb;
    VPXOR "vpxor" = 0x66 0x0f 0xef;
    VPADDD "vpaddd" = 0x66 0x0f 0xfe;
    VPSUBD "vpsubd" = 0x66 0x0f 0xfa;
    VPMULLD "vpmulld" = 0x66 0x0f 0x38 0x40;
    VPMINUD "vpminud" = 0x66 0x0f 0x38 0x3b;
    VPMAXUD "vpmaxud" = 0x66 0x0f 0x38 0x3f;
    VPMINSD "vpminsd" = 0x66 0x0f 0x38 0x39;
    VPMAXSD "vpmaxsd" = 0x66 0x0f 0x38 0x3d;
    VPABSD "vpabsd" = 0x66 0x0f 0x38 0x1e;
    VPSLLVD "vpsllvd" = 0x66 0x0f 0x38 0x47;
    VPSRLVD "vpsrlvd" = 0x66 0x0f 0x38 0x45;
    VPSRAVD "vpsravd" = 0x66 0x0f 0x38 0x46;
    VPSLLD "vpslld" = 0x66 0x0f 0x72 .digit(6);
    VPSRLD "vpsrld" = 0x66 0x0f 0x72 .digit(2);
    VPSRAD "vpsrad" = 0x66 0x0f 0x72 .digit(4);
    VPCMPEQD "vpcmpeqd" = 0x66 0x0f 0x76;
    VPCMPGTD "vpcmpgtd" = 0x66 0x0f 0x66;
    VPADDQ "vpaddq" = 0x66 0x0f 0xd4 .w1();
    VPSUBQ "vpsubq" = 0x66 0x0f 0xfb .w1();
    VPSLLVQ "vpsllvq" = 0x66 0x0f 0x38 0x47 .w1();
    VPSRLVQ "vpsrlvq" = 0x66 0x0f 0x38 0x45 .w1();
    VPSLLQ "vpsllq" = 0x66 0x0f 0x73 .digit(6).w1();
    VPSRLQ "vpsrlq" = 0x66 0x0f 0x73 .digit(2).w1();
    VPCMPEQQ "vpcmpeqq" = 0x66 0x0f 0x38 0x29 .w1();
    VPCMPGTQ "vpcmpgtq" = 0x66 0x0f 0x38 0x37 .w1();
    VPMULUDQ "vpmuludq" = 0x66 0x0f 0xf4 .w1();
    VPMULDQ "vpmuldq" = 0x66 0x0f 0x38 0x28 .w1();

    VADDPS "vaddp" = 0x0f 0x58;
    VSUBPS "vsubp" = 0x0f 0x5c;
    VMULPS "vmulp" = 0x0f 0x59;
    VDIVPS "vdivp" = 0x0f 0x5e;
    VMINPS "vminp" = 0x0f 0x5d;
    VMAXPS "vmaxp" = 0x0f 0x5f;
    VSQRTPS "vsqrtp" = 0x0f 0x51;
    VCMPPS "vcmpp" = 0x0f 0xc2;
    VROUNDPS "vroundp vrndscalep" = 0x66 0x0f 0x3a 0x08;
    VFMADD132PS "vfmadd132p" = 0x66 0x0f 0x38 0x98;
    VFMADD213PS "vfmadd213p" = 0x66 0x0f 0x38 0xa8;
    VFMADD231PS "vfmadd231p" = 0x66 0x0f 0x38 0xb8;
    VCVTDQ2PS "vcvtdq2ps" = 0x0f 0x5b;
    VCVTTPS2DQ "vcvttps2dq" = 0xf3 0x0f 0x5b;
    VCVTPS2PD "vcvtps2pd" = 0x0f 0x5a .partial();
    VCVTPD2PS "vcvtpd2ps" = 0x66 0x0f 0x5a .w1();
    VCVTPH2PS "vcvtph2ps" = 0x66 0x0f 0x38 0x13 .partial();
    VCVTPS2PH "vcvtps2ph" = 0x66 0x0f 0x3a 0x1d .with(0).partial();

    VPERMD "vpermd" = 0x66 0x0f 0x38 0x36;
    VPSHUFB "vpshufb" = 0x66 0x0f 0x38 0x00;
    VPSHUFD "vpshufd" = 0x66 0x0f 0x70;
    VUNPCKLPS "vunpcklps" = 0x0f 0x14;
    VUNPCKHPS "vunpckhps" = 0x0f 0x15;
    VSHUFPS "vshufps" = 0x0f 0xc6;

    // VEX only.
    VPBLENDD "vpblendd" = 0x66 0x0f 0x3a 0x02;
    VBLENDVPS "vblendvps" = 0x66 0x0f 0x3a 0x4a;
    VPACKUSDW "vpackusdw" = 0x66 0x0f 0x38 0x2b;
    VPACKUSWB "vpackuswb" = 0x66 0x0f 0x67;
    VMOVMSKPS "vmovmskps" = 0x0f 0x50;
    VPTEST "vptest" = 0x66 0x0f 0x38 0x17;
    VPMASKMOVD_TO "vpmaskmovd" = 0x66 0x0f 0x38 0x8e;
    KMOVW_TO "kmovw" = 0x0f 0x93;
    KORTESTW "kortestw" = 0x0f 0x98;

    // EVEX only.
    VPBROADCASTD_SCALAR "vpbroadcastd" = 0x66 0x0f 0x38 0x7c;
    VPMOVM2D "vpmovm2" = 0xf3 0x0f 0x38 0x38;
    VPMOVD2M "vpmovd2m" = 0xf3 0x0f 0x38 0x39;
    VPMOVDB "vpmovdb" = 0xf3 0x0f 0x38 0x31 .partial();
    VPMOVDW "vpmovdw" = 0xf3 0x0f 0x38 0x33 .partial();
    VPTESTMD "vptestmd" = 0x66 0x0f 0x38 0x27;
    VPTERNLOGD "vpternlogd" = 0x66 0x0f 0x3a 0x25;
    VINSERT_OCTET "vinserti32x8" = 0x66 0x0f 0x3a 0x3a .partial();
    VEXTRACT_OCTET "vextracti32x8" = 0x66 0x0f 0x3a 0x3b .partial();
}

impl Opcode {
    /// The form of `ADD`, `OR`, `AND`, `SUB`, `XOR` or `CMP` whose second operand is a number.
    pub fn of_immediate(self, word: u32) -> Self {
        let general = Self { code: 0x81, ..self }.digit(self.code >> 3);
        match i8::try_from(word as i32) {
            Ok(byte) => Self { code: 0x83, ..general }.with(byte as u8),
            Err(_) => general.with_word(word),
        }
    }
}
