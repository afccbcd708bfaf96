//! Pages on which the host may use some bytes and not others. Only x86-64 can tell them apart.
#![cfg(target_arch = "x86_64")]

use std::arch::asm;
use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use ash::vk;

use super::Program;
use super::client::{Buffer, Client};
use crate::support::shader;

const WORDS: usize = 4096;

/// The one word that the work writes. It is the last of its 16 bytes, in the middle of a page.
const WRITTEN: usize = 1024 + 803;

unsafe fn start_work(client: &Client) -> (Buffer, vk::Fence) {
    let pipeline =
        client.pipeline("set", &shader("", &format!("if (i == 0) data[{WRITTEN}] = 1;")));
    let data = client.buffer("records", &[7; WORDS]);
    (data, client.submit(|commands| client.dispatch(commands, pipeline, data)))
}

unsafe fn at(data: Buffer, word: usize) -> *mut u8 {
    data.bytes().as_mut_ptr().add(4 * word)
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn an_access_is_judged_by_all_its_bytes() {
    let program = Program::new(|client, variant| unsafe {
        let (data, fence) = start_work(client);
        let (way, end) = match variant.strip_suffix(" too far") {
            Some(way) => (way, WRITTEN + 1),
            None => (variant, WRITTEN),
        };
        let mut copy = vec![0_u32; end];
        match way {
            "vector" => asm!("movups {}, [{}]", out(xmm_reg) _, in(reg) at(data, end - 4)),
            "words" => (0..end).for_each(|word| _ = data.word(word)),
            "memcpy" => _ = libc::memcpy(copy.as_mut_ptr().cast(), at(data, 0).cast(), 4 * end),
            "string" => {
                let (from, to) = (at(data, 0), copy.as_mut_ptr());
                asm!("rep movsd", inout("rsi") from => _, inout("rdi") to => _, inout("rcx") end => _);
                assert_eq!(copy[..WRITTEN], [7; WRITTEN]);
            }
            "fill" => {
                asm!("rep stosd", in("eax") 9, inout("rdi") at(data, 1) => _, inout("rcx") end - 1 => _);
                assert_eq!([0, 1, WRITTEN - 1].map(|word| data.word(word)), [7, 9, 9]);
            }
            _ => unreachable!(),
        }
        std::hint::black_box(copy);
        client.wait(fence);
    });
    for way in ["vector", "words", "memcpy", "string", "fill"] {
        program.are_clean(&[way]);
        program.report("[host-race]", &[&format!("{way} too far")]);
    }
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn searches_and_messages_stay_within_their_bytes() {
    let program = Program::new(|client, _| unsafe {
        let (data, fence) = start_work(client);
        let (before, after) = (at(data, WRITTEN - 1).cast(), at(data, WRITTEN + 1).cast());
        let len = std::hint::black_box(4);
        assert!(libc::memchr(before, 1, len).is_null());
        assert_eq!(libc::memrchr(after, 7, len), after);
        let (mut sockets, mut part) = ([0; 2], libc::iovec { iov_base: after, iov_len: 4 });
        let mut message = libc::msghdr { msg_iov: &mut part, msg_iovlen: 1, ..std::mem::zeroed() };
        libc::socketpair(libc::AF_UNIX, libc::SOCK_DGRAM, 0, sockets.as_mut_ptr());
        assert_eq!(libc::sendmsg(sockets[0], &message, 0), 4);
        *message.msg_iov = libc::iovec { iov_base: before, iov_len: 2 };
        assert_eq!(libc::recvmsg(sockets[1], &mut message, 0), 2);
        assert_eq!(message.msg_flags, libc::MSG_TRUNC);
        assert_eq!(libc::getrandom(after, 4, 0), 4);
        client.wait(fence);
    });
    program.is_clean();
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn the_program_s_handlers_work_beside_the_guards() {
    static FREE_WORD: AtomicPtr<u32> = AtomicPtr::new(null_mut());
    extern "C" fn tick(_: c_int) {
        unsafe { FREE_WORD.load(Relaxed).read_volatile() };
    }
    extern "C" fn leave(_: c_int) {
        unsafe { libc::_exit(42) }
    }
    let program = Program::new(|client, variant| unsafe {
        let (data, fence) = start_work(client);
        for signal in [libc::SIGSEGV, libc::SIGTRAP] {
            libc::signal(signal, leave as *const () as usize);
        }
        FREE_WORD.store(at(data, WRITTEN + 1).cast(), Relaxed);
        let sa_sigaction = tick as *const () as usize;
        let mut action = libc::sigaction { sa_sigaction, ..std::mem::zeroed() };
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(libc::SIGUSR1, &action, null_mut());
        let reader = libc::pthread_self();
        let interrupter = std::thread::spawn(move || {
            for _ in 0..200 {
                libc::pthread_kill(reader, libc::SIGUSR1);
                std::thread::sleep(std::time::Duration::from_micros(100));
            }
        });
        for _ in (0..20_000).take_while(|_| !interrupter.is_finished()) {
            assert_eq!(data.word(WRITTEN - 1), 7);
        }
        interrupter.join().unwrap();
        match variant {
            "read" => _ = data.word(WRITTEN),
            "crash" => _ = std::ptr::dangling::<u32>().read_volatile(),
            _ => {}
        }
        client.wait(fence);
    });
    program.is_clean();
    program.report("[host-race]", &["read"]);
    program.exec("", "crash").exits(42);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_read_is_not_lost_when_the_process_ends_at_once() {
    let program = Program::new(|client, variant| unsafe {
        start_work(client).0.word(if variant == "read" { WRITTEN } else { WRITTEN + 1 });
        libc::_exit(0)
    });
    program.is_clean();
    program.exec("", "read").exits(3).says("ended before that could be traced");
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_page_that_cannot_be_guarded_again_is_a_gap() {
    let program = Program::new(|client, _| unsafe {
        let (data, fence) = start_work(client);
        let trap = 1_u64 << (libc::SIGTRAP - 1);
        libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_BLOCK, &trap, 0_usize, 8_usize);
        data.word(WRITTEN + 1);
        client.wait(fence);
    });
    program.exec("", "").exits(3).says("were not all checked");
}
