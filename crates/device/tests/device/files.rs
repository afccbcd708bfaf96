use warpscope_device::{Device, Limits, Queue};

#[test]
fn built_in_models_survive_writing_and_reading() {
    for device in Device::built_in() {
        assert!(!device.sources.is_empty());
        assert_eq!(&Device::find(&device.name).unwrap(), device);
        assert_eq!(&Device::from_toml(&device.to_toml(), "copy").unwrap(), device);
    }
}

#[test]
fn a_file_overrides_its_base() {
    let text = "format = 1\nbase = 'h200'\nname = 'half'\nmultiprocessor.count = 66";
    let (half, whole) = (Device::from_toml(text, "half.toml").unwrap(), Device::default());
    assert_eq!(half.multiprocessor.unwrap().count, 66);
    assert_eq!((half.timing, half.queues), (whole.timing, whole.queues));
}

#[test]
fn a_file_may_end_its_timing_at_overlap() {
    let whole = Device::default().to_toml();
    let older = format!("{}overlap = 4", &whole[..whole.find("overlap = ").unwrap()]);
    let timing = Device::from_toml(&older, "older.toml").unwrap().timing.unwrap();
    assert_eq!((timing.l1_kib, timing.image_line_rows, timing.atomic_queue_lines), (200.0, 4, 1));
}

#[test]
fn api_minimums_have_limits_and_no_hardware() {
    let minimums = [Limits::opengl_minimum(), Limits::vulkan_minimum(), Limits::webgpu_minimum()];
    assert_eq!(minimums.map(|limits| limits.workgroup_invocations), [1024, 128, 256]);
    assert!(Device::find("webgpu").unwrap().calculator(Queue::Graphics).is_err());
}

#[test]
fn bad_files_are_named_with_the_cause() {
    for (text, cause) in [
        ("name = 'x'", "format = 1"),
        ("format = 2", "has format 2"),
        ("format = 1\nbase = 'h20'", "did you mean `h200`"),
        ("format = 1\nbase = 'h200'\nlimits.shared = 1", "unknown field `shared`"),
        ("format = 1\nbase = 'h200'\nmultiprocessor.partitions = 0", "partitions` is 0"),
        ("format = 1\nbase = 'h200'\ntiming.clock_ghz = nan", "clock_ghz` is NaN"),
        ("format = 1\nbase = 'h200'\ntiming.clock_gz = 1", "did you mean `clock_ghz`?"),
        ("format = 1\nbase = 'gcn'\nmultiprocessor.scalar_registers.granule = 0", "granule` is 0"),
        ("format = 1\nbase = 'gcn'\nmultiprocessor.subgroup_sizes = [0, 64]", "sizes` is 0"),
        ("format = 1\nbase = 'gcn'\nradv_families = ['a b']", "not a name like"),
        ("format = 1\nbase = 'h200'\ntiming.image_line_rows = 3", "a power of two"),
        ("format = 1\nbase = 'h200'\ntiming.fetch_bytes = 0", "fetch_bytes` is 0"),
        ("format = 1\nname = 'x'", "missing field"),
    ] {
        let message = Device::from_toml(text, "mine.toml").unwrap_err().to_string();
        assert!(message.contains("`mine.toml`") && message.contains(cause), "{message}");
    }
}

#[test]
fn unknown_names_get_a_suggestion() {
    let message = |name| Device::find(name).unwrap_err().to_string();
    assert!(message("sm86").contains("did you mean `sm_86`?"));
    assert!(message("apple-m1").contains("did you mean `m1`?"));
    assert!(message("absent.toml").contains("cannot read"));
}
