//! Runs slangc, and turns its log into an error at the user's own line.

use std::path::Path;
use std::process::{Command, Output};

use rustc_hash::FxHashSet;

use super::repairs;
use super::spans::SlangcSources;
use crate::error::{Error, Result};
use crate::language::SourceText;
use crate::lexer::Token;
use crate::text::Files;
use crate::{Dialect, Language, Options, assemble, binary};

/// The environment variable that names the program, if it is not on the `PATH`.
const PROGRAM_VARIABLE: &str = "WARPSCOPE_SLANGC";

const INTERNAL_ERROR: &str = "E99997";

/// The warning of a local variable that is set on only some paths, which slangc may then remove.
const MAYBE_UNSET: &str = "E41035";

/// How often to repair the shader and run slangc again. One error can hide another.
const REPAIR_ROUNDS: u32 = 8;

const FLAGS: [&str; 10] = [
    "-target",
    "spirv",
    "-stage",
    "compute",
    // Its optimiser would remove and merge accesses.
    "-O0",
    "-fvk-use-entrypoint-name",
    // A texture has the format of what is bound, whatever type the shader reads it as.
    "-default-image-format-unknown",
    "-enable-machine-readable-diagnostics",
    "-o",
    "-",
];

pub(super) struct SlangcInput<'a> {
    pub source: SourceText<'a>,
    pub entry: &'a str,
    pub dialect: Dialect,
    pub defines: &'a [(String, String)],
    pub options: &'a Options,
}

/// An error in slangc's log, a note on one, or a warning that is passed on.
pub(super) struct Diagnostic {
    pub code: String,
    is_error: bool,
    is_internal: bool,
    file: String,
    /// A line and a column.
    position: Option<(u32, u32)>,
    pub message: String,
}

/// Gives the module, and the texts that its positions refer to.
pub(super) fn compile(
    request: &SlangcInput,
    mut tokens: Vec<Token>,
    files: &mut Files,
    notes: &mut Vec<String>,
) -> Result<(Vec<u32>, SlangcSources)> {
    let mut rounds = if request.source.language == Language::Slang { 0 } else { REPAIR_ROUNDS };
    loop {
        let mut texts = SlangcSources::new(tokens.clone(), Path::new(request.source.name));
        // Callers may bind resources that the entry point does not use, but slangc crashes when it
        // is asked to keep some kinds of them, such as a `ByteAddressBuffer`.
        let mut output = run(request, &["-preserve-params"], texts.input())?;
        if diagnostics(&output).iter().any(|diagnostic| diagnostic.is_internal) {
            output = run(request, &[], texts.input())?;
        }
        if output.status.success() {
            notes.extend(warnings(&output, &mut texts, files));
            return Ok((binary::words(&output.stdout)?, texts));
        }
        let all = diagnostics(&output);
        let located = all.iter().filter_map(|diagnostic| {
            Some((texts.input_token(&diagnostic.file, diagnostic.position?)?, diagnostic))
        });
        if rounds == 0 || !repairs::apply(&mut tokens, &located.collect::<Vec<_>>()) {
            return Err(error(&output, &tokens, &mut texts, files));
        }
        rounds -= 1;
    }
}

fn run(request: &SlangcInput, flags: &[&str], text: &str) -> Result<Output> {
    let program = std::env::var_os(PROGRAM_VARIABLE).unwrap_or_else(|| "slangc".into());
    let mut command = Command::new(&program);
    command.args(["-entry", request.entry]).args(FLAGS).args(flags);
    // `-g1` gives lines, and `-g2` a copy of each variable too.
    command.arg(if request.options.keeps_variables { "-g2" } else { "-g1" });
    if request.dialect.api().is_direct3d() {
        command.arg("-fvk-use-dx-layout");
    }
    let is_slang = request.source.language == Language::Slang;
    if is_slang {
        // It reads the modules that a shader imports by itself.
        let folder = Path::new(request.source.name).with_file_name(".");
        for folder in [&folder].into_iter().chain(&request.options.include_dirs) {
            command.arg("-I").arg(folder);
        }
        command.args(request.defines.iter().map(|(name, value)| format!("-D{name}={value}")));
    }
    command.args(["-lang", if is_slang { "slang" } else { "hlsl" }, "--", "-"]);
    assemble::run(&mut command, text).map_err(|why| {
        Error::unsupported(format!(
            "it needs Slang's compiler, but cannot run `{}` ({why}); get `slangc` with the Vulkan \
             SDK or from github.com/shader-slang/slang/releases, and put it on the PATH or name it \
             in {PROGRAM_VARIABLE}",
            program.display()
        ))
    })
}

/// A line of the log has a code, a severity, a file, two positions and a message. The line after
/// it, of severity `span`, may have a more exact message.
fn diagnostics(output: &Output) -> Vec<Diagnostic> {
    let log = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<Vec<&str>> = log.lines().map(|line| line.splitn(8, '\t').collect()).collect();
    let parse = |(at, line): (usize, &Vec<&str>)| {
        let &[code, severity, file, line, column, _, _, title] = &line[..] else { return None };
        let message = match lines.get(at + 1).map(Vec::as_slice) {
            Some(&[_, "span", .., detail]) if !detail.is_empty() => detail,
            _ => title,
        };
        (severity != "span" && (severity != "warning" || code == MAYBE_UNSET)).then(|| Diagnostic {
            code: code.to_owned(),
            is_error: severity.contains("error"),
            is_internal: severity.contains("internal") || code == INTERNAL_ERROR,
            file: file.to_owned(),
            position: line.parse().ok().zip(column.parse().ok()),
            message: message.trim_end_matches('.').to_owned(),
        })
    };
    lines.iter().enumerate().filter_map(parse).collect()
}

/// Each warning once, at its first place.
fn warnings(output: &Output, texts: &mut SlangcSources, files: &mut Files) -> Vec<String> {
    let (mut all, mut seen) = (diagnostics(output), FxHashSet::default());
    all.retain(|it| it.code == MAYBE_UNSET && seen.insert(it.message.clone()));
    let describe = |warning: &Diagnostic| {
        let origin = warning.position.and_then(|at| texts.origin(&warning.file, at.0, at.1, files));
        let span = origin.map(|origin| files.span(origin));
        let place = span.map_or(String::new(), |at| format!(" at {}:{}", at.file.path, at.line));
        format!("slangc warns{place}: {}", warning.message.replace('\'', "`"))
    };
    all.iter().map(describe).collect()
}

/// Only the first error is reported.
fn error(output: &Output, tokens: &[Token], texts: &mut SlangcSources, files: &mut Files) -> Error {
    let Some(first) = diagnostics(output).into_iter().find(|diagnostic| diagnostic.is_error) else {
        let log = String::from_utf8_lossy(&output.stderr);
        let reason = log.lines().find(|line| !line.contains('\t'));
        let reason = reason.map_or(output.status.to_string(), str::to_owned);
        return Error::unsupported(format!("slangc failed on it: {reason}"));
    };
    if let Some(pair) = tokens.windows(2).find(|pair| pair[0].is("template") && pair[1].is("<")) {
        let message = "slangc cannot read HLSL's templates; compile this to SPIR-V with DXC";
        return Error::unsupported(message).at(files.span(pair[0].origin));
    }
    let message = first.message.replace('\'', "`");
    // The codes from 36000 are for what a target lacks, and those from 50000 for generating code.
    let is_lacking = first.is_internal || first.code.starts_with("E36") || *first.code >= *"E50000";
    let error = match is_lacking {
        true => Error::unsupported(format!("slangc cannot translate it: {message}")),
        false => Error::bad(message),
    };
    let origin =
        first.position.and_then(|(line, column)| texts.origin(&first.file, line, column, files));
    error.at(origin.map(|origin| files.span(origin)))
}
