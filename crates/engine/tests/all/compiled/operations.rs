//! Each operation, on varying, uniform and constant operands from the edges of its range.

use std::collections::HashSet;
use std::fmt::Write;

use warpscope_kernel::{Kind, Op};

use super::*;

/// By the type of their operands `a`, `b` and `c`, and of their result.
const EXPRESSIONS: [(&str, &str, &str); 13] = [
    (
        "uint",
        "uint",
        "a + b; a - b; a * b; a * b + c; a / b; a % b; a & b; a | b; a ^ b; a << b; a >> b; min(a, b); \
        max(a, b); bitCount(a); bitfieldReverse(a); findLSB(a); findMSB(a); a == b; a != b; a < b; a <= b; \
        a < b ? b : c; (a < b) != (b < c); a < b && b < c || !(a == c); a < b ? b < c : a < c; any(bvec2(a < b, b < c)); high(a, b); \
        floatBitsToUint(float(a)); int(int8_t(a)); int(int16_t(a)); a % 256 < b % 256; floatBitsToUint(float(a >> 1))",
    ),
    (
        "int",
        "uint",
        "a / b; a % b; a >> b; min(a, b); max(a, b); abs(a); a < b; a <= b; high(a, b); \
        floatBitsToUint(float(a)); findMSB(a); uint(int64_t(a) >> 32)",
    ),
    (
        "float",
        "float",
        "a + b; a - b; a * b; a / b; fma(a, b, c); a * b + c; a * b - c; c - a * b; a * b * c; \
        a + b + c; min(a, b); max(a, b); floor(a); ceil(a); trunc(a); roundEven(a); sqrt(a); inversesqrt(a)",
    ),
    (
        "float",
        "float",
        "exp(a); exp2(a); log(a); log2(a); pow(a, b); sin(a); cos(a); tan(a); tanh(a); asin(a); \
        acos(a); atan(a); atan(a, b)",
    ),
    ("float", "float", "float(float16_t(a) + float16_t(b)); float(double(a) * 3.0lf)"),
    ("float", "uint", "a == b; a != b; a < b; a <= b; uint(a); int(a); packHalf2x16(vec2(a, b))"),
    ("uint", "float", "unpackHalf2x16(a).x; unpackHalf2x16(a).y"),
    (
        "uint64_t",
        "uint64_t",
        "a + b; a - b; a * b; a & b; a | b; a ^ b; a << b; a >> b; min(a, b); max(a, b); \
        a < b ? b : c; packUint2x32(unpackUint2x32(a).yx)",
    ),
    ("uint64_t", "uint", "a == b; a != b; a < b; a <= b"),
    ("int64_t", "uint64_t", "a >> b; min(a, b); max(a, b); a < b; a <= b"),
    (
        "double",
        "double",
        "a + b; a - b; a * b; a / b; fma(a, b, c); min(a, b); max(a, b); floor(a); ceil(a); \
        trunc(a); roundEven(a); sqrt(a); inversesqrt(a)",
    ),
    ("double", "uint", "a == b; a != b; a < b; a <= b"),
    ("double", "float", "a"),
];
const FLOATS: [f64; 14] = [
    0.0,
    0.5,
    1.0,
    1.5,
    2.5,
    1e-40,
    2147483520.0,
    2147483648.0,
    3e9,
    4294967040.0,
    4294967296.0,
    1e30,
    f64::INFINITY,
    f64::NAN,
];
const INVOCATIONS: usize = 1024;

/// The bits of a value, in the low half for 32 bits.
fn operand(random: &mut fastrand::Rng, ty: &str) -> u64 {
    let float = match random.u32(..3) {
        0 => FLOATS[random.usize(..FLOATS.len())],
        1 => random.f64() * 9.0,
        _ => random.f64().powi(20) * 1e5,
    } * if random.bool() { 1.0 } else { -1.0 };
    match (ty, random.u32(..4)) {
        (_, 0) => random.u64(..),
        ("float", _) => (float as f32).to_bits().into(),
        ("double", _) => float.to_bits(),
        (_, 1) => random.i64(-2..70) as u64,
        (_, 2) => random.u64(..) >> random.u32(..64),
        _ => [1 << 31, (1 << 31) - 1, 1 << 63, (1 << 63) - 1, 0][random.usize(..5)],
    }
}

fn source(ty: &str, result: &str, expressions: &str, constant: &str) -> (String, usize) {
    let read = |at: &str| match ty {
        "float" => format!("uintBitsToFloat(uint(operands[{at}]))"),
        "double" => format!("uint64BitsToDouble(operands[{at}])"),
        _ => format!("{ty}(operands[{at}])"),
    };
    // Which NaN comes out depends on the order of an instruction's operands.
    let bits = match result {
        "float" => "isnan(r) ? 1 : floatBitsToUint(r)",
        "double" => "isnan(r) ? 1 : doubleBitsToUint64(r)",
        _ => "r",
    };
    let (varying, uniform) =
        (["i", "i + 1", "i + 2"].map(read), ["g", "g + 7", "g + 99"].map(read));
    let forms = [
        [&varying[0], &varying[1], &varying[2]].map(String::as_str),
        [&varying[0], &uniform[1], &varying[2]].map(String::as_str),
        [&uniform[0], &uniform[1], &uniform[2]].map(String::as_str),
        [&varying[0], constant, constant],
        [constant, &uniform[1], &varying[2]],
    ];
    let (mut body, mut count) = (String::new(), 0);
    for (expression, [a, b, c]) in
        expressions.split(';').flat_map(|it| forms.map(|form| (it, form)))
    {
        let place = format!("results[{count} * {INVOCATIONS} + i]");
        writeln!(body, "{{ {ty} a = {a}, b = {b}, c = {c}; {result} r = {result}({expression}); {place} = {bits}; }}").unwrap();
        count += 1;
    }
    let source = format!(
        "#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(local_size_x = 32) in;
        layout(binding = 0) readonly buffer Operands {{ uint64_t operands[]; }};
        layout(binding = 1) writeonly buffer Results {{ uint64_t results[]; }};
        uint high(uint a, uint b) {{ uint h, l; umulExtended(a, b, h, l); return h; }}
        int high(int a, int b) {{ int h, l; imulExtended(a, b, h, l); return h; }}
        void main() {{
            uint i = gl_GlobalInvocationID.x, g = gl_WorkGroupID.x;
            {body}
        }}"
    );
    (source, count)
}

#[test]
fn every_operation_gives_the_interpreter_s_result() {
    let (mut random, mut seen, mut tally) =
        (fastrand::Rng::with_seed(1), HashSet::new(), Tally::default());
    for (ty, result, expressions) in EXPRESSIONS {
        for constant in ["7", "-8", "16"].map(|it| format!("{ty}({it})")) {
            let (source, count) = source(ty, result, expressions, &constant);
            let operands = Vec::from_iter((0..INVOCATIONS + 2).map(|_| operand(&mut random, ty)));
            let resources = &|| vec![buffer(&operands), buffer(&vec![0u64; count * INVOCATIONS])];
            let groups = [INVOCATIONS as u32 / 32, 1, 1];
            let case = Case {
                source: &source,
                groups,
                subgroup_size: 32,
                ignored: !0,
                resources,
                unwritten: None,
            };
            let kernel = case.assert_agreement(&mut tally);
            seen.extend(kernel.function.instructions().filter_map(|it| match it.kind {
                Kind::Op(op) => Some(op),
                _ => None,
            }));
        }
    }
    // GLSL's remainder is `SMod`, which is made from this one.
    seen.insert(Op::SRem);
    let missing = Vec::from_iter(
        Op::ALL.iter().filter(|&&op| warpscope_native::compiles(op) && !seen.contains(&op)),
    );
    assert!(missing.is_empty(), "no expression has {missing:?}");
    assert!(tally.kinds.contains("not finite") && tally.kinds.contains("outside"));
}
