//! Mesa's RADV as a compiler for an AMD chip that is not there.
//!
//! With `RADV_FORCE_FAMILY` set, RADV offers a device of that family which compiles, and runs
//! nothing. It aborts on a family that it does not know, and like any driver it may crash or hang.
//! So it only ever runs in a child process, which reads shaders as JSON and answers in JSON.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use warpscope_commands::Dispatch;
use warpscope_device::Statistics;

use crate::pipeline::PipelineSource;
use crate::portable::Uniforms;
use crate::{Error, Gpu, Selection};

/// RADV compiles the largest real shaders in a few seconds.
pub const PATIENCE: Duration = Duration::from_secs(20);
const MOST_ANSWER_BYTES: u64 = 1 << 20;

/// A line that the child prints.
#[derive(Serialize, Deserialize)]
enum Answer {
    /// There is no device of the family, and why.
    Absent(String),
    /// The device is there, so a crash from now on is about the shader.
    Opened,
    Refused(String),
    Compiled(Statistics),
}

#[derive(Debug)]
pub struct Radv {
    /// The command that calls [`serve`] with the argument after it.
    child: fn() -> Command,
    patience: Duration,
    /// The chip's names that may yet work, or why none does.
    families: Mutex<Result<Vec<String>, String>>,
}

/// Why a child gave no statistics.
enum Failure {
    /// It never opened a device, so another name for the chip may do better.
    NoFamily(String),
    Shader(String),
    Hang,
}

impl Radv {
    pub fn new(child: fn() -> Command, families: Vec<String>, patience: Duration) -> Self {
        Self { child, patience, families: Mutex::new(Ok(families)) }
    }

    /// The error is a clause for the user. After a hang, or if the family is missing, later calls
    /// give the same error at once.
    pub fn statistics(&self, dispatch: &Dispatch) -> Result<Statistics, String> {
        let source = PipelineSource::new(dispatch, &Uniforms::of(dispatch));
        let request = serde_json::to_vec(&source.map_err(|error| error.to_string())?);
        let request = request.expect("it has only numbers and strings");
        let mut families = self.families.lock().unwrap_or_else(PoisonError::into_inner);
        let mut first_cause = None;
        for family in families.clone()? {
            match self.ask(&family, request.clone()) {
                Ok(statistics) => {
                    *families = Ok(vec![family]);
                    return Ok(statistics);
                }
                Err(Failure::Shader(cause)) => return Err(cause),
                Err(Failure::NoFamily(cause)) => first_cause = first_cause.or(Some(cause)),
                Err(Failure::Hang) => {
                    first_cause =
                        Some(format!("Mesa's RADV gave no answer in {:?}", self.patience));
                    break;
                }
            }
        }
        let cause = first_cause.unwrap_or_else(|| "the model names no family of RADV".to_owned());
        *families = Err(cause.clone());
        Err(cause)
    }

    fn ask(&self, family: &str, request: Vec<u8>) -> Result<Statistics, Failure> {
        let output = match run_within(self.command(family), request, self.patience) {
            Ok(output) => output.ok_or(Failure::Hang)?,
            Err(why) => {
                return Err(Failure::NoFamily(format!("no process starts for RADV: {why}")));
            }
        };
        // The driver may print lines of its own.
        let mut lines = output.split(|&byte| byte == b'\n').rev();
        Err(match lines.find_map(|line| serde_json::from_slice(line).ok()) {
            Some(Answer::Compiled(statistics)) => return Ok(statistics),
            Some(Answer::Refused(cause)) => Failure::Shader(cause),
            Some(Answer::Opened) => Failure::Shader("Mesa's RADV crashed on it".to_owned()),
            Some(Answer::Absent(cause)) => Failure::NoFamily(cause),
            None => {
                Failure::NoFamily(format!("this version of Mesa's RADV does not know {family}"))
            }
        })
    }

    fn command(&self, family: &str) -> Command {
        let mut command = (self.child)();
        command.arg(family).envs([
            ("RADV_FORCE_FAMILY", family),
            ("MESA_SHADER_CACHE_DISABLE", "true"),
            // Other drivers and layers take time to load, and some hide devices.
            ("VK_LOADER_DRIVERS_SELECT", "*radeon*"),
            ("VK_LOADER_LAYERS_DISABLE", "~all~"),
            ("NODEVICE_SELECT", "1"),
        ]);
        command
    }
}

/// What a program prints for this input, or `None` if it had to be killed for taking too long.
fn run_within(mut command: Command, input: Vec<u8>, most: Duration) -> io::Result<Option<Vec<u8>>> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    let (sender, receiver) = mpsc::channel();
    // A child that dies early closes its pipes, and what it printed until then says why.
    std::thread::spawn(move || stdin.write_all(&input));
    std::thread::spawn(move || {
        let mut output = Vec::new();
        let _ = stdout.take(MOST_ANSWER_BYTES).read_to_end(&mut output);
        sender.send(output)
    });
    let output = receiver.recv_timeout(most).ok();
    child.kill()?;
    child.wait()?;
    Ok(output)
}

/// The child's side: answers for each shader on standard input.
pub fn serve(family: &str) -> io::Result<()> {
    let say = |answer: Answer| writeln!(io::stdout(), "\n{}", serde_json::to_string(&answer)?);
    // A RADV that ignores the variable offers the real card, which must not pass for this chip.
    let device = Some(format!("(RADV {family})"));
    let gpu = match Gpu::open(&Selection { device, queue: None }) {
        Ok(gpu) => gpu,
        Err(Error::NoLoader(_) | Error::NoDevice(_)) => {
            return say(Answer::Absent(format!(
                "Vulkan found no RADV (Mesa's driver) that offers {family}"
            )));
        }
        Err(error) => return say(Answer::Absent(format!("in Mesa's RADV, {error}"))),
    };
    for source in serde_json::Deserializer::from_reader(io::stdin().lock()).into_iter() {
        say(Answer::Opened)?;
        say(match gpu.statistics_of_source(&source?) {
            Ok(statistics) => Answer::Compiled(statistics),
            Err(error) => Answer::Refused(error.to_string()),
        })?;
    }
    Ok(())
}
