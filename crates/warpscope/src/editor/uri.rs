//! `file:` URIs to paths and back.

use std::path::{Component, Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::session::identity;

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b':');

/// `None` for another scheme, such as `untitled:`.
pub fn to_path(uri: &str) -> Option<PathBuf> {
    let rest = uri.strip_prefix("file:")?;
    let rest = rest.strip_prefix("//localhost/").map_or(rest.to_owned(), |path| format!("/{path}"));
    let path = percent_decode_str(&rest).decode_utf8_lossy();
    let local = if path.starts_with("///") { &path[2..] } else { &path[..] };
    let has_drive = cfg!(windows) && local.get(2..3) == Some(":");
    Some(PathBuf::from(&local[usize::from(has_drive)..]))
}

/// Links are followed only to resolve `..`, so that the editor sees the folders that it knows.
pub fn absolute(path: &Path) -> PathBuf {
    let climbs = path.components().any(|part| part == Component::ParentDir);
    std::path::absolute(path).ok().filter(|_| !climbs).unwrap_or_else(|| identity(path))
}

pub fn of_path(path: &Path) -> String {
    let text = absolute(path).display().to_string();
    let text = if cfg!(windows) { text.replace(r"\\?\", "").replace('\\', "/") } else { text };
    format!("file:///{}", utf8_percent_encode(text.trim_start_matches('/'), ESCAPED))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_the_round_trip() {
        let path = Path::new("/a b/100%/é#1?.comp");
        assert_eq!(of_path(path), "file:///a%20b/100%25/%C3%A9%231%3F.comp");
        assert_eq!(to_path(&of_path(path)).unwrap(), path);
        for uri in ["file:/a/b", "file:///a/b", "file://localhost/a/b"] {
            assert_eq!(to_path(uri).unwrap(), Path::new("/a/b"));
        }
        assert_eq!(to_path("untitled:Untitled-1"), None);
    }
}
