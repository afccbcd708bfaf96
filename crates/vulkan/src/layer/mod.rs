//! A layer that checks what a program gives to another driver.
//!
//! Every call goes on to the driver, and the tracker follows it. Commands are also kept in a log.
//! A submission with nothing to check goes to the driver as it came. For a dispatch that is to be
//! checked, the `player` records the command buffer again from its log, in two parts. Between them
//! the `mirror` copies what the dispatch can reach, and the engine runs on that copy. The driver
//! still runs every command, so the program's results are its own.
//!
//! A thread that holds several locks takes them in this order: a device's work, its recording, and
//! a queue's access.

mod commands;
mod compare;
mod device;
mod entry;
mod hooks;
mod instance;
mod log;
mod mapped;
mod memory;
mod mirror;
mod objects;
mod player;
mod queues;
mod scratch;
mod swapchain;
mod sync;
mod unknown;
mod work;
