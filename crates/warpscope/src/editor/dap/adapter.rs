//! The requests that need a launched debugger.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::breakpoints::Breakpoints;
use super::client::{Client, Request, THREAD};
use super::early::Early;
use super::launch::{Launch, Settings};
use super::sources::{Origin, Sources};
use super::variables::Variables;
use super::{Answer, Prompt, arguments, workgroup};
use crate::session::debug::{Debugger, Direction, Motion, Reason, Stop};

pub fn capabilities() -> Value {
    json!({
        "supportsConfigurationDoneRequest": true,
        "supportsConditionalBreakpoints": true,
        "supportsDataBreakpoints": true,
        "supportsEvaluateForHovers": true,
        "supportsStepBack": true,
        "exceptionBreakpointFilters": [{
            "filter": "nan",
            "label": "First NaN",
            "description": "Stop where the shader first stores a NaN, to a variable too",
        }],
    })
}

pub struct Adapter<'a> {
    client: &'a Client,
    prompt: &'a dyn Prompt,
    settings: Settings,
    debugger: Debugger,
    /// Until the editor has heard of it.
    first: Option<Stop>,
    /// What follows the response to the request in hand.
    sequel: Option<Sequel>,
    /// Why it stopped last.
    reason: Reason,
    /// By the debugger's id: the one that the editor was given before the launch.
    early_ids: BTreeMap<u64, u32>,
    sources: Sources,
    breakpoints: Breakpoints,
    variables: Variables,
}

enum Sequel {
    Resume(Motion, Direction),
    Announce(Stop),
}

#[derive(Deserialize)]
struct Choice {
    invocation: [u32; 3],
    dispatch: Option<usize>,
}

impl<'a> Adapter<'a> {
    pub fn new(launch: Launch, origin: Origin, client: &'a Client, prompt: &'a dyn Prompt) -> Self {
        let Launch { settings, debugger, first } = launch;
        client.interrupter.get_or_init(|| debugger.interrupter());
        Self {
            client,
            prompt,
            settings,
            debugger,
            first: Some(first),
            sequel: None,
            reason: Reason::Start,
            early_ids: BTreeMap::new(),
            sources: Sources::new(origin),
            breakpoints: Breakpoints::default(),
            variables: Variables::default(),
        }
    }

    pub fn serve(&mut self, request: &Request) {
        let answer = self.answer(request);
        self.client.respond(request, answer);
        self.go_on();
    }

    /// Carries out what came before the launch, and says what became of its breakpoints.
    pub fn catch_up(&mut self, early: Early) {
        for (request, ids) in early.requests {
            let answer = self.answer(&request).unwrap_or_else(|error| {
                self.client.print(&error.to_string());
                Value::Null
            });
            for (bound, id) in answer["breakpoints"].as_array().into_iter().flatten().zip(ids) {
                self.early_ids.extend(bound["id"].as_u64().map(|own| (own, id)));
                let mut body = json!({ "reason": "changed", "breakpoint": bound });
                body["breakpoint"]["id"] = id.into();
                self.client.event("breakpoint", body);
            }
        }
        self.go_on();
    }

    fn go_on(&mut self) {
        match self.sequel.take() {
            Some(Sequel::Resume(motion, direction)) => self.resume(motion, direction),
            Some(Sequel::Announce(stop)) => self.announce(&stop),
            None => {}
        }
    }

    fn answer(&mut self, request: &Request) -> Answer {
        if let Some((motion, direction)) = movement(&request.command) {
            self.sequel = Some(Sequel::Resume(motion, direction));
            let has_body = request.command == "continue";
            return Ok(if has_body { json!({ "allThreadsContinued": true }) } else { Value::Null });
        }
        let Self { debugger, sources, breakpoints, variables, .. } = self;
        let given = &request.arguments;
        // A frame's id is its index plus 1.
        let frame = given["frameId"].as_u64().map_or(0, |id| id.saturating_sub(1) as usize);
        if request.command == "scopes" && frame >= debugger.frames().len() {
            return Err(format!("there is no frame {}", frame + 1).into());
        }
        let frame = frame.min(debugger.frames().len() - 1);
        let expression = given["expression"].as_str().unwrap_or_default();
        match &request.command[..] {
            "setBreakpoints" => {
                return breakpoints.set_lines(debugger, arguments(request)?, sources);
            }
            "setDataBreakpoints" => {
                return Ok(breakpoints.set_elements(debugger, arguments(request)?));
            }
            "dataBreakpointInfo" => {
                return Ok(variables.watch_info(debugger, &arguments(request)?, frame));
            }
            "stackTrace" => return Ok(self.stack_trace(given)),
            "source" => return sources.text(&arguments(request)?),
            "scopes" => return Ok(variables.scopes(debugger, frame)),
            "variables" => return variables.children(debugger, &arguments(request)?),
            "evaluate" => return self.evaluate(expression, frame, given["context"] == "repl"),
            "workgroup" => return Ok(workgroup::describe(debugger, expression, frame)),
            "setExceptionBreakpoints" => breakpoints.set_exceptions(debugger, &given["filters"]),
            "configurationDone" => self.begin(),
            "choose" => self.choose(arguments(request)?)?,
            // The run that it was meant for has ended by now, and the next must not feel it.
            "pause" => self.client.interrupt(false),
            command => return Err(format!("`{command}` is not supported").into()),
        }
        Ok(Value::Null)
    }

    /// With nothing to stop at, a run would show nothing, so it stays at the first statement.
    fn begin(&mut self) {
        let Some(first) = self.first.take() else { return };
        let is_at_finding = first.reason == Reason::Finding;
        let stays = self.settings.stop_on_entry.unwrap_or(self.breakpoints.is_empty());
        self.sequel = Some(match (stays || is_at_finding) && !self.settings.no_debug {
            true if is_at_finding => Sequel::Announce(first),
            true => Sequel::Announce(Stop { reason: Reason::Start, ..first }),
            false => Sequel::Resume(Motion::Continue, Direction::Forward),
        });
    }

    fn choose(&mut self, Choice { invocation, dispatch }: Choice) -> Answer<()> {
        self.debugger.choose(dispatch, invocation)?;
        self.sequel = Some(Sequel::Announce(Stop { reason: Reason::Step, text: String::new() }));
        Ok(())
    }

    fn stack_trace(&mut self, given: &Value) -> Value {
        let number = |key| given[key].as_u64().filter(|&n| n > 0).map(|n| n as usize);
        let frames = self.debugger.frames();
        let asked = frames.iter().enumerate().skip(number("startFrame").unwrap_or(0));
        let asked = asked.take(number("levels").unwrap_or(usize::MAX));
        let shown: Vec<_> =
            asked.map(|(index, frame)| self.sources.frame(index + 1, frame)).collect();
        json!({ "stackFrames": shown, "totalFrames": frames.len() })
    }

    /// In the console, a variable hides a command of the same name, such as `n`.
    fn evaluate(&mut self, line: &str, frame: usize, is_console: bool) -> Answer {
        let error = match self.debugger.evaluate(line, frame) {
            Ok(value) => return Ok(self.variables.result(value)),
            Err(error) => error,
        };
        let reply =
            is_console.then(|| self.prompt.execute(&mut self.debugger, line, frame)).flatten();
        let (text, stop) = reply.ok_or(error)??;
        // The command's own text says why it stopped.
        self.sequel = stop.map(|stop| Sequel::Announce(Stop { text: String::new(), ..stop }));
        Ok(json!({ "result": text.trim_end(), "variablesReference": 0 }))
    }

    fn resume(&mut self, motion: Motion, direction: Direction) {
        // A step past the invocation's end runs the rest of the work, as one past `main` does.
        let is_past_end = matches!(self.reason, Reason::Finished | Reason::End)
            && matches!(motion, Motion::Into | Motion::Over | Motion::Out)
            && direction == Direction::Forward;
        let motion = if is_past_end { Motion::Continue } else { motion };
        if self.settings.no_debug {
            self.debugger.stops().into_iter().for_each(|(id, _)| _ = self.debugger.remove(id));
            self.debugger.stop_at_nan(false);
        }
        let stop = self.debugger.resume(motion, direction);
        let stop =
            stop.unwrap_or_else(|why| Stop { reason: Reason::Paused, text: why.to_string() });
        let may_stay =
            self.settings.stop_at_end && !self.settings.no_debug && self.reason != Reason::End;
        if stop.reason == Reason::End && motion == Motion::Continue && !may_stay {
            self.client.print(&stop.text);
            self.client.event("exited", json!({ "exitCode": 0 }));
            self.client.event("terminated", Value::Null);
        } else {
            self.announce(&stop);
        }
    }

    fn announce(&mut self, Stop { reason, text }: &Stop) {
        self.variables = Variables::default();
        self.reason = *reason;
        let [x, y, z] = self.debugger.invocation().global_id;
        self.client.name_thread(format!("invocation ({x}, {y}, {z})"));
        let known = |id: u32| vec![self.early_ids.get(&id.into()).copied().unwrap_or(id)];
        let (name, hit) = match *reason {
            Reason::Breakpoint(id) => ("breakpoint", known(id)),
            Reason::Watchpoint(id) => ("data breakpoint", known(id)),
            Reason::Nan | Reason::Finding => ("exception", Vec::new()),
            Reason::Start => ("entry", Vec::new()),
            Reason::Paused => ("pause", Vec::new()),
            Reason::Step | Reason::Barrier | Reason::Finished | Reason::End => ("step", Vec::new()),
        };
        let mut body = json!({
            "reason": name, "threadId": THREAD, "allThreadsStopped": true, "hitBreakpointIds": hit,
        });
        if let Some(heading) = text.lines().next().filter(|_| name != "breakpoint") {
            self.client.print(text);
            body[if name == "exception" { "text" } else { "description" }] = heading.into();
        }
        self.client.stopped(body);
    }
}

fn movement(command: &str) -> Option<(Motion, Direction)> {
    Some(match command {
        "next" => (Motion::Over, Direction::Forward),
        "stepIn" => (Motion::Into, Direction::Forward),
        "stepOut" => (Motion::Out, Direction::Forward),
        "continue" => (Motion::Continue, Direction::Forward),
        "stepBack" => (Motion::Over, Direction::Back),
        "reverseContinue" => (Motion::Continue, Direction::Back),
        "nextBarrier" => (Motion::Barrier, Direction::Forward),
        "nextFinding" => (Motion::Finding, Direction::Forward),
        _ => return None,
    })
}
