//! `exec` on Vulkan programs. Each test starts itself again under `exec`, to be its own program.
#![cfg(target_os = "linux")]
#![allow(unsafe_code, unsafe_op_in_unsafe_fn, clippy::undocumented_unsafe_blocks)]

mod client;
mod devices;
mod faults;
mod guards;
mod host;
mod images;
mod options;
mod resources;
mod signals;
mod unwritten;
mod waiting;
mod watched;

use std::{env, process, thread};

use self::client::Client;
use crate::support::{Ended, Folder, shader};

const VARIANT: &str = "WARPSCOPE_TEST_VARIANT";

/// The `--driver` for the tests that hold for both kinds. CI runs them with each.
const DRIVER: &str = "WARPSCOPE_TEST_DRIVER";

struct Program(Folder, String);

fn is_watched() -> bool {
    env::var(DRIVER).is_ok_and(|driver| driver == "system")
}

impl Program {
    /// In the program's process this runs `main`, with the variant that the test asked for, and exits.
    fn new(main: impl FnOnce(&Client, &str)) -> Self {
        Self::without_client(|variant| main(&unsafe { Client::new() }, variant))
    }

    fn without_client(main: impl FnOnce(&str)) -> Self {
        let Ok(variant) = env::var(VARIANT) else {
            let driver = if is_watched() { "system" } else { "warpscope" };
            return Self(Folder::with(&[]), format!("--driver {driver}"));
        };
        main(&variant);
        process::exit(0)
    }

    /// For a test of warpscope's own device.
    fn on_own_device(self) -> Self {
        Self(self.0, "--driver warpscope".to_owned())
    }

    fn command(&self, flags: &str, variant: &str) -> process::Command {
        let driver = if flags.contains("--driver") { "" } else { &self.1 };
        let mut command = self.0.command(&format!("exec {driver} {flags} --"));
        command.arg(env::current_exe().unwrap()).arg(thread::current().name().unwrap());
        command.args(["--exact", "--ignored", "--nocapture"]).env(VARIANT, variant);
        // lavapipe's new memory comes from the heap. This makes it zeros, so that a program which
        // dispatches with unwritten counts does not get billions of workgroups.
        command.env("MALLOC_PERTURB_", "255");
        command
    }

    /// For a variant that breaks Vulkan's valid usage.
    fn exec_invalid(&self, variant: &str) -> Ended {
        Ended::of(self.command("", variant).env_remove("VK_INSTANCE_LAYERS"))
    }

    fn exec(&self, flags: &str, variant: &str) -> Ended {
        let ended = Ended::of(&mut self.command(flags, variant));
        // CI runs these tests under the validation layer.
        assert!(!format!("{ended:?}").contains("Validation"), "{}{}", ended.stdout, ended.stderr);
        ended
    }

    #[track_caller]
    fn is_clean(&self) {
        self.are_clean(&[""]);
    }

    #[track_caller]
    fn are_clean(&self, variants: &[&str]) {
        for variant in variants {
            println!("variant `{variant}`");
            self.exec("--deny warnings", variant).exits(0).says("clean");
        }
    }

    /// Each variant fails, with this in its report.
    #[track_caller]
    fn report(&self, text: &str, variants: &[&str]) {
        for variant in variants {
            println!("variant `{variant}`");
            self.exec("", variant).exits(1).says(text);
        }
    }
}

fn increment() -> String {
    shader("", "data[i] += 1;")
}
