use warpscope::Run;

use crate::support::{Folder, PREFIX_SUM, PREFIX_SUM_FIXED, shader};

#[test]
fn a_test_checks_a_shader_and_reads_its_results() {
    let run = Run::glsl(PREFIX_SUM_FIXED).groups(1, 1, 1).buffer("values", &[1u32; 64]);
    for report in [run.check().unwrap(), run.execute().unwrap()] {
        report.assert_clean();
        assert_eq!(report.read::<u32>("values").unwrap(), (1..=64).collect::<Vec<_>>());
    }
}

/// The manual's example, to the letter.
#[test]
fn the_scan_is_right_and_has_no_race() -> Result<(), warpscope::Error> {
    let report = warpscope::Run::file("../../examples/prefix-sum-fixed.comp")
        .groups(1, 1, 1)
        .buffer("values", &[1u32; 64])
        .check()?;
    report.assert_clean();
    assert_eq!(report.read::<u32>("values")?[63], 64);
    Ok(())
}

#[test]
fn findings_are_data() {
    let report = Run::glsl(PREFIX_SUM).check().unwrap();
    assert!(!report.is_clean());
    let finding = report.findings().next().unwrap();
    assert_eq!((finding.kind(), finding.severity()), ("race", "error"));
    assert!(finding.lines().contains(&15), "{finding}");
    let json: serde_json::Value = serde_json::from_str(&report.to_json()).unwrap();
    assert_eq!(json["findings"][0]["kind"], "race");
}

#[test]
fn bad_input_is_an_error() {
    let error = Run::glsl(PREFIX_SUM).buffer("valeus", &[0u32]).check().unwrap_err();
    assert!(!error.is_unsupported() && error.to_string().contains("`values`"), "{error}");
}

/// The manual's example, to the letter.
#[test]
fn the_scan_has_no_bank_conflict() -> Result<(), warpscope::Error> {
    let profile = warpscope::Run::file("../../examples/prefix-sum-fixed.comp").profile()?;
    assert!(profile.is_complete(), "{profile}");
    let lines = profile.dispatches().flat_map(|dispatch| dispatch.lines());
    assert_eq!(lines.filter_map(|line| line.bank_conflict_ways()).reduce(f64::max), Some(1.0));
    Ok(())
}

#[test]
fn a_profile_counts_each_line() {
    let source = shader("shared uint s[128];", "s[i * 32] = i;\ndata[i] = s[i * 32];");
    let profile = Run::glsl(source).groups(1, 1, 1).profile().unwrap();
    let dispatch = profile.dispatches().next().unwrap();
    assert_eq!((dispatch.lane_utilization(), dispatch.is_sampled()), (0.125, false));
    assert!(dispatch.seconds() > 0.0 && dispatch.seconds() <= profile.predicted_seconds());
    let line = dispatch.lines().find(|line| line.number() == Some(6)).unwrap();
    assert_eq!((line.file(), line.bank_conflict_ways()), ("shader.comp", Some(4.0)));
    let json: serde_json::Value = serde_json::from_str(&profile.to_json()).unwrap();
    assert_eq!(json["dispatches"][0]["bottleneck"], dispatch.bottleneck());
    assert!(
        profile.to_html().contains("shader.comp") && profile.to_trace().contains("traceEvents")
    );
}

#[test]
fn a_test_script_is_held_to_its_expectations() {
    let script = |expected: &str| {
        format!(
            "#!amber\nSHADER compute double GLSL\n{}END
            BUFFER data DATA_TYPE uint32 DATA 1 2 3 4 END
            PIPELINE compute main\nATTACH double
            BIND BUFFER data AS storage DESCRIPTOR_SET 0 BINDING 0\nEND
            RUN main 1 1 1\nEXPECT data IDX 0 EQ {expected}\n",
            shader("", "data[i] *= 2;")
        )
    };
    let folder = Folder::with(&[("good.amber", &script("2 4 6 8")), ("bad.amber", &script("3"))]);
    Run::file(folder.path("good.amber")).check().unwrap().assert_clean();
    let report = Run::file(folder.path("bad.amber")).execute().unwrap();
    assert!(!report.is_clean());
    assert!(report.failed_expectations().next().unwrap().contains("bad.amber:17"), "{report}");
    assert!(Run::file(folder.path("good.amber")).groups(1, 1, 1).check().is_err());
}
