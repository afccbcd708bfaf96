//! How many workgroups a multiprocessor holds at once, and why no more.

use crate::{Device, Limits, Multiprocessor, Queue, SharedMemory};

/// What one workgroup asks of a multiprocessor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub invocations: u32,
    /// 32-bit registers per invocation.
    pub registers: u32,
    /// Per subgroup; 0 where that is not known.
    pub scalar_registers: u32,
    pub shared_bytes: u64,
}

/// What runs out first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limiter {
    /// Places for subgroups.
    Subgroups,
    /// Places for workgroups.
    Workgroups,
    Registers,
    SharedMemory,
    ScalarRegisters,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occupancy {
    /// Per multiprocessor; 0 where the workgroup cannot launch.
    pub resident_workgroups: u32,
    pub resident_subgroups: u32,
    /// The share of the places for subgroups that is taken, 0 to 1.
    pub fraction: f64,
    pub limiter: Limiter,
    /// How many workgroups each resource would allow by itself; `None` where none is used.
    pub allowed: [(Limiter, Option<u32>); 5],
}

/// The amount of a resource at which the number of resident workgroups changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cliff {
    /// `Registers` or `SharedMemory`.
    pub resource: Limiter,
    /// The registers per invocation or shared bytes, nearest to the present ones, that give
    /// `resident_workgroups`.
    pub amount: u64,
    pub resident_workgroups: u32,
}

/// The occupancy rules of one queue of one device.
#[derive(Clone, Copy, Debug)]
pub struct Calculator {
    pub limits: Limits,
    pub multiprocessor: Multiprocessor,
    pub shared: SharedMemory,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("the model `{0}` only states limits; name one of real hardware, such as `h200`")]
pub struct LimitsOnly(pub String);

impl Limiter {
    pub fn name(self) -> &'static str {
        match self {
            Self::Subgroups => "subgroups",
            Self::Workgroups => "workgroups",
            Self::Registers => "registers",
            Self::SharedMemory => "shared-memory",
            Self::ScalarRegisters => "scalar-registers",
        }
    }
}

impl Device {
    pub fn calculator(&self, queue: Queue) -> Result<Calculator, LimitsOnly> {
        let hardware = self.multiprocessor.zip(self.shared_memory(queue));
        let (multiprocessor, shared) = hardware.ok_or_else(|| LimitsOnly(self.name.clone()))?;
        Ok(Calculator { limits: self.limits, multiprocessor, shared })
    }
}

impl Footprint {
    fn amount(&self, resource: Limiter) -> u64 {
        if resource == Limiter::Registers { self.registers.into() } else { self.shared_bytes }
    }

    fn with(self, resource: Limiter, amount: u64) -> Self {
        if resource == Limiter::Registers {
            Self { registers: amount.try_into().unwrap_or(u32::MAX), ..self }
        } else {
            Self { shared_bytes: amount, ..self }
        }
    }
}

impl Calculator {
    pub fn occupancy(&self, footprint: Footprint) -> Occupancy {
        let unit = &self.multiprocessor;
        let subgroups = self.subgroups(footprint.invocations);
        let too_large = footprint.invocations > self.limits.workgroup_invocations;
        let whole = |room: Option<u32>| room.map(|room| room / subgroups);
        let allowed = [
            (Limiter::Subgroups, Some(if too_large { 0 } else { unit.max_subgroups / subgroups })),
            (Limiter::Workgroups, self.takes_a_place(footprint).then_some(unit.max_workgroups)),
            (Limiter::Registers, whole(self.subgroups_by_registers(footprint))),
            (Limiter::SharedMemory, self.workgroups_by_shared(footprint.shared_bytes)),
            (Limiter::ScalarRegisters, whole(self.subgroups_by_scalars(footprint))),
        ];
        // On a tie the first wins: freeing a later resource alone would gain nothing.
        let (limiter, resident_workgroups) = (allowed.iter())
            .map(|&(limiter, most)| (limiter, most.unwrap_or(u32::MAX)))
            .min_by_key(|&(_, most)| most)
            .expect("there are five resources");
        let resident_subgroups = resident_workgroups * subgroups;
        let fraction = f64::from(resident_subgroups) / f64::from(unit.max_subgroups);
        Occupancy { resident_workgroups, resident_subgroups, fraction, limiter, allowed }
    }

    /// The most subgroups for which one partition has room, which RADV reports as "Subgroups per
    /// SIMD". Fewer are resident where they do not make whole workgroups, or barriers run out.
    pub fn subgroups_per_partition(&self, footprint: Footprint) -> u32 {
        let unit = &self.multiprocessor;
        let subgroups = u64::from(self.subgroups(footprint.invocations));
        let bytes_each = self.shared_allocation(footprint.shared_bytes) / subgroups;
        let bytes = u64::from(self.shared.bytes / unit.partitions);
        let by_shared = (bytes_each > 0).then(|| bytes.div_ceil(bytes_each) as u32);
        let by_registers =
            [self.subgroups_by_registers(footprint), self.subgroups_by_scalars(footprint)];
        let room = by_registers.into_iter().flatten().fold(unit.max_subgroups, u32::min);
        (room / unit.partitions).min(by_shared.unwrap_or(u32::MAX))
    }

    /// The rules for subgroups of `size`, if the device offers that size.
    pub fn with_subgroup_size(self, size: u32) -> Self {
        Self { multiprocessor: self.multiprocessor.with_subgroup_size(size), ..self }
    }

    /// Whether a workgroup counts against `max_workgroups`.
    pub fn takes_a_place(&self, footprint: Footprint) -> bool {
        !self.multiprocessor.workgroups_are_barriers || self.subgroups(footprint.invocations) > 1
    }

    /// The subgroups of a workgroup, the last of which may be partly filled.
    pub fn subgroups(&self, invocations: u32) -> u32 {
        invocations.div_ceil(self.multiprocessor.subgroup_size).max(1)
    }

    /// The shared memory that a workgroup really takes.
    pub fn shared_allocation(&self, bytes: u64) -> u64 {
        let asked = bytes.min(u32::MAX.into()) + u64::from(self.shared.reserved);
        let rounded = asked.next_multiple_of(self.shared.granule.into());
        if self.shared.power_of_two && rounded > 0 { rounded.next_power_of_two() } else { rounded }
    }

    /// The most registers with which a workgroup still launches. A compiler spills the rest.
    pub fn register_budget(&self, invocations: u32) -> u32 {
        let fits = |&registers: &u32| {
            let footprint = Footprint { invocations, registers, ..Footprint::default() };
            self.subgroups_by_registers(footprint) >= Some(self.subgroups(invocations))
        };
        (1..=self.multiprocessor.max_registers).rev().find(fits).unwrap_or(1)
    }

    /// The smallest saving of registers or shared memory that lets in more workgroups.
    pub fn next_gain(&self, footprint: Footprint) -> Option<Cliff> {
        let now = self.occupancy(footprint);
        let resource = now.limiter;
        let more = |amount| self.resident(footprint, resource, amount) > now.resident_workgroups;
        if !matches!(resource, Limiter::Registers | Limiter::SharedMemory) || !more(1) {
            return None;
        }
        let amount = first_where(1, footprint.amount(resource), |amount| !more(amount)) - 1;
        Some(self.cliff(footprint, resource, amount))
    }

    /// For registers and for shared memory, the smallest growth that costs a workgroup.
    pub fn next_losses(&self, footprint: Footprint) -> Vec<Cliff> {
        let now = self.occupancy(footprint).resident_workgroups;
        let beyond = [
            (Limiter::Registers, u64::from(self.multiprocessor.max_registers) + 1),
            (Limiter::SharedMemory, u64::from(self.limits.shared_bytes) + 1),
        ];
        let loss = |(resource, beyond)| {
            let fewer = |amount| self.resident(footprint, resource, amount) < now;
            self.cliff(footprint, resource, first_where(footprint.amount(resource), beyond, fewer))
        };
        if now == 0 { Vec::new() } else { beyond.map(loss).to_vec() }
    }

    fn resident(&self, footprint: Footprint, resource: Limiter, amount: u64) -> u32 {
        self.occupancy(footprint.with(resource, amount)).resident_workgroups
    }

    fn cliff(&self, footprint: Footprint, resource: Limiter, amount: u64) -> Cliff {
        Cliff { resource, amount, resident_workgroups: self.resident(footprint, resource, amount) }
    }

    fn subgroups_by_registers(&self, footprint: Footprint) -> Option<u32> {
        let unit = &self.multiprocessor;
        if footprint.registers > unit.max_registers {
            return Some(0);
        }
        let each = footprint.registers.next_multiple_of(unit.register_granule) * unit.subgroup_size;
        Some((unit.registers / unit.partitions).checked_div(each)? * unit.partitions)
    }

    fn subgroups_by_scalars(&self, footprint: Footprint) -> Option<u32> {
        let unit = &self.multiprocessor;
        let scalars = unit.scalar_registers?;
        let granules = scalars.count / unit.partitions / scalars.granule;
        let each = footprint.scalar_registers.div_ceil(scalars.granule);
        Some(granules.checked_div(each)? * unit.partitions)
    }

    fn workgroups_by_shared(&self, bytes: u64) -> Option<u32> {
        if bytes > self.limits.shared_bytes.into() {
            return Some(0);
        }
        u64::from(self.shared.bytes).checked_div(self.shared_allocation(bytes)).map(|n| n as u32)
    }
}

/// The first value in `low..=high` that passes a test which `high` and all later values pass.
fn first_where(mut low: u64, mut high: u64, passes: impl Fn(u64) -> bool) -> u64 {
    while low < high {
        let middle = low + (high - low) / 2;
        if passes(middle) { high = middle } else { low = middle + 1 }
    }
    low
}
