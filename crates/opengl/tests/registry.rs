//! Holds the hooks to Khronos's registry of OpenGL 4.6 and ES 3.2.
#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use gl_generator::{Api, Cmd, Fallbacks, Profile, Registry};

/// By name, without `gl`: each command, and the names that extensions give it.
static COMMANDS: LazyLock<BTreeMap<String, (Cmd, Vec<String>)>> = LazyLock::new(|| {
    let apis = [(Api::Gl, (4, 6), Profile::Compatibility), (Api::Gles2, (3, 2), Profile::Core)];
    let mut all = BTreeMap::new();
    for (api, version, profile) in apis {
        let Registry { cmds, aliases, .. } =
            Registry::new(api, version, profile, Fallbacks::All, []);
        for command in cmds {
            let name = command.proto.ident.clone();
            all.insert(name.clone(), (command, aliases.get(&name).cloned().unwrap_or_default()));
        }
    }
    all
});

fn hook(name: &str) -> Option<&'static [&'static str]> {
    warpscope_opengl::parameters_of_hook(&format!("gl{name}"))
}

#[test]
fn every_command_is_hooked_or_needs_no_hook() {
    let lines = include_str!("unwatched.txt").lines().filter(|line| !line.starts_with('#'));
    let patterns: Vec<_> = lines.flat_map(str::split_whitespace).collect();
    let (mut unused, mut wrong) = (BTreeSet::from_iter(&patterns), Vec::new());
    for name in COMMANDS.keys() {
        let excuse = patterns.iter().find(|pattern| match pattern.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == **pattern,
        });
        excuse.inspect(|pattern| _ = unused.remove(pattern));
        if excuse.is_some() == hook(name).is_some() {
            wrong.push((name, excuse));
        }
    }
    assert!(COMMANDS.len() > 1000 && wrong.is_empty() && unused.is_empty(), "{wrong:?} {unused:?}");
}

#[test]
fn a_hooked_command_is_hooked_under_all_its_names() {
    for (name, (_, aliases)) in COMMANDS.iter().filter(|(name, _)| hook(name).is_some()) {
        aliases.iter().for_each(|alias| assert_eq!(hook(alias), hook(name), "{alias}"));
    }
}

/// How a value of a hook's or the registry's type is passed.
fn passing(ty: &str) -> &'static str {
    match ty.trim_start_matches("types::") {
        "f32" | "GLfloat" => "float",
        "f64" | "GLdouble" => "double",
        "i16" | "GLshort" => "16 bits",
        "u32" | "i32" | "Name" | "GLenum" | "GLbitfield" | "GLint" | "GLuint" | "GLsizei" => {
            "32 bits"
        }
        "usize" | "u64" | "GLintptr" | "GLsizeiptr" | "GLsync" | "GLuint64" => "64 bits",
        pointer if pointer.starts_with('*') => "64 bits",
        other => panic!("`{other}` is new"),
    }
}

#[test]
fn each_hook_has_the_registry_s_parameters() {
    for (name, (command, _)) in COMMANDS.iter() {
        let Some(own) = hook(name) else { continue };
        let own: Vec<_> = own.iter().map(|ty| passing(ty)).collect();
        assert_eq!(
            own,
            command.params.iter().map(|it| passing(&it.ty)).collect::<Vec<_>>(),
            "{name}"
        );
    }
}
