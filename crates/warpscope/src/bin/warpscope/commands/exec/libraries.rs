//! The libraries that this executable carries, and how a program is made to load them.

use std::process::Command;
use std::{env, io};

use serde_json::json;
use warpscope::Error;
use warpscope::session::Result;
use warpscope_embed::shared_library;
use warpscope_exec::Session;

static OPENGL: &[u8] = shared_library!(warpscope_opengl);
static SYSCALLS: &[u8] = shared_library!(warpscope_syscalls);
static VULKAN: &[u8] = shared_library!(warpscope_vulkan);

/// They steer wgpu to Vulkan, and make it keep names and source lines. Python's wgpu takes
/// `WGPU_DEBUG=1` to mean a library that it does not ship.
const WGPU: [(&str, &str); 3] =
    [("WGPU_BACKEND", "vulkan"), ("WGPU_BACKEND_TYPE", "Vulkan"), ("WGPU_DEBUG", "true")];

const PYTHON_HOOK: &[u8] = include_bytes!("sitecustomize.py");

pub fn check_available() -> Result<()> {
    if cfg!(all(target_os = "linux", target_pointer_width = "64")) && !VULKAN.is_empty() {
        return Ok(());
    }
    let message = "`exec` needs 64-bit Linux and a dynamically linked build; \
        here, give the shaders or a job to `warpscope check`";
    Err(Error::unsupported(message))
}

pub fn load_into(command: &mut Command, session: &Session) -> io::Result<()> {
    let library = session.install("libwarpscope_vulkan.so", VULKAN)?;
    let driver = json!({ "library_path": library.to_string_lossy(), "api_version": "1.2.0" });
    let manifest = json!({ "file_format_version": "1.0.0", "ICD": driver });
    let manifest = session.install("warpscope_icd.json", manifest.to_string().as_bytes())?;
    // Older loaders know only the second name.
    command.env("VK_DRIVER_FILES", &manifest).env("VK_ICD_FILENAMES", &manifest).envs(WGPU);
    command.env_remove("VK_LOADER_DRIVERS_SELECT").env_remove("VK_LOADER_DRIVERS_DISABLE");
    // The loader refuses unknown extensions before the driver hears of them, and only it can say so.
    if env::var_os("VK_LOADER_DEBUG").is_none() {
        command.env("VK_LOADER_DEBUG", "error");
    }
    preload(command, session)?;
    hook_python(command, session)
}

fn hook_python(command: &mut Command, session: &Session) -> io::Result<()> {
    let mut folder = session.install("sitecustomize.py", PYTHON_HOOK)?;
    folder.pop();
    let given = env::var_os("PYTHONPATH").filter(|paths| !paths.is_empty());
    let paths = [folder].into_iter().chain(given.iter().flat_map(env::split_paths));
    command.env("PYTHONPATH", env::join_paths(paths).map_err(io::Error::other)?);
    Ok(())
}

fn preload(command: &mut Command, session: &Session) -> io::Result<()> {
    let mut libraries = session.install("libwarpscope_opengl.so", OPENGL)?.into_os_string();
    if libraries.as_encoded_bytes().iter().any(|byte| b" :".contains(byte)) {
        return Err(io::Error::other("its path has a space or a colon; set TMPDIR to another"));
    }
    libraries.push(":");
    libraries.push(session.install("libwarpscope_syscalls.so", SYSCALLS)?);
    libraries.extend(env::var_os("LD_PRELOAD").iter().flat_map(|others| [":".as_ref(), &**others]));
    // AddressSanitizer otherwise refuses to start after any other library.
    let mut sanitizer = env::var_os("ASAN_OPTIONS").unwrap_or_default();
    sanitizer.push(":verify_asan_link_order=0");
    command.env("LD_PRELOAD", libraries).env("ASAN_OPTIONS", sanitizer);
    Ok(())
}
