//! `warpscope schema`

use warpscope::session::Result;
use warpscope_report::exit;

use crate::output;

pub fn run() -> Result<u8> {
    output::print_json(&warpscope_job::schema())?;
    Ok(exit::CLEAN)
}
