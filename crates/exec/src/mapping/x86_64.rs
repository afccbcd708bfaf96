//! What a faulting instruction does, and how to stop after it.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::OnceLock;

use iced_x86::{Decoder, DecoderError, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use libc::{REG_EFL, REG_ERR, REG_RAX, REG_RCX, REG_RDI, REG_RIP, REG_RSI, ucontext_t};

use super::guards::{self, page_bytes};

pub const CAN_STEP: bool = true;

const TRAP_FLAG: i64 = 1 << 8;
const DIRECTION_FLAG: i64 = 1 << 10;
const WRITE: i64 = 1 << 1;
const INSTRUCTION_FETCH: i64 = 1 << 4;
const LONGEST_INSTRUCTION: usize = 15;

/// These functions of the C library load whole vectors, past the bytes that they were asked about.
#[rustfmt::skip]
const SCANS: [&CStr; 13] = [
    c"memchr", c"rawmemchr", c"memcmp", c"__memcmpeq", c"strlen", c"strnlen", c"strcmp", c"strncmp",
    c"strchr", c"strrchr", c"strcpy", c"strncpy", c"stpcpy",
];

/// These may follow one of those in the library, and touch only the bytes that they are given.
const COPIES: [&CStr; 3] = [c"memcpy", c"memmove", c"memset"];

/// None of the functions above is longer.
const LONGEST_FUNCTION: usize = 8192;

/// Where each of them starts, in ascending order, and whether it scans.
static FUNCTIONS: OnceLock<Vec<(usize, bool)>> = OnceLock::new();

/// Does all that is not safe in a signal handler.
pub fn prepare() {
    // The decoder builds its tables on first use.
    _ = Decoder::new(64, &[0x90], DecoderOptions::NONE).decode();
    FUNCTIONS.get_or_init(|| {
        // SAFETY: the names are C strings, and the library is loaded already.
        let find = |name: &CStr| unsafe {
            let library = libc::dlopen(c"libc.so.6".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            libc::dlsym(library, name.as_ptr()).addr()
        };
        let (scans, copies) =
            (SCANS.map(|it| (find(it), true)), COPIES.map(|it| (find(it), false)));
        let mut all = [&scans[..], &copies].concat();
        all.sort_unstable();
        all
    });
}

fn is_in_scan(code: usize) -> bool {
    let before = FUNCTIONS.get().and_then(|all| all.iter().rfind(|(start, _)| *start <= code));
    before.is_some_and(|&(start, scans)| scans && code - start < LONGEST_FUNCTION)
}

fn get(context: &ucontext_t, register: libc::c_int) -> usize {
    context.uc_mcontext.gregs[register as usize] as usize
}

fn value(context: &ucontext_t, register: Register) -> Option<u64> {
    use libc::*;
    #[rustfmt::skip]
    const BY_NUMBER: [c_int; 16] = [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
        REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    ];
    match register {
        Register::ES | Register::CS | Register::SS | Register::DS => Some(0),
        _ if register.is_gpr64() => Some(get(context, *BY_NUMBER.get(register.number())?) as u64),
        _ => None,
    }
}

fn instruction(context: &ucontext_t) -> Instruction {
    let start = get(context, REG_RIP);
    let decode = |len| {
        // SAFETY: the processor has fetched from each page that these bytes are on.
        let code = unsafe { std::slice::from_raw_parts(start as *const u8, len) };
        let mut decoder = Decoder::with_ip(64, code, start as u64, DecoderOptions::NONE);
        (decoder.decode(), decoder.last_error())
    };
    match decode(LONGEST_INSTRUCTION.min(page_bytes() - start % page_bytes())) {
        (_, DecoderError::NoMoreBytes) => decode(LONGEST_INSTRUCTION).0,
        (whole, _) => whole,
    }
}

/// The addresses of the instruction's operand, if it surely uses them all.
fn operand(context: &ucontext_t) -> Option<Range<usize>> {
    use Mnemonic::{Vmaskmovpd, Vmaskmovps, Vpmaskmovd, Vpmaskmovq};
    let code = instruction(context);
    let is_masked = code.op_mask() != Register::None
        || matches!(code.mnemonic(), Vmaskmovps | Vmaskmovpd | Vpmaskmovd | Vpmaskmovq);
    if is_masked || is_in_scan(get(context, REG_RIP)) {
        return None;
    }
    let number = (0..code.op_count()).find(|number| code.op_kind(*number) == OpKind::Memory)?;
    let start =
        code.virtual_address(number, 0, |register, _, _| value(context, register))? as usize;
    Some(start..start.checked_add(code.memory_size().size())?)
}

/// The addresses that the access uses, and whether it writes. `None` if it is no access to data.
pub fn access(context: &ucontext_t, address: usize) -> Option<(Range<usize>, bool)> {
    let cause = get(context, REG_ERR) as i64;
    (cause & INSTRUCTION_FETCH == 0).then(|| {
        let whole = operand(context).filter(|operand| operand.contains(&address));
        (whole.unwrap_or(address..address + 1), cause & WRITE != 0)
    })
}

/// Does the rest of a `rep movs` or `rep stos` through the library's view, and returns whether it
/// did. Large copies use those, and the processor would stop after each of their bytes.
pub fn finish_string_instruction(context: &mut ucontext_t) -> bool {
    let code = instruction(context);
    let is_forwards = get(context, REG_EFL) as i64 & DIRECTION_FLAG == 0;
    if !code.has_rep_prefix() || code.op0_kind() != OpKind::MemoryESRDI || !is_forwards {
        return false;
    }
    let size = code.memory_size().size();
    let len = get(context, REG_RCX).saturating_mul(size);
    let [from, to] = [REG_RSI, REG_RDI].map(|it| get(context, it));
    let redirect = |start: usize, is_write| {
        let reach = start..start.checked_add(len)?;
        guards::find(start).filter(|it| it.covers(&reach))?.redirect(reach, is_write)
    };
    let moved: &[_] = match code.op1_kind() {
        OpKind::MemorySegRSI if from.abs_diff(to) >= len => {
            let [from, to] = [(from, false), (to, true)].map(|(start, is_write)| libc::iovec {
                iov_base: redirect(start, is_write).unwrap_or(start) as *mut _,
                iov_len: len,
            });
            // SAFETY: the program asked for this copy. The system makes it, so that a bad address
            // on the other side fails here, and faults in the program's own instruction.
            if unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) }
                != len as isize
            {
                return false;
            }
            &[REG_RSI, REG_RDI]
        }
        OpKind::Register => {
            let Some(to) = redirect(to, true) else { return false };
            let element = get(context, REG_RAX).to_le_bytes();
            // SAFETY: the library's view holds these bytes, which the program asked to write.
            (0..len).for_each(|at| unsafe { ((to + at) as *mut u8).write(element[at % size]) });
            &[REG_RDI]
        }
        _ => return false,
    };
    let registers = &mut context.uc_mcontext.gregs;
    moved.iter().for_each(|register| registers[*register as usize] += len as i64);
    registers[REG_RCX as usize] = 0;
    true
}

pub fn stop_after_one(context: &mut ucontext_t, stops: bool) {
    let flags = &mut context.uc_mcontext.gregs[REG_EFL as usize];
    *flags = if stops { *flags | TRAP_FLAG } else { *flags & !TRAP_FLAG };
}
