//! The manual's examples work as written, and what it names exists.

mod page;

use std::fs;
use std::path::Path;

use self::page::{Block, Page, files_under};
use crate::support::{Ended, Folder, PREFIX_SUM, PREFIX_SUM_FIXED, repository};

/// A command with one of these needs a device, a program or that program's output. It is only parsed.
const NEEDS_MORE: [&str; 4] = ["--gpu", "exec ", "probe ", "job.toml"];

/// The files that the manual's commands name.
fn checkout() -> Folder {
    let folder = Folder::with(&[("shaders/sum.comp", PREFIX_SUM_FIXED)]);
    for root in ["examples", "benchmarks", "tests/values"] {
        for path in files_under(Path::new(root)) {
            folder.write(path.to_str().unwrap(), fs::read(repository(&path)).unwrap());
        }
    }
    folder
}

fn arguments(line: &str) -> Option<&str> {
    let command = line.split(" > ").next()?;
    command.strip_prefix("warpscope ").or(command.strip_prefix("cargo run --release -- "))
}

/// The parser refuses what is wrong before it comes to `--help`.
fn parses(folder: &Folder, arguments: &str) {
    folder.run(&format!("{} --help", arguments.split(" -- ").next().unwrap())).exits(0);
}

fn prints_finding(folder: &Folder, arguments: &str, shown: &Block) {
    // On several threads, a race between workgroups may have another witness.
    let ended = folder.run(&format!("{arguments} --threads 1")).exits(1);
    shown.text.lines().fold(ended, |ended, line| ended.says(line));
}

#[test]
fn each_command_succeeds_or_prints_the_finding_below_it() {
    let (folder, mut ran) = (checkout(), 0);
    for page in Page::all() {
        for (index, block) in page.blocks.iter().enumerate().filter(|(_, b)| b.language == "sh") {
            let finding = page.blocks.get(index + 1).filter(|next| next.text.starts_with("error["));
            for arguments in block.text.lines().filter_map(arguments) {
                println!("{}: {arguments}", page.path.display());
                if NEEDS_MORE.iter().any(|word| arguments.contains(word)) {
                    parses(&folder, arguments);
                    continue;
                }
                match finding {
                    Some(shown) => prints_finding(&folder, arguments, shown),
                    None => drop(folder.run(arguments).exits(0)),
                }
                ran += 1;
            }
        }
    }
    assert!(ran > 20, "only {ran} commands were found");
}

/// A `console` block is a command after `$ `, and all that it prints. The debugger echoes the
/// commands that it reads from a pipe, so those are in the block too.
#[test]
fn each_transcript_is_what_its_command_prints() {
    let (folder, mut ran) = (checkout(), 0);
    let blocks = Page::all().into_iter().flat_map(|page| page.blocks);
    for block in blocks.filter(|block| block.language == "console") {
        let (command, shown) = block.text.split_once('\n').unwrap();
        let typed = shown.lines().filter_map(|line| line.strip_prefix("(warpscope) "));
        folder.write("typed", typed.collect::<Vec<_>>().join("\n"));
        let mut command =
            folder.command(&command.strip_prefix("$ warpscope ").unwrap().replace('\'', ""));
        let ended = Ended::of(command.stdin(fs::File::open(folder.path("typed")).unwrap()));
        // A report ends with the time that it took.
        let untimed = |text: &str| -> String {
            text.lines()
                .map(|line| format!("{}\n", line.split(" dispatch (").next().unwrap()))
                .collect()
        };
        assert_eq!(untimed(&(ended.stdout + &ended.stderr)), untimed(shown));
        ran += 1;
    }
    assert!(ran >= 4, "only {ran} transcripts were found");
}

#[test]
fn the_readme_s_table_of_commands_parses() {
    let (folder, page) = (Folder::with(&[]), Page::at("README.md"));
    let commands: Vec<_> = page.code_spans().filter_map(arguments).collect();
    assert!(!commands.is_empty());
    for command in commands {
        parses(&folder, &command.replace(['[', ']'], ""));
    }
}

#[test]
fn every_flag_is_in_the_manual() {
    let folder = Folder::with(&[]);
    let manual: String = Page::all().into_iter().map(|page| page.prose).collect();
    let help = folder.run("--help").exits(0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = listed.map_while(|line| line.split_whitespace().next());
    let mut flags = Vec::new();
    for command in commands.filter(|command| *command != "help") {
        let help = folder.run(&format!("{command} --help")).exits(0).stdout;
        // Where a flag has two names, the short one comes first.
        let first_words = help.lines().filter_map(|line| line.split_whitespace().next());
        let names = first_words.filter(|word| word.starts_with('-') && word.len() > 1);
        flags.extend(names.map(|name| name.trim_end_matches(',').to_owned()));
    }
    assert!(flags.iter().any(|flag| flag == "--groups"));
    flags.retain(|flag| flag != "-h" && !manual.contains(flag.as_str()));
    assert!(flags.is_empty(), "{flags:?}");
}

#[test]
fn every_link_leads_somewhere() {
    for page in Page::all() {
        for link in page.links().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let is_there = repository(&path).exists()
                && (anchor.is_empty() || Page::at(path).has_anchor(anchor));
            assert!(is_there, "{link} in {}", page.path.display());
        }
    }
}

#[test]
fn the_first_job_is_clean_and_saves_its_result() {
    let folder = Folder::with(&[("prefix-sum-fixed.comp", PREFIX_SUM_FIXED)]);
    folder.write("job.toml", Page::at("docs/jobs.md").first_block("toml"));
    folder.run("check job.toml --deny warnings").exits(0);
    assert!(folder.words("counts.npy").ends_with(&[62, 63, 64]));
}

#[test]
fn the_script_the_model_and_the_suppression_work() {
    let folder = Folder::with(&[("vendor/sum.comp", PREFIX_SUM)]);
    folder.write("a.amber", Page::at("docs/testing.md").first_block("amber"));
    assert_eq!(folder.run("test a.amber --format json").exits(0).json()["passed"], 1);
    folder.write("model.toml", Page::at("docs/devices.md").first_block("toml"));
    folder.run("occupancy --invocations 64 --device model.toml").exits(0).says("rtx3060");
    folder.write("allow.toml", Page::at("docs/ci.md").first_block("toml"));
    folder.run("check vendor").exits(1);
    folder.run("check vendor --suppressions allow.toml").exits(0);
}

#[test]
fn the_library_s_examples_are_tests() {
    for block in Page::at("docs/library.md").blocks.iter().filter(|b| b.language == "rust") {
        let example = block.text.replace("(\"ex", "(\"../../ex");
        assert!(include_str!("../library.rs").contains(&example), "{example}");
    }
}
