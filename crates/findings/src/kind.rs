//! The kinds of finding. A new one is a row here and a page in `pages`.

use serde::{Deserialize, Serialize};

macro_rules! kinds {
    ($($kind:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$kind),*];

            /// The name in reports, suppressions and `warpscope explain`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }

            /// The rule, a faulty example and its fix. Each fence names the file that it holds.
            pub fn page(self) -> &'static str {
                match self {
                    $(Self::$kind => include_str!(concat!("../pages/", $name, ".md")),)*
                }
            }
        }
    };
}

kinds! {
    Race = "race",
    MissingBarrier = "missing-barrier",
    HostRace = "host-race",
    ImageLayout = "image-layout",
    DivergentBarrier = "divergent-barrier",
    OutOfBounds = "out-of-bounds",
    Uninitialized = "uninitialized",
    UndefinedResult = "undefined-result",
    Nan = "nan",
    NonUniformIndex = "non-uniform-index",
    Layout = "layout",
    UnwrittenOutput = "unwritten-output",
    WorkgroupWait = "workgroup-wait",
    SubgroupSize = "subgroup-size",
    OrderDependent = "order-dependent",
    Limit = "limit",
    Timeout = "timeout",
    Assumption = "assumption",
}

impl Kind {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// One sentence, with no full stop.
    pub fn summary(self) -> &'static str {
        self.page().lines().next().unwrap_or_default().trim_end_matches('.')
    }
}
