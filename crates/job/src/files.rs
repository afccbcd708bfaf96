//! Reading files within limits, and writing them whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use warpscope_memory::MAX_ALLOCATION_BYTES;

use crate::error::{Error, Result, refuse};

const MAX_TEXT_BYTES: u64 = 16 << 20;

/// A pipe or device has no size to check beforehand.
const MAX_STREAM_BYTES: u64 = 512 << 20;

/// Eight-byte elements in a file may become four-byte ones in the largest resource.
const MAX_DATA_BYTES: u64 = 2 * MAX_ALLOCATION_BYTES;

const SCRIPT_EXTENSIONS: [&str; 3] = ["amber", "vkscript", "shader_test"];
const JOB_AND_DATA_EXTENSIONS: [&str; 6] = ["toml", "npy", "png", "bin", "raw", "dat"];

pub(crate) fn read_data(path: &Path) -> Result<Vec<u8>> {
    read(path, MAX_DATA_BYTES)
}

/// UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    if let Some(text) = warpscope_shader::unsaved::get(path) {
        return Ok(warpscope_shader::decode_text(text.as_bytes()));
    }
    Ok(warpscope_shader::decode_text(&read(path, MAX_TEXT_BYTES)?))
}

fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let failed = |e: io::Error| Error::Invalid(format!("cannot read {}: {e}", path.display()));
    let file = File::open(path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    let limit = if metadata.is_file() { limit } else { limit.min(MAX_STREAM_BYTES) };
    let mut bytes = Vec::new();
    if metadata.len() <= limit {
        bytes.try_reserve_exact(metadata.len() as usize).map_err(|e| failed(e.into()))?;
        file.take(limit + 1).read_to_end(&mut bytes).map_err(failed)?;
    }
    if metadata.len().max(bytes.len() as u64) > limit {
        refuse!("{} is larger than the limit of {} MiB", path.display(), limit >> 20);
    }
    Ok(bytes)
}

/// Fails early, so that a long run is not lost to a mistyped path.
pub fn check_writable(path: &Path) -> Result<()> {
    if path.is_dir() {
        refuse!("cannot write {}: it is a folder", path.display());
    }
    // As in `check --html *.comp`, where the first shader is taken for the page.
    let is_script = SCRIPT_EXTENSIONS.contains(&extension(path).as_str());
    if path.exists() && (is_script || warpscope_shader::is_named_as_shader(path)) {
        refuse!("cannot write {}: that would replace a shader or a test script", path.display());
    }
    if !folder_of(path).is_dir() {
        refuse!(
            "cannot write {}: there is no folder {}",
            path.display(),
            folder_of(path).display()
        );
    }
    Ok(())
}

/// As [`check_writable`], for a page, report or trace.
pub fn check_report_path(path: &Path) -> Result<()> {
    if path.is_file() && JOB_AND_DATA_EXTENSIONS.contains(&extension(path).as_str()) {
        refuse!("cannot write {}: a report would replace a job or its data", path.display());
    }
    check_writable(path)
}

/// Replaces the file in one step, so that a failure leaves the old one as it was.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes).map_err(|e| format!("cannot write {}: {e}", path.display()).into())
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        // A pipe or device must be written to, not replaced.
        return fs::write(path, bytes);
    }
    // On Linux the draft has no name until it is whole, so an interrupted run leaves nothing behind.
    let mut draft = AtomicWriteFile::open(fs::canonicalize(path).as_deref().unwrap_or(path))?;
    draft.write_all(bytes)?;
    draft.commit()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
