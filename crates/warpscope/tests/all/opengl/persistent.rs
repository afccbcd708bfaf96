//! The host's reads and writes through persistent mappings.

use super::Client;

const RACE: &str = "error[host-race]";
const READ: &str = "a read of mapped memory";
const WRITE: &str = "a write to mapped memory";
const UNKNOWN: &str = "which bytes that command touches is not known";

#[test]
#[ignore = "needs an OpenGL driver"]
fn a_read_before_the_wait_is_a_race() {
    let client = Client::headless("persistent.c");
    for scene in ["result", "result writable", "result copy", "result egl-fence", "ring"] {
        client.is_clean(scene);
        client.exec(&format!("{scene} early")).exits(1).says(RACE).says(READ);
    }
    for fault in ["early-output", "early no-more-calls"] {
        client.exec(&format!("result {fault}")).exits(1).says(RACE).says(READ);
    }
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn a_mapping_too_large_to_follow_is_not_called_clean() {
    let client = Client::headless("persistent.c");
    client.exec("result large early").exits(1).says(READ);
    client.exec("result large writable").exits(3).says("it is too large");
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn a_write_to_what_a_draw_uses_needs_a_wait() {
    let client = Client::headless("persistent.c");
    for scene in ["draws", "draws indexed", "draws uniforms"] {
        client.is_clean(scene);
        for fault in ["early", "no-wait"] {
            client.exec(&format!("{scene} {fault}")).exits(1).says(RACE).says(WRITE);
        }
    }
    client.is_clean("draws storage");
    client.exec("draws storage early").exits(3).says(UNKNOWN);
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn a_dispatch_that_is_left_out_still_needs_a_wait() {
    let client = Client::headless("persistent.c");
    let run = |flags, words| client.0.run(&format!("exec {flags} -- ./client ring {words}"));
    assert_eq!(run("--sample 8", "").exits(0).stdout, client.exec("ring").exits(0).stdout);
    for (fault, access) in [("early", READ), ("early-write", WRITE)] {
        run("--sample 8", fault).exits(1).says(RACE).says(access);
    }
    // No run of the ring's shader is checked, so nothing is known of its bytes.
    run("--only program*1", "result").exits(0);
    run("--only program*1", "result early-write").exits(3).says(UNKNOWN);
}
