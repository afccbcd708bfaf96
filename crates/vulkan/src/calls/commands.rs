//! The form of a table of `vkCmd` calls. One row gives a call's entry point, what it means to the
//! tracker, and how to make it again later.

use std::hash::{BuildHasher, Hash};

use ash::vk;
use rustc_hash::FxBuildHasher;

use super::keep::{Copier, Replay};
use crate::ffi::Function;
use crate::tracker::Result;
use crate::tracker::record::Recorder;

/// What a command means for splitting a command buffer in two.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// It sets state, which a later call of the same name and with the same key replaces.
    State(u64),
    Action,
    Dispatch,
    /// A query must end in the command buffer that began it.
    BeginQuery,
    EndQuery,
}

pub fn state(key: impl Hash) -> Effect {
    Effect::State(FxBuildHasher.hash_one(key))
}

pub struct Call<'a> {
    pub name: &'static str,
    pub buffer: vk::CommandBuffer,
    pub effect: Effect,
    /// 0 if it is not known.
    pub return_address: usize,
    pub follow: &'a dyn Fn(&mut Recorder) -> Result,
    /// Makes the call as it came, through this function.
    pub pass_on: &'a dyn Fn(Function),
    /// Copies what its pointers lead to.
    pub keep: &'a dyn Fn(&mut Copier) -> Replay,
}

/// The driver or the layer.
pub trait Backend {
    /// # Safety
    /// The call is a valid one that the program is making.
    unsafe fn take(call: Call);
}

/// Defines `$find`, which gives the entry point of a core name. In a row:
/// - A pointer is followed by its count, which may use `$objects`. The meaning sees it as a slice.
/// - `located` marks a call whose place in the program findings may name. It takes no floats.
macro_rules! commands {
    ($find:ident, $objects:ident, $recorder:ident:
        $($(@$located:ident)? $name:ident($($argument:ident: $type:ty $([$count:expr])?),*): $effect:expr $(=> $meaning:expr)?;)*
    ) => {
        #[allow(unused_variables, unused_unsafe, clippy::macro_metavars_in_unsafe)]
        pub fn $find<B: $crate::calls::commands::Backend>(name: &str) -> Option<$crate::ffi::Function> {
            use $crate::calls::commands::{Backend, Call};
            $(if name == stringify!($name) {
                unsafe extern "system" fn take<B: Backend>(buffer: vk::CommandBuffer, $($argument: $type,)* hidden: f64) {
                    type Signature = unsafe extern "system" fn(vk::CommandBuffer, $($type),*);
                    // SAFETY: valid usage, and the layer passes the next one's function of this name.
                    unsafe {
                        let typed = |next| std::mem::transmute::<$crate::ffi::Function, Signature>(next);
                        B::take(Call {
                            name: stringify!($name),
                            buffer,
                            effect: $effect,
                            return_address: commands!(@address hidden $($located)?),
                            follow: &|$recorder| {
                                let $objects = $recorder.objects;
                                $($(let $argument = $crate::ffi::slice($argument, $count);)?)*
                                commands!(@meaning $($meaning)?)
                            },
                            pass_on: &|next| typed(next)(buffer, $($argument),*),
                            keep: &|copier| {
                                let $objects = copier.objects;
                                $($(let $argument = copier.array($argument, $count);)?)*
                                copier.call(move |next, buffer| typed(next)(buffer, $($argument),*))
                            },
                        });
                    }
                }
                return Some(commands!(@entry take B $($located)?));
            })*
            None
        }
    };
    (@meaning) => { Ok(()) };
    (@meaning $meaning:expr) => { $meaning };
    (@address $hidden:ident) => { 0 };
    (@address $hidden:ident located) => {
        if cfg!(target_arch = "x86_64") { $hidden.to_bits() as usize } else { 0 }
    };
    (@entry $take:ident $backend:ident) => { $take::<$backend> as $crate::ffi::Function };
    // Unwinding the stack for each command would take longer than all else. So the return address
    // is passed on in the first register for floats, which the call leaves free.
    (@entry $take:ident $backend:ident located) => {{
        #[cfg(target_arch = "x86_64")]
        #[unsafe(naked)]
        extern "system" fn enter<B: Backend>() {
            std::arch::naked_asm!("movq xmm0, qword ptr [rsp]", "jmp {}", sym $take::<B>)
        }
        #[cfg(not(target_arch = "x86_64"))]
        use $take as enter;
        enter::<$backend> as $crate::ffi::Function
    }};
}
pub(super) use commands;
