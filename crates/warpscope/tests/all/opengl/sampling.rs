//! Which dispatches are checked, and what is known of the others.

use super::Client;

#[test]
#[ignore = "needs an OpenGL driver"]
fn a_short_program_is_checked_whole() {
    let client = Client::egl();
    client.exec("passes").exits(0).says("200 dispatches");
    client.exec("passes late-race").exits(1).says("error[race]");
    client.0.run("exec --sample all -- ./client passes").exits(0).says("200 dispatches");
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn only_sampling_that_the_user_chose_is_clean() {
    let Client(folder) = Client::egl();
    let incomplete = folder.run("exec --allowance 0 -- ./client passes").exits(3);
    incomplete.says("191 of 200 dispatches were not checked").says("allowance of 0 s");
    folder
        .run("exec --sample 4 -- ./client passes")
        .exits(0)
        .says("repeated dispatches not checked");
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn barriers_are_tracked_between_runs_that_are_left_out() {
    let Client(folder) = Client::egl();
    for (flag, code) in [("--sample 4", 0), ("--allowance 0", 3)] {
        let exec = |words| folder.run(&format!("exec {flag} --deny warnings -- ./client {words}"));
        for words in ["loop", "passes", "passes tiles"] {
            exec(words).exits(code);
        }
        for words in ["loop late-fault", "passes late-fault"] {
            exec(words).exits(1).says("GL_SHADER_STORAGE_BARRIER_BIT");
        }
    }
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn memory_stays_flat_in_a_long_frame_loop() {
    let Client(folder) = Client::headless("frames.c");
    for (flags, code) in [("--sample all", 0), ("--allowance 0", 3)] {
        let printed = folder.run(&format!("exec {flags} -- ./client 20000 16")).exits(code).stdout;
        let mebibytes = |line: &str| line.rsplit(' ').nth(1).unwrap().parse::<f64>().unwrap();
        let resident: Vec<_> = printed.lines().map(mebibytes).collect();
        assert!(resident[9] < resident[1] + 2.0, "{printed}");
    }
}
