//! WGSL to SPIR-V, through naga.

mod compose;
mod edits;
mod overrides;
mod spans;
mod visible;

use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::back::{PipelineConstants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationError, ValidationFlags, Validator};
use naga::{Expression, Module, ResourceBinding, ShaderStage, WithSpan};

use self::compose::{Composed, Composer, Conditions};
use crate::compile::{CompilerOutput, finish};
use crate::error::{Error, Result};
use crate::language::SourceText;
use crate::lexer::Token;
use crate::rendering::Rendering;
use crate::text::{Files, SourceRange};
use crate::{Dialect, Options, Resource, Shader, Span};

pub(crate) fn entry_points(source: SourceText, options: &Options) -> Result<Vec<String>> {
    Composer::new(source, options)?.entry_points()
}

pub(crate) fn compile(source: SourceText, options: &Options) -> Result<Shader> {
    let mut composer = Composer::new(source, options)?;
    let names = composer.entry_points()?;
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    // An unknown entry point is no error yet, since the search for conditions may bring it in.
    let entry = options.entry.as_deref().or(options.choose_entry(&names).ok().map(|at| names[at]));
    let (mut shader, notes) = Conditions::search(options, |conditions| {
        let Composed { mut tokens, notes } = composer.compose(entry, conditions)?;
        edits::drop_needless_directives(&mut tokens);
        edits::add_missing_functions(&mut tokens);
        let compile = |tokens| compile_tokens(source.name, tokens, &composer.files, options);
        // An error is told of the source as it was written.
        let visible = options.keeps_variables.then(|| compile(visible::keep_variables(&tokens)));
        let shader = visible.filter(Result::is_ok).unwrap_or_else(|| compile(tokens));
        shader.map(|shader| Shader { notes, ..shader })
    })
    .or_else(|error| match names.is_empty() {
        true => Err(error),
        false => options.choose_entry(&names).and(Err(error)),
    })?;
    shader.notes.extend(notes);
    Ok(shader)
}

fn compile_tokens(
    name: &str,
    mut tokens: Vec<Token>,
    files: &Files,
    options: &Options,
) -> Result<Shader> {
    let rendering = Rendering::new(&tokens);
    let translation = Translation { name, files, tokens: &tokens, rendering, options };
    let module = translation.parse()?;
    let entry = choose_entry(&module, options)?;
    if let Some(size) = options.workgroup_size {
        edits::resize(&mut tokens, &entry, size)?;
        let options = Options { workgroup_size: None, ..options.clone() };
        return compile_tokens(name, tokens, files, &options);
    }
    let (constants, mut values) = overrides::assign(&module, options)?;
    let size_constants = overrides::of_size(&module, &entry, options, &mut values);
    let mut shader = translation.translate(&module, &entry, &values)?;
    shader.reflection.size_constants = size_constants;
    shader.reflection.constants = constants;
    let unused = translation.unused_resources(&module, &shader, &values).unwrap_or_default();
    shader.reflection.resources.extend(unused);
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

/// The text that naga reads, and where it came from.
struct Translation<'a> {
    name: &'a str,
    files: &'a Files,
    tokens: &'a [Token],
    rendering: Rendering,
    options: &'a Options,
}

impl Translation<'_> {
    fn origin(&self, span: naga::Span) -> Option<SourceRange> {
        let range = span.to_range()?;
        let range = range.start..spans::end_of_call(&self.rendering.text, range)?;
        let [first, last] = self.rendering.tokens_in(range)?.map(|at| self.tokens[at].origin);
        Some(first.through(last)).filter(|_| first != SourceRange::default())
    }

    fn span(&self, span: naga::Span) -> Option<Span> {
        self.origin(span).map(|origin| self.files.span(origin))
    }

    fn parse(&self) -> Result<Module> {
        naga::front::wgsl::parse_str(&self.rendering.text).map_err(|error| {
            let parts: Vec<&str> = [error.message()].into_iter().chain(error.notes()).collect();
            let message = parts.join("; ");
            let is_missing =
                ["not yet supported", "not yet implemented"].iter().any(|m| message.contains(m));
            let refusal = match is_missing {
                true => Error::unsupported(message),
                false if message.starts_with("no definition in scope") => Error::bad(message)
                    .and("if the host adds it, name its file with --prepend or its value with -D"),
                false => Error::bad(message),
            };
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
        let compiled = CompilerOutput {
            name: self.name,
            words: &words,
            dialect: Dialect::Wgsl,
            files: self.files,
            locate: &mut |_, [_, _, column]| {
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
        let mut flags = spv::WriterFlags::DEBUG;
        flags.set(spv::WriterFlags::LABEL_VARYINGS, self.options.keeps_variables);
        let options = spv::Options {
            lang_version: self.options.spirv_version.unwrap_or((1, 3)),
            flags,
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
                file_name: self.name,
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
            // Resources of different entry points may share a binding. In one they need their own.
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
