//! Input that is too large or too long to run, under a cap on memory.
#![cfg(target_os = "linux")]

use crate::support::{Ended, Folder, shader};

fn capped(folder: &Folder, arguments: &str) -> Ended {
    // Each thread reserves address space, so their number must not depend on the machine.
    folder.run_after("ulimit -v 2000000", &format!("check {arguments} --threads 2"))
}

#[test]
fn huge_arrays_are_refused_by_name() {
    for (declaration, code, cause) in [
        ("shared uint a[500000000];", 2, "over 64 MiB"),
        ("uint a[500000000];", 2, "`a` takes over 64 MiB"),
        ("uint a[16000000];", 3, "bytes of memory"),
        ("buffer A { uint a[600000000]; };", 2, "`a` needs 2400000000 bytes"),
        ("buffer A { uint a[2000000000]; };", 2, "smaller than 4 GiB"),
    ] {
        let source = shader(declaration, "a[i] = i; data[i] = a[data[i]];");
        capped(&Folder::with(&[("a.comp", &source)]), "a.comp --groups 64").exits(code).says(cause);
    }
}

#[test]
fn jobs_that_outgrow_memory_are_refused() {
    for (count, steps, cause) in [
        (300_000_000, "{ read = 'data' }", "out of memory"),
        (20_000_000, "{ repeat = 200000, steps = [{ read = 'data' }] }", "MiB of memory"),
    ] {
        let job = format!("buffers.data.count = {count}\nsteps = [{steps}]");
        capped(&Folder::with(&[("a.toml", &job)]), "a.toml").exits(2).says(cause);
    }
}

#[test]
fn deeply_nested_toml_is_refused() {
    for text in ["[".repeat(100_000), "{ a = ".repeat(100_000)] {
        let folder = Folder::with(&[("a.toml", &format!("steps = {text}"))]);
        capped(&folder, "a.toml").exits(2).says("a.toml:1");
    }
}

#[test]
fn an_endless_dispatch_is_not_fully_checked() {
    let folder = Folder::with(&[("a.comp", &shader("", "if (i == ~0u) data[0] = 1;"))]);
    let arguments = "a.comp --groups 65535,65535,65535 --default-bytes 4";
    for ended in [capped(&folder, arguments), folder.run(&format!("profile {arguments}"))] {
        ended.exits(3).says("cannot end within its budget");
    }
}
