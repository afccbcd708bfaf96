//! TOML text to a [`Document`], with the line of each table.

use std::path::Path;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use warpscope_shader::reworded;

use super::{Action, Declared, Document, Literal, Place, Step, Submission, VERSION};
use crate::error::{Context, Error, Result, refuse, unknown};
use crate::{Fill, Series};

const KEYS: [&str; 8] =
    ["version", "api", "shaders", "buffers", "images", "samplers", "fills", "steps"];

const COMMANDS: [&str; 14] = [
    "dispatch", "barrier", "copy", "fill", "write", "read", "draw", "sync", "fence", "wait",
    "signal", "queue", "layout", "repeat",
];

type Node<'a> = Spanned<DeValue<'a>>;

struct Parser {
    file: String,
    line_ends: Vec<usize>,
}

pub(crate) fn parse(path: &Path, text: &str) -> Result<Document> {
    let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
    let parser = Parser { file: path.display().to_string(), line_ends };
    let mut root = DeTable::parse(text).map_err(|error| parser.toml_error(&error, 0))?.into_inner();
    if let Some(node) = root.remove("version") {
        let place = parser.place(node.span().start);
        let version: u32 = parser.typed(node)?;
        if version != VERSION {
            refuse!("{place}: this warpscope reads jobs of version {VERSION}, not {version}");
        }
    }
    if let Some(key) = root.keys().find(|key| !KEYS.contains(&key.get_ref().as_ref())) {
        return Err(unknown("key", key.get_ref(), KEYS)).within(parser.place(key.span().start));
    }
    let document = Document {
        folder: path.parent().unwrap_or(Path::new("")).to_owned(),
        api: root.remove("api").map(|node| parser.typed(node)).transpose()?,
        shaders: parser.declarations(&mut root, "shaders")?,
        buffers: parser.declarations(&mut root, "buffers")?,
        images: parser.declarations(&mut root, "images")?,
        samplers: parser.declarations(&mut root, "samplers")?,
        fills: parser.fills(root.remove("fills"))?,
        steps: parser.steps(root.remove("steps"), "", 0)?,
    };
    let mut names: Vec<_> = document.resource_names().collect();
    names.sort_unstable();
    if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
        refuse!("{}: two resources are named `{}`", parser.file, pair[0]);
    }
    Ok(document)
}

impl Parser {
    fn place(&self, byte: usize) -> Place {
        let line = self.line_ends.partition_point(|end| *end < byte) + 1;
        Place { source: self.file.clone(), line: Some(line as u32) }
    }

    fn toml_error(&self, error: &toml::de::Error, fallback: usize) -> Error {
        let place = self.place(error.span().map_or(fallback, |span| span.start));
        Error::Invalid(format!("{place}: {}", reworded(error.message())))
    }

    fn typed<T: DeserializeOwned>(&self, node: Node<'_>) -> Result<T> {
        let start = node.span().start;
        T::deserialize(node.into_deserializer()).map_err(|error| self.toml_error(&error, start))
    }

    /// In the order of the file.
    fn declarations<T: DeserializeOwned>(
        &self,
        root: &mut DeTable<'_>,
        key: &str,
    ) -> Result<Vec<Declared<T>>> {
        let Some(node) = root.remove(key) else { return Ok(Vec::new()) };
        let place = self.place(node.span().start);
        let mut entries: Vec<_> = match node.into_inner() {
            DeValue::Table(table) if table.values().all(|node| node.get_ref().is_table()) => {
                table.into_iter().collect()
            }
            _ => refuse!("{place}: write each of the {key} as a table, `[{key}.NAME]`"),
        };
        entries.sort_by_key(|(name, _)| name.span().start);
        let declared = entries.into_iter().map(|(name, node)| {
            let place = self.place(name.span().start);
            let name = name.into_inner().into_owned();
            Ok(Declared { name, place, implicit: false, keys: self.typed(node)? })
        });
        declared.collect()
    }

    /// In the order of the file.
    fn fills(&self, node: Option<Node<'_>>) -> Result<Vec<(Place, Fill)>> {
        let Some(node) = node else { return Ok(Vec::new()) };
        let place = self.place(node.span().start);
        let DeValue::Table(table) = node.into_inner() else {
            refuse!("{place}: write the fills as a table, `[fills]`");
        };
        let mut entries: Vec<_> = table.into_iter().collect();
        entries.sort_by_key(|(path, _)| path.span().start);
        let fills = entries.into_iter().map(|(path, node)| {
            let place = self.place(path.span().start);
            let series =
                self.typed::<Literal>(node)?.to_string().parse::<Series>().within(&place)?;
            Ok((place, Fill { path: path.into_inner().into_owned(), series }))
        });
        fills.collect()
    }

    fn steps(&self, node: Option<Node<'_>>, outer: &str, owner: usize) -> Result<Vec<Step>> {
        let place = self.place(node.as_ref().map_or(owner, |node| node.span().start));
        let list = match node.map(Spanned::into_inner) {
            Some(DeValue::Array(list)) if !list.is_empty() => list,
            _ if outer.is_empty() => refuse!("{place}: a job needs steps, each under `[[steps]]`"),
            _ => refuse!("{place}: a repeat needs steps, each under `[[steps.steps]]`"),
        };
        let numbered = list.into_iter().zip(1..);
        numbered.map(|(node, number)| self.step(node, &format!("{outer}{number}"))).collect()
    }

    fn step(&self, node: Node<'_>, number: &str) -> Result<Step> {
        let span = node.span();
        let DeValue::Table(mut table) = node.into_inner() else {
            refuse!("{}: a step must be a table", self.place(span.start));
        };
        let (command, start) = command_of(&table).within(self.place(span.start))?;
        let place = self.place(start);
        let label = table.remove("label").map(|node| self.typed(node)).transpose()?;
        let inner = if command == "repeat" { table.remove("steps") } else { None };
        if let Some(DeValue::Table(bind)) = table.get_mut("bind").map(Spanned::get_mut) {
            join_dotted_numbers(bind);
        }
        let node = Spanned::new(span, DeValue::Table(table));
        let action = match command {
            "dispatch" => Action::Dispatch(self.typed(node)?),
            "barrier" => Action::Barrier(self.typed(node)?),
            "copy" => Action::Copy(self.typed(node)?),
            "fill" => Action::Fill(self.typed(node)?),
            "write" => Action::Write(self.typed(node)?),
            "read" => Action::Read(self.typed(node)?),
            "draw" => Action::Draw(self.typed(node)?),
            "sync" => Action::Sync(self.typed(node)?),
            "fence" => Action::Fence(self.typed(node)?),
            "signal" => Action::Signal(self.typed(node)?),
            "wait" => Action::Wait(self.typed(node)?),
            "queue" => Action::Queue(self.typed(node)?),
            "layout" => Action::Layout(self.typed(node)?),
            _ => {
                let keys = self.typed(node)?;
                let steps = self.steps(inner, &format!("{number}."), start)?;
                Action::Repeat(super::RepeatStep { steps, ..keys })
            }
        };
        let label =
            label.unwrap_or_else(|| format!("step {number} ({})", summary(command, &action)));
        Ok(Step { place, label, action })
    }
}

/// The one key that names a command, and where it stands.
fn command_of(step: &DeTable<'_>) -> Result<(&'static str, usize)> {
    let mut commands = step.keys().filter_map(|key| {
        Some((COMMANDS.into_iter().find(|command| key.get_ref() == command)?, key.span().start))
    });
    match (commands.next(), commands.next()) {
        (Some(only), None) => Ok(only),
        (Some((one, _)), Some((other, _))) => {
            refuse!("this step has both `{one}` and `{other}`; start each with its own `[[steps]]`")
        }
        (None, _) => match step.keys().min_by_key(|key| key.span().start) {
            Some(first) => Err(unknown("command", first.get_ref(), COMMANDS)),
            None => refuse!("this step is empty; it needs one of {}", COMMANDS.join(", ")),
        },
    }
}

/// TOML reads the key of `0.1 = "x"` as a table in a table, where its writer means set and binding.
fn join_dotted_numbers(bind: &mut DeTable<'_>) {
    let is_number = |key: &str| key.parse::<u32>().is_ok();
    for (set, node) in std::mem::take(bind) {
        match node.get_ref() {
            DeValue::Table(inner)
                if is_number(set.get_ref()) && inner.keys().all(|key| is_number(key.get_ref())) =>
            {
                for (binding, target) in inner {
                    let key = format!("{}.{}", set.get_ref(), binding.get_ref());
                    bind.insert(Spanned::new(binding.span(), key.into()), target.clone());
                }
            }
            _ => drop(bind.insert(set, node)),
        }
    }
}

fn summary(command: &str, action: &Action) -> String {
    let object = match action {
        Action::Dispatch(step) => &step.dispatch,
        Action::Copy(step) => {
            return format!("copy `{}` to `{}`", step.copy.name(), step.to.name());
        }
        Action::Fill(step) => step.fill.name(),
        Action::Write(step) => step.write.name(),
        Action::Read(step) => step.read.name(),
        Action::Fence(step) => &step.fence,
        Action::Signal(step) => &step.signal,
        Action::Wait(step) => &step.wait,
        Action::Queue(step) => &step.queue,
        Action::Layout(step) => step.layout.name(),
        Action::Sync(step) if matches!(step.sync, Submission::Flush) => return "flush".to_owned(),
        Action::Sync(_) => return "finish".to_owned(),
        Action::Barrier(_) | Action::Draw(_) | Action::Repeat(_) => return command.to_owned(),
    };
    format!("{command} `{object}`")
}
