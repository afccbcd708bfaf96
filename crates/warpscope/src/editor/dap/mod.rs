//! The debug adapter: the Debug Adapter Protocol's requests, as calls of the [`Debugger`].
//!
//! The editor sees one thread, which is the chosen invocation. The adapter's own requests show the
//! rest of the workgroup and choose another, and the debug console takes the prompt's commands.

mod adapter;
mod breakpoints;
mod client;
mod early;
mod launch;
mod sources;
mod variables;
mod workgroup;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use warpscope_job::Inputs;

use self::adapter::Adapter;
use self::client::{Client, Request};
use self::early::Early;
use self::launch::Launch;
use crate::Error;
use crate::session::debug::{Debugger, Stop};
use crate::session::{Result, Setup};

/// Breakpoints bind at once only after `launch`, which most clients send straight after
/// `initialize`. So `initialized`, which asks for them, waits this long for it.
const LAUNCH_WAIT: Duration = Duration::from_millis(250);

/// What the adapter takes from the command line's debugger, so that both accept the same words.
pub trait Prompt {
    /// What the arguments that would follow `warpscope debug` say of the shader and the device.
    fn parse(&self, arguments: &[String]) -> Result<(Inputs, Setup)>;

    /// Opens a debugger with such arguments.
    fn open(&self, arguments: &[String]) -> Result<(Debugger, Stop)>;

    /// Runs a line in one frame of the call stack. `None` if it is no command.
    fn execute(&self, debugger: &mut Debugger, line: &str, frame: usize) -> Option<Result<Reply>>;
}

/// What a command printed, and where it stopped if it moved.
pub type Reply = (String, Option<Stop>);

/// A response's body, or the message of a failure.
type Answer<T = Value> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Serves one debugging session on standard input and output.
pub fn serve(prompt: &dyn Prompt) -> Result<()> {
    let (client, requests) = Client::listen();
    let mut adapter: Option<Adapter> = None;
    let mut origin = sources::Origin::default();
    let (mut early, mut owes_initialized) = (Early::default(), false);
    loop {
        let request =
            match requests.recv_timeout(if owes_initialized { LAUNCH_WAIT } else { Duration::MAX })
            {
                Ok(request) => request,
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    client.event("initialized", Value::Null);
                    owes_initialized = false;
                    continue;
                }
            };
        let request = request.map_err(|why| Error::bad_input(format!("standard input: {why}")))?;
        match (&request.command[..], &mut adapter) {
            ("initialize", _) => {
                client.misses_next_stop.store(request.arguments["clientID"] == "hx", Relaxed);
                origin = sources::Origin::of_client(&request.arguments);
                client.respond(&request, Ok(adapter::capabilities()));
                owes_initialized = true;
            }
            ("launch", None) => {
                let launched = Launch::start(&request, prompt, &client);
                match launched.map(|launch| Adapter::new(launch, origin, &client, prompt)) {
                    Ok(new) => {
                        client.respond(&request, Ok(Value::Null));
                        if std::mem::take(&mut owes_initialized) {
                            client.event("initialized", Value::Null);
                        }
                        adapter.insert(new).catch_up(std::mem::take(&mut early));
                    }
                    Err(error) => client.respond(&request, Err(error)),
                }
            }
            ("disconnect", _) => {
                client.respond(&request, Ok(Value::Null));
                break;
            }
            (_, Some(adapter)) => adapter.serve(&request),
            ("workgroup", None) => client.respond(&request, Ok(Value::Null)),
            (command, None) => {
                let refusal = || format!("`{command}` needs a `launch` first").into();
                client.respond(&request, early.keep(&request).ok_or_else(refusal));
            }
        }
    }
    Ok(())
}

fn arguments<T: DeserializeOwned>(request: &Request) -> Answer<T> {
    let mut given = request.arguments.as_object().cloned().unwrap_or_default();
    given.retain(|_, value| !value.is_null());
    let refusal = |why| format!("the arguments of `{}`: {why}", request.command).into();
    serde_json::from_value(given.into()).map_err(refusal)
}
