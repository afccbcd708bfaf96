//! Keeps every WGSL variable and its declaration in the module, for a debugger.
//!
//! naga gives a `let` no name in SPIR-V, and moves a constant initialiser to the start of its
//! function. So each `let` becomes a `var`, and each declaration is followed by `x = x;`, which
//! stands at its place in the source. Neither changes what the shader computes.

use rustc_hash::FxHashSet;

use crate::lexer::Token;

pub(super) fn keep_variables(tokens: &[Token]) -> Vec<Token> {
    let text = |at: usize| tokens.get(at).map_or("", Token::text);
    let (mut output, mut depth, mut declared) = (Vec::new(), 0, None);
    // The names of pointers, textures and samplers, which no `var` can hold.
    let mut opaque = FxHashSet::default();
    for (at, token) in tokens.iter().enumerate() {
        depth += i32::from(token.is("{")) - i32::from(token.is("}"));
        let has_opaque_type = ["ptr", "texture_", "sampler"].map(|it| text(at + 2).starts_with(it));
        if text(at + 1) == ":" && has_opaque_type.contains(&true) {
            opaque.insert(token.text());
        }
        output.push(token.clone());
        match token.text() {
            "let"
                if text(at + 3) == "&" || opaque.contains(text(at + 3)) && text(at + 4) == ";" =>
            {
                opaque.insert(text(at + 1));
            }
            "let" if text(at + 3) == "ptr" => {}
            "let" | "var" if depth > 0 => {
                output.pop();
                output.push(Token::new("var", token.origin));
                let name = tokens.get(at + if text(at + 1) == "<" { 4 } else { 1 });
                // The head of a `for` has no room for another statement.
                declared = name.filter(|_| text(at - 1) != "(");
            }
            ";" => {
                let assignment = |name: &Token| {
                    [name.text(), "=", name.text(), ";"].map(|text| Token::new(text, name.origin))
                };
                output.extend(declared.take().into_iter().flat_map(assignment));
            }
            _ => {}
        }
    }
    output
}
