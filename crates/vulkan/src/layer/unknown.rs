//! Commands of extensions that the layer does not know. They are passed on, and named in the report.
//!
//! Safety argument: in the 64-bit C calling conventions, numbers and pointers go in one sequence of
//! registers and then on the stack, and floats in another. A stand-in takes more of each than any
//! command has and passes them all on. The extra ones are the caller's stack, which is only read.

use std::sync::Mutex;

use ash::vk;
use warpscope_exec::report_gap;

use super::device::Device;
use crate::ffi::{Function, lock};

/// Those that only mark a place for a debugger.
const HARMLESS: [&str; 3] =
    ["vkCmdDebugMarker", "vkCmdInsertDebugUtilsLabel", "vkCmdSetCheckpoint"];

/// By the number of their stand-ins.
static NAMES: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());

/// Returns the next layer's function.
///
/// # Safety
/// The command buffer is alive.
#[inline(never)]
unsafe fn note(number: usize, buffer: vk::CommandBuffer) -> Function {
    // SAFETY: the caller's promise.
    let (name, device) = (lock(&NAMES)[number], unsafe { Device::of(buffer) });
    let sets_state = name.starts_with("vkCmdSet");
    if let Some(log) = device.recording().logs.open(buffer) {
        log.missing.get_or_insert_with(|| format!("`{name}`"));
        log.is_opaque |= !sets_state;
    }
    if !sets_state {
        report_gap(format!("the program uses `{name}`, which warpscope cannot follow"), None);
    }
    device.next(name)
}

macro_rules! stand_in {
    ($($argument:ident: $type:ty),*) => {
        unsafe extern "system" fn forward<const ROW: usize, const COLUMN: usize>(
            buffer: vk::CommandBuffer, $($argument: $type),*
        ) -> u64 {
            type Command = unsafe extern "system" fn(vk::CommandBuffer, $($type),*) -> u64;
            // SAFETY: valid usage, and the module's argument.
            unsafe { std::mem::transmute::<Function, Command>(note(16 * ROW + COLUMN, buffer))(buffer, $($argument),*) }
        }
    };
}

stand_in! {
    a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64, i: u64, j: u64, k: u64, l: u64,
    m: u64, n: u64, o: u64, w: f64, x: f64, y: f64, z: f64
}

macro_rules! sixteen {
    ($each:ident) => {
        [
            $each!(0),
            $each!(1),
            $each!(2),
            $each!(3),
            $each!(4),
            $each!(5),
            $each!(6),
            $each!(7),
            $each!(8),
            $each!(9),
            $each!(10),
            $each!(11),
            $each!(12),
            $each!(13),
            $each!(14),
            $each!(15),
        ]
    };
}

fn row<const ROW: usize>() -> [Function; 16] {
    macro_rules! one {
        ($column:literal) => {
            forward::<ROW, $column> as Function
        };
    }
    sixteen!(one)
}

/// `None` if the function needs none.
pub fn stand_in(name: &str) -> Option<Function> {
    macro_rules! one {
        ($row:literal) => {
            row::<$row>()
        };
    }
    if !name.starts_with("vkCmd") || HARMLESS.iter().any(|start| name.starts_with(start)) {
        return None;
    }
    let mut names = lock(&NAMES);
    let number = names.iter().position(|known| *known == name).unwrap_or_else(|| {
        names.push(name.to_owned().leak());
        names.len() - 1
    });
    let found = sixteen!(one).as_flattened().get(number).copied();
    if found.is_none() {
        report_gap("the driver has more unknown commands than warpscope can watch for", None);
    }
    found
}
