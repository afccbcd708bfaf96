//! What the caller decides about a compilation.

use std::fmt;
use std::path::PathBuf;

use crate::Api;
use crate::error::{Error, Result, suggestion};
use crate::{Constant, NumberPlace, Scalar};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Inferred from the source when absent.
    pub api: Option<Api>,
    /// May be absent when there is one compute entry point, or one called `main`.
    pub entry: Option<String>,
    /// Macros, conditions and the host's values. They win over a `#define` of the same name.
    pub defines: Vec<(String, String)>,
    /// Specialisation constants and WGSL overrides, each by name or by decimal id.
    pub constants: Vec<(String, ConstantValue)>,
    /// Searched for includes and imports, after the folder of the file that names them.
    pub include_dirs: Vec<PathBuf>,
    /// Files that the host puts before the source.
    pub prepend: Vec<PathBuf>,
    /// The major and minor version to compile source to: by default 1.3, or as the shader needs.
    pub spirv_version: Option<(u8, u8)>,
    /// Replaces the shader's own size, and the macro or constant that it is written as.
    pub workgroup_size: Option<[u32; 3]>,
    /// Other values for literals of the source, or for constants of a binary.
    pub numbers: Vec<(NumberPlace, u64)>,
    /// The extensions of the OpenGL context that compiles it, which decide their macros. When
    /// absent, every extension that warpscope can compile counts.
    pub extensions: Option<Vec<String>>,
    /// Nobody will specialise the shader further, so a workgroup size that is a constant gets the
    /// value that its author evidently meant: the default of the named constant with the same id,
    /// or 1 where it has none.
    pub defaults_size: bool,
    /// A binary comes straight from wgpu, whose clamps on indices are then undone.
    pub is_from_wgpu: bool,
    /// A debugger will show the variables, so the compiler must keep them all.
    pub keeps_variables: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConstantValue {
    /// A literal, read as the constant's type. Naming a constant that does not exist is an error.
    Text(String),
    /// Little-endian bytes. As in Vulkan, they are ignored if there is no such constant.
    Bytes(Vec<u8>),
}

impl Constant {
    fn is_called(&self, key: &str) -> bool {
        self.name == key || self.id.is_some_and(|id| key.parse() == Ok(id))
    }
}

impl Options {
    /// Gives one of [`Shader::numbers`](crate::Shader::numbers) another value.
    pub fn set_number(&mut self, place: &NumberPlace, value: u64) {
        match place {
            NumberPlace::Constant(key) => {
                self.constants.push((key.clone(), ConstantValue::Text(value.to_string())));
            }
            NumberPlace::Macro(name) => {
                let defined = self.defines.iter_mut().filter(|(known, _)| known == name);
                defined.for_each(|(_, text)| *text = crate::numbers::rewritten(text, value));
            }
            _ => self.numbers.push((place.clone(), value)),
        }
    }

    /// The bits that the caller gave a constant, if any. The last mention wins.
    pub(crate) fn value_of(&self, constant: &Constant) -> Result<Option<u64>> {
        let given = self.constants.iter().rev().find(|(key, _)| constant.is_called(key));
        let Some((key, value)) = given else { return Ok(None) };
        match value {
            ConstantValue::Text(text) => match constant.scalar.parse(text) {
                Ok(bits) => Ok(Some(bits)),
                Err(why) => Err(Error::bad(format!("constant `{key}`: {why}"))),
            },
            ConstantValue::Bytes(bytes) => {
                let kept = bytes.iter().take(constant.scalar.bytes() as usize);
                let bits = kept.rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                Ok(Some(if constant.scalar == Scalar::Bool { u64::from(bits != 0) } else { bits }))
            }
        }
    }

    /// Refuses a value for a constant that the shader does not declare.
    pub(crate) fn check_constants_exist(&self, declared: &[Constant]) -> Result<()> {
        let unknown = self.constants.iter().find(|(key, value)| {
            matches!(value, ConstantValue::Text(_)) && !declared.iter().any(|c| c.is_called(key))
        });
        let Some((key, _)) = unknown else { return Ok(()) };
        let names: Vec<String> = declared
            .iter()
            .map(|constant| match constant.id {
                Some(id) if constant.name.is_empty() => id.to_string(),
                _ => constant.name.clone(),
            })
            .collect();
        let hint = suggestion(key, names.iter().map(String::as_str));
        Err(Error::bad(format!("no specialisation constant or override is called `{key}`{hint}")))
    }

    /// Picks among the names of a module's compute entry points.
    pub(crate) fn choose_entry(&self, names: &[&str]) -> Result<usize> {
        let wanted = match (&self.entry, names) {
            (None, [_]) => return Ok(0),
            (entry, _) => entry.as_deref().unwrap_or("main"),
        };
        names.iter().position(|name| *name == wanted).ok_or_else(|| {
            Error::bad(if self.entry.is_some() {
                let hint = suggestion(wanted, names.iter().copied());
                format!("no compute entry point is called `{wanted}`{hint}")
            } else {
                let names = names.join("`, `");
                format!("there are several entry points; choose one of `{names}` with --entry")
            })
        })
    }
}

/// Records that the workgroup size needs `name` to be `size`, unless another axis disagrees.
pub(crate) fn tie_to_size<N: PartialEq + fmt::Display>(
    tied: &mut Vec<(N, u32)>,
    name: N,
    size: u32,
) -> Result<()> {
    match tied.iter().find(|(known, _)| *known == name) {
        Some((_, other)) if *other != size => Err(Error::bad(format!(
            "`{name}` gives two axes of the workgroup size, so they cannot be {other} and {size}"
        ))),
        Some(_) => Ok(()),
        None => {
            tied.push((name, size));
            Ok(())
        }
    }
}
