//! Findings and profiles as text, JSON, SARIF and HTML.

mod json;
mod merge;
mod problems;
pub mod profile;
mod pseudocode;
mod rows;
mod sarif;
mod searched;
mod suppress;
mod text;
mod verdict;

pub use json::{JsonFinding, JsonLocation, JsonReport, SCHEMA};
pub use merge::merge;
pub use problems::{Place, Problem};
pub use rows::Row;
pub use suppress::{SuppressionError, Suppressions, Unused, contains as contains_pattern};
pub use text::{duration, printable, render_error, render_finding, render_note};
pub use verdict::{Report, Status, Suppressed, exit};
