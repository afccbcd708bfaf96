//! Runs slangc, and turns its log into an error at the user's own line.

use std::path::Path;
use std::process::{Command, Output};

use super::spans::SlangcSources;
use crate::error::{Error, Result};
use crate::language::SourceText;
use crate::text::Files;
use crate::{Dialect, Language, Options, assemble, binary};

/// The environment variable that names the program, if it is not on the `PATH`.
const PROGRAM_VARIABLE: &str = "WARPSCOPE_SLANGC";

const INTERNAL_ERROR: &str = "E99997";

const FLAGS: [&str; 11] = [
    "-target",
    "spirv",
    "-stage",
    "compute",
    // Its optimiser would remove and merge accesses. `-g1` gives lines.
    "-O0",
    "-g1",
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

pub(super) fn compile(
    request: &SlangcInput,
    texts: &mut SlangcSources,
    files: &mut Files,
) -> Result<Vec<u32>> {
    // Callers may bind resources that the entry point does not use, but slangc crashes when it is
    // asked to keep some kinds of them, such as a `ByteAddressBuffer`.
    let mut output = run(request, &["-preserve-params"], texts.input())?;
    if String::from_utf8_lossy(&output.stderr).contains(INTERNAL_ERROR) {
        output = run(request, &[], texts.input())?;
    }
    match output.status.success() {
        true => binary::words(&output.stdout),
        false => Err(error(&output, texts, files)),
    }
}

fn run(request: &SlangcInput, flags: &[&str], text: &str) -> Result<Output> {
    let program = std::env::var_os(PROGRAM_VARIABLE).unwrap_or_else(|| "slangc".into());
    let mut command = Command::new(&program);
    command.args(["-entry", request.entry]).args(FLAGS).args(flags);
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
/// an error, of severity `span`, says more. Only the first error is reported.
fn error(output: &Output, texts: &mut SlangcSources, files: &mut Files) -> Error {
    let log = String::from_utf8_lossy(&output.stderr);
    let lines = log.lines().map(|line| line.splitn(8, '\t').collect::<Vec<_>>());
    let mut lines = lines.skip_while(|line| !line.get(1).is_some_and(|s| s.contains("error")));
    let (first, second) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
    let &[code, severity, file, line, column, _, _, title] = &first[..] else {
        let mut lines = log.lines().filter(|line| !line.contains('\t'));
        let reason = lines.next().map_or(output.status.to_string(), str::to_owned);
        return Error::unsupported(format!("slangc failed on it: {reason}"));
    };
    let message = match second[..] {
        [_, "span", .., detail] if !detail.is_empty() => detail,
        _ => title,
    };
    let message = message.trim_end_matches('.').replace('\'', "`");
    // The codes from 36000 are for what a target lacks, and those from 50000 for generating code.
    let is_lacking = severity.contains("internal") || code.starts_with("E36") || code >= "E50000";
    let error = match is_lacking {
        true => Error::unsupported(format!("slangc cannot translate it: {message}")),
        false => Error::bad(message),
    };
    let position = line.parse().ok().zip(column.parse().ok());
    let origin = position.and_then(|(line, column)| texts.origin(file, line, column, files));
    error.at(origin.map(|origin| files.span(origin)))
}
