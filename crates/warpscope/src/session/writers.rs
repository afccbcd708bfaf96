//! Says who stored the first wrong element of each result that was not as expected.

use std::fmt::Write;

use warpscope_findings::Outcome;
use warpscope_queue::{Writer, last_writer};

use super::{Result, Session};

/// Each takes another run.
const MOST_TRACED: usize = 4;

impl Session {
    pub(super) fn name_writers(&self, outcome: &mut Outcome) -> Result<()> {
        let Some(recipe) = self.recipe() else { return Ok(()) };
        for mismatch in outcome.mismatches.iter().take(MOST_TRACED) {
            let job = recipe.build()?;
            let Some((range, steps)) = job.source_of(mismatch) else { continue };
            let byte = (range.allocation.id(), range.offset + mismatch.offsets[0]);
            let by = match last_writer(&job.workload, self.setup.settings(), byte, steps) {
                Some(Writer { step, store: Some((location, invocation)) }) => {
                    let [x, y, z] = invocation.global_id;
                    format!(
                        "was stored at {location} by global invocation ({x}, {y}, {z}), in {}",
                        step.label
                    )
                }
                Some(Writer { step, store: None }) => format!("was written by {}", step.label),
                None => "was never stored: it has its initial value".to_owned(),
            };
            let failure = &mut outcome.failed_expectations[mismatch.expectation];
            let _ = write!(failure, "\n{} {by}", mismatch.element);
        }
        Ok(())
    }
}
