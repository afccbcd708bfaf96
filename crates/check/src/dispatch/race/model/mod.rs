//! What orders two accesses: the happens-before relation of the Vulkan memory model.
//!
//! Two accesses to one byte by different invocations *conflict* if one writes, unless both are
//! atomic at a scope that holds both. They *race* unless something orders them, whatever order the
//! engine ran them in. Each storage class is ordered on its own, by a chain of:
//!
//! - program order;
//! - a release of that class, then a control barrier of the workgroup or subgroup ([`barriers`]);
//! - a release, an atomic write, an atomic that reads it or a later update, and an acquire. This is
//!   called a *hand-off* ([`handoff`]).
//!
//! An ordered write must also be coherent as far as the other access. [`check`] applies all
//! this to a pair of accesses, each named by an epoch ([`clock`]).
//!
//! A vector clock for each of millions of invocations would be too large. Barriers need only a time
//! for each invocation of a running workgroup, and hand-offs are a graph ([`graph`]).
//!
//! The manual lists the departures from the Vulkan memory model, in `docs/findings.md`. Each
//! accepts something that shaders rely on and GPUs do, and is marked "departure" where it is made.

pub mod barriers;
pub mod channels;
pub mod check;
pub mod clock;
pub mod graph;
pub mod handoff;
pub mod rules;
pub mod tally;
pub mod workgroup;
