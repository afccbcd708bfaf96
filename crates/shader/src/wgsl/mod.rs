//! WGSL to SPIR-V, through naga.

mod edits;
mod overrides;
mod spans;

use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::back::{PipelineConstants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationError, ValidationFlags, Validator};
use naga::{Expression, Module, ResourceBinding, ShaderStage, WithSpan};

use crate::compile::{Compiled, finish};
use crate::error::{Error, Result};
use crate::lexer::{Token, tokenize};
use crate::text::{FileId, Files, Origin};
use crate::{Dialect, Language, Options, Resource, Shader, Span, limits};

pub(crate) fn entry_points(name: &str, text: String) -> Result<Vec<String>> {
    let mut files = Files::default();
    let file = files.add(name.to_owned(), Some(text));
    let (_, module) = Source { files: &files, file, options: &Options::default() }.parse()?;
    Ok(compute_entries(&module).into_iter().map(str::to_owned).collect())
}

pub(crate) fn compile(name: &str, text: String, options: &Options) -> Result<Shader> {
    let mut files = Files::default();
    let file = files.add(name.to_owned(), Some(text));
    let source = Source { files: &files, file, options };
    let (tokens, module) = source.parse()?;
    let entry = choose_entry(&module, options)?;
    if let Some(size) = options.workgroup_size {
        let text = edits::resized(files.text(file), &tokens, &entry, size)?;
        return compile(name, text, &Options { workgroup_size: None, ..options.clone() });
    }
    let (constants, mut values) = overrides::assign(&module, options)?;
    let size_constants = overrides::of_size(&module, &entry, options, &mut values);
    let mut shader = source.translate(&module, &entry, &values)?;
    shader.reflection.size_constants = size_constants;
    shader.reflection.constants = constants;
    let unused = source.unused_resources(&module, &shader, &values).unwrap_or_default();
    shader.reflection.resources.extend(unused);
    if !options.defines.is_empty() {
        shader.notes.push("WGSL has no macros, so those given were ignored; use overrides".into());
    }
    Ok(shader)
}

fn compute_entries(module: &Module) -> Vec<&str> {
    let entries = module.entry_points.iter().filter(|entry| entry.stage == ShaderStage::Compute);
    entries.map(|entry| entry.name.as_str()).collect()
}

fn choose_entry(module: &Module, options: &Options) -> Result<String> {
    let names = compute_entries(module);
    match module.entry_points.first() {
        None => Err(Error::bad("there is no `@compute` entry point")),
        Some(other) if names.is_empty() => {
            let stage = format!("{:?}", other.stage).to_lowercase();
            Err(Error::bad(format!("warpscope runs compute shaders, and this is a {stage} shader")))
        }
        Some(_) => Ok(names[options.choose_entry(&names)?].to_owned()),
    }
}

struct Source<'a> {
    files: &'a Files,
    file: FileId,
    options: &'a Options,
}

impl Source<'_> {
    fn origin(&self, span: naga::Span) -> Option<Origin> {
        let range = span.to_range()?;
        let end = spans::end_of_call(self.files.text(self.file), range.clone())?;
        Some(Origin { file: self.file, start: range.start as u32, end: end as u32 })
    }

    fn span(&self, span: naga::Span) -> Option<Span> {
        self.origin(span).map(|origin| self.files.span(origin))
    }

    fn parse(&self) -> Result<(Vec<Token>, Module)> {
        let tokens = tokenize(self.files, self.file, Language::Wgsl)?;
        limits::check_shape(&tokens, self.files)?;
        limits::check_declarations(&tokens, self.files)?;
        let text = edits::without_needless_directives(self.files.text(self.file), &tokens)
            + edits::missing_functions(&tokens);
        naga::front::wgsl::parse_str(&text).map(|module| (tokens, module)).map_err(|error| {
            let parts: Vec<&str> = [error.message()].into_iter().chain(error.notes()).collect();
            let message = parts.join("; ");
            let is_missing =
                ["not yet supported", "not yet implemented"].iter().any(|m| message.contains(m));
            let refusal =
                if is_missing { Error::unsupported(message) } else { Error::bad(message) };
            refusal.at(error.labels().find_map(|(span, _)| self.span(span)))
        })
    }

    fn invalid(&self, error: &WithSpan<ValidationError>) -> Error {
        let causes =
            std::iter::successors(Some(error.as_inner() as &dyn std::error::Error), |e| e.source());
        // The outer causes only name the function and the expression, which the span shows.
        let message = causes.last().map(ToString::to_string).unwrap_or_default();
        Error::bad(message).at(error.spans().filter_map(|(span, _)| self.span(*span)).last())
    }

    fn validate(&self, module: &Module) -> Result<ModuleInfo> {
        let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
        validator.validate(module).map_err(|error| self.invalid(&error))
    }

    fn translate(
        &self,
        module: &Module,
        entry: &str,
        values: &PipelineConstants,
    ) -> Result<Shader> {
        let info = self.validate(module)?;
        let specialised =
            process_overrides(module, &info, Some((ShaderStage::Compute, entry)), values);
        let (module, info) = specialised.map_err(|error| match error {
            PipelineConstantError::MissingValue(name) => Error::bad(format!(
                "the override `{name}` has no default; give it a value with --spec {name}=VALUE"
            )),
            PipelineConstantError::ValidationError(error) => self.invalid(&error),
            error => Error::bad(format!("with these overrides: {error}")),
        })?;
        let mut module = module.into_owned();
        let places = spans::number_statements(&mut module);
        let words = self.write(&module, &info, entry, places.len())?;
        let compiled = Compiled {
            name: self.files.path(self.file),
            words: &words,
            dialect: Dialect::Wgsl,
            files: self.files,
            locate: &mut |_, [_, column]| {
                self.origin(*places.get(column.checked_sub(1)? as usize)?)
            },
        };
        finish(compiled, &Options { entry: Some(entry.to_owned()), ..Options::default() })
    }

    /// Leaves out naga's guards, so that the checker sees the accesses and loops as written.
    fn write(
        &self,
        module: &Module,
        info: &ModuleInfo,
        entry: &str,
        places: usize,
    ) -> Result<Vec<u32>> {
        let unchecked = BoundsCheckPolicy::Unchecked;
        let options = spv::Options {
            lang_version: self.options.spirv_version.unwrap_or((1, 3)),
            flags: spv::WriterFlags::DEBUG,
            bounds_check_policies: BoundsCheckPolicies {
                index: unchecked,
                buffer: unchecked,
                image_load: unchecked,
                binding_array: unchecked,
            },
            zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::Native,
            force_loop_bounding: false,
            debug_info: Some(spv::DebugInfo {
                source_code: &" ".repeat(places),
                file_name: self.files.path(self.file),
                language: spv::SourceLanguage::WGSL,
            }),
            ..spv::Options::default()
        };
        let pipeline = spv::PipelineOptions {
            shader_stage: ShaderStage::Compute,
            entry_point: entry.to_owned(),
        };
        spv::write_vec(module, info, &options, Some(&pipeline))
            .map_err(|why| Error::unsupported(format!("naga cannot translate it: {why}")))
    }

    /// naga drops the resources that the entry point does not use, but callers may still bind them.
    /// An entry point that only names them gives their types.
    fn unused_resources(
        &self,
        module: &Module,
        shader: &Shader,
        values: &PipelineConstants,
    ) -> Option<Vec<Resource>> {
        let mut module = module.clone();
        let (mut function, mut bindings) = (naga::Function::default(), Vec::new());
        let is_known =
            |name: &str| shader.reflection.resources.iter().any(|known| known.name == name);
        for (handle, global) in module.global_variables.iter_mut() {
            let name = global.name.clone().filter(|name| !is_known(name));
            let (Some(name), Some(binding)) = (name, &mut global.binding) else { continue };
            // Those of different entry points may share a binding, which one entry point may not.
            let unique = ResourceBinding { group: 0, binding: bindings.len() as u32 };
            bindings.push(std::mem::replace(binding, unique));
            let mention = function
                .expressions
                .append(Expression::GlobalVariable(handle), naga::Span::UNDEFINED);
            function.named_expressions.insert(mention, name);
        }
        bindings.first()?;
        module.entry_points.retain(|entry| entry.name == shader.entry);
        module.entry_points.first_mut()?.function = function;
        let resources = self.translate(&module, &shader.entry, values).ok()?.reflection.resources;
        let restore = |resource: Resource| {
            let ResourceBinding { group: set, binding } =
                *bindings.get(resource.binding? as usize)?;
            Some(Resource { variable: 0, set, binding: Some(binding), used: false, ..resource })
        };
        Some(resources.into_iter().filter_map(restore).collect())
    }
}
