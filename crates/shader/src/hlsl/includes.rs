//! Includes as Windows and Unity find them.

use std::path::{Component, Path, PathBuf};

/// The file that `name` means, if `folder` does not simply hold it.
pub(super) fn locate(folder: &Path, name: &str) -> Option<PathBuf> {
    in_any_case(folder, name).or_else(|| in_unity_project(folder, name))
}

/// Windows ignores the case of a name, and so authors do too.
fn in_any_case(folder: &Path, name: &str) -> Option<PathBuf> {
    let step = |path: PathBuf, component: Component| match component {
        Component::Normal(wanted) => child(&path, |own| wanted.eq_ignore_ascii_case(own)),
        other => Some(path.join(other)),
    };
    Path::new(name).components().try_fold(folder.to_owned(), step).filter(|path| path.is_file())
}

/// `Assets/...` and `Packages/...` start at the root of the project. A package that was
/// downloaded is in its cache, as `name@version`.
fn in_unity_project(folder: &Path, name: &str) -> Option<PathBuf> {
    let folder = std::path::absolute(folder.join(".")).ok()?;
    let project = folder.ancestors().find(|root| root.join("Assets").is_dir())?;
    let current = std::env::current_dir().ok()?;
    let project = project.strip_prefix(current).unwrap_or(project);
    in_any_case(project, name).or_else(|| {
        let (package, rest) = name.strip_prefix("Packages/")?.split_once('/')?;
        let is_version = |own: &str| own.split('@').next() == Some(package);
        in_any_case(&child(&project.join("Library/PackageCache"), is_version)?, rest)
    })
}

fn child(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Option<PathBuf> {
    let names = std::fs::read_dir(folder.join(".")).ok()?.flatten().map(|entry| entry.file_name());
    names.filter(|name| name.to_str().is_some_and(&is_wanted)).min().map(|name| folder.join(name))
}
