//! `spirv-opt -O` leaves phis, no local variables and no lines. Results and findings stay the same.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use warpscope_shader::{Options, Shader, compile_file};

use crate::support::{Folder, repository};

/// Older versions of `spirv-opt` refuse cooperative matrices, and once its condition is computed
/// first, `mix` is the same code as `?:`.
const LEFT_OUT: [&str; 3] =
    ["matrix-store-then-read", "matrix-stride-overrun", "mix-evaluates-both"];

/// A folder with the shader as `plain.spv`, and optimised and stripped as `optimised.spv`.
fn both_forms(path: &Path) -> (Folder, Shader) {
    let (folder, shader) = (Folder::with(&[]), compile_file(path, &Options::default()).unwrap());
    folder.write("plain.spv", bytemuck::cast_slice(&shader.words));
    let mut command = Command::new("spirv-opt");
    command.args(["-O", "--strip-debug", "--preserve-bindings"]).arg(folder.path("plain.spv"));
    let status = command.arg("-o").arg(folder.path("optimised.spv")).status().unwrap();
    assert!(status.success(), "{}", path.display());
    (folder, shader)
}

#[test]
#[ignore = "needs spirv-tools"]
fn spirv_tools_keeps_the_benchmarks_results() {
    let table = fs::read_to_string(repository("benchmarks/kernels.csv")).unwrap();
    for row in table.lines().skip(1) {
        let [name, _, rows, _] = row.split(',').collect::<Vec<_>>()[..] else { panic!() };
        let (folder, shader) = both_forms(&repository(format!("benchmarks/{name}.comp")));
        let buffers = shader.reflection.resources.iter().filter(|r| r.used).map(|resource| {
            let binding = resource.binding.unwrap();
            format!("--buffer {binding}={}:262144 ", if binding == 2 { "zero" } else { "random" })
        });
        let groups = if rows == "1" { "2" } else { "2,2" };
        let flags = format!("--groups {groups} {}", buffers.collect::<String>());
        folder.run(&format!("run plain.spv {flags} --save 2=plain.bin")).exits(0);
        assert!(folder.words("plain.bin").iter().any(|&word| word != 0), "{name}");
        folder
            .run(&format!("run optimised.spv {flags} --expect 2=plain.bin --tolerance 1e-5"))
            .exits(0);
    }
}

#[test]
#[ignore = "needs spirv-tools"]
fn spirv_tools_keeps_the_kinds_of_finding() {
    let mut faults = 0;
    for case in fs::read_dir(repository("tests/cases")).unwrap().map(|entry| entry.unwrap().path())
    {
        let Ok(keys) = fs::read_to_string(case.join("case.toml")) else { continue };
        if LEFT_OUT.iter().any(|name| case.ends_with(name)) {
            continue;
        }
        let keys: toml::Table = keys.parse().unwrap();
        let (Some(groups), None) = (keys.get("groups"), keys.get("flags")) else { continue };
        let groups = groups.to_string().replace(['[', ']', ' '], "");
        for source in ["bad.comp", "good.comp"].map(|name| case.join(name)) {
            if !source.exists() {
                continue;
            }
            let (folder, _) = both_forms(&source);
            let [plain, optimised] = ["plain", "optimised"].map(|form| {
                let flags = format!("--groups {groups} --default-bytes 262144 --format json");
                let report = folder.run(&format!("check {form}.spv {flags}")).json();
                let findings = report["findings"].as_array().unwrap().iter();
                findings.map(|finding| finding["kind"].to_string()).collect::<BTreeSet<_>>()
            });
            assert_eq!(plain, optimised, "{}", source.display());
            faults += usize::from(!plain.is_empty());
        }
    }
    assert!(faults > 12, "{faults}");
}
