//! What a process asked of a device and did not get. Unlike a gap, it can be taken back.

use std::path::Path;
use std::{fs, io, process};

use serde::{Deserialize, Serialize};
use warpscope_findings::{Incomplete, Outcome};

use crate::options::session_folder;

const EXTENSION: &str = "no-device";

#[derive(Serialize, Deserialize)]
pub enum NoDevice {
    /// It only looked. That is told if no process dispatched anything.
    PassedOver { message: String, help: String },
    /// It asked for a device and got none, so its work went unchecked.
    Refused { message: String, help: String },
    /// It got a device later, perhaps for other work.
    Recovered { message: String },
}

/// Replaces what this process said before.
pub fn report_no_device(account: Option<NoDevice>) {
    let Some(folder) = session_folder() else { return };
    let path = folder.join(format!("{}.{EXTENSION}", process::id()));
    // A folder that cannot be written shows in the journals, which matter more.
    let _ = match account.and_then(|account| serde_json::to_vec(&account).ok()) {
        Some(text) => fs::write(path, text),
        None => fs::remove_file(path),
    };
}

pub(crate) fn explain(folder: &Path, outcome: &mut Outcome) -> io::Result<()> {
    let mut paths =
        fs::read_dir(folder)?.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    paths.sort();
    // A process that was killed while it wrote leaves nothing to read.
    for account in paths.iter().filter_map(|it| serde_json::from_slice(&fs::read(it).ok()?).ok()) {
        match account {
            NoDevice::PassedOver { .. } if outcome.dispatches > 0 => {}
            NoDevice::PassedOver { message, help } | NoDevice::Refused { message, help } => {
                let gap = Incomplete { message, location: None, help: Some(help) };
                outcome.incomplete.extend(Some(gap).filter(|it| !outcome.incomplete.contains(it)));
            }
            NoDevice::Recovered { message } => {
                outcome.remarks.extend(Some(message).filter(|it| !outcome.remarks.contains(it)));
            }
        }
    }
    Ok(())
}
