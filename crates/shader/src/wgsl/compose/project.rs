//! Finds the file that an import means.
//!
//! A host registers its modules in code that warpscope does not see, so they are found from the
//! layout of the project: nearest first, out to the root of the repository.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::text;

const EXTENSIONS: [&str; 2] = ["wesl", "wgsl"];
/// A folder with one of these is a package.
const MANIFESTS: [&str; 3] = ["wesl.toml", "Cargo.toml", "package.json"];
/// Where a package with no `wesl.toml` may keep its modules.
const USUAL_ROOTS: [&str; 4] = ["shaders", "src/shaders", "src", ""];
const SKIPPED_FOLDERS: [&str; 2] = ["target", "node_modules"];
/// How many entries of folders one search may list.
const MOST_ENTRIES: usize = 200_000;

pub(super) struct Project<'a> {
    /// The file that is being compiled.
    shader: PathBuf,
    include_dirs: &'a [PathBuf],
    crates: FxHashMap<String, Option<PathBuf>>,
    indices: FxHashMap<PathBuf, Rc<FolderIndex>>,
    modules: FxHashMap<(PathBuf, Vec<String>), Option<PathBuf>>,
}

/// What is under one folder, shallowest first.
#[derive(Default)]
struct FolderIndex {
    shaders: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    /// By the path that a file gives itself with `#define_import_path`.
    declared: FxHashMap<String, PathBuf>,
}

impl<'a> Project<'a> {
    pub fn new(shader: &Path, include_dirs: &'a [PathBuf]) -> Self {
        Self {
            shader: shader.to_owned(),
            include_dirs,
            crates: FxHashMap::default(),
            indices: FxHashMap::default(),
            modules: FxHashMap::default(),
        }
    }

    /// The file of a module such as `package::render::view`, as seen from the file `from`.
    pub fn module(&mut self, from: &Path, path: &[String]) -> Option<PathBuf> {
        let key = (from.to_owned(), path.to_vec());
        if let Some(known) = self.modules.get(&key) {
            return known.clone();
        }
        let found = match (path[0].as_str(), &path[1..]) {
            ("super", _) => {
                let steps = path.iter().take_while(|segment| *segment == "super").count();
                module_in(folders_above(from).get(steps - 1)?, &path[steps..])
            }
            ("package", rest) => self.own_roots(from).iter().find_map(|root| module_in(root, rest)),
            (name, []) if name.starts_with('"') => self.loose_file(from, name),
            (package, rest) => (self.declared(from, path))
                .or_else(|| self.in_package(from, package, rest))
                .or_else(|| self.loose_file(from, &path.join("/"))),
        };
        self.modules.insert(key, found.clone());
        found
    }

    /// The file that a bare name or a quoted path means.
    pub fn loose_file(&mut self, from: &Path, name: &str) -> Option<PathBuf> {
        let name = name.trim_matches('"');
        let names = [format!("{name}.wgsl"), format!("{name}.wesl"), name.to_owned()];
        let own_folder = folders_above(from).into_iter().take(1);
        let direct = own_folder.chain(self.include_dirs.iter().cloned()).find_map(|folder| {
            names.iter().map(|name| folder.join(name)).find(|path| path.is_file())
        });
        let is_named = |path: &&PathBuf| names.iter().any(|name| path.ends_with(name));
        direct.or_else(|| self.search(from, |index| index.shaders.iter().find(is_named).cloned()))
    }

    /// The file that names itself so, in the project or in the crate that the path starts with.
    pub fn declared(&mut self, from: &Path, path: &[String]) -> Option<PathBuf> {
        let name = path.join("::");
        let find = |index: &FolderIndex| index.declared.get(&name).cloned();
        self.search(from, find).or_else(|| {
            let package = self.downloaded(&path[0])?;
            find(&self.index(&package))
        })
    }

    /// The folders that `package::` may stand for.
    fn own_roots(&self, from: &Path) -> Vec<PathBuf> {
        let mut above = folders_above(from);
        if let Some(package) = above.iter().position(|folder| is_package(folder)) {
            above.truncate(package + 1);
            above.extend(declared_root(&above[package]));
            above.reverse();
        }
        above.extend_from_slice(self.include_dirs);
        above
    }

    fn in_package(&mut self, from: &Path, name: &str, path: &[String]) -> Option<PathBuf> {
        let within = |package: &Path| {
            let usual = USUAL_ROOTS.iter().map(|root| package.join(root));
            declared_root(package).into_iter().chain(usual).find_map(|root| module_in(&root, path))
        };
        let dependency = folders_above(from).iter().find_map(|folder| {
            let manifest = read_toml(&folder.join("wesl.toml"))?;
            Some(folder.join(manifest.get("dependencies")?.get(name)?.get("path")?.as_str()?))
        });
        let is_called = |folder: &&PathBuf| {
            folder.file_name().is_some_and(|own| own.to_string_lossy().replace('-', "_") == name)
        };
        let by_folder =
            |index: &FolderIndex| index.folders.iter().filter(is_called).find_map(|f| within(f));
        (dependency.and_then(|package| within(&package)))
            .or_else(|| self.search(from, by_folder))
            .or_else(|| within(&self.downloaded(name)?))
    }

    /// Looks under the `-I` folders, the file's own, and each package or repository around it.
    fn search<T>(&mut self, from: &Path, find: impl Fn(&FolderIndex) -> Option<T>) -> Option<T> {
        let is_scope = |(at, folder): &(usize, PathBuf)| {
            *at == 0 || is_package(folder) || folder.join(".git").exists()
        };
        let around = folders_above(from).into_iter().enumerate().filter(is_scope);
        let mut scopes = self.include_dirs.iter().cloned().chain(around.map(|(_, folder)| folder));
        scopes.find_map(|scope| find(&self.index(&scope)))
    }

    fn downloaded(&mut self, name: &str) -> Option<PathBuf> {
        let find = || downloaded_crate(&self.shader, name);
        self.crates.entry(name.to_owned()).or_insert_with(find).clone()
    }

    fn index(&mut self, folder: &Path) -> Rc<FolderIndex> {
        Rc::clone(
            self.indices.entry(folder.to_owned()).or_insert_with(|| FolderIndex::of(folder).into()),
        )
    }
}

impl FolderIndex {
    /// Links to folders are not followed, since they can form a cycle.
    fn of(root: &Path) -> Self {
        let mut index = Self { folders: vec![root.to_owned()], ..Self::default() };
        let (mut next, mut room) = (0, MOST_ENTRIES);
        while let Some(folder) = index.folders.get(next).cloned() {
            next += 1;
            let listing = std::fs::read_dir(folder.join(".")).into_iter().flatten().flatten();
            let mut entries: Vec<_> = listing.take(room).collect();
            room -= entries.len();
            entries.sort_by_key(std::fs::DirEntry::file_name);
            for entry in entries {
                let name = entry.file_name().to_string_lossy().into_owned();
                let path = folder.join(&name);
                if name.starts_with('.') || SKIPPED_FOLDERS.contains(&&*name) {
                    continue;
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    index.folders.push(path);
                } else if EXTENSIONS.contains(&name.rsplit('.').next().unwrap_or_default()) {
                    index.add_shader(path);
                }
            }
        }
        index
    }

    fn add_shader(&mut self, path: PathBuf) {
        if !path.is_file() {
            return;
        }
        let text = text::load(&path).unwrap_or_default();
        let declared =
            text.lines().find_map(|line| line.trim().strip_prefix("#define_import_path"));
        if let Some(name) = declared.and_then(|rest| rest.split_whitespace().next()) {
            self.declared.entry(name.trim_end_matches(';').to_owned()).or_insert(path.clone());
        }
        self.shaders.push(path);
    }
}

/// The folders that hold a file, innermost first, up to the root of its repository. They are
/// relative if the file's path is, so that reports stay so.
fn folders_above(file: &Path) -> Vec<PathBuf> {
    let mut folder = file.parent().unwrap_or(file).to_owned();
    let depth = text::identity(&folder.join(".")).components().count();
    let mut folders = Vec::new();
    for _ in 0..depth {
        folders.push(folder.clone());
        if folder.join(".git").exists() {
            break;
        }
        match folder.file_name() {
            Some(_) => drop(folder.pop()),
            None => folder.push(".."),
        }
    }
    folders
}

fn is_package(folder: &Path) -> bool {
    MANIFESTS.iter().any(|name| folder.join(name).is_file())
}

/// An empty path is the folder's own module.
fn module_in(root: &Path, path: &[String]) -> Option<PathBuf> {
    let stem = path.iter().fold(root.to_owned(), |stem, segment| stem.join(segment));
    let stems = [stem.clone(), stem.join("package"), stem.join("lib")];
    let mut files = stems.iter().flat_map(|stem| EXTENSIONS.map(|end| stem.with_extension(end)));
    files.find(|file| file.is_file())
}

fn read_toml(path: &Path) -> Option<toml::Table> {
    text::load(path).ok()?.parse().ok()
}

/// The `root` of a package's `wesl.toml`, which older editions have outside `[package]`.
fn declared_root(package: &Path) -> Option<PathBuf> {
    let manifest = read_toml(&package.join("wesl.toml"))?;
    let root = manifest.get("package").and_then(|table| table.get("root")).or(manifest.get("root"));
    Some(package.join(root?.as_str()?.trim_start_matches("./")))
}

/// Where Cargo has unpacked the version of a crate that the shader's lock file names.
fn downloaded_crate(shader: &Path, name: &str) -> Option<PathBuf> {
    let folders = folders_above(shader);
    let lock = folders.iter().find_map(|folder| read_toml(&folder.join("Cargo.lock")))?;
    let folder = lock.get("package")?.as_array()?.iter().find_map(|package| {
        let own = package.get("name")?.as_str().filter(|own| own.replace('-', "_") == name)?;
        Some(format!("{own}-{}", package.get("version")?.as_str()?))
    })?;
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(std::env::home_dir()?.join(".cargo")))?;
    let registries = std::fs::read_dir(home.join("registry/src")).ok()?.flatten();
    registries.map(|registry| registry.path().join(&folder)).find(|path| path.is_dir())
}
