//! The occupancy calculator's answer.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Serialize;
use warpscope_device::{Calculator, Cliff, Device, Footprint, Limiter, Queue};
use warpscope_profile::{Allocation, RegisterSource};

use super::units::{percent, table};
use crate::text::{counted, printable};

#[derive(Serialize)]
pub struct JsonOccupancy {
    invocations: u32,
    registers: u32,
    scalar_registers: Option<u32>,
    shared_bytes: u64,
    resident_workgroups: u32,
    resident_subgroups: u32,
    subgroups_per_partition: u32,
    occupancy: f64,
    limiter: &'static str,
    /// The smallest saving that lets in more workgroups.
    next_gain: Option<JsonCliff>,
    next_losses: Vec<JsonCliff>,
}

/// A shader's occupancy, and where its registers come from.
#[derive(Serialize)]
pub struct JsonAllocation<'a> {
    #[serde(flatten)]
    occupancy: JsonOccupancy,
    registers_estimated: bool,
    registers_source: String,
    spilled_registers: u32,
    /// All that a driver's compiler reported, under its own names.
    statistics: Option<&'a BTreeMap<String, u64>>,
}

#[derive(Serialize)]
struct JsonCliff {
    resource: &'static str,
    amount: u64,
    resident_workgroups: u32,
}

impl JsonOccupancy {
    pub fn new(calculator: &Calculator, footprint: Footprint) -> Self {
        let occupancy = calculator.occupancy(footprint);
        let cliff = |Cliff { resource, amount, resident_workgroups }| JsonCliff {
            resource: resource.name(),
            amount,
            resident_workgroups,
        };
        Self {
            invocations: footprint.invocations,
            registers: footprint.registers,
            scalar_registers: Some(footprint.scalar_registers).filter(|&count| count > 0),
            shared_bytes: footprint.shared_bytes,
            resident_workgroups: occupancy.resident_workgroups,
            resident_subgroups: occupancy.resident_subgroups,
            subgroups_per_partition: calculator.subgroups_per_partition(footprint),
            occupancy: occupancy.fraction,
            limiter: occupancy.limiter.name(),
            next_gain: calculator.next_gain(footprint).map(cliff),
            next_losses: calculator.next_losses(footprint).into_iter().map(cliff).collect(),
        }
    }
}

impl<'a> JsonAllocation<'a> {
    pub fn new(allocation: &'a Allocation) -> Self {
        Self {
            occupancy: JsonOccupancy::new(&allocation.calculator, allocation.footprint),
            registers_estimated: matches!(allocation.source, RegisterSource::Estimated { .. }),
            registers_source: allocation.source.to_string(),
            spilled_registers: allocation.spilled_words,
            statistics: match &allocation.source {
                RegisterSource::Driver(statistics) => Some(&statistics.values),
                _ => None,
            },
        }
    }
}

/// How many registers a shader has, and who says so.
pub(super) fn registers(allocation: &Allocation) -> String {
    let Allocation { footprint, source, spilled_words, .. } = allocation;
    let spills = match spilled_words {
        0 => String::new(),
        words => format!("; {words} more are spilled"),
    };
    printable(&format!("{} registers ({source}{spills})", footprint.registers))
}

pub fn allocation_text(
    device: &Device,
    queue: Queue,
    shader: &str,
    allocation: &Allocation,
) -> String {
    let Allocation { calculator, footprint, .. } = allocation;
    let remark = allocation.remark(shader).map(|remark| format!("note: {}\n", printable(&remark)));
    format!(
        "{}: {}, {} and {} shared bytes\n{}{}",
        printable(shader),
        counted(footprint.invocations.into(), "invocation"),
        registers(allocation),
        footprint.shared_bytes,
        occupancy_text(device, queue, calculator, *footprint),
        remark.unwrap_or_default(),
    )
}

pub fn occupancy_text(
    device: &Device,
    queue: Queue,
    calculator: &Calculator,
    footprint: Footprint,
) -> String {
    let mut text = format!("{}\n\n", headline(calculator, footprint));
    let mut rows =
        vec![["resource", "a workgroup takes", "of", "room for"].map(String::from).into()];
    for (limiter, allowed) in calculator.occupancy(footprint).allowed {
        let Some((takes, of)) = usage(calculator, footprint, limiter) else { continue };
        let allowed = allowed.map_or("any".to_owned(), |most| most.to_string());
        rows.push(vec![resource(limiter).to_owned(), takes.to_string(), of.to_string(), allowed]);
    }
    text += &table(&rows, 1..4, "  ");
    text.push('\n');
    let cliffs =
        calculator.next_gain(footprint).into_iter().chain(calculator.next_losses(footprint));
    for next in cliffs {
        let _ = writeln!(text, "cliff: {}", cliff(next, footprint));
    }
    let _ = writeln!(text, "model: {}", printable(&model(device, queue)));
    for other in Queue::ALL {
        let Ok(elsewhere) = device.calculator(other) else { continue };
        let elsewhere = elsewhere.with_subgroup_size(calculator.multiprocessor.subgroup_size);
        let resident = elsewhere.occupancy(footprint).resident_workgroups;
        if resident != calculator.occupancy(footprint).resident_workgroups {
            let _ = writeln!(text, "note: `--queue {other}` gives {resident}");
        }
    }
    text
}

pub(super) fn model(device: &Device, queue: Queue) -> String {
    format!("{} ({}), {queue} queue", device.name, device.evidence)
}

pub(super) fn headline(calculator: &Calculator, footprint: Footprint) -> String {
    let occupancy = calculator.occupancy(footprint);
    let limiter = resource(occupancy.limiter);
    if occupancy.resident_workgroups == 0 {
        let limits = &calculator.limits;
        let (most, unit) = match occupancy.limiter {
            Limiter::Registers => {
                (calculator.register_budget(footprint.invocations), "registers per invocation")
            }
            Limiter::SharedMemory => {
                (limits.shared_bytes.min(calculator.shared.bytes), "bytes of shared memory")
            }
            Limiter::ScalarRegisters => {
                return "0 workgroups: too many scalar registers".to_owned();
            }
            _ => (limits.workgroup_invocations, "invocations"),
        };
        return format!("0 workgroups: it cannot launch with more than {most} {unit}");
    }
    format!(
        "{} per multiprocessor ({} occupancy), limited by {limiter}",
        counted(occupancy.resident_workgroups.into(), "workgroup"),
        percent(occupancy.fraction),
    )
}

/// The gain if there is one, and otherwise the loss that takes the least growth.
pub(super) fn nearest_cliff(calculator: &Calculator, footprint: Footprint) -> Option<String> {
    let growth = |cliff: &Cliff| cliff.amount as f64 / present(*cliff, footprint).max(1) as f64;
    let losses = calculator.next_losses(footprint).into_iter();
    let loss = losses.min_by(|a, b| growth(a).total_cmp(&growth(b)));
    Some(cliff(calculator.next_gain(footprint).or(loss)?, footprint))
}

fn present(cliff: Cliff, footprint: Footprint) -> u64 {
    match cliff.resource {
        Limiter::Registers => footprint.registers.into(),
        _ => footprint.shared_bytes,
    }
}

fn cliff(cliff: Cliff, footprint: Footprint) -> String {
    let unit = if cliff.resource == Limiter::Registers { "registers" } else { "shared bytes" };
    let now = present(cliff, footprint);
    let direction = if cliff.amount < now { "fewer" } else { "more" };
    let result = match cliff.resident_workgroups {
        0 => "it cannot launch".to_owned(),
        resident => counted(resident.into(), "workgroup"),
    };
    format!("at {} {unit} ({} {direction}), {result}", cliff.amount, cliff.amount.abs_diff(now))
}

fn resource(limiter: Limiter) -> &'static str {
    match limiter {
        Limiter::Subgroups => "places for subgroups",
        Limiter::Workgroups => "places for workgroups",
        Limiter::Registers => "registers",
        Limiter::SharedMemory => "shared memory",
        Limiter::ScalarRegisters => "scalar registers",
    }
}

/// How much of a resource a workgroup takes after rounding, and how much there is.
fn usage(calculator: &Calculator, footprint: Footprint, limiter: Limiter) -> Option<(u64, u32)> {
    let unit = &calculator.multiprocessor;
    let subgroups = u64::from(calculator.subgroups(footprint.invocations));
    Some(match limiter {
        Limiter::Subgroups => (subgroups, unit.max_subgroups),
        Limiter::Workgroups => (calculator.takes_a_place(footprint).into(), unit.max_workgroups),
        Limiter::Registers => {
            let each =
                u64::from(footprint.registers).next_multiple_of(unit.register_granule.into());
            (each.saturating_mul(subgroups * u64::from(unit.subgroup_size)), unit.registers)
        }
        Limiter::SharedMemory => {
            (calculator.shared_allocation(footprint.shared_bytes), calculator.shared.bytes)
        }
        Limiter::ScalarRegisters => {
            let scalars = unit.scalar_registers.filter(|_| footprint.scalar_registers > 0)?;
            let each =
                u64::from(footprint.scalar_registers).next_multiple_of(scalars.granule.into());
            (each.saturating_mul(subgroups), scalars.count)
        }
    })
}
