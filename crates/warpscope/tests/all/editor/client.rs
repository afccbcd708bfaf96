//! As much of an editor as the tests need.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Folder;

/// Only a server that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Editor<'a> {
    folder: &'a Folder,
    server: Child,
    messages: Receiver<Value>,
    /// Each open file's text.
    pub texts: HashMap<String, String>,
    /// The last diagnostics that were published for each URI, with their version.
    published: HashMap<String, Value>,
    /// For requests, and for versions of files.
    last_id: u64,
}

impl<'a> Editor<'a> {
    pub fn start(folder: &'a Folder) -> Self {
        Self::with_server(folder, &mut folder.command("lsp"))
    }

    pub fn with_server(folder: &'a Folder, command: &mut Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            let mut header = String::new();
            while output.read_line(&mut header).unwrap() > 0 {
                let length = header.trim().strip_prefix("Content-Length: ").unwrap();
                let mut body = vec![0; length.parse::<usize>().unwrap() + 2];
                output.read_exact(&mut body).unwrap();
                let _ = sender.send(serde_json::from_slice(&body).unwrap());
                header.clear();
            }
        });
        let (texts, published, last_id) = Default::default();
        let mut editor = Self { folder, server, messages, texts, published, last_id };
        editor.request("initialize", json!({ "capabilities": {} }));
        editor.notify("initialized", json!({}));
        editor
    }

    pub fn uri(&self, name: &str) -> String {
        format!("file://{}", self.folder.path(name).display())
    }

    pub fn send_raw(&mut self, body: &str) {
        let input = self.server.stdin.as_mut().unwrap();
        write!(input, "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send_raw(&json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string());
    }

    /// The whole response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let id = self.last_id;
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        self.send_raw(&request.to_string());
        std::iter::repeat_with(|| self.receive()).find(|message| message["id"] == id).unwrap()
    }

    pub fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(PATIENCE);
        let message = message.unwrap_or_else(|error| panic!("{error}: {:#?}", self.published));
        if message["method"] == "textDocument/publishDiagnostics" {
            let params = &message["params"];
            self.published.insert(params["uri"].as_str().unwrap().to_owned(), params.clone());
        }
        message
    }

    /// Opens or changes a file, without saving it.
    pub fn type_in(&mut self, name: &str, text: &str) {
        self.last_id += 1;
        let mut file = json!({ "uri": self.uri(name), "version": self.last_id });
        if self.texts.insert(name.to_owned(), text.to_owned()).is_some() {
            let params = json!({ "textDocument": file, "contentChanges": [{ "text": text }] });
            self.notify("textDocument/didChange", params);
        } else {
            (file["text"], file["languageId"]) = (text.into(), "glsl".into());
            self.notify("textDocument/didOpen", json!({ "textDocument": file }));
        }
    }

    /// Waits until a file's diagnostics, from after the last message to the server, pass a test.
    pub fn until(&mut self, name: &str, passes: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let uri = self.uri(name);
        loop {
            let params = &self.receive()["params"];
            let diagnostics = params["diagnostics"].as_array().filter(|_| params["uri"] == uri);
            if let Some(diagnostics) = diagnostics.filter(|all| passes(all)) {
                return diagnostics.clone();
            }
        }
    }

    /// Waits for a diagnostic with this code, and returns the first.
    pub fn finds(&mut self, name: &str, code: &str) -> Value {
        let has_code = |it: &Value| it["code"] == code;
        self.until(name, |all| all.iter().any(has_code)).into_iter().find(has_code).unwrap()
    }

    pub fn is_clean(&mut self, name: &str) {
        self.until(name, <[_]>::is_empty);
    }

    /// Asks about one line, which counts from 0.
    pub fn ask(&mut self, method: &str, name: &str, line: u64) -> Value {
        let at = json!({ "line": line, "character": 0 });
        let (file, range) = (json!({ "uri": self.uri(name) }), json!({ "start": at, "end": at }));
        let params = json!({ "textDocument": file, "position": at, "range": range });
        // The server does not hold an answer for long, and the tests' machine may be slow.
        for _ in 0..10 {
            let result = self.request(method, params.clone())["result"].take();
            if !result.is_null() && result != json!([]) {
                return result;
            }
        }
        Value::Null
    }

    /// Applies the fix that is offered at a diagnostic, and returns its title.
    pub fn fix(&mut self, name: &str, diagnostic: &Value) -> String {
        let line = diagnostic["range"]["start"]["line"].as_u64().unwrap();
        let action = self.ask("textDocument/codeAction", name, line)[0].take();
        let changes = action["edit"]["changes"].as_object().expect("there is a fix");
        for (name, mut text) in self.texts.clone() {
            let Some(edits) = changes.get(&self.uri(&name)) else { continue };
            let mut edits = edits.as_array().unwrap().clone();
            edits.sort_by_key(|edit| offset(&text, &edit["range"]["start"]));
            for edit in edits.iter().rev() {
                let [start, end] = ["start", "end"].map(|end| offset(&text, &edit["range"][end]));
                text.replace_range(start..end, edit["newText"].as_str().unwrap());
            }
            self.type_in(&name, &text);
        }
        action["title"].as_str().unwrap().to_owned()
    }

    /// The text that a diagnostic or a location covers.
    pub fn marked(&self, name: &str, at: &Value) -> &str {
        let text = &self.texts[name];
        &text[offset(text, &at["range"]["start"])..offset(text, &at["range"]["end"])]
    }

    pub fn quit(mut self) -> i32 {
        self.request("shutdown", Value::Null);
        self.notify("exit", Value::Null);
        self.server.wait().unwrap().code().unwrap()
    }
}

impl Drop for Editor<'_> {
    /// Waiting closes the server's input, which must end it.
    fn drop(&mut self) {
        self.server.wait().unwrap();
    }
}

fn offset(text: &str, position: &Value) -> usize {
    let [line, units] = ["line", "character"].map(|key| position[key].as_u64().unwrap() as usize);
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let before: Vec<_> = text[start..].encode_utf16().take(units).collect();
    start + String::from_utf16(&before).unwrap().len()
}
