use warpscope_device::{Calculator, Cliff, Device, Footprint, Limiter, Queue};

fn calculator(device: &str, queue: Queue) -> Calculator {
    Device::find(device).unwrap().calculator(queue).unwrap()
}

fn footprint(invocations: u32, registers: u32, shared_bytes: u64) -> Footprint {
    Footprint { invocations, registers, shared_bytes, scalar_registers: 0 }
}

/// Holds each row against the calculator that its first column names, and counts the rows.
fn check_table(table: &str, calculator: impl Fn(&str) -> Calculator) -> usize {
    let check = |row: &&str| {
        let (name, numbers) = row.split_once(',').unwrap();
        let n: Vec<u32> = numbers.split(',').map(|cell| cell.parse().unwrap()).collect();
        let occupancy = calculator(name).occupancy(footprint(n[0], n[1], n[2].into()));
        assert_eq!(occupancy.resident_workgroups, n[3], "{row}");
    };
    table.lines().skip(1).inspect(check).count()
}

#[test]
fn agrees_with_cudas_calculator() {
    let table = include_str!("data/cuda-occupancy.csv");
    assert_eq!(check_table(table, |arch| calculator(arch, Queue::Cuda)), 7488);
}

#[test]
fn agrees_with_residency_measured_on_an_h200() {
    let table = include_str!("data/h200-residency.csv");
    assert_eq!(check_table(table, |queue| calculator("h200", queue.parse().unwrap())), 48);
}

#[test]
fn queues_differ_on_the_h200() {
    let resident = Queue::ALL.map(|queue| {
        calculator("h200", queue).occupancy(footprint(64, 16, 8192)).resident_workgroups
    });
    assert_eq!(resident, [6, 12, 25]);
}

#[test]
fn agrees_with_mesas_table_for_the_m1() {
    let m1 = calculator("m1", Queue::Graphics);
    for (registers, invocations) in [(52, 1024), (56, 896), (64, 832), (92, 576), (128, 384)] {
        assert_eq!(m1.occupancy(footprint(64, registers, 0)).resident_subgroups * 32, invocations);
    }
}

#[test]
fn names_what_runs_out() {
    let h200 = calculator("h200", Queue::Graphics);
    for (asked, resident, limiter) in [
        (footprint(32, 16, 0), 32, Limiter::Workgroups),
        (footprint(256, 32, 0), 8, Limiter::Subgroups),
        (footprint(256, 33, 0), 6, Limiter::Registers),
        (footprint(256, 16, 16384), 3, Limiter::SharedMemory),
        (footprint(1025, 16, 0), 0, Limiter::Subgroups),
        (footprint(1024, 65, 0), 0, Limiter::Registers),
        (footprint(32, 16, 49153), 0, Limiter::SharedMemory),
        (footprint(u32::MAX, u32::MAX, u64::MAX), 0, Limiter::Subgroups),
    ] {
        let occupancy = h200.occupancy(asked);
        assert_eq!((occupancy.resident_workgroups, occupancy.limiter), (resident, limiter));
    }
    assert_eq!(h200.register_budget(1024), 64);
}

#[test]
fn finds_the_cliffs_on_both_sides() {
    let h200 = calculator("h200", Queue::Graphics);
    let cliff =
        |resource, amount, resident_workgroups| Cliff { resource, amount, resident_workgroups };
    assert_eq!(h200.next_gain(footprint(256, 33, 0)), Some(cliff(Limiter::Registers, 32, 8)));
    assert_eq!(
        h200.next_gain(footprint(64, 16, 8200)),
        Some(cliff(Limiter::SharedMemory, 8192, 6))
    );
    assert_eq!(h200.next_gain(footprint(256, 32, 0)), None);
    assert_eq!(
        h200.next_losses(footprint(256, 20, 0)),
        [cliff(Limiter::Registers, 33, 6), cliff(Limiter::SharedMemory, 6145, 7)]
    );
}

#[test]
fn a_workgroup_of_one_subgroup_takes_no_barrier_on_amd() {
    for device in Device::built_in().filter(|device| device.vendor == "AMD") {
        let calculator = device.calculator(Queue::Graphics).unwrap();
        let unit = calculator.multiprocessor;
        let of = |subgroups| calculator.occupancy(footprint(subgroups * unit.subgroup_size, 16, 0));
        assert_eq!((of(1).fraction, of(1).limiter), (1.0, Limiter::Subgroups), "{}", device.name);
        assert_eq!(of(2).resident_workgroups, unit.max_workgroups, "{}", device.name);
    }
}

#[test]
fn scalar_registers_run_out_only_on_gcn() {
    let asked = Footprint { scalar_registers: 97, ..footprint(256, 24, 0) };
    let gcn = calculator("gcn", Queue::Graphics).occupancy(asked);
    assert_eq!((gcn.resident_workgroups, gcn.limiter), (7, Limiter::ScalarRegisters));
    assert_eq!(calculator("rdna2", Queue::Graphics).occupancy(asked).fraction, 1.0);
}
