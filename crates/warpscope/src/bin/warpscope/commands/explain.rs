//! `warpscope explain`

use std::fmt::Write;

use clap::Args;
use warpscope::Error;
use warpscope::session::Result;
use warpscope_findings::Kind;
use warpscope_report::exit;
use warpscope_shader::suggestion;

use crate::output;

macro_rules! topics {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../../topics/", $name, ".md")))),*]
    };
}

/// A page's first line is its summary, and each fence names the file that it holds.
type Topics = &'static [(&'static str, &'static str)];

const CONCEPTS: Topics = topics!["workgroup", "subgroup", "bank-conflict", "coalescing"];

/// These are links to pages of the manual.
const PROFILING: Topics =
    topics!["warps", "divergence", "memory", "occupancy", "timeline", "precomputation"];

#[derive(Args)]
pub struct Arguments {
    /// A kind of finding, or a concept [default: list them]
    topic: Option<String>,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    output::print(&match &arguments.topic {
        Some(topic) => for_terminal(find(topic)?),
        None => format!(
            "Findings:\n{}\nConcepts:\n{}\nProfiling:\n{}",
            index(&findings()),
            index(CONCEPTS),
            index(PROFILING)
        ),
    })?;
    Ok(exit::CLEAN)
}

fn findings() -> Vec<(&'static str, &'static str)> {
    Kind::ALL.map(|kind| (kind.name(), kind.page())).into()
}

fn find(topic: &str) -> Result<&'static str> {
    let written = topic.to_lowercase().replace(['_', ' '], "-");
    let wanted = match written.trim_end_matches('s') {
        "wave" | "wavefront" => "warp",
        "block" => "workgroup",
        "barrier" => "race",
        "sector" => "coalescing",
        other => other,
    };
    let findings = findings();
    let topics = || findings.iter().chain(CONCEPTS).chain(PROFILING);
    let page = topics().find(|(name, _)| name.trim_end_matches('s') == wanted);
    page.map(|(_, page)| *page).ok_or_else(|| {
        let hint = suggestion(&written, topics().map(|(name, _)| *name));
        Error::bad_input(format!("there is no topic `{topic}`{hint}"))
    })
}

fn index(topics: &[(&str, &str)]) -> String {
    topics.iter().fold(String::new(), |mut index, (name, page)| {
        let summary = page.lines().next().unwrap_or_default().trim_start_matches("# ");
        let _ = writeln!(index, "  {name:18} {summary}");
        index
    })
}

fn for_terminal(page: &str) -> String {
    let (mut text, mut indent) = (String::new(), "");
    for line in page.lines() {
        match line.strip_prefix("```") {
            Some("") => indent = "",
            Some("sh") => indent = "    ",
            Some(file) => {
                let _ = writeln!(text, "{file}:");
                indent = "    ";
            }
            None if line.is_empty() => text.push('\n'),
            None => drop(writeln!(text, "{indent}{line}")),
        }
    }
    text
}
