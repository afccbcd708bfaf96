//! Keeps every WGSL variable and its declaration in the module, for a debugger.
//!
//! naga gives a `let` no name in SPIR-V, and moves a constant initialiser to the start of its
//! function. So each `let` becomes a `var`, and each declaration is followed by `x = x;`, which
//! stands at its place in the source. None of the edits changes what the shader computes.

use rustc_hash::FxHashSet;

use crate::lexer::{Token, list_items, pair_brackets};

const MARKER: &str = "warpscope_jump";

pub(super) fn keep_variables(tokens: &[Token]) -> Vec<Token> {
    assign_after_declarations(&open_blocks(tokens))
}

fn made_at<const N: usize>(texts: [&str; N], place: &Token) -> [Token; N] {
    texts.map(|text| Token::new(text, place.origin))
}

/// Makes room for statements: the declaration in a `for` moves to a block around the loop, and an
/// entry point's structure of built-ins, which naga takes apart, is copied in a block around its body.
fn open_blocks(tokens: &[Token]) -> Vec<Token> {
    let (partners, text) =
        (pair_brackets(tokens), |at: usize| tokens.get(at).map_or("", Token::text));
    let next = |from: usize, wanted: &str| (from..tokens.len()).find(|&at| text(at) == wanted);
    // What takes the place of each token.
    let mut parts: Vec<Vec<Token>> = tokens.iter().map(|token| vec![token.clone()]).collect();
    for (at, token) in tokens.iter().enumerate() {
        let head = match (token.text(), text(at + 1), text(at + 2)) {
            ("for", "(", "var" | "let") => Some(at + 1),
            ("@", "compute", _) => next(at, "fn").map(|at| at + 2).filter(|&at| text(at) == "("),
            _ => None,
        };
        let Some((head, body)) = head.and_then(|it| Some((it, next(partners[it], "{")?))) else {
            continue;
        };
        if let Some(end) = next(head, ";").filter(|_| token.is("for")) {
            (parts[at], parts[head]) = (made_at(["{"], token).into(), Vec::new());
            parts[end].extend(made_at(["for", "(", ";"], token));
        } else {
            parts[body].extend(made_at(["{"], token));
            let names = list_items(tokens, &partners, head).into_iter().map(|it| &tokens[it.start]);
            for name in names.filter(|name| name.is_identifier()) {
                parts[body].extend(made_at(["var", name.text(), "=", name.text(), ";"], name));
            }
        }
        parts[partners[body]].extend(made_at(["}"], &tokens[partners[body]]));
    }
    parts.concat()
}

fn assign_after_declarations(tokens: &[Token]) -> Vec<Token> {
    let text = |at: usize| tokens.get(at).map_or("", Token::text);
    let (mut output, mut depth, mut declared) = (Vec::new(), 0, None::<&Token>);
    // The names of pointers, textures and samplers, which no `var` can hold.
    let mut opaque = FxHashSet::default();
    for (at, token) in tokens.iter().enumerate() {
        depth += i32::from(token.is("{")) - i32::from(token.is("}"));
        let has_opaque_type = ["ptr", "texture_", "sampler"].map(|it| text(at + 2).starts_with(it));
        if text(at + 1) == ":" && has_opaque_type.contains(&true) {
            opaque.insert(token.text());
        }
        output.push(token.clone());
        let value = text(at + 3);
        match token.text() {
            "let"
                if matches!(value, "&" | "ptr")
                    || opaque.contains(value) && text(at + 4) == ";" =>
            {
                opaque.insert(text(at + 1));
            }
            "let" | "var" if depth > 0 => {
                output.splice(output.len() - 1.., made_at(["var"], token));
                declared = tokens.get(at + if text(at + 1) == "<" { 4 } else { 1 });
            }
            // naga gives a jump no position, so a store to a variable of no use stands for it.
            "return" | "continue" | "break" if text(at + 1) != "if" => {
                let marker = ["{", "var", MARKER, "=", "0", ";", MARKER, "=", "0", ";", "}"];
                output.splice(output.len() - 1..output.len() - 1, made_at(marker, token));
            }
            ";" if let Some(name) = declared.take() => {
                output.extend(made_at([name.text(), "=", name.text(), ";"], name));
            }
            _ => {}
        }
    }
    output
}
