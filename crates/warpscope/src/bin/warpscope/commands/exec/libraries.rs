//! The libraries that this executable carries, and how a program is made to load them.

use std::ffi::OsString;
use std::path::Path;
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

/// Older loaders know only the second.
const DRIVER_LISTS: [&str; 2] = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"];

/// A kind of Vulkan device.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Driver {
    /// The system's devices, watched
    System,
    /// warpscope's own, which only computes
    Warpscope,
}

pub fn check_available() -> Result<()> {
    if cfg!(all(target_os = "linux", target_pointer_width = "64")) && !VULKAN.is_empty() {
        return Ok(());
    }
    let message = "`exec` needs 64-bit Linux and a dynamically linked build; \
        here, give the shaders or a job to `warpscope check`";
    Err(Error::unsupported(message))
}

/// `None` offers both kinds of Vulkan device.
pub fn load_into(command: &mut Command, session: &Session, only: Option<Driver>) -> io::Result<()> {
    let library = session.install("libwarpscope_vulkan.so", VULKAN)?;
    let driver = json!({ "library_path": library.to_string_lossy(), "api_version": "1.2.0" });
    let manifest = json!({ "file_format_version": "1.0.0", "ICD": driver });
    let manifest = session.install("warpscope_icd.json", manifest.to_string().as_bytes())?;
    match only {
        Some(Driver::Warpscope) => replace_drivers(command, &manifest),
        Some(Driver::System) => add_layer(command, session, &library)?,
        None => {
            add_layer(command, session, &library)?;
            add_driver(command, &manifest);
        }
    }
    command.envs(WGPU);
    preload(command, session)?;
    hook_python(command, session)
}

fn given(variable: &str) -> Option<OsString> {
    env::var_os(variable).filter(|value| !value.is_empty())
}

fn prepend(command: &mut Command, variable: &str, first: impl Into<OsString>, separator: &str) {
    let mut list = first.into();
    list.extend(given(variable).iter().flat_map(|rest| [separator.as_ref(), &**rest]));
    command.env(variable, list);
}

fn replace_drivers(command: &mut Command, manifest: &Path) {
    command.envs(DRIVER_LISTS.map(|variable| (variable, manifest)));
    command.env_remove("VK_LOADER_DRIVERS_SELECT").env_remove("VK_LOADER_DRIVERS_DISABLE");
    // The loader refuses unknown extensions before the driver hears of them, and only it can say so.
    if env::var_os("VK_LOADER_DEBUG").is_none() {
        command.env("VK_LOADER_DEBUG", "error");
    }
}

fn add_driver(command: &mut Command, manifest: &Path) {
    // The loader adds nothing to a list that the user gave.
    let lists = DRIVER_LISTS.into_iter().filter(|variable| given(variable).is_some());
    lists.chain(["VK_ADD_DRIVER_FILES"]).for_each(|list| prepend(command, list, manifest, ":"));
    if given("VK_LOADER_DRIVERS_SELECT").is_some() {
        prepend(command, "VK_LOADER_DRIVERS_SELECT", "warpscope_icd.json", ",");
    }
}

/// As the first implicit layer it is the nearest to the program, so that no other reorders the
/// devices after it, and validation layers see what it does.
fn add_layer(command: &mut Command, session: &Session, library: &Path) -> io::Result<()> {
    let layer = json!({
        "name": "VK_LAYER_WARPSCOPE_exec",
        "type": "GLOBAL",
        "library_path": library.to_string_lossy(),
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "Checks dispatches for warpscope exec",
        "functions": { "vkNegotiateLoaderLayerInterfaceVersion": "warpscope_negotiate_layer" },
        "disable_environment": { "WARPSCOPE_NO_LAYER": "1" },
    });
    let manifest = json!({ "file_format_version": "1.1.2", "layer": layer }).to_string();
    session.install("vulkan/implicit_layer.d/warpscope.json", manifest.as_bytes())?;
    let mut folders = library.parent().unwrap_or(library).as_os_str().to_owned();
    folders.push(":");
    folders.push(given("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg".into()));
    command.env("XDG_CONFIG_DIRS", folders);
    Ok(())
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
