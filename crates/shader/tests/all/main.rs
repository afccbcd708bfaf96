mod binaries;
mod composition;
mod files;
mod glsl;
mod limits;
mod listing;
mod slangc;
mod wgpu;
mod wgsl;

use warpscope_shader::{ConstantValue, Error, Language, Options, Resource, Shader, compile, spirv};

const HEADER: &str = "#version 450\nlayout(local_size_x = 64) in;\n\
                      layout(std430, binding = 0) buffer Data { uint data[]; };\n";

fn glsl_with(text: &str, options: &Options) -> Result<Shader, Error> {
    compile("a.comp", text, Language::Glsl, options)
}

/// Compiles what follows [`HEADER`], which starts on line 4.
fn glsl(rest: &str) -> Result<Shader, Error> {
    glsl_with(&format!("{HEADER}{rest}"), &Options::default())
}

fn saved(files: &[(&str, &[u8])]) -> Result<Shader, Error> {
    saved_with(files, &Options::default())
}

/// Compiles the first of these files.
fn saved_with(files: &[(&str, &[u8])], options: &Options) -> Result<Shader, Error> {
    let folder = tempfile::TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    // The root of a repository ends the search for imports.
    std::fs::create_dir(folder.path().join(".git")).unwrap();
    warpscope_shader::compile_file(&folder.path().join(files[0].0), options)
}

fn constants(values: &[(&str, &str)]) -> Options {
    let constant = |&(key, value): &(&str, &str)| (key.into(), ConstantValue::Text(value.into()));
    Options { constants: values.iter().map(constant).collect(), ..Options::default() }
}

#[track_caller]
fn resource<'a>(shader: &'a Shader, name: &str) -> &'a Resource {
    shader.reflection.resources.iter().find(|resource| resource.name == name).unwrap()
}

/// The line, column and text of each instruction of this name, as `line:column text`.
fn places(shader: &Shader, name: &str) -> Vec<String> {
    let instructions = spirv::decode(&shader.words).unwrap();
    let spans = instructions
        .iter()
        .filter(|i| i.name() == name)
        .filter_map(|i| shader.sources.span(i.word));
    spans
        .map(|span| format!("{}:{} {}", span.line, span.column, span.text().unwrap_or_default()))
        .collect()
}

#[track_caller]
fn assert_refused(result: Result<Shader, Error>, words: &str) {
    let message = result.map(|shader| shader.name).unwrap_err().to_string();
    assert!(message.contains(words), "`{words}` is not in: {message}");
}
