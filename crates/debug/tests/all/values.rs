//! Variables by their source names and types, and expressions over them.

use warpscope_debug::{Debugger, Motion, Scope};
use warpscope_shader::Language;

use crate::support::{Shorthand, WORK, Work, glsl};

fn listed(debugger: &Debugger, scope: Scope) -> Vec<String> {
    let all = debugger.variables(scope, 0).into_iter();
    all.map(|it| format!("{}: {} = {}", it.name, it.type_name, it.text)).collect()
}

#[test]
fn an_inner_declaration_hides_an_outer_one_until_its_block_ends() {
    let body = "int x = 1;\nfor (int k = 0; k < 2; ++k) {\nfloat x = 0.5, y;\nif (k == 0) y = x;\n\
        data[i] += uint(k);\n}\ndata[i] = uint(x);";
    let mut it = WORK.open(&glsl(4, "", body), 2);
    it.run_to(10);
    assert_eq!(
        listed(&it, Scope::Locals),
        ["i: uint = 2", "k: int = 0", "x: float = 0.5", "y: float = 0.5"]
    );
    it.run_to(10);
    assert_eq!(it.text("y"), "unset");
    it.run_to(12);
    assert_eq!(listed(&it, Scope::Locals), ["i: uint = 2", "x: int = 1"]);
}

#[test]
fn expressions_follow_the_shader_s_types() {
    let declarations =
        "struct P { vec3 at; int n[2]; }; const uint N = 2; const float HALF = 1.0 / N;";
    let body = "P p = P(vec3(3, 4, 0.1), int[](-7, 2)); mat2 m = mat2(1, 2, 3, 4); double d = 0.1lf;\n\
        data[i] = uint(p.n[i % 2u]) + uint(m[0][1] + d);";
    let mut it =
        Work { buffers: &[&[10, 11, 12, 13]], ..WORK }.open(&glsl(4, declarations, body), 1);
    it.run_to(7);
    let cases = [
        ("p", "{ at: (3.0, 4.0, 0.1), n: [-7, 2] }"),
        ("p.at.z == 0.1 && d == 0.1", "true"),
        ("length(p.at.xy) + m[1].x", "8.0"),
        ("p.at.yx * 2", "(8.0, 6.0)"),
        ("data[N] * HALF", "6.0"),
        ("i - 2", "4294967295"),
        ("p.n[0] / 2 + (1 << 4) % 5", "-2"),
        ("i > -1 ? data[i + 2] : data[99]", "13"),
        ("float(i) / 4", "0.25"),
        ("global_id == uvec3(1, 0, 0)", "true"),
        ("Data[1..3]", "[11, 12]"),
        ("0[2] + data.length()", "16"),
        ("isnan(0.0 / 0.0)", "true"),
        ("data[4]", "index 4 is outside the 4 elements"),
        ("1 / (i - 1)", "it divides by zero"),
        ("dat[0]", "nothing here is called `dat`; did you mean `data`?"),
        ("p + 1", "expected a number or a vector, not `P`"),
        ("(i", "expected `)` at the end"),
        ("i = 1", "expected an operator before `= 1`"),
    ];
    cases
        .into_iter()
        .for_each(|(expression, text)| assert_eq!(it.text(expression), text, "{expression}"));
    let types = ["-7 / 2", "1e2", "1 << 40", "double(0.1)", "p"];
    let types = types.map(|expression| it.evaluate(expression, 0).unwrap().type_name);
    assert_eq!(types, ["int", "float", "int64_t", "double", "P"]);
    for child in it.children(&it.evaluate("data[2..]", 0).unwrap(), 0..9) {
        assert_eq!(it.text(&child.expression), child.text);
    }
}

#[test]
fn no_expression_panics() {
    const PIECES: &str = "i data global_id p m [ ] ( ) . .. , x xy at 0 7 1.5 -1 0x % / << ? : && ! ~ == é \
        length( vec2( min( 18446744073709551615 9223372036854775807 * - .length()";
    let source = glsl(
        4,
        "struct P { vec3 at; };",
        "P p = P(vec3(1)); mat2 m = mat2(1);\ndata[i] = uint(p.at.x + m[0][0]);",
    );
    let (mut it, pieces) = (WORK.open(&source, 1), PIECES.split(' ').collect::<Vec<_>>());
    it.run_to(7);
    let mut random = fastrand::Rng::with_seed(1);
    let mut text =
        || (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
    assert!((0..20_000).filter(|_| it.evaluate(&text(), 0).is_ok()).count() > 500);
    assert!(it.text(&"(".repeat(900)).contains("nested too deeply"));
    assert!(it.text(&("length(p.at*".repeat(20) + "1" + &")".repeat(20))).contains("too large"));
}

#[test]
fn wgsl_shows_lets_parameters_and_what_pointers_lead_to() {
    let source = "enable f16;
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
var<workgroup> tile: array<i32, 2>;
fn add(to: ptr<function, f32>, amount: f32) {
    *to += amount;
}
@compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let half = vec2<f16>(1.5, 2);
    var sum = 1.0;
    let slot = &data[id.x];
    add(&sum, f32(half.x));
    *slot = u32(sum) + u32(tile[0]);
}";
    let mut it = Work { language: Language::Wgsl, ..WORK }.open(source, 3);
    assert_eq!([it.line(), (it.on(Motion::Over), it.line()).1], [8, 9]);
    it.run_to(5);
    assert_eq!(listed(&it, Scope::Locals), ["to: f32 = 1.0", "amount: f32 = 1.5"]);
    assert_eq!(it.text("*to + 1"), "2.0");
    it.run_to(12);
    let locals = ["id: vec3<u32> = (3, 0, 0)", "half: vec2<f16> = (1.5, 2.0)", "sum: f32 = 2.5"];
    assert_eq!(listed(&it, Scope::Locals), locals);
    assert_eq!(listed(&it, Scope::Shared), ["tile: array<i32, 2> = [0, 0]"]);
}

#[test]
fn wgsl_steps_through_each_statement_in_order() {
    let source = "struct Ids { @builtin(local_invocation_index) index: u32 }
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
@compute @workgroup_size(4) fn main(ids: Ids) {
    let i = ids.index;
    for (var k = 0u; k < 1; k++) { if k == 0 { continue; } }
    switch i { case 0: { data[0] = 1; } default: { data[i] = 2; } }
    let is_odd = i % 2 == 1;
    if is_odd { return; }
    data[i] = 3;
}";
    let mut it = Work { language: Language::Wgsl, ..WORK }.open(source, 3);
    assert_eq!(it.text("ids"), "{ index: 3 }");
    let steps = it.path(99).unwrap().steps;
    let texts: Vec<_> = steps.iter().map(|it| it.frame.span.text().unwrap()).collect();
    let expected = "let i = ids.index; for (var k = 0u; k < 1; if k == 0; continue; k++; k < 1; \
        switch i; data[i] = 2; let is_odd = i % 2 == 1; if is_odd; return";
    assert_eq!(texts.join("; "), expected);
}

#[test]
#[ignore = "needs slangc"]
fn hlsl_shows_variables_that_slangc_keeps_in_registers() {
    let source = "RWStructuredBuffer<uint> data : register(u0);
float twice(float x, inout uint calls) {
    calls++;
    return x * 2;
}
[numthreads(4, 1, 1)] void main(uint3 id : SV_DispatchThreadID) {
    float sum = 0;
    uint n = 0;
    for (int k = 0; k < 3; k++) {
        if (k == 1) continue;
        sum += twice(id.x + k, n);
    }
    int2 unused = int2(n, -1);
    data[id.x] = uint(sum);
}";
    for language in [Language::Hlsl, Language::Slang] {
        let mut it = Work { language, ..WORK }.open(source, 3);
        it.run_to(4);
        it.run_to(4);
        assert_eq!(
            [it.text("x"), it.text("calls"), it.evaluate("k", 1).unwrap().text],
            ["5.0", "2", "2"]
        );
        it.run_to(14);
        let locals =
            ["id: uint3 = (3, 0, 0)", "sum: float = 16.0", "n: uint = 2", "unused: int2 = (2, -1)"];
        assert_eq!(listed(&it, Scope::Locals), locals);
    }
}

/// Each step as its line, with what it assigned and stored.
fn story(mut debugger: Debugger) -> String {
    let told = |step: &warpscope_debug::PathStep| {
        let values = step.values.iter().map(|(name, value)| format!(" {name}={value}"));
        let stores = step.stores.iter().map(|it| format!(" {}={}", it.element, it.value));
        format!("{}{}", step.frame.span.line, values.chain(stores).collect::<String>())
    };
    debugger.path(99).unwrap().steps.iter().map(told).collect::<Vec<_>>().join("; ")
}

#[test]
fn a_call_assigns_the_variables_that_it_is_given_pointers_to() {
    let source = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
fn bump(v: ptr<function, u32>) -> u32 { *v += 3; return *v * 2; }
fn clear(v: ptr<function, u32>) { *v = 0; }
@compute @workgroup_size(1) fn main() {
    var x = 1u;
    let w = bump(&x);
    clear(&x);
    data[0] = w + x;
}";
    let it = Work { language: Language::Wgsl, ..WORK }.open(source, 0);
    assert_eq!(story(it), "5 x=1; 6; 2 v=4; 2; 6 x=4 w=8; 7; 3 v=0; 7 x=0; 8 data[0]=8");
}

#[test]
fn a_compare_and_swap_that_fails_stores_nothing() {
    let source = glsl(2, "", "atomicCompSwap(data[0], 0u, i + 7u);");
    let stories = [0, 1].map(|id| story(WORK.open(&source, id)));
    assert_eq!(stories, ["5 i=0; 6 data[0]=7", "5 i=1; 6"]);
}

#[test]
#[ignore = "needs slangc"]
fn hlsl_loops_have_only_their_own_steps_and_methods_have_members() {
    let source = "RWStructuredBuffer<int> data : register(u0);
struct Sum { int k; [mutating] void add(int a, int b) {
    k += a * b;
} };
[numthreads(4, 1, 1)] void main(uint3 id : SV_DispatchThreadID) {
    int s = id.x;
    do { s--; }
    while (s > 1);
    while (s < 2)
        s++;
    Sum sum = { 5 };
    sum.add(s, 3);
    if (id.x == 0) return;
    data[id.x] = sum.k;
}";
    let open = || Work { language: Language::Slang, ..WORK }.open(source, 3);
    let told = story(open());
    assert!(told.starts_with("6 s=3; 7 s=2; 8; 7 s=1; 8; 9; 10 s=2; 9; 11 "), "{told}");
    let mut it = open();
    it.run_to(3);
    assert_eq!(listed(&it, Scope::Locals), ["this: Sum = { k: 5 }", "a: int = 2", "b: int = 3"]);
    assert_eq!(it.text("k"), "5");
}
