//! Room in the C heap for glslang's largest tables.
//!
//! They take 70 MB in pieces of 8 kB. glibc would grow a thread's heap by a system call for each
//! piece and a page fault for every 4 kB, which is a quarter of the time to build them.
//!
//! The blocks here are only allocated, advised on and freed, so no allocator can come to harm.
#![allow(unsafe_code)]

use std::hint::black_box;
use std::sync::Once;

/// glibc takes blocks of up to 32 MiB from a heap of 64 MiB.
const BLOCK: usize = 30 << 20;
const HUGE_PAGE: usize = 2 << 20;

/// Grows this thread's heap in one step, on huge pages, without touching the memory.
pub(super) fn make_room() {
    static DONE: Once = Once::new();
    // SAFETY: the advice changes no contents and stays inside its block, which is freed once.
    DONE.call_once(|| unsafe {
        // Once it has freed a block this large, glibc keeps such blocks in the heap.
        libc::free(black_box(libc::malloc(BLOCK)));
        for block in [libc::malloc(BLOCK), libc::malloc(BLOCK)] {
            if !block.is_null() {
                let start = block.byte_add(block.addr().wrapping_neg() % HUGE_PAGE);
                libc::madvise(start, BLOCK - HUGE_PAGE, libc::MADV_HUGEPAGE);
            }
            libc::free(block);
        }
    });
}
