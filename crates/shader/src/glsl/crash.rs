//! Turns a crash of glslang, which some faulty source causes, into an error at the line to blame.
//!
//! glslang sees the user's source only in a child process.

use super::{Generated, child};

const CRASHED: &str = "the GLSL compiler, glslang, crashed";

/// `compile` takes shader objects, each with one token on a line after its `#line`.
pub(super) fn contain(sources: &[String], compile: impl Fn(&[String]) -> Generated) -> Generated {
    let attempt = |sources: &[String]| match child::run(|| encode(compile(sources))) {
        Ok(answer) => answer.map(decode),
        // A sandbox may allow no new process.
        Err(_) => Some(compile(sources)),
    };
    attempt(sources).unwrap_or_else(|| {
        let mut logs = sources.iter().map(|source| blame(source, |part| attempt(&[part.into()])));
        let log = logs.find_map(|log| log);
        Err(log.unwrap_or_else(|| format!("ERROR: {CRASHED} on this shader")))
    })
}

/// A log that names the statement at which the parser crashes, found by bisection. `None` if the
/// crash comes after parsing.
fn blame(source: &str, attempt: impl Fn(&str) -> Option<Generated>) -> Option<String> {
    let (header, rest) = source.split_once("\n#line ")?;
    let (first_line, tokens) = rest.split_once('\n')?;
    let (first_line, tokens): (usize, Vec<_>) =
        (first_line.parse().ok()?, tokens.lines().collect());
    let ends_statement =
        |count: &usize| *count == 0 || matches!(tokens[count - 1], ";" | "{" | "}");
    let cuts: Vec<_> = (0..=tokens.len()).filter(ends_statement).collect();
    // The `@` is a syntax error, so glslang stops after parsing each prefix.
    let up_to = |cut: usize| {
        attempt(&format!("{header}\n#line {first_line}\n{}\n@\n", tokens[..cut].join("\n")))
    };
    let survived = cuts.partition_point(|&cut| up_to(cut).is_some());
    let cut = cuts[survived.checked_sub(1).filter(|_| survived < cuts.len())?];
    let (log, line) = (up_to(cut)?.err()?, first_line + cut);
    // glslang goes on after an error, and may then trip over what that error left behind.
    if !log.lines().find(|entry| entry.starts_with("ERROR: "))?.contains("'@'") {
        return Some(log);
    }
    let cause = "a C-style cast that makes no sense is one cause";
    Some(format!("ERROR: 0:{line}: {CRASHED} on this statement; {cause}"))
}

/// The module's bytes or the log's, then one byte that says which.
fn encode(generated: Generated) -> Vec<u8> {
    match generated {
        Ok(words) => words.into_iter().flat_map(u32::to_ne_bytes).chain([1]).collect(),
        Err(log) => log.bytes().chain([0]).collect(),
    }
}

fn decode(mut bytes: Vec<u8>) -> Generated {
    match bytes.pop() {
        Some(1) => Ok(bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect()),
        _ => Err(String::from_utf8_lossy(&bytes).into_owned()),
    }
}
