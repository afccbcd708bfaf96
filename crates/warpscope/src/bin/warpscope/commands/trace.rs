//! `warpscope trace`

use std::fmt::Write;
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use serde::{Serialize, Serializer};
use warpscope::session::debug::{
    self, Access, Cut, Datum, Debugger, History, InvocationPath, PathStep, Start, Writer, triple,
};
use warpscope::session::{Choices, Result};
use warpscope_report::{exit, printable};

use super::debug::statement_text;
use crate::flags::{EngineFlags, InputFlags, parse_id};
use crate::output::{self, PlainFormat};

/// Values go beside a statement that is no longer than this.
const STATEMENT_WIDTH: usize = 56;

#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true).multiple(true))]
pub struct Arguments {
    /// A shader (GLSL, WGSL, HLSL, Slang or SPIR-V), a job (.toml) or a test script
    input: PathBuf,
    /// Show the path of the invocation with this global id; with --element, its workgroup is the
    /// one whose shared memory is meant
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_id, group = "subject")]
    invocation: Option<[u32; 3]>,
    /// Show who stored to an element of a buffer, an image or shared memory, and from what
    #[arg(long, value_name = "B[3]", group = "subject")]
    element: Option<String>,
    /// The dispatch that the invocation and the names belong to, counted from 1 [default: the first]
    #[arg(long, value_name = "N")]
    dispatch: Option<usize>,
    /// The most steps or stores to show
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    limit: usize,
    /// The form of the answer
    #[arg(long, value_enum, default_value_t)]
    format: PlainFormat,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let &Arguments { dispatch, invocation, limit, format, .. } = arguments;
    let setup = Choices { progress: None, ..arguments.engine.choices() }.settle()?;
    let start = Start { dispatch, invocation, finding: None };
    let (mut debugger, _) =
        debug::open(&arguments.input, &arguments.inputs.to_inputs(), &setup, &start)?;
    let cut = if let Some(element) = &arguments.element {
        let history = debugger.history(element, limit)?;
        match format {
            PlainFormat::Text => output::print(&printable(&history_text(element, &history)))?,
            PlainFormat::Json => output::print_versioned(&JsonHistory::new(element, &history))?,
        }
        history.last.err()
    } else {
        let path = debugger.path(limit)?;
        match format {
            PlainFormat::Text => output::print(&printable(&path_text(&debugger, &path)))?,
            PlainFormat::Json => output::print_versioned(&JsonPath::new(&debugger, &path))?,
        }
        path.cut
    };
    Ok(if cut.is_some() { exit::INCOMPLETE } else { exit::CLEAN })
}

fn cut_text(cut: &Cut) -> String {
    match cut {
        Cut::Limit => "there are more; raise `--limit` to see them".to_owned(),
        Cut::Incomplete(cause) => cause.clone(),
    }
}

fn access_text(Access { element, value, is_out_of_bounds }: &Access) -> String {
    format!("{element} = {value}{}", if *is_out_of_bounds { " (out of bounds)" } else { "" })
}

fn named(values: &[(String, Datum)]) -> impl Iterator<Item = String> {
    values.iter().map(|(name, value)| format!("{name} = {value}"))
}

fn path_text(debugger: &Debugger, path: &InvocationPath) -> String {
    let invocation = debugger.invocation();
    let mut text = format!(
        "invocation {}, which is {} of workgroup {}, in {}\nline  lanes\n",
        triple(invocation.global_id),
        triple(invocation.local_id),
        triple(invocation.workgroup_id),
        debugger.dispatch().label,
    );
    let statement = |step: &PathStep| {
        let opcode = step.frame.instruction.as_ref().and_then(|it| it.split(' ').next());
        let opcode = opcode.map_or(String::new(), |opcode| format!("{opcode}: "));
        "  ".repeat(step.depth) + &opcode + &statement_text(&step.frame.span)
    };
    let widths = path.steps.iter().map(|step| statement(step).chars().count());
    let width = widths.filter(|&width| width <= STATEMENT_WIDTH).max().unwrap_or(0);
    let mut file = path.steps.first().map(|step| &step.frame.span.file.path);
    for step in &path.steps {
        let span = &step.frame.span;
        if file.replace(&span.file.path) != Some(&span.file.path) {
            let _ = writeln!(text, "in {}:", span.file.path);
        }
        let results: Vec<_> =
            named(&step.values).chain(step.stores.iter().map(access_text)).collect();
        let loads: Vec<_> = step.loads.iter().map(access_text).collect();
        let loads =
            if loads.is_empty() { String::new() } else { format!("read {}", loads.join(", ")) };
        let values = [results.join(", "), loads].join("; ");
        let line = format!(
            "{:>4}  {:>5}  {:<width$}  {}",
            span.line,
            step.active,
            statement(step),
            values.trim_matches([';', ' '])
        );
        let _ = writeln!(text, "{}", line.trim_end());
    }
    text + &path.cut.as_ref().map_or(String::new(), |cut| cut_text(cut) + "\n")
}

fn history_text(element: &str, History { initial, writers, last }: &History) -> String {
    let mut text = format!("{element} starts as {initial}\n");
    for Writer { step, store, access, .. } in writers {
        let Some(store) = store else {
            let _ = writeln!(text, "{}, written by {step}", access_text(access));
            continue;
        };
        let (span, id) = (&store.frame.span, triple(store.invocation.global_id));
        let _ = writeln!(
            text,
            "{}, stored by invocation {id} of dispatch {}",
            access_text(access),
            store.dispatch
        );
        let _ = writeln!(text, "  at {}:{}: {}", span.file.path, span.line, statement_text(span));
        let sources: Vec<_> =
            named(&store.operands).chain(store.loads.iter().map(access_text)).collect();
        if !sources.is_empty() {
            let _ = writeln!(text, "  from {}", sources.join(", "));
        }
    }
    text + &match last {
        Ok(_) if writers.is_empty() => "nothing stores to it\n".to_owned(),
        Ok(last) => format!("{element} ends as {last}\n"),
        Err(cut) => cut_text(cut) + "\n",
    }
}

/// An object whose keys keep their order.
struct Named<'a>(&'a [(String, Datum)]);

impl Serialize for Named<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

#[derive(Serialize)]
struct JsonAccess<'a> {
    element: &'a str,
    value: &'a Datum,
    out_of_bounds: bool,
}

fn json_accesses(all: &[Access]) -> Vec<JsonAccess<'_>> {
    all.iter()
        .map(|it| JsonAccess {
            element: &it.element,
            value: &it.value,
            out_of_bounds: it.is_out_of_bounds,
        })
        .collect()
}

#[derive(Serialize)]
struct JsonPath<'a> {
    dispatch: usize,
    global_id: [u32; 3],
    workgroup_id: [u32; 3],
    local_id: [u32; 3],
    steps: Vec<JsonStep<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    incomplete: Option<String>,
}

#[derive(Serialize)]
struct JsonStep<'a> {
    file: &'a str,
    line: u32,
    column: u32,
    function: &'a str,
    depth: usize,
    statement: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    instruction: Option<&'a str>,
    active_lanes: u32,
    values: Named<'a>,
    loads: Vec<JsonAccess<'a>>,
    stores: Vec<JsonAccess<'a>>,
}

impl<'a> JsonPath<'a> {
    fn new(debugger: &Debugger, path: &'a InvocationPath) -> Self {
        let step = |step: &'a PathStep| JsonStep {
            file: &step.frame.span.file.path,
            line: step.frame.span.line,
            column: step.frame.span.column,
            function: &step.frame.function,
            depth: step.depth,
            statement: statement_text(&step.frame.span),
            instruction: step.frame.instruction.as_deref(),
            active_lanes: step.active,
            values: Named(&step.values),
            loads: json_accesses(&step.loads),
            stores: json_accesses(&step.stores),
        };
        let invocation = debugger.invocation();
        Self {
            dispatch: debugger.dispatch().number,
            global_id: invocation.global_id,
            workgroup_id: invocation.workgroup_id,
            local_id: invocation.local_id,
            steps: path.steps.iter().map(step).collect(),
            incomplete: path.cut.as_ref().map(cut_text),
        }
    }
}

#[derive(Serialize)]
struct JsonHistory<'a> {
    element: &'a str,
    initial: &'a Datum,
    writers: Vec<JsonWriter<'a>>,
    #[serde(rename = "final", skip_serializing_if = "Option::is_none")]
    last: Option<&'a Datum>,
    #[serde(skip_serializing_if = "Option::is_none")]
    incomplete: Option<String>,
}

/// A transfer has its place in the job, and no invocation.
#[derive(Serialize)]
struct JsonWriter<'a> {
    step: &'a str,
    dispatch: Option<usize>,
    file: Option<&'a str>,
    line: Option<u32>,
    global_id: Option<[u32; 3]>,
    element: &'a str,
    value: &'a Datum,
    variables: Named<'a>,
    loads: Vec<JsonAccess<'a>>,
}

impl<'a> JsonHistory<'a> {
    fn new(element: &'a str, History { initial, writers, last }: &'a History) -> Self {
        let writer = |writer: &'a Writer| {
            let store = writer.store.as_ref();
            let place = store.map(|it| (&it.frame.span.file.path, it.frame.span.line));
            let place = place.or(writer.place.as_ref().map(|(file, line)| (file, *line)));
            JsonWriter {
                step: &writer.step,
                dispatch: store.map(|it| it.dispatch),
                file: place.map(|(file, _)| file.as_str()),
                line: place.map(|(_, line)| line),
                global_id: store.map(|it| it.invocation.global_id),
                element: &writer.access.element,
                value: &writer.access.value,
                variables: Named(store.map_or(&[], |it| &it.operands)),
                loads: json_accesses(store.map_or(&[], |it| &it.loads)),
            }
        };
        let (writers, incomplete) =
            (writers.iter().map(writer).collect(), last.as_ref().err().map(cut_text));
        Self { element, initial, writers, last: last.as_ref().ok(), incomplete }
    }
}
