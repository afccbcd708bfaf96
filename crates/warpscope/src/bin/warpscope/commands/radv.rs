//! The hidden command in whose process Mesa's RADV compiles.

use std::env;
use std::process::Command;

use warpscope::Error;
use warpscope::session::{Result, use_radv_through};
use warpscope_report::exit;

pub const NAME: &str = "radv-child";

/// Lets sessions start this program again as that command.
pub fn offer() {
    use_radv_through(|| {
        let mut command = Command::new(env::current_exe().unwrap_or_default());
        command.arg(NAME);
        command
    });
}

pub fn run(family: &str) -> Result<u8> {
    // RADV aborts on a family that it lacks, which is not worth a core dump or a crash report.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    warpscope_gpu::radv::serve(family).map_err(Error::bad_input)?;
    Ok(exit::CLEAN)
}
