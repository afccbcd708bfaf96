use std::sync::Arc;

use serde_json::json;
use warpscope_findings::{Finding, Incomplete, Kind, Outcome, Severity, Site, StepSite};
use warpscope_report::{Report, Status, Suppressions, render_finding};
use warpscope_shader::{Location, SourceFile, Span};

const SOURCE: &str = "s[t] = 1;\nx = s[t - 1];\n";

fn site(source: &str, code: &str, label: &str, primary: bool) -> Site {
    let start = source.find(code).unwrap();
    let span = Span {
        file: Arc::new(SourceFile { path: "src/scan.comp".into(), text: Some(source.into()) }),
        line: source[..start].matches('\n').count() as u32 + 1,
        column: source[..start].rsplit('\n').next().unwrap().len() as u32 + 1,
        bytes: start..start + code.len(),
    };
    let instruction = "OpLoad at word 9".into();
    let location = Location { shader: "src/scan.comp".into(), span: Some(span), instruction };
    Site { location, label: label.into(), primary, invocation: None, access: None, code: None }
}

fn race(source: &str, severity: Severity) -> Finding {
    Finding {
        kind: Kind::Race,
        severity,
        count: 63,
        message: "`s[t - 1]` is read while another invocation writes it".into(),
        sites: vec![site(source, "s[t]", "writes", false), site(source, "s[t - 1]", "reads", true)],
        steps: Vec::new(),
        notes: vec!["in workgroup (0, 0, 0)".into()],
        help: Some("add `barrier();`".into()),
        difference: None,
        subgroup_size: None,
        chosen: None,
        debug: None,
    }
}

fn report(findings: Vec<Finding>) -> Report {
    Report::new(Outcome { findings, ..Outcome::default() })
}

#[test]
fn a_finding_reads_like_a_compiler_error() {
    let expected = "\
error[race]: `s[t - 1]` is read while another invocation writes it
 --> src/scan.comp:2:5
  |
1 | s[t] = 1;
  | ---- writes
2 | x = s[t - 1];
  |     ^^^^^^^^ reads
  |
  = note: in workgroup (0, 0, 0)
  = help: add `barrier();`";
    assert_eq!(render_finding(&race(SOURCE, Severity::Error), false), expected);
}

#[test]
fn a_site_without_source_names_its_instruction() {
    let mut finding = race(SOURCE, Severity::Error);
    finding.sites[0].location.span = None;
    assert!(render_finding(&finding, false).contains("OpLoad at word 9: writes"));
    let json = serde_json::to_value(report(vec![finding]).json()).unwrap();
    let sites = &json["findings"][0]["sites"];
    assert_eq!(
        (sites[0].get("line"), &sites[0]["instruction"]),
        (None, &json!("OpLoad at word 9"))
    );
    assert_eq!((&sites[1]["line"], &sites[1]["column"]), (&json!(2), &json!(5)));
}

#[test]
fn in_sarif_a_place_with_no_file_stands_in_the_program() {
    let mut finding = race(SOURCE, Severity::Error);
    finding.sites[0].location.span = None;
    let label = SourceFile { path: "program 3".into(), text: Some(SOURCE.into()) };
    finding.sites[1].location.span.as_mut().unwrap().file = Arc::new(label);
    finding.steps.push(StepSite {
        step: "vkCmdCopyBuffer".into(),
        place: None,
        label: "".into(),
        access: None,
    });
    let between_calls = Finding { sites: Vec::new(), ..finding.clone() };
    let sarif = Report { origin: "./app".into(), ..report(vec![finding, between_calls]) }.sarif();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let lists = results.iter().flat_map(|each| [&each["locations"], &each["relatedLocations"]]);
    let places = lists.flat_map(|list| list.as_array().unwrap());
    let files: Vec<_> =
        places.map(|at| &at["physicalLocation"]["artifactLocation"]["uri"]).collect();
    assert_eq!(files, [&json!("app"); 6]);
}

#[test]
fn status_and_exit_code_follow_severity_then_completeness() {
    use {Severity::*, Status::*};
    let table = [
        (Note, false, false, Clean, 0),
        (Note, true, false, Clean, 0),
        (Warning, false, false, Findings, 0),
        (Warning, true, false, Findings, 1),
        (Warning, false, true, Incomplete, 3),
        (Error, false, true, Findings, 1),
    ];
    for (severity, deny, cut_short, status, code) in table {
        let mut report = report(vec![race(SOURCE, severity)]);
        report.deny_warnings = deny;
        report.outcome.incomplete.extend(cut_short.then(budget_spent));
        assert_eq!((report.status(), report.exit_code()), (status, code), "{severity:?}");
    }
}

fn budget_spent() -> Incomplete {
    Incomplete { message: "the budget ran out".into(), location: None, help: None }
}

fn after(source: &str, file: &str) -> Report {
    let mut suppressions = Suppressions::default();
    suppressions.add_file("allow.toml", file).unwrap();
    let mut report = report(vec![race(source, Severity::Error)]);
    report.suppress(suppressions);
    report
}

#[test]
fn a_comment_silences_its_line_or_the_next() {
    for source in [
        "s[t] = 1; // warpscope: allow(race) any winner will do\nx = s[t - 1];",
        "s[t] = 1;\n/* warpscope: allow(race) */\n// more words\nx = s[t - 1];",
    ] {
        let report = after(source, "");
        assert_eq!((report.exit_code(), report.suppressed.len()), (0, 1), "{source}");
        assert_eq!(report.unused_suppressions, []);
        assert_eq!(report.sarif()["runs"][0]["results"], json!([]));
    }
}

#[test]
fn a_comment_that_silences_nothing_is_reported() {
    for (comment, complaint) in
        [("allow(limit)", "no `limit` finding"), ("allow(rase)", "did you mean `race`?")]
    {
        let report = after(&format!("s[t] = 1; // warpscope: {comment}\nx = s[t - 1];"), "");
        assert_eq!(report.exit_code(), 1);
        assert!(report.text(false).contains(complaint), "{}", report.text(false));
    }
}

#[test]
fn a_file_silences_what_matches_every_key() {
    let table = [
        ("kind = 'race'\nfile = 'scan.comp'\nline = 2", true),
        ("file = 'src/*.comp'", true),
        ("message = 'is read*writes'", true),
        ("pipeline = 'scan*'", true),
        ("file = 'can.comp'", false),
        ("file = 'scan.comp'\nline = 3", false),
        ("kind = 'limit'\nfile = 'scan.comp'", false),
    ];
    for (keys, silenced) in table {
        let report = after(SOURCE, &format!("[[allow]]\n{keys}"));
        assert_eq!(report.exit_code() == 0, silenced, "{keys}");
        assert_eq!(report.unused_suppressions.is_empty(), silenced, "{keys}");
    }
}

#[test]
fn a_rule_that_would_silence_everything_is_refused() {
    let error =
        Suppressions::default().add_file("a.toml", "\n[[allow]]\nreason = 'x'").unwrap_err();
    assert!(error.to_string().starts_with("a.toml:2: give at least one of"));
}
