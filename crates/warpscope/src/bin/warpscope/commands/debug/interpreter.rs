//! The commands of the debugger's prompt.

use std::fmt::Write;

use warpscope::Error;
use warpscope::session::Result;
use warpscope::session::debug::{Debugger, Direction, Motion, Reason, Scope, Stop};
use warpscope_shader::nearest_name;

use super::show;
use crate::flags::parse_id;

/// Each command's names, its arguments, and what it does.
const COMMANDS: [(&[&str], &str, &str); 24] = [
    (&["step", "s"], "[N]", "run one statement, and go into calls"),
    (&["next", "n"], "[N]", "run one statement, with its calls"),
    (&["out", "finish"], "", "run until the function returns"),
    (&["continue", "c"], "", "run to a breakpoint, a watchpoint or a NaN"),
    (&["barrier"], "", "run until the workgroup has arrived at a barrier"),
    (&["finding"], "", "run to the witness of the next finding"),
    (&["back"], "[COMMAND]", "any of those in reverse; alone, one statement"),
    (&["break", "b"], "[FILE:]LINE [if CONDITION]", "stop before a line"),
    (&["watch"], "ELEMENT", "stop before a store to a buffer, an image or shared memory"),
    (&["nan"], "[off]", "stop before a NaN is stored, to a variable too"),
    (&["delete"], "[ID]", "remove one breakpoint or watchpoint, or all"),
    (&["stops", "breakpoints"], "", "list the breakpoints and watchpoints"),
    (&["invocation", "i"], "[X[,Y[,Z]]]", "choose an invocation by its global id"),
    (&["dispatch"], "[N]", "list the dispatches, or go to one"),
    (&["print", "p"], "EXPRESSION", "show a value, or a range such as data[4..8]"),
    (&["across", "a"], "EXPRESSION", "show a value in every invocation of the workgroup"),
    (&["subgroup"], "EXPRESSION", "the same for the subgroup"),
    (&["lanes"], "", "show who is active, inactive, at a barrier or finished"),
    (&["locals"], "", "show the variables and parameters in scope"),
    (&["globals"], "", "show built-ins, uniforms, shared memory and resources"),
    (&["where", "bt", "backtrace"], "", "show the call stack"),
    (&["frame"], "N", "look at the variables of a caller"),
    (&["list", "l"], "", "show the source around the statement"),
    (&["help", "h"], "", "show this; an empty line repeats a command, and `quit` leaves"),
];

pub struct Reply {
    pub text: String,
    /// Present if it moved, or chose another invocation.
    pub stop: Option<Stop>,
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        Self { text, stop: None }
    }
}

#[derive(Default)]
pub struct Console {
    /// The frame whose variables are shown, from the innermost.
    pub frame: usize,
    /// The dispatch, invocation and function that were last named.
    named: Option<(usize, [u32; 3], String)>,
}

fn command_named(word: &str) -> Option<&'static str> {
    COMMANDS.iter().find(|(names, ..)| names.contains(&word)).map(|(names, ..)| names[0])
}

fn split_word(line: &str) -> (&str, &str) {
    let (word, rest) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
    (word, rest.trim())
}

pub(super) fn unknown(line: &str) -> Error {
    let word = split_word(line).0;
    Error::bad_input(match nearest_name(word, COMMANDS.iter().map(|(names, ..)| names[0])) {
        Some(nearest) => format!("there is no command `{word}`; did you mean `{nearest}`?"),
        None => format!("there is no command `{word}`; `help` lists them"),
    })
}

fn usage(command: &str) -> Error {
    let arguments = COMMANDS.iter().find(|(names, ..)| names[0] == command).map_or("", |it| it.1);
    Error::bad_input(format!("write `{}`", format!("{command} {arguments}").trim_end()))
}

fn motion_named(command: &str) -> Option<Motion> {
    Some(match command {
        "step" => Motion::Into,
        "next" => Motion::Over,
        "out" => Motion::Out,
        "continue" => Motion::Continue,
        "barrier" => Motion::Barrier,
        "finding" => Motion::Finding,
        _ => return None,
    })
}

impl Console {
    /// `None` if the first word is no command.
    pub fn execute(&mut self, debugger: &mut Debugger, line: &str) -> Option<Result<Reply>> {
        let (word, rest) = split_word(line);
        let command = command_named(word)?;
        Some(match (command, motion_named(command)) {
            (_, Some(motion)) => self.go(debugger, (motion, Direction::Forward), rest),
            ("back", _) => {
                let (word, count) = split_word(rest);
                match command_named(word).and_then(motion_named) {
                    Some(motion) => self.go(debugger, (motion, Direction::Back), count),
                    None => self.go(debugger, (Motion::Into, Direction::Back), rest),
                }
            }
            ("invocation" | "dispatch", _) if !rest.is_empty() => {
                self.choose(debugger, command, rest)
            }
            ("break" | "watch" | "nan" | "delete", _) => {
                change_stops(debugger, command, rest).map(Reply::from)
            }
            _ => self.look(debugger, command, rest).map(Reply::from),
        })
    }

    /// Why it stopped, and where. The invocation and function are named when they have changed.
    pub fn report(&mut self, debugger: &Debugger, stop: &Stop) -> String {
        let mut text = stop.text.lines().map(|line| format!("{line}\n")).collect::<String>();
        let function = debugger.frames().swap_remove(0).function;
        let now = Some((debugger.dispatch().number, debugger.invocation().global_id, function));
        if !matches!(stop.reason, Reason::Finished | Reason::End) {
            if self.named != now || stop.reason != Reason::Step {
                text += &show::heading(debugger);
            }
            text += &show::statement(debugger);
            self.named = now;
        }
        self.frame = 0;
        text
    }

    fn go(
        &mut self,
        debugger: &mut Debugger,
        (motion, direction): (Motion, Direction),
        count: &str,
    ) -> Result<Reply> {
        let count = if count.is_empty() { Ok(1) } else { count.parse::<u32>() };
        let count =
            count.map_err(|_| Error::bad_input("expected a number of times, such as `next 3`"))?;
        let mut stop = Stop { reason: Reason::Step, text: String::new() };
        for _ in 0..count {
            stop = debugger.resume(motion, direction)?;
            if matches!(
                stop.reason,
                Reason::Start | Reason::Finished | Reason::End | Reason::Paused
            ) {
                break;
            }
        }
        Ok(Reply { text: self.report(debugger, &stop), stop: Some(stop) })
    }

    fn choose(&mut self, debugger: &mut Debugger, command: &str, rest: &str) -> Result<Reply> {
        if command == "dispatch" {
            let number = rest.parse().map_err(|_| usage(command))?;
            let own = debugger.invocation().global_id;
            debugger
                .choose(Some(number), own)
                .or_else(|_| debugger.choose(Some(number), [0; 3]))?;
        } else {
            let axes: Vec<_> =
                rest.split([',', ' ', '(', ')']).filter(|it| !it.is_empty()).collect();
            debugger.choose(None, parse_id(&axes.join(",")).map_err(|_| usage(command))?)?;
        }
        let stop = Stop { reason: Reason::Step, text: String::new() };
        self.named = None;
        Ok(Reply { text: self.report(debugger, &stop), stop: Some(stop) })
    }

    fn look(&mut self, debugger: &Debugger, command: &str, rest: &str) -> Result<String> {
        let takes_argument = matches!(command, "print" | "across" | "subgroup" | "frame");
        if takes_argument == rest.is_empty() {
            return Err(usage(command));
        }
        Ok(match command {
            "print" => show::value(debugger, &debugger.evaluate(rest, self.frame)?),
            "across" | "subgroup" => {
                let subgroup = (command == "subgroup").then(|| debugger.invocation().subgroup);
                show::across(debugger, &debugger.across(rest, self.frame)?, subgroup)
            }
            "lanes" => show::lanes(debugger),
            "locals" => show::variables(&debugger.variables(Scope::Locals, self.frame), ""),
            "globals" => show::globals(debugger),
            "where" => show::stack(debugger, self.frame),
            "frame" => {
                let count = debugger.frames().len();
                let none = || Error::bad_input(format!("the frames go from 0 to {}", count - 1));
                self.frame = rest.parse().ok().filter(|frame| *frame < count).ok_or_else(none)?;
                show::stack(debugger, self.frame)
            }
            "list" => show::source(&debugger.frames()[self.frame].span),
            "invocation" => show::heading(debugger) + &show::statement(debugger),
            "dispatch" => show::dispatches(debugger),
            "stops" => debugger.stops().into_iter().map(|(_, line)| line + "\n").collect(),
            _ => help(),
        })
    }
}

fn change_stops(debugger: &mut Debugger, command: &str, rest: &str) -> Result<String> {
    let id = match (command, rest) {
        ("nan", "" | "on" | "off") => {
            debugger.stop_at_nan(rest != "off");
            return Ok(format!(
                "a stored NaN {}\n",
                if rest == "off" { "no longer stops" } else { "now stops" }
            ));
        }
        ("delete", "") => {
            debugger.stops().into_iter().for_each(|(id, _)| _ = debugger.remove(id));
            return Ok(String::new());
        }
        ("delete", id) => {
            let none = || Error::bad_input(format!("there is no breakpoint or watchpoint {id}"));
            return id
                .parse()
                .is_ok_and(|id| debugger.remove(id))
                .then(String::new)
                .ok_or_else(none);
        }
        ("nan", _) | (_, "") => return Err(usage(command)),
        ("watch", element) => debugger.add_watchpoint(element)?,
        _ => {
            let (place, condition) =
                rest.split_once(" if ").map_or((rest, None), |it| (it.0, Some(it.1)));
            let (file, line) =
                place.rsplit_once(':').map_or((None, place), |it| (Some(it.0), it.1));
            debugger
                .add_breakpoint(file, line.trim().parse().map_err(|_| usage(command))?, condition)?
                .id
        }
    };
    Ok(debugger
        .stops()
        .into_iter()
        .filter(|(own, _)| *own == id)
        .map(|(_, line)| line + "\n")
        .collect())
}

fn help() -> String {
    let mut text = String::new();
    for (names, arguments, meaning) in COMMANDS {
        let _ = writeln!(text, "{:<37} {meaning}", format!("{} {arguments}", names.join(", ")));
    }
    text
}
