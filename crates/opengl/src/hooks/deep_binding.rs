//! Libraries that are opened with `RTLD_DEEPBIND`.
//!
//! Such a library looks among its own dependencies first, so it finds glibc's `dlsym` and the
//! driver's functions, and not the preloaded ones. Dropping the flag would change which of its
//! other symbols it gets. So it is opened as asked, and then only its imports of the hooked
//! functions are pointed here.
//!
//! Safety argument: the tables are those that the dynamic linker has just used, of objects that
//! the returned handle keeps loaded. Each slot gets a function with the signature of its symbol.

use std::arch::naked_asm;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use super::loading::{self, Address, real_dlsym};
use super::swiftshader;

pub(super) type Dlopen = unsafe extern "C" fn(*const c_char, c_int) -> Address;

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const RTLD_DL_LINKMAP: c_int = 2;

/// The relocations that store a symbol's address: `64`, `GLOB_DAT` and `JUMP_SLOT`.
const ADDRESS_RELOCATIONS: [u32; 3] =
    if cfg!(target_arch = "x86_64") { [1, 6, 7] } else { [257, 1025, 1026] };

#[repr(C)]
struct Relocation {
    offset: usize,
    info: u64,
    addend: isize,
}

/// `Dl_serinfo`, without the entries that follow it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct SearchPath {
    bytes: usize,
    count: c_uint,
}

/// A loaded executable or library.
#[derive(Clone, Copy, PartialEq)]
struct Module {
    base: usize,
    headers: *const libc::Elf64_Phdr,
    count: usize,
}

fn modules() -> Vec<Module> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the first is glibc's, and the last is the list below.
        let (info, all) = unsafe { (&*info, &mut *all.cast::<Vec<Module>>()) };
        let (base, count) = (info.dlpi_addr as usize, info.dlpi_phnum.into());
        all.push(Module { base, headers: info.dlpi_phdr, count });
        0
    }
    let mut all = Vec::<Module>::new();
    // SAFETY: the list outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
    all
}

impl Module {
    fn segments(&self, kind: u32) -> impl Iterator<Item = (std::ops::Range<usize>, u32)> {
        // SAFETY: the module is loaded, and has this many headers.
        let headers = unsafe { std::slice::from_raw_parts(self.headers, self.count) };
        headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.base + header.p_vaddr as usize;
            (start..start + header.p_memsz as usize, header.p_flags)
        })
    }

    /// An entry of its dynamic section.
    fn entry(&self, tag: usize) -> Option<usize> {
        let first = self.segments(libc::PT_DYNAMIC).next()?.0.start as *const [usize; 2];
        // SAFETY: the section ends with a tag of zero.
        let entries = (0..).map(|index| unsafe { *first.add(index) });
        entries
            .take_while(|entry| entry[0] != 0)
            .find(|entry| entry[0] == tag)
            .map(|entry| entry[1])
    }

    /// glibc has added the base already, unless the section is read-only.
    fn table<T>(&self, tag: usize) -> Option<*const T> {
        self.entry(tag).map(|at| if at < self.base { at + self.base } else { at } as *const T)
    }

    /// The name of each function that it imports, and the slot that holds its address.
    fn imports(&self) -> Vec<(*const c_char, *mut Address)> {
        let tables = self.table::<libc::Elf64_Sym>(DT_SYMTAB).zip(self.table::<c_char>(DT_STRTAB));
        let Some((symbols, names)) = tables else { return Vec::new() };
        let relocations = |(start, bytes)| {
            let count = self.entry(bytes)? / size_of::<Relocation>();
            // SAFETY: the two entries give a table and its size.
            Some(unsafe { std::slice::from_raw_parts(self.table::<Relocation>(start)?, count) })
        };
        let import = |&Relocation { offset, info, addend }: &Relocation| {
            // SAFETY: a relocation names an entry of the symbol table, and that one a string.
            let symbol = unsafe { &*symbols.add((info >> 32) as usize) };
            let is_address = ADDRESS_RELOCATIONS.contains(&(info as u32)) && addend == 0;
            let name = names.wrapping_add(symbol.st_name as usize);
            (is_address && symbol.st_shndx == 0)
                .then_some((name, (self.base + offset) as *mut Address))
        };
        let tables = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)];
        tables.into_iter().filter_map(relocations).flatten().filter_map(import).collect()
    }

    /// # Safety
    /// The slot must be one of its imports, and the address that of a function which fits it.
    unsafe fn store(&self, slot: *mut Address, address: Address) {
        // SAFETY: it has no preconditions.
        let size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page_of = |address: usize| address / size * size;
        let page = page_of(slot.addr());
        // The dynamic linker has made the whole pages of this segment read-only.
        let mut protected = self.segments(libc::PT_GNU_RELRO).map(|(bytes, _)| bytes);
        let is_protected = protected.any(|it| (page_of(it.start)..page_of(it.end)).contains(&page));
        let mut loaded = self.segments(libc::PT_LOAD);
        let is_data =
            loaded.any(|(it, flags)| it.contains(&slot.addr()) && flags & libc::PF_W != 0);
        // SAFETY: the page is the module's data, and gets back the protection that it had.
        unsafe {
            let allow =
                |access| !is_protected || libc::mprotect(page as Address, size, access) == 0;
            if is_data && allow(libc::PROT_READ | libc::PROT_WRITE) {
                slot.write_unaligned(address);
                allow(libc::PROT_READ);
            }
        }
    }
}

/// The folders that `dlopen` searches when it is called from this address.
fn search_path(caller: Address) -> Vec<PathBuf> {
    // SAFETY: in glibc a link map is a handle. The buffer has the size that it asks for, and the
    // entries after its head are each a C string and flags.
    unsafe {
        let (mut info, mut map, mut head) = (std::mem::zeroed(), null_mut(), SearchPath::default());
        if libc::dladdr1(caller, &mut info, &mut map, RTLD_DL_LINKMAP) == 0
            || libc::dlinfo(map, libc::RTLD_DI_SERINFOSIZE, (&raw mut head).cast()) != 0
        {
            return Vec::new();
        }
        let mut buffer = vec![head; head.bytes.div_ceil(size_of::<SearchPath>())];
        if libc::dlinfo(map, libc::RTLD_DI_SERINFO, buffer.as_mut_ptr().cast()) != 0 {
            return Vec::new();
        }
        let entries = buffer.as_ptr().add(1).cast::<[*const c_char; 2]>();
        let folder = |index| OsStr::from_bytes(CStr::from_ptr((*entries.add(index))[0]).to_bytes());
        (0..head.count as usize).map(|index| folder(index).into()).collect()
    }
}

/// The program or library that holds this address.
pub(super) fn file_at(address: Address) -> Option<PathBuf> {
    // SAFETY: all zeros is a valid `Dl_info`, and on success the name is a C string.
    let file = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname))?
    };
    Some(OsStr::from_bytes(file.to_bytes()).into())
}

/// The file that the caller would get, if only its own run path or folder leads there.
fn as_caller_finds(name: &CStr, caller: Address) -> Option<PathBuf> {
    let name = Path::new(OsStr::from_bytes(name.to_bytes()));
    if let Some(rest) = ["$ORIGIN", "${ORIGIN}"].iter().find_map(|it| name.strip_prefix(it).ok()) {
        let file = file_at(caller)?.canonicalize();
        return Some(file.or_else(|_| std::env::current_exe()).ok()?.with_file_name(rest));
    }
    let is_searched = !name.as_os_str().as_bytes().contains(&b'/');
    let folder =
        search_path(caller).into_iter().find(|it| is_searched && it.join(name).is_file())?;
    (!search_path(search_path as Address).contains(&folder)).then(|| folder.join(name))
}

pub(super) fn real_dlopen() -> Dlopen {
    // SAFETY: the name ends in a zero, and the address is null or that of `dlopen`.
    let found = unsafe {
        std::mem::transmute::<Address, Option<Dlopen>>(real_dlsym()(
            libc::RTLD_NEXT,
            c"dlopen".as_ptr(),
        ))
    };
    found.expect("glibc has dlopen")
}

unsafe extern "C" fn deep_dlopen(name: *const c_char, flags: c_int, caller: Address) -> Address {
    let before = modules();
    // SAFETY: these are the program's arguments to `dlopen`, with a name that is not null.
    unsafe {
        let path = as_caller_finds(CStr::from_ptr(name), caller);
        let path = path.and_then(|path| CString::new(path.into_os_string().into_vec()).ok());
        let handle = real_dlopen()(path.as_ref().map_or(name, |path| path.as_ptr()), flags);
        if handle.is_null() {
            return handle;
        }
        for module in modules().iter().filter(|module| !before.contains(module)) {
            for (name, slot) in module.imports() {
                let address = match CStr::from_ptr(name).to_bytes() {
                    b"dlsym" => loading::dlsym as Address,
                    b"dlopen" => dlopen as Address,
                    other if super::find(other).is_none() => continue,
                    _ => loading::substitute(name, real_dlsym()(handle, name)),
                };
                if !address.is_null() {
                    module.store(slot, address);
                }
            }
        }
        libc::dlerror();
        handle
    }
}

unsafe extern "C" fn choose_dlopen(name: *const c_char, flags: c_int) -> Address {
    // SAFETY: the program's argument to `dlopen` is null or a C string.
    match (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }) {
        Some(name) if swiftshader::is_named(name) => swiftshader::open as Address,
        Some(_) if flags & libc::RTLD_DEEPBIND != 0 => deep_dlopen as Address,
        _ => real_dlopen() as Address,
    }
}

/// The real `dlopen` searches from its return address, so this jumps to it rather than calls it.
/// That address is also passed as a third argument.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlopen(name: *const c_char, flags: c_int) -> Address {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "push rdi", "push rsi", "push rax", "call {choose}", "pop rsi", "pop rsi", "pop rdi",
        "mov rdx, [rsp]", "jmp rax",
        choose = sym choose_dlopen,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x29, x30, [sp, #-32]!", "stp x0, x1, [sp, #16]", "bl {choose}", "mov x16, x0",
        "ldp x0, x1, [sp, #16]", "ldp x29, x30, [sp], #32", "mov x2, x30", "br x16",
        choose = sym choose_dlopen,
    );
}
