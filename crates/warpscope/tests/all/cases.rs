//! Runs the folders of `tests/cases`, as its README says.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use warpscope::session::{Choices, Session, Setup};
use warpscope_check::{Shortcut, Shortcuts};
use warpscope_findings::{Finding, Outcome, Severity};
use warpscope_job::Inputs;
use warpscope_report::render_finding;

#[derive(Deserialize)]
struct Case {
    kind: String,
    #[serde(default)]
    lines: Vec<u32>,
    groups: Option<[u32; 3]>,
    #[serde(default)]
    images: BTreeMap<String, String>,
    #[serde(default)]
    schedules: u32,
}

impl Case {
    fn setup(&self) -> Setup {
        Choices { schedules: self.schedules, ..Choices::default() }.settle().unwrap()
    }

    fn check(&self, file: &Path, setup: &Setup) -> Result<Outcome, String> {
        let images = self.images.iter().map(|(key, size)| (key.clone(), size.parse().unwrap()));
        let inputs = Inputs {
            groups: self.groups,
            default_bytes: self.groups.map(|_| 262_144),
            images: images.collect(),
            ..Inputs::default()
        };
        let ran = Session::open(file, &inputs, setup).and_then(|mut session| session.check());
        ran.map(|ran| ran.report.outcome).map_err(|error| error.to_string())
    }

    fn is_the_fault(&self, finding: &Finding) -> bool {
        let mut spans = finding.sites.iter().filter_map(|site| site.location.span.as_ref());
        finding.kind.name() == self.kind
            && (self.lines.is_empty() || spans.any(|span| self.lines.contains(&span.line)))
    }

    fn judge(&self, file: &Path, is_bad: bool) -> Result<(), String> {
        let Outcome { findings, incomplete, failed_expectations, .. } =
            self.check(file, &self.setup())?;
        let folder = format!("{}{}", file.parent().unwrap().display(), std::path::MAIN_SEPARATOR);
        // The tests of the debugger run each finding's command.
        let rendered = |it: &Finding| render_finding(&Finding { debug: None, ..it.clone() }, false);
        let text = |finding| rendered(finding).trim_end().replace(&folder, "") + "\n";
        let text = findings.iter().map(text).collect::<Vec<_>>().join("\n");
        let mut faults = findings.iter().filter(|finding| finding.severity > Severity::Note);
        let passes = match is_bad {
            true => faults.any(|finding| self.is_the_fault(finding)),
            false => faults.count() + incomplete.len() + failed_expectations.len() == 0,
        };
        if !passes {
            return Err(format!("wrong verdict:\n{text}{incomplete:?} {failed_expectations:?}"));
        }
        let expected = file.with_extension("txt");
        if std::env::var_os("WARPSCOPE_BLESS").is_some() {
            match text.as_str() {
                "" => drop(fs::remove_file(&expected)),
                _ => fs::write(&expected, &text).unwrap(),
            }
        }
        if fs::read_to_string(&expected).unwrap_or_default() != text {
            return Err(format!("not as in its .txt file (see tests/cases/README.md):\n{text}"));
        }
        self.compare_shortcuts(file)
    }

    /// The findings must be the same with all of the race checker's shortcuts, with none, and
    /// without each that the case takes.
    fn compare_shortcuts(&self, file: &Path) -> Result<(), String> {
        let without = |off: &[Shortcut], threads| {
            let mut setup = self.setup().without_search();
            setup.options.shortcuts = Shortcuts::without(off.iter().copied());
            setup.options.settings.threads = threads;
            let findings = self.check(file, &setup)?.findings;
            let text: String = findings.iter().map(|one| render_finding(one, false)).collect();
            Ok::<_, String>((text, setup.options.shortcuts))
        };
        let (expected, all) = without(&[], 3)?;
        let each = Shortcut::ALL.into_iter().filter(|&one| all.has_taken(one));
        for (off, threads) in each.map(|one| (vec![one], 3)).chain([(Shortcut::ALL.into(), 1)]) {
            let (text, _) = without(&off, threads)?;
            if text != expected {
                return Err(format!("without {off:?}:\n{text}\nwith all:\n{expected}"));
            }
        }
        Ok(())
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|e| e.unwrap().path()).collect();
    paths.sort();
    paths
}

/// What went wrong in one folder.
fn failures(folder: &Path) -> Vec<String> {
    let case: Case =
        toml::from_str(&fs::read_to_string(folder.join("case.toml")).unwrap()).unwrap();
    let files = entries(folder);
    let inputs = |stem: &'static str| {
        let named = files.iter().filter(move |file| file.file_stem().unwrap() == stem);
        named.filter(|file| file.extension().unwrap() != "txt")
    };
    let counts = [inputs("bad").count(), inputs("good").count()];
    assert_eq!(counts, [usize::from(case.kind != "none"), 1], "{}", folder.display());
    let judged = inputs("bad").map(|file| (file, true)).chain(inputs("good").map(|f| (f, false)));
    let failed = judged.filter_map(|(file, is_bad)| Some((file, case.judge(file, is_bad).err()?)));
    failed.map(|(file, why)| format!("{}: {why}", file.display())).collect()
}

fn run_cases(root: &str, least: usize) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(root);
    let folders: Vec<_> = entries(&root).into_iter().filter(|path| path.is_dir()).collect();
    assert!(folders.len() >= least);
    let failed: Vec<_> = folders.iter().flat_map(|folder| failures(folder)).collect();
    assert!(failed.is_empty(), "\n{}", failed.join("\n"));
}

#[test]
fn each_fault_is_found_and_each_fix_is_clean() {
    run_cases("tests/cases", 30);
}

#[test]
#[ignore = "needs slangc"]
fn so_are_those_that_need_slangc() {
    run_cases("tests/slangc", 12);
}
