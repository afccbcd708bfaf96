//! SPIR-V assembly, through `spirv-as`.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use ::spirv::Op;

use crate::compile::{CompilerOutput, DebugLine, finish};
use crate::error::{Error, Result};
use crate::language::SourceText;
use crate::spirv::{HEADER_WORDS, Instruction, decode};
use crate::text::{FileId, Files, SourceRange};
use crate::{Options, Shader, binary};

const DEFAULT_VERSION: (u8, u8) = (1, 3);
const NEWEST_VERSION: (u8, u8) = (1, 6);

pub(crate) fn entry_points(source: SourceText, options: &Options) -> Result<Vec<String>> {
    binary::entry_points(&assemble(source.text, options)?)
}

pub(crate) fn compile(source: SourceText, options: &Options) -> Result<Shader> {
    let words = assemble(source.text, options)?;
    let (shader, mut files) = (binary::load(source.name, &words, options)?, Files::default());
    let file = files.add(source.name.to_owned(), Some(source.text.to_owned()));
    let (instructions, statements) = (decode(&words)?, statements(source.text, file));
    // Where the module says what it was compiled from, that is the source.
    if !shader.sources.files.is_empty() || instructions.len() != statements.len() {
        return Ok(shader);
    }
    let mut numbered = words[..HEADER_WORDS].to_vec();
    let first = instructions.iter().position(|it| it.op == Op::Function).unwrap_or(0);
    for (position, instruction) in instructions.iter().enumerate() {
        if position > first {
            numbered.extend([4 << 16 | Op::Line as u32, 0, position as u32, 0]);
        }
        numbered.extend(&words[instruction.word as usize..][..=instruction.operands.len()]);
    }
    let locate = &mut |_: &Instruction, [_, at, _]: DebugLine| statements.get(at as usize).copied();
    let (name, dialect) = (source.name, shader.dialect);
    finish(CompilerOutput { name, words: &numbered, dialect, files: &files, locate }, options)
}

/// Each instruction's text, from its opcode to the end of its line.
fn statements(text: &str, file: FileId) -> Vec<SourceRange> {
    let (mut all, mut start) = (Vec::new(), 0);
    for line in text.split_inclusive('\n') {
        let code = line.split(';').next().unwrap_or_default().trim_end();
        let opcode = code.split_whitespace().find(|word| !word.starts_with(['%', '=']));
        if let Some(at) = opcode.filter(|it| it.starts_with("Op")).and_then(|it| code.find(it)) {
            all.push(SourceRange {
                file,
                start: (start + at) as u32,
                end: (start + code.len()) as u32,
            });
        }
        start += line.len();
    }
    all
}

/// For the version in the header that `spirv-dis` writes, or else 1.3, and failing that the newest.
fn assemble(text: &str, options: &Options) -> Result<Vec<u32>> {
    if let Some(version) = options.spirv_version {
        return assemble_as(text, version);
    }
    let declared = text.lines().find_map(|line| line.trim().strip_prefix("; Version: 1."));
    let declared = declared.and_then(|minor| Some((1, minor.parse().ok()?)));
    assemble_as(text, declared.unwrap_or(DEFAULT_VERSION))
        .or_else(|_| assemble_as(text, NEWEST_VERSION))
}

/// Numeric ids are kept.
fn assemble_as(text: &str, (major, minor): (u8, u8)) -> Result<Vec<u32>> {
    let mut command = Command::new("spirv-as");
    let target = format!("spv{major}.{minor}");
    command.args(["--preserve-numeric-ids", "--target-env", &target, "-o", "-", "-"]);
    match run(&mut command, text) {
        Ok(output) if output.status.success() => binary::words(&output.stdout),
        Ok(output) => {
            let log = String::from_utf8_lossy(&output.stderr);
            Err(Error::bad(log.trim().trim_start_matches("error: ")))
        }
        Err(why) => Err(Error::unsupported(format!(
            "it needs `spirv-as` on the PATH, from the package spirv-tools or the Vulkan SDK ({why})"
        ))),
    }
}

/// Runs a compiler that reads its standard input.
pub(crate) fn run(command: &mut Command, text: &str) -> std::io::Result<Output> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // It reads all its input before it writes. If it stops early, its status and log say why.
    let _ = child.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
    child.wait_with_output()
}
