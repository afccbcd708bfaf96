//! Tries a fix out on what a few workgroups did.
//!
//! `tape` records their accesses and their passes through blocks. A fix moves data (`layout`) or
//! deals the invocations out to other lanes (`order`), and `cost` counts the requests again. Only
//! the ratio of two such counts is used, so the few workgroups need not add up to the dispatch.

mod cost;
mod layout;
mod order;
mod tape;

pub(crate) use cost::{Replay, Usage};
pub(crate) use layout::{Array, Rearrangement};
pub(crate) use order::Order;
pub(crate) use tape::{Recorder, Tape, Window};
