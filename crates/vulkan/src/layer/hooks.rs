//! The form of a table of the calls that the layer follows, other than commands.

/// Calls the next layer's function of this name. One that returns nothing gives a meaningless result.
macro_rules! down {
    ($owner:expr, $name:ident($($argument:expr),* $(,)?)) => {
        std::mem::transmute::<
            $crate::ffi::Function,
            unsafe extern "system" fn($($crate::layer::hooks::down!(@any $argument)),*) -> ash::vk::Result,
        >($owner.next(stringify!($name)))($($argument),*)
    };
    (@any $argument:expr) => { _ };
}
pub(super) use down;

/// Defines `$find`, which gives the entry point of a core name. A row's first parameter is a
/// dispatchable handle, and its body has that handle's `$owner`. There are three kinds of row:
/// - `before`: runs the body, then makes the call. A handle must be forgotten before it is reused.
/// - `after`: makes the call, and runs the body unless that failed. `$status` is its result.
/// - `around`: the body does it all. `$pass_on()` makes the call as it came.
macro_rules! hooks {
    ($find:ident, $owner:ident: $type_of_owner:ty, $status:ident, $pass_on:ident;
        $($when:ident $name:ident($first:ident: $first_type:ty $(, $argument:ident: $type:ty)*) => $body:expr;)*
    ) => {
        #[allow(unused_variables, unused_must_use, clippy::macro_metavars_in_unsafe)]
        pub fn $find(name: &str) -> Option<$crate::ffi::Function> {
            $(if name == stringify!($name) {
                unsafe extern "system" fn hook($first: $first_type $(, $argument: $type)*) -> vk::Result {
                    // SAFETY: valid usage.
                    unsafe {
                        let $owner = &*<$type_of_owner>::of($first);
                        let $pass_on = || $crate::layer::hooks::down!($owner, $name($first $(, $argument)*));
                        hooks!(@$when $name $status $pass_on $body)
                    }
                }
                return Some(hook as $crate::ffi::Function);
            })*
            None
        }
    };
    (@before $name:ident $status:ident $pass_on:ident $body:expr) => {{
        $crate::layer::device::follow(stringify!($name), || $crate::layer::hooks::Outcome::result($body));
        $pass_on()
    }};
    (@after $name:ident $status:ident $pass_on:ident $body:expr) => {{
        let $status = $pass_on();
        if $status.as_raw() >= 0 {
            $crate::layer::device::follow(stringify!($name), || $crate::layer::hooks::Outcome::result($body));
        }
        $status
    }};
    (@around $name:ident $status:ident $pass_on:ident $body:expr) => { $body };
}
pub(super) use hooks;

use crate::tracker::Result;

/// What the body of a row may give. Only an error matters.
pub trait Outcome {
    fn result(self) -> Result;
}

impl Outcome for () {
    fn result(self) -> Result {
        Ok(())
    }
}

impl<T> Outcome for Option<T> {
    fn result(self) -> Result {
        Ok(())
    }
}

impl<T> Outcome for Result<T> {
    fn result(self) -> Result {
        self.map(drop)
    }
}
