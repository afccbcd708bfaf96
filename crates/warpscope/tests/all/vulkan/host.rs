//! The host's reads and writes of mapped memory.

use std::ffi::c_int;
use std::fs::File;
use std::io::{IoSlice, Read, Write};

use ash::vk;

use super::{Program, increment};

#[test]
#[ignore = "needs the Vulkan loader"]
fn the_host_must_wait_before_it_reads_or_overwrites() {
    let program = Program::new(|client, variant| unsafe {
        let (data, add) = (client.buffer("counts", &[0; 8]), client.pipeline("add", &increment()));
        let fence = client.submit(|commands| client.dispatch(commands, add, data));
        // The dispatch uses only the first four words, and the others are on the same page.
        data.write(4, 7);
        assert_eq!(data.word(4), 7);
        match variant {
            "read" | "never wait" => _ = data.word(3),
            "write" => data.write(3, 7),
            _ => {}
        }
        if variant != "never wait" {
            client.wait(fence);
            assert_eq!(data.word(0), 1);
            data.write(0, 7);
        }
    });
    program.is_clean();
    program.report("`counts` is written through a mapping", &["write"]);
    // Elsewhere only the first access to a page is seen.
    if cfg!(target_arch = "x86_64") {
        program.report("`counts` is read through a mapping", &["read", "never wait"]);
    }
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_wait_releases_only_the_frames_before_its_fence() {
    let program = Program::new(|client, variant| unsafe {
        let (data, add) = (client.buffer("slots", &[0; 8]), client.pipeline("add", &increment()));
        let frame = |number: u64| {
            client.submit(|commands| {
                client.bind(commands, add, data.whole().offset(number % 2 * 16).range(16));
                client.device.cmd_dispatch(commands, 1, 1, 1);
            })
        };
        let mut fence = frame(0);
        for number in 1..50 {
            let older = std::mem::replace(&mut fence, frame(number));
            client.wait(older);
            let finished = if variant == "newest" { number } else { number - 1 };
            assert_eq!(u64::from(data.word(finished as usize % 2 * 4)), finished / 2 + 1);
        }
    });
    program.is_clean();
    program.report("[host-race]", &["newest"]);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_wait_teaches_only_what_it_promises() {
    let program = Program::new(|client, variant| unsafe {
        let add = client.pipeline("add", &increment());
        let start = || {
            let data = client.buffer("counts", &[0; 4]);
            (data, client.submit(|commands| client.dispatch(commands, add, data)))
        };
        // A poll fails only if it follows the submission closely, which one of many does.
        for _ in 0..20 {
            let [(first, earlier), (second, later)] = [start(), start()];
            match variant {
                "ignored poll" => _ = client.device.get_fence_status(later),
                "polls" => while !client.device.get_fence_status(later).unwrap() {},
                _ => client.device.wait_for_fences(&[later, earlier], false, u64::MAX).unwrap(),
            }
            assert_eq!(if variant == "any, then first" { first } else { second }.word(0), 1);
            client.wait(later);
            if variant == "no reset" {
                client.device.queue_submit(client.queue, &[], later).unwrap();
            }
        }
    });
    program.are_clean(&["polls", "any, then first"]);
    program.report("[host-race]", &["ignored poll", "any, then second"]);
    program.exec_invalid("no reset").says("without `vkResetFences`");
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_large_upload_is_watched_to_its_end() {
    const WORDS: usize = 6 << 20;
    let program = Program::new(|client, variant| unsafe {
        let (staging, add) =
            (client.buffer("staging", &vec![1; WORDS]), client.pipeline("add", &increment()));
        let data = client.unwritten_buffer("data", WORDS, false);
        let fence = client.submit(|commands| {
            let all = vk::BufferCopy::default().size(4 * WORDS as u64);
            client.device.cmd_copy_buffer(commands, staging.handle, data.handle, &[all]);
            client.full_barrier(commands);
            client.dispatch(commands, add, data);
        });
        assert_eq!(staging.word(WORDS - 1), 1);
        if variant == "write" {
            staging.write(WORDS - 1, 2);
        }
        client.wait(fence);
    });
    program.is_clean();
    program.report("[host-race]", &["write"]);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn system_calls_reach_memory_beside_work_in_flight() {
    let program = Program::new(|client, variant| unsafe {
        let (data, add) = (client.buffer("counts", &[5; 12]), client.pipeline("add", &increment()));
        let fence = client.submit(|commands| client.dispatch(commands, add, data));
        let (mut file, bytes) = (File::create("saved.bin").unwrap(), data.bytes());
        let first = if variant == "early" { 12..20 } else { 16..24 };
        file.write_all(&bytes[first]).unwrap();
        assert_eq!(file.write_vectored(&[IoSlice::new(&bytes[24..32])]).unwrap(), 8);
        File::open("/dev/zero").unwrap().read_exact(&mut bytes[32..]).unwrap();
        client.wait(fence);
        assert_eq!(data.read(), [[6; 4], [5; 4], [0; 4]].concat());
    });
    program.is_clean();
    assert_eq!(program.0.words("saved.bin"), [5; 4]);
    program.report("[host-race]", &["early"]);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn other_faults_are_still_the_program_s() {
    const SIGSEGV: c_int = 11;
    const SIG_BLOCK: c_int = 0;
    unsafe extern "C" {
        fn signal(number: c_int, handler: extern "C" fn(c_int)) -> usize;
        fn pthread_sigmask(how: c_int, set: &[u64; 16], old: Option<&mut [u64; 16]>) -> c_int;
        safe fn _exit(code: c_int) -> !;
    }
    extern "C" fn leave(_: c_int) {
        _exit(42)
    }
    let program = Program::new(|client, variant| unsafe {
        let (data, add) = (client.buffer("counts", &[0; 8]), client.pipeline("add", &increment()));
        client.run(|commands| client.dispatch(commands, add, data));
        match variant {
            "handled" => _ = signal(SIGSEGV, leave),
            "blocked" => _ = pthread_sigmask(SIG_BLOCK, &[!0; 16], None),
            _ => {}
        }
        client.submit(|commands| client.dispatch(commands, add, data));
        println!("a free word is {}", data.word(4));
        std::ptr::dangling::<u32>().read_volatile();
    });
    for variant in ["", "blocked"] {
        program.exec("", variant).exits(128 + SIGSEGV).says("a free word is 0");
    }
    program.exec("", "handled").exits(42).says("a free word is 0");
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_program_with_no_barrier_to_the_host_gets_a_remark() {
    let program = Program::new(|client, variant| unsafe {
        let (data, add) = (client.buffer("counts", &[0; 4]), client.pipeline("add", &increment()));
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::SHADER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        let (from, to) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::PipelineStageFlags::HOST);
        client.run(|commands| {
            client.dispatch(commands, add, data);
            if variant == "barrier" {
                client.device.cmd_pipeline_barrier(
                    commands,
                    from,
                    to,
                    Default::default(),
                    &[barrier],
                    &[],
                    &[],
                );
            }
        });
    });
    for (variant, remarks) in [("", 1), ("barrier", 0)] {
        let report = program.exec("--format json", variant).exits(0).json();
        assert_eq!(report["remarks"].to_string().matches("HOST_READ").count(), remarks);
    }
}
