//! The critical path and the demands of the workgroups that are in flight in one slot.

use crate::code::Delay;
use crate::counts::Demand;

/// What one workgroup did.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WorkgroupRecord {
    pub group: u64,
    /// Its slowest subgroup's path.
    pub life: Delay,
    pub demand: Demand,
}

/// Subgroups are numbered across the workgroups of the slot. Work is summed for as long as the
/// same subgroups do it, and only then handed to each.
pub(super) struct Clocks {
    subgroups_per_group: usize,
    /// The subgroups at work: bits, and the number of the one at bit 0.
    busy: (u64, usize),
    pub delay: Delay,
    pub demand: Demand,
    /// By subgroup, since the last barrier.
    clocks: Vec<Delay>,
    /// All subgroups' path up to there.
    settled: Delay,
    /// By workgroup.
    demands: Vec<Demand>,
}

impl Clocks {
    pub fn new(groups: usize, subgroups_per_group: usize) -> Self {
        Self {
            subgroups_per_group,
            busy: (0, 0),
            delay: Delay::default(),
            demand: Demand::default(),
            clocks: vec![Delay::default(); groups * subgroups_per_group],
            settled: Delay::default(),
            demands: vec![Demand::default(); groups],
        }
    }

    /// What is added to `delay` from now on goes to each of these, and `demand` is split among them.
    #[inline(always)]
    pub fn turn_to(&mut self, subgroups: u64, first: usize) {
        if self.busy != (subgroups, first) {
            self.hand_out();
            self.busy = (subgroups, first);
        }
    }

    #[inline(always)]
    fn hand_out(&mut self) {
        let (delay, demand) = (std::mem::take(&mut self.delay), std::mem::take(&mut self.demand));
        let (subgroups, first) = self.busy;
        super::members(subgroups).for_each(|bit| self.clocks[first + bit] += delay);
        if let [only] = &mut self.demands[..] {
            return only.add(&demand, 1.0);
        }
        let share = f64::from(subgroups.count_ones().max(1)).recip();
        let of_group = u64::MAX >> (64 - self.subgroups_per_group);
        for (group, sum) in self.demands.iter_mut().enumerate() {
            let own = subgroups >> (group * self.subgroups_per_group) & of_group;
            sum.add(&demand, share * f64::from(own.count_ones()));
        }
    }

    /// All wait for the slowest, and then take `after`. Gives the cycles waited, summed.
    #[inline(always)]
    pub fn barrier(&mut self, after: Delay) -> f64 {
        self.hand_out();
        let (slowest, all) = take_slowest(&mut self.clocks);
        self.settled += slowest;
        self.settled += after;
        slowest.nominal() * self.clocks.len() as f64 - all
    }

    /// Ends the slot's workgroups, and leaves it ready for the next.
    #[inline(always)]
    pub fn end(&mut self, first_group: u64, count: usize, mut keep: impl FnMut(WorkgroupRecord)) {
        self.hand_out();
        let settled = std::mem::take(&mut self.settled);
        let groups = self.clocks.chunks_mut(self.subgroups_per_group).zip(&mut self.demands);
        for (group, (clocks, demand)) in (first_group..).zip(groups.take(count)) {
            let mut life = take_slowest(clocks).0;
            life += settled;
            keep(WorkgroupRecord { group, life, demand: std::mem::take(demand) });
        }
    }
}

/// The longest delay and the sum of all, which are set to zero.
#[inline(always)]
fn take_slowest(clocks: &mut [Delay]) -> (Delay, f64) {
    let (mut slowest, mut longest, mut all) = (Delay::default(), 0.0, 0.0);
    for clock in clocks.iter_mut().map(std::mem::take) {
        all += clock.nominal();
        if clock.nominal() > longest {
            (slowest, longest) = (clock, clock.nominal());
        }
    }
    (slowest, all)
}
