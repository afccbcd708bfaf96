//! The earliest of a fixed set of times that keep changing.

/// A tournament tree. Ties go to the lowest index, so the model is deterministic.
pub(super) struct TournamentTree {
    /// Each holds a time's bits above its index. Times are not negative, so they sort as integers.
    nodes: Vec<u128>,
}

const NEVER: u128 = (f64::INFINITY.to_bits() as u128) << 64;

impl TournamentTree {
    pub fn new(len: usize) -> Self {
        Self { nodes: vec![NEVER; 2 * len] }
    }

    pub fn set(&mut self, index: usize, time: f64) {
        let mut node = self.nodes.len() / 2 + index;
        let mut best = u128::from(time.to_bits()) << 64 | index as u128;
        while node > 1 {
            self.nodes[node] = best;
            best = best.min(self.nodes[node ^ 1]);
            node /= 2;
        }
        self.nodes[1] = best;
    }

    /// The time is infinite if none is set.
    pub fn first(&self) -> (usize, f64) {
        (self.nodes[1] as u32 as usize, f64::from_bits((self.nodes[1] >> 64) as u64))
    }
}
