//! Silencing intended findings, by a comment in the shader or by a suppressions file.

use serde::Deserialize;
use toml::Spanned;
use warpscope_findings::{Finding, Kind, Unreached};
use warpscope_shader::{Location, SourceFile, reworded, suggestion};

use crate::Suppressed;
use crate::searched::UNREACHED;

const MARKER: &str = "warpscope:";

#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct SuppressionError {
    file: String,
    line: u32,
    message: String,
}

/// A suppression that silenced nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unused {
    pub file: String,
    pub line: u32,
    pub message: String,
}

#[derive(Clone, Debug, Default)]
pub struct Suppressions {
    rules: Vec<Rule>,
    /// Comments that address warpscope but say nothing that it knows.
    malformed: Vec<Unused>,
    scanned: Vec<String>,
}

#[derive(Clone, Debug)]
struct Rule {
    /// The name of a kind of finding, or `unreached`.
    kind: Option<&'static str>,
    allow: Allow,
    /// Where the rule itself stands.
    place: (String, u32),
    in_source: bool,
    used: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    allow: Vec<Spanned<Allow>>,
}

/// A finding must match every key that is given.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Allow {
    kind: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    #[serde(alias = "pipeline")]
    shader: Option<String>,
    step: Option<String>,
    message: Option<String>,
    reason: Option<String>,
}

impl Suppressions {
    /// Adds the `[[allow]]` tables of a suppressions file.
    pub fn add_file(&mut self, path: &str, text: &str) -> Result<(), SuppressionError> {
        let line_at = |byte: usize| text.bytes().take(byte).filter(|b| *b == b'\n').count() + 1;
        let error = |byte, message| SuppressionError {
            file: path.to_owned(),
            line: line_at(byte) as u32,
            message,
        };
        let file: File = toml::from_str(text)
            .map_err(|e| error(e.span().map_or(0, |span| span.start), reworded(e.message())))?;
        for allow in file.allow {
            let (start, allow) = (allow.span().start, allow.into_inner());
            let kind = allow.kind.as_deref().map(kind_named).transpose();
            let kind = kind.map_err(|message| error(start, message))?;
            let keys = [&allow.kind, &allow.file, &allow.shader, &allow.step, &allow.message];
            if keys.iter().all(|key| key.is_none()) {
                let message = "give at least one of `kind`, `file`, `shader`, `step` and `message`";
                return Err(error(start, message.to_owned()));
            }
            let place = (path.to_owned(), line_at(start) as u32);
            self.rules.push(Rule { kind, allow, place, in_source: false, used: false });
        }
        Ok(())
    }

    /// Adds the `warpscope: allow(KIND)` comments of a shader or job. A comment covers its own
    /// line, or the next line of code where it stands alone.
    pub fn add_comments(&mut self, file: &SourceFile) {
        let Some(text) = file.text.as_deref().filter(|text| text.contains(MARKER)) else { return };
        if self.scanned.contains(&file.path) {
            return;
        }
        self.scanned.push(file.path.clone());
        let lines: Vec<_> = text.lines().collect();
        for (index, line) in lines.iter().enumerate() {
            let Some((code, directive)) = split_directive(line) else { continue };
            let skipped = lines[index..].iter().take_while(|line| has_no_code(line)).count();
            let target = if code.is_empty() { index + skipped } else { index };
            self.add_directive(directive, (file.path.clone(), index as u32 + 1), target as u32 + 1);
        }
    }

    fn add_directive(&mut self, directive: &str, place: (String, u32), target: u32) {
        let (kinds, reason) = match parse_directive(directive) {
            Ok(parsed) => parsed,
            Err(cause) => {
                let message = format!("this suppression is ignored: {cause}");
                return self.malformed.push(Unused { file: place.0, line: place.1, message });
            }
        };
        let file = Some(place.0.clone());
        let allow = Allow { file, line: Some(target), reason, ..Allow::default() };
        self.rules.extend(kinds.into_iter().map(|kind| Rule {
            kind: Some(kind),
            allow: allow.clone(),
            place: place.clone(),
            in_source: true,
            used: false,
        }));
    }

    /// Gives the finding back if nothing covers it.
    pub(crate) fn apply(&mut self, finding: Finding) -> Result<Suppressed, Box<Finding>> {
        let spans = finding.sites.iter().filter_map(|site| site.location.span.as_ref());
        spans.for_each(|span| self.add_comments(&span.file));
        let mut first = None;
        for rule in self.rules.iter_mut().filter(|rule| rule.covers(&finding)) {
            rule.used = true;
            first.get_or_insert((rule.in_source, rule.allow.reason.clone()));
        }
        match first {
            Some((in_source, reason)) => Ok(Suppressed { finding, in_source, reason }),
            None => Err(Box::new(finding)),
        }
    }

    /// Takes out the sites that are meant to be unreachable, by a rule for their own line or for
    /// the condition's. Returns whether that was all of them.
    pub(crate) fn accepts(&mut self, unreached: &mut Unreached) -> bool {
        let step = unreached.step.as_deref().unwrap_or_default();
        let mut accepts = |location: &Location| {
            let rules = self.rules.iter_mut().filter(|rule| rule.accepts(location, step));
            rules.map(|rule| rule.used = true).count() > 0
        };
        let is_whole = unreached.condition.as_ref().is_some_and(&mut accepts);
        unreached.sites.retain(|site| !accepts(&site.location));
        is_whole || unreached.sites.is_empty()
    }

    pub(crate) fn unused(self) -> Vec<Unused> {
        let unused = self.rules.into_iter().filter(|rule| !rule.used).map(|rule| {
            let kind = rule.kind.map_or(String::new(), |kind| format!("`{kind}` "));
            let noun = if rule.kind == Some(UNREACHED) { "code" } else { "finding" };
            let message = format!("unused suppression: it matches no {kind}{noun}");
            Unused { file: rule.place.0, line: rule.place.1, message }
        });
        self.malformed.into_iter().chain(unused).collect()
    }
}

impl Rule {
    fn covers(&self, finding: &Finding) -> bool {
        let Allow { shader, step, message, .. } = &self.allow;
        let mut shaders = finding.sites.iter().map(|site| &site.location.shader);
        let in_steps = |pattern: &str| finding.steps.iter().any(|s| contains(&s.step, pattern));
        self.kind.is_none_or(|kind| kind == finding.kind.name())
            && self.covers_a_place(finding)
            && shader.as_ref().is_none_or(|pattern| {
                shaders.any(|name| path_matches(name, pattern)) || in_steps(&format!("`{pattern}`"))
            })
            && step.as_deref().is_none_or(in_steps)
            && message.as_ref().is_none_or(|pattern| contains(&finding.message, pattern))
    }

    fn accepts(&self, location: &Location, own_step: &str) -> bool {
        let Allow { shader, step, .. } = &self.allow;
        self.kind == Some(UNREACHED)
            && self.is_at(file_and_line(location))
            && shader.as_ref().is_none_or(|pattern| path_matches(&location.shader, pattern))
            && step.as_ref().is_none_or(|pattern| contains(own_step, pattern))
    }

    fn covers_a_place(&self, finding: &Finding) -> bool {
        let sites = finding.sites.iter().map(|site| file_and_line(&site.location));
        let steps = finding.steps.iter().filter_map(|step| step.place.as_ref());
        (self.allow.file.is_none() && self.allow.line.is_none())
            || sites.chain(steps.map(|(path, line)| (path, Some(*line)))).any(|it| self.is_at(it))
    }

    fn is_at(&self, (path, at): (&String, Option<u32>)) -> bool {
        let Allow { file, line, .. } = &self.allow;
        let names_file = match file {
            Some(own) if self.in_source => own == path,
            Some(pattern) => path_matches(path, pattern),
            None => true,
        };
        names_file && (line.is_none() || *line == at)
    }
}

fn file_and_line(location: &Location) -> (&String, Option<u32>) {
    match &location.span {
        Some(span) => (&span.file.path, Some(span.line)),
        None => (&location.shader, None),
    }
}

/// The code before a comment that starts with the marker, and the text after the marker.
fn split_directive(line: &str) -> Option<(&str, &str)> {
    let (before, directive) = line.split_once(MARKER)?;
    let openers = ["//", "/*", "#"];
    let code = openers.iter().find_map(|opener| before.trim_end().strip_suffix(opener))?;
    Some((code.trim(), directive.trim().trim_end_matches("*/")))
}

fn has_no_code(line: &str) -> bool {
    let line = line.trim();
    line.is_empty()
        || line.starts_with("//")
        || line.starts_with("# ")
        || (line.starts_with("/*") && line.ends_with("*/"))
}

fn parse_directive(directive: &str) -> Result<(Vec<&'static str>, Option<String>), String> {
    let (kinds, reason) = (directive.strip_prefix("allow"))
        .and_then(|rest| rest.trim_start().strip_prefix('(')?.split_once(')'))
        .ok_or("write it as `warpscope: allow(race)`")?;
    let kinds = kinds.split(',').map(|name| kind_named(name.trim())).collect::<Result<_, _>>()?;
    let reason = reason.trim_matches([' ', ':', '-']);
    Ok((kinds, (!reason.is_empty()).then(|| reason.to_owned())))
}

fn kind_named(name: &str) -> Result<&'static str, String> {
    let names = || Kind::ALL.map(Kind::name).into_iter().chain([UNREACHED]);
    let unknown = || format!("`{name}` is no kind of finding{}", suggestion(name, names()));
    names().find(|known| *known == name).ok_or_else(unknown)
}

/// A pattern names a whole path, or its last components.
fn path_matches(path: &str, pattern: &str) -> bool {
    let path = path.replace('\\', "/");
    matches(&path, pattern) || matches(&path, &format!("*/{pattern}"))
}

/// Whether some part of the text matches the pattern, in which `*` stands for anything.
pub fn contains(text: &str, pattern: &str) -> bool {
    matches(text, &format!("*{pattern}*"))
}

/// `*` stands for any text.
fn matches(text: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return text == pattern };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    let after = |text: &'_ str, part: &str| text.find(part).map(|at| at + part.len());
    inner.is_some_and(|inner| {
        middle
            .split('*')
            .try_fold(0, |from, part| Some(from + after(&inner[from..], part)?))
            .is_some()
    })
}
