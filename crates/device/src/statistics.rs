//! What a driver's compiler says about a shader.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statistics {
    /// Its name and version.
    pub driver: String,
    /// Under the driver's own names.
    pub values: BTreeMap<String, u64>,
}

impl Statistics {
    /// Per invocation.
    pub fn registers(&self) -> Option<u32> {
        self.first_of(&["Register Count", "VGPRs", "numUsedVgprs", "Number of GPRs"])
    }

    /// Per subgroup.
    pub fn scalar_registers(&self) -> Option<u32> {
        self.first_of(&["SGPRs", "numUsedSgprs"])
    }

    /// The words of an invocation that did not fit in its registers.
    pub fn spilled_words(&self) -> Option<u32> {
        self.first_of(&["Spilled VGPRs"])
    }

    /// Per workgroup. A compiler drops unused variables, and NVIDIA's may spill to shared memory.
    pub fn shared_bytes(&self) -> Option<u32> {
        self.first_of(&["LDS size", "Shared Memory Size"])
    }

    fn first_of(&self, names: &[&str]) -> Option<u32> {
        names.iter().find_map(|name| self.values.get(*name))?.to_owned().try_into().ok()
    }
}
