//! warpscope's own device. Whatever a program gets wrong apart from its pointers, such as a handle
//! or a range outside a buffer, is checked and ends in a report.

mod commands;
mod descriptors;
mod device;
mod entry;
mod instance;
mod memory;
mod objects;
mod physical;
mod pipelines;
mod queue;
mod refusals;
mod runner;

pub use self::physical::properties::UUID;
pub use self::refusals::device_was_made;
