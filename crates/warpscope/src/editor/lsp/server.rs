//! The server's loop: messages from the editor, updates from workers, and timers.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::diagnostics::unchecked;
use super::documents::{Document, Documents, Results, Run};
use super::messages::{Task, Update};
use super::requests::Question;
use super::spares::Spares;
use super::worker::Worker;
use crate::Error;
use crate::editor::{uri, wire};
use crate::session::{Result, identity};

/// The pause in typing after which a run starts.
const PAUSE: Duration = Duration::from_millis(40);
const MOST_WORKERS: usize = 4;
const WATCHED: &str = "**/*.{comp,glsl,wgsl,wesl,hlsl,hlsli,compute,cginc,slang,h,inc,spv,toml}";

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const REQUEST_CANCELLED: i32 = -32800;

/// How the server runs its workers.
pub struct Options {
    /// A program that calls [`super::work`], and its arguments.
    pub worker: Vec<OsString>,
    /// How long a worker may go without a result.
    pub timeout: Duration,
}

enum Event {
    /// `None` when the editor has left.
    Editor(io::Result<Option<Vec<u8>>>),
    /// `None` when the worker with this id has died.
    Worker(u64, Option<Update>),
}

/// A request whose answer a run is about to give.
struct Waiting {
    id: Value,
    question: Question,
    until: Instant,
}

struct Server {
    options: Options,
    events: Sender<Event>,
    /// The parameters of `initialize`.
    editor: Value,
    documents: Documents,
    waiting: Vec<Waiting>,
    spares: Spares,
    /// For workers, and for requests to the editor.
    last_id: u64,
    is_shut_down: bool,
}

/// Serves on standard input and output, and returns the exit code that the protocol asks for.
pub fn serve(options: Options) -> Result<u8> {
    let (events, received) = mpsc::channel();
    let from_editor = events.clone();
    thread::spawn(move || {
        let mut is_open = true;
        while is_open {
            let message = wire::read(&mut io::stdin().lock());
            is_open = matches!(message, Ok(Some(_)));
            is_open &= from_editor.send(Event::Editor(message)).is_ok();
        }
    });
    let (editor, documents, waiting, spares, last_id, is_shut_down) = Default::default();
    let mut server =
        Server { options, events, editor, documents, waiting, spares, last_id, is_shut_down };
    loop {
        let until = server.next_timer().map(|at| at.saturating_duration_since(Instant::now()));
        match received.recv_timeout(until.unwrap_or(Duration::MAX)) {
            Ok(Event::Editor(Ok(Some(body)))) => match serde_json::from_slice::<Value>(&body) {
                Ok(message) if message["method"] == "exit" => break,
                Ok(message) => server.hear_editor(&message),
                Err(error) => refuse(&Value::Null, PARSE_ERROR, &error.to_string()),
            },
            Ok(Event::Editor(Ok(None))) => break,
            Ok(Event::Editor(Err(error))) => {
                return Err(Error::bad_input(format!("standard input: {error}")));
            }
            Ok(Event::Worker(id, update)) => server.hear_worker(id, update),
            Err(_) => {}
        }
        server.advance_runs();
        server.answer_waiting(|_| false);
    }
    Ok(u8::from(!server.is_shut_down))
}

fn respond(id: &Value, result: Value) {
    wire::send(&json!({ "jsonrpc": "2.0", "id": id, "result": result }));
}

fn refuse(id: &Value, code: i32, message: &str) {
    let error = json!({ "code": code, "message": message });
    wire::send(&json!({ "jsonrpc": "2.0", "id": id, "error": error }));
}

fn introduction() -> Value {
    json!({
        "serverInfo": { "name": "warpscope", "version": env!("CARGO_PKG_VERSION") },
        "capabilities": {
            // 1 asks for the whole text at each change.
            "textDocumentSync": { "openClose": true, "change": 1, "save": true },
            "hoverProvider": true,
            "inlayHintProvider": true,
            "codeActionProvider": { "codeActionKinds": ["quickfix"] },
        },
    })
}

impl Server {
    fn hear_editor(&mut self, message: &Value) {
        let params = &message["params"];
        match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => self.hear_request(id, method, params),
            (Some(method), None) => self.hear_notification(method, params).unwrap_or_default(),
            // The answers to the server's own requests hold nothing.
            (None, _) => {}
        }
    }

    fn hear_request(&mut self, id: &Value, method: &str, params: &Value) {
        match method {
            _ if self.is_shut_down => refuse(id, INVALID_REQUEST, "the server has shut down"),
            "initialize" => {
                self.editor = params.clone();
                respond(id, introduction());
            }
            "shutdown" => {
                (self.documents, self.spares) = Default::default();
                self.is_shut_down = true;
                self.answer_waiting(|_| true);
                respond(id, Value::Null);
            }
            _ => match Question::parse(method, params) {
                Some(Ok(question)) => {
                    let until = Instant::now() + question.patience();
                    self.waiting.push(Waiting { id: id.clone(), question, until });
                }
                Some(Err(error)) => refuse(id, INVALID_PARAMS, &error.to_string()),
                None => refuse(id, METHOD_NOT_FOUND, &format!("there is no method `{method}`")),
            },
        }
    }

    /// `None` if it was malformed. A notification has no answer in which to say so.
    fn hear_notification(&mut self, method: &str, params: &Value) -> Option<()> {
        let named = &params["textDocument"];
        let (uri, version) = (named["uri"].as_str(), named["version"].as_i64());
        match method {
            "initialized" if self.editor_has("didChangeWatchedFiles", "dynamicRegistration") => {
                let registration = json!({
                    "id": "files",
                    "method": "workspace/didChangeWatchedFiles",
                    "registerOptions": { "watchers": [{ "globPattern": WATCHED }] },
                });
                let params = json!({ "registrations": [registration] });
                self.ask(json!({ "method": "client/registerCapability", "params": params }));
            }
            "textDocument/didOpen" => {
                let language = named["languageId"].as_str().unwrap_or_default();
                let text = named["text"].as_str()?.to_owned();
                let document = Document::new(uri?.to_owned(), language, text, version);
                let path = document.file.path.clone();
                self.documents.0.insert(uri?.to_owned(), document);
                self.invalidate(&path, Duration::ZERO);
            }
            "textDocument/didChange" => {
                let document = self.documents.0.get_mut(uri?)?;
                let text = params["contentChanges"].as_array()?.last()?["text"].as_str()?;
                (document.file.text, document.version) = (text.to_owned(), version);
                let path = document.file.path.clone();
                self.invalidate(&path, PAUSE);
                self.answer_waiting(|question| Some(&question.uri[..]) == uri);
            }
            // Saving is how the user asks for a run on new data files, or with a new compiler.
            "textDocument/didSave" => {
                let document = self.documents.0.get(uri?).filter(|it| it.is_finished())?;
                self.invalidate(&document.file.path.clone(), PAUSE);
            }
            "textDocument/didClose" => {
                let path = self.documents.close(uri?)?;
                self.invalidate(&path, PAUSE);
            }
            "workspace/didChangeWatchedFiles" => {
                let changes = params["changes"].as_array()?.iter();
                for path in changes.filter_map(|change| uri::to_path(change["uri"].as_str()?)) {
                    if self.documents.0.values().all(|open| open.file.path != path) {
                        self.invalidate(&path, PAUSE);
                    }
                }
            }
            "$/cancelRequest" => {
                let at = self.waiting.iter().position(|waiting| waiting.id == params["id"])?;
                refuse(&self.waiting.remove(at).id, REQUEST_CANCELLED, "it was cancelled");
            }
            _ => {}
        }
        Some(())
    }

    fn editor_has(&self, feature: &str, ability: &str) -> bool {
        self.editor["capabilities"]["workspace"][feature][ability] == true
    }

    fn ask(&mut self, mut request: Value) {
        self.last_id += 1;
        (request["jsonrpc"], request["id"]) = ("2.0".into(), self.last_id.into());
        wire::send(&request);
    }

    /// Drops the runs and results that a change to this file makes stale.
    fn invalidate(&mut self, path: &Path, delay: Duration) {
        let (changed, at) = (identity(path), Instant::now() + delay);
        for document in self.documents.0.values_mut().filter(|it| it.depends_on(&changed)) {
            let due = Run::Due { at, is_urgent: document.file.path == path };
            if let Run::Running { worker, .. } = std::mem::replace(&mut document.run, due) {
                self.spares.add_stale(worker);
            }
            document.results = Results::default();
        }
    }

    fn next_timer(&self) -> Option<Instant> {
        let has_room = self.has_room();
        let runs = self.documents.0.values().filter_map(|document| match document.run {
            Run::Due { at, is_urgent } => (is_urgent || has_room).then_some(at),
            Run::Running { deadline, .. } => Some(deadline),
            Run::Finished => None,
        });
        let answers = self.waiting.iter().map(|waiting| waiting.until);
        runs.chain(answers).chain(self.spares.deadline()).min()
    }

    fn has_room(&self) -> bool {
        let running = self.documents.0.values().filter(|it| matches!(it.run, Run::Running { .. }));
        running.count() < MOST_WORKERS
    }

    fn advance_runs(&mut self) {
        let now = Instant::now();
        self.spares.expire(now);
        for uri in self.documents.0.keys().cloned().collect::<Vec<_>>() {
            match self.documents.0[&uri].run {
                Run::Due { at, is_urgent } if at <= now && (is_urgent || self.has_room()) => {
                    if let Err(error) = self.start(&uri) {
                        self.give_up(&uri, &format!("warpscope cannot start itself: {error}"));
                    }
                }
                Run::Running { deadline, .. } if deadline <= now => {
                    let cause = format!(
                        "compiling or running it took more than {} s\nhelp: run `warpscope check` \
                         on it, or start the server with a longer `--timeout`",
                        self.options.timeout.as_secs()
                    );
                    self.give_up(&uri, &cause);
                }
                _ => {}
            }
        }
    }

    fn start(&mut self, uri: &str) -> io::Result<()> {
        let mut worker = match self.spares.take() {
            Some(worker) => worker,
            None => {
                self.last_id += 1;
                let (id, events) = (self.last_id, self.events.clone());
                let heard = move |update| drop(events.send(Event::Worker(id, update)));
                Worker::start(id, &self.options.worker, heard)?
            }
        };
        let open = self.documents.0.values().map(|document| document.file.clone()).collect();
        if let Some(document) = self.documents.0.get_mut(uri) {
            worker.assign(&Task { path: document.file.path.clone(), open })?;
            document.run = Run::Running { worker, deadline: Instant::now() + self.options.timeout };
        }
        Ok(())
    }

    /// Ends a run. Once it has given its verdict, only hints and fixes are lost.
    fn give_up(&mut self, uri: &str, cause: &str) {
        let Some(document) = self.documents.0.get_mut(uri) else { return };
        document.run = Run::Finished;
        if !std::mem::replace(&mut document.results.is_checked, true) {
            document.results.diagnostics.push((uri.to_owned(), unchecked(cause)));
            self.documents.publish(uri);
        }
    }

    /// What a stale run still had in its pipe matches no document, and is dropped.
    fn hear_worker(&mut self, id: u64, update: Option<Update>) {
        self.spares.hear(id, update.as_ref());
        let mut documents = self.documents.0.values_mut();
        let is_its = |run: &Run| matches!(run, Run::Running { worker, .. } if worker.id == id);
        let Some(Document { file, run, results, reads, .. }) = documents.find(|it| is_its(&it.run))
        else {
            return;
        };
        if let Run::Running { deadline, .. } = run {
            *deadline = Instant::now() + self.options.timeout;
        }
        let uri = file.uri.clone();
        match update {
            Some(Update::Compiled(files)) => *reads = files,
            Some(Update::Early(_)) if results.is_checked => {}
            Some(Update::Early(diagnostics)) => {
                results.diagnostics = diagnostics;
                self.documents.publish_early(&uri);
            }
            Some(Update::Checked(diagnostics, witnesses)) => {
                results.witnesses = witnesses;
                (results.diagnostics, results.is_checked) = (diagnostics, true);
                self.documents.publish(&uri);
            }
            Some(Update::Hints(hints)) => {
                results.hints = Some(hints);
                if self.editor_has("inlayHint", "refreshSupport") {
                    self.ask(json!({ "method": "workspace/inlayHint/refresh" }));
                }
            }
            Some(Update::Fix(fix)) => results.fixes.push(fix),
            Some(Update::Done) | None => {
                let Run::Running { worker, .. } = std::mem::replace(run, Run::Finished) else {
                    return;
                };
                match update {
                    Some(_) => self.spares.add_idle(worker),
                    None => {
                        let cause = format!("warpscope died on it ({})", worker.cause_of_death());
                        self.give_up(&uri, &cause);
                    }
                }
            }
        }
    }

    fn answer_waiting(&mut self, is_forced: impl Fn(&Question) -> bool) {
        let now = Instant::now();
        let debug_command = self.editor["initializationOptions"]["debugCommand"].as_str();
        self.waiting.retain(|Waiting { id, question, until }| {
            let is_due = is_forced(question) || *until <= now || question.is_ready(&self.documents);
            if is_due {
                respond(id, question.answer(&self.documents, debug_command));
            }
            !is_due
        });
    }
}
