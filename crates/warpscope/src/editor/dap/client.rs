//! The connection to the editor. A thread reads it, so that a long run can be paused or left.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Answer;
use crate::editor::wire;

/// The id of the only thread.
pub const THREAD: u32 = 1;

/// How long work may go on after the editor has left.
const GRACE: Duration = Duration::from_millis(1500);

#[derive(Clone, Deserialize)]
pub struct Request {
    seq: i64,
    pub command: String,
    #[serde(default)]
    pub arguments: Value,
}

#[derive(Default)]
pub struct Client {
    last_seq: Mutex<i64>,
    thread_name: Mutex<Option<String>>,
    /// Helix 25.07 selects no thread at a session's first stop, and then cannot step.
    pub misses_next_stop: AtomicBool,
    pub interrupter: OnceLock<Arc<AtomicBool>>,
}

impl Client {
    pub fn listen() -> (Arc<Self>, Receiver<io::Result<Request>>) {
        let (client, (sender, requests)) = (Arc::<Self>::default(), mpsc::channel());
        let reader = client.clone();
        thread::spawn(move || {
            let farewell = reader.forward(sender);
            // The process usually ends meanwhile. If not, it is in a compiler or a long run.
            thread::sleep(GRACE);
            farewell.iter().for_each(|request| reader.respond(request, Ok(Value::Null)));
            std::process::exit(0);
        });
        (client, requests)
    }

    /// Returns when the editor leaves, with its `disconnect` if it sent one.
    fn forward(&self, sender: Sender<io::Result<Request>>) -> Option<Request> {
        loop {
            let body = wire::read(&mut io::stdin().lock()).transpose()?;
            let request = match body.and_then(|body| Ok(serde_json::from_slice::<Request>(&body)?))
            {
                Ok(request) => request,
                Err(error) => return sender.send(Err(error)).ok().and(None),
            };
            match &request.command[..] {
                // Editors need a thread before they can pause it.
                "threads" => {
                    self.respond(&request, Ok(self.threads()));
                    continue;
                }
                "pause" => self.interrupt(true),
                "disconnect" => return sender.send(Ok(request.clone())).ok().and(Some(request)),
                _ => {}
            }
            sender.send(Ok(request)).ok()?;
        }
    }

    pub fn interrupt(&self, is_wanted: bool) {
        self.interrupter.get().inspect(|flag| flag.store(is_wanted, Ordering::Relaxed));
    }

    pub fn stopped(&self, body: Value) {
        if self.misses_next_stop.swap(false, Ordering::Relaxed) {
            self.event("stopped", body.clone());
        }
        self.event("stopped", body);
    }

    pub fn name_thread(&self, name: String) {
        *lock(&self.thread_name) = Some(name);
    }

    fn threads(&self) -> Value {
        let name = lock(&self.thread_name).clone().unwrap_or_else(|| "invocation".to_owned());
        json!({ "threads": [{ "id": THREAD, "name": name }] })
    }

    pub fn respond(&self, request: &Request, answer: Answer) {
        let mut response = json!({
            "type": "response",
            "request_seq": request.seq,
            "command": request.command,
            "success": answer.is_ok(),
        });
        let body = answer.unwrap_or_else(|error| {
            response["message"] = error.to_string().into();
            // Editors show these failures in place. The text is a variable, since braces in a
            // format would be taken for one.
            let is_in_place = ["evaluate", "workgroup"].contains(&&request.command[..]);
            let variables = json!({ "_text": error.to_string() });
            json!({ "error": {
                "id": 1, "format": "{_text}", "variables": variables, "showUser": !is_in_place,
            }})
        });
        self.send(response, body);
    }

    pub fn event(&self, event: &str, body: Value) {
        self.send(json!({ "type": "event", "event": event }), body);
    }

    pub fn print(&self, text: &str) {
        let output = format!("{}\n", text.trim_end());
        self.event("output", json!({ "category": "console", "output": output }));
    }

    fn send(&self, mut message: Value, body: Value) {
        let mut seq = lock(&self.last_seq);
        *seq += 1;
        message["seq"] = (*seq).into();
        if !body.is_null() {
            message["body"] = body;
        }
        wire::send(&message);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
