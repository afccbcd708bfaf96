//! What a search found, as text.

use std::fmt::Write;

use warpscope_profile::Bottleneck;
use warpscope_report::{duration, exit, printable, render_note};

use super::candidates::{Candidate, Change};
use super::extremes;
use super::pin::Pin;
use super::problem::Problem;
use super::ranking::{Ranking, Score};
use super::vet::{AsWritten, Cause, Dropped, Sound};

/// Text shows this many rows of each list. JSON has them all.
const SHOWN: usize = 12;
const ALIKE_SHOWN: usize = 3;
/// The model cannot tell times apart that are closer than this.
const ALIKE: f64 = 1.02;

pub struct Results<'a> {
    pub problem: &'a Problem<'a>,
    pub sound: Vec<Sound>,
    pub dropped: Vec<Dropped>,
    /// The sizes that were not tried, since the nearer ones were all wrong.
    pub given_up: usize,
    /// One for each device.
    pub rankings: Vec<Ranking>,
    pub as_written: AsWritten,
    pub pin: Option<Pin>,
    /// A finding kept the candidates off the real device.
    pub is_withheld: bool,
}

impl Dropped {
    pub fn placed_reason(&self) -> String {
        let place = self.location.as_ref().map(|location| format!(", at {location}"));
        format!("{}{}", self.reason, place.unwrap_or_default())
    }
}

fn change_text(Change { name, span, from, to, .. }: &Change) -> String {
    let place = span.as_ref().map(|it| format!("{}:{}:{}: ", it.file.path, it.line, it.column));
    let what = match (name, span) {
        (Some(name), _) => format!("`{name}` = "),
        (None, Some(_)) => String::new(),
        (None, None) => "the binary's constant ".to_owned(),
    };
    format!("{}{what}{from} becomes {to}", place.unwrap_or_default())
}

pub fn describe(candidate: &Candidate, size: Option<[u32; 3]>) -> String {
    let size = size.map(|size| match size {
        [x, 1, 1] => x.to_string(),
        [x, y, 1] => format!("{x}×{y}"),
        [x, y, z] => format!("{x}×{y}×{z}"),
    });
    let values = candidate.values.iter().map(|(name, value)| format!("{name}={value}"));
    let own = (*candidate == Candidate::default()).then(|| "(as written)".to_owned());
    size.into_iter().chain(values).chain(own).collect::<Vec<_>>().join(" ")
}

/// Columns as wide as their widest cell. Those that are empty below their heading are left out.
fn table(rows: &[Vec<String>]) -> String {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let columns =
        (0..rows[0].len()).filter(|&column| rows[1..].iter().any(|row| !row[column].is_empty()));
    let columns: Vec<_> = columns.map(|column| (column, width(column))).collect();
    let line = |row: &Vec<String>| {
        let cells: String =
            columns.iter().map(|&(column, width)| format!("  {:width$}", row[column])).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

fn shown(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

impl Ranking {
    /// How many times as long a candidate takes as the fastest.
    fn loss(&self, candidate: usize) -> Option<f64> {
        let score = self.scores.iter().find(|score| score.candidate == candidate)?;
        Some(score.seconds / self.scores[0].seconds.max(f64::MIN_POSITIVE))
    }
}

impl Results<'_> {
    /// The candidate whose worst loss on any device is least, and that loss. A tie goes to the shader
    /// as written.
    pub fn best(&self) -> Option<(usize, f64)> {
        let worst = |candidate| {
            let mut usable =
                self.rankings.iter().filter(|ranking| !ranking.scores.is_empty()).peekable();
            usable.peek()?;
            usable.try_fold(0f64, |worst, ranking| Some(worst.max(ranking.loss(candidate)?)))
        };
        let losses =
            (0..self.sound.len()).filter_map(|candidate| Some((candidate, worst(candidate)?)));
        let margin = |candidate| if self.is_as_written(candidate) { ALIKE } else { 1.0 };
        losses.min_by(|a, b| (a.1 / margin(a.0)).total_cmp(&(b.1 / margin(b.0))))
    }

    fn is_as_written(&self, candidate: usize) -> bool {
        self.sound[candidate].candidate == Candidate::default()
    }

    pub fn exit_code(&self) -> u8 {
        match self.dropped.iter().map(|dropped| dropped.cause).min() {
            _ if self.best().is_some() => exit::CLEAN,
            _ if self.is_withheld => exit::FINDINGS,
            Some(Cause::Incomplete) => exit::INCOMPLETE,
            Some(Cause::Invalid) => exit::BAD_INPUT,
            _ => exit::FINDINGS,
        }
    }

    fn name(&self, candidate: usize) -> String {
        describe(&self.sound[candidate].candidate, Some(self.sound[candidate].workgroup_size))
    }

    pub fn text(&self, colour: bool) -> String {
        let mut text = match &self.rankings[..] {
            _ if self.sound.is_empty() || self.is_withheld => String::new(),
            [only] => self.ranking_text(only),
            _ => self.devices_text(),
        };
        text += &self.dropped_text();
        let defaulted = &self.as_written.defaulted;
        for (name, value) in defaulted.iter().take(SHOWN) {
            let _ = writeln!(text, "defaulted: {name}: {value}");
        }
        text += &more(defaulted.len().saturating_sub(SHOWN));
        text.extend(self.remarks().iter().map(|remark| format!("note: {remark}\n")));
        let mut text = printable(&text);
        if !text.is_empty() && !text.ends_with("\n\n") {
            text.push('\n');
        }
        for finding in &self.as_written.findings {
            let name = format!("{}[{}]", finding.severity.name(), finding.kind.name());
            let site = finding.sites.iter().find(|it| it.primary).or(finding.sites.last());
            let note = match self.problem.typical.chosen.is_empty() {
                true => {
                    "the shader as written has this too on these inputs, so it drops no candidate; `warpscope check` tells more"
                }
                false => {
                    "the shader as written has this too, so it drops no candidate; the inputs that were chosen for it may be to blame, so give the real ones"
                }
            };
            let location = site.map(|site| &site.location);
            text += &render_note((&name, &finding.message), location, Some(note), colour);
        }
        if let Some(Pin { location, reason, evidence }) = &self.pin {
            let size = describe(&Candidate::default(), Some(self.problem.own_size()));
            let title = format!("the size stays {size}: {reason}");
            text +=
                &render_note(("pinned", &title), location.as_ref(), evidence.as_deref(), colour);
        }
        text + &printable(&self.verdict())
    }

    pub fn remarks(&self) -> Vec<String> {
        let mut all: Vec<_> = self.sound.iter().flat_map(|it| it.leeway.clone()).collect();
        all.sort();
        all.dedup();
        if let [only] = &self.rankings[..] {
            all.extend(only.register_source.clone());
        }
        all.extend(extremes::of_shared_memory(self.problem).map(|name| {
            format!("`{name}` would hide lost values, so every number that looks like the size was changed with it")
        }));
        let AsWritten { failed_expectations, never_ran, .. } = &self.as_written;
        let failed = failed_expectations.iter().filter_map(|failure| failure.lines().next());
        all.extend(failed.map(|failure| format!("as written, {failure}")));
        all.extend(
            never_ran.first().map(|first| {
                format!("these inputs leave some code untried, such as that at {first}")
            }),
        );
        all.extend((self.given_up > 0).then(|| {
            format!(
                "{} sizes were not tried, as all nearer ones like them are wrong",
                self.given_up
            )
        }));
        all
    }

    /// Whether there was a choice, and the time as written.
    pub fn interest(&self) -> (bool, f64) {
        let scores = self.rankings.first().map_or(&[][..], |ranking| &ranking.scores);
        let written = scores.iter().find(|it| self.is_as_written(it.candidate));
        (scores.len() > 1, written.or(scores.first()).map_or(0.0, |score| score.seconds))
    }

    fn ranking_text(&self, ranking: &Ranking) -> String {
        let how = if ranking.is_measured { "Measured on" } else { "Estimated for" };
        let headings = ["workgroup", "time", "loss", "registers", "resident", "limited by"];
        let mut rows = vec![headings.map(String::from).to_vec()];
        for (place, score) in ranking.scores.iter().enumerate() {
            if place < SHOWN || self.is_as_written(score.candidate) {
                let loss = shown(ranking.loss(score.candidate).map(|loss| format!("{loss:.2}×")));
                let (registers, resident) =
                    (shown(score.registers), shown(score.resident_workgroups));
                rows.push(vec![
                    self.name(score.candidate),
                    duration(score.seconds),
                    loss,
                    registers,
                    resident,
                    shown(score.bottleneck.map(Bottleneck::description)),
                ]);
            }
        }
        format!(
            "{how} {}:\n{}{}\n",
            ranking.device,
            table(&rows),
            more(ranking.scores.len() + 1 - rows.len())
        )
    }

    fn devices_text(&self) -> String {
        let everywhere = self.best().map(|(candidate, _)| candidate);
        let last = format!("loss of {}", shown(everywhere.map(|candidate| self.name(candidate))));
        let mut rows =
            vec![["vendor", "device", "fastest", "time", &last].map(String::from).to_vec()];
        for ranking in &self.rankings {
            let fastest = ranking.scores.first();
            rows.push(vec![
                ranking.vendor.clone(),
                ranking.device.clone(),
                fastest.map_or("none runs".to_owned(), |score| self.name(score.candidate)),
                shown(fastest.map(|score| duration(score.seconds))),
                shown(
                    everywhere
                        .and_then(|candidate| ranking.loss(candidate))
                        .map(|loss| format!("{loss:.2}×")),
                ),
            ]);
        }
        rows[1..].sort();
        format!("Estimated for each device:\n{}\n", table(&rows))
    }

    fn dropped_text(&self) -> String {
        if self.dropped.is_empty() {
            return String::new();
        }
        let mut dropped: Vec<&Dropped> = self.dropped.iter().collect();
        dropped.sort_by_key(|dropped| (dropped.candidate != Candidate::default(), dropped.cause));
        // Most shapes fail for one reason, which the first of them show.
        let wording = |dropped: &Dropped| dropped.reason.replace(char::is_numeric, "");
        let mut seen = Vec::new();
        dropped.retain(|dropped| {
            seen.push((dropped.cause, dropped.location.clone(), wording(dropped)));
            let alike = seen.iter().filter(|it| Some(*it) == seen.last()).count();
            alike <= if dropped.cause == Cause::Invalid { 1 } else { ALIKE_SHOWN }
        });
        let hidden = self.dropped.len() - dropped.len().min(SHOWN);
        let row = |d: &&Dropped| vec![describe(&d.candidate, d.workgroup_size), d.placed_reason()];
        let mut rows = vec![vec!["dropped".to_owned(), "because".to_owned()]];
        rows.extend(dropped.iter().take(SHOWN).map(row));
        let hint = match dropped.iter().any(|dropped| dropped.cause == Cause::Results) {
            true => {
                "  If results may change with the size, as partial sums do, add --any-results.\n"
            }
            false => "",
        };
        format!("{}{}{hint}\n", table(&rows), more(hidden))
    }

    fn verdict(&self) -> String {
        if self.is_withheld {
            return "failed: that could harm a real device; fix it, or suppress it\n".to_owned();
        }
        let Some((best, loss)) = self.best() else {
            return "failed: no candidate is left\n".to_owned();
        };
        let mut text = format!("best: {}", self.name(best));
        if let Some([x, y, z]) = self.sound[best].groups {
            let _ = write!(text, ", with {x},{y},{z} workgroups");
        }
        match &self.rankings[..] {
            [only] if only.scores[0].candidate != best => text += "\n  No other is clearly faster.",
            [only] => text += &self.explain(only),
            _ => {
                text += &format!(
                    "; it is within {:.0}% of the fastest on every device",
                    ((loss - 1.0) * 100.0).ceil().max(1.0)
                )
            }
        }
        let changes = &self.sound[best].candidate.changes;
        if !changes.is_empty() {
            text += "\n  These change with the size:";
        }
        text.extend(changes.iter().map(|change| format!("\n    {}", change_text(change))));
        text + "\n"
    }

    /// Sets the winner against the shader as written, or else against the slowest.
    fn explain(&self, ranking: &Ranking) -> String {
        let [best, others @ ..] = &ranking.scores[..] else { return String::new() };
        let written = others.iter().find(|score| self.is_as_written(score.candidate));
        let Some(other) = written.or(others.last()) else { return String::new() };
        if other.seconds < ALIKE * best.seconds {
            return format!("\n  {} is about as fast.", self.name(other.candidate));
        }
        let mut text = format!(
            "\n  It is {:.2}× as fast as {}.",
            other.seconds / best.seconds,
            self.name(other.candidate)
        );
        let invocations = |score: &Score| {
            Some(
                score.resident_workgroups?
                    * self.sound[score.candidate].workgroup_size.iter().product::<u32>(),
            )
        };
        if let Some((own, theirs)) =
            invocations(best).zip(invocations(other)).filter(|(own, theirs)| own > theirs)
        {
            let _ = write!(
                text,
                "\n  A multiprocessor holds {own} of its invocations, against {theirs}."
            );
        }
        let limit = |score: &Score| score.bottleneck.map(Bottleneck::description);
        match limit(best).zip(limit(other)) {
            Some((own, theirs)) if own != theirs => {
                text + &format!("\n  It is limited by {own}, and the other by {theirs}.")
            }
            Some((own, _)) => text + &format!("\n  Both are limited by {own}."),
            None => text,
        }
    }
}

fn more(count: usize) -> String {
    if count == 0 {
        String::new()
    } else {
        format!("  and {count} more, which --format json lists\n")
    }
}
