//! The values of WGSL's pipeline-overridable constants.

use naga::back::PipelineConstants;
use naga::{Expression, Literal, Module, Override, ScalarKind, TypeInner};

use crate::error::{Error, Result};
use crate::{Constant, Options, Scalar};

/// The module's overrides, and those that the caller gave a value, as naga takes them.
pub(super) fn assign(
    module: &Module,
    options: &Options,
) -> Result<(Vec<Constant>, PipelineConstants)> {
    let (mut constants, mut values) = (Vec::new(), PipelineConstants::default());
    // The nameless ones stand for expressions, such as an array's length.
    for (_, declared) in module.overrides.iter().filter(|(_, declared)| declared.name.is_some()) {
        let mut constant = describe(module, declared)?;
        if let Some(bits) = options.value_of(&constant)? {
            constant.bits = bits;
            let key = constant.id.map_or_else(|| constant.name.clone(), |id| id.to_string());
            values.insert(key, constant.scalar.to_f64(bits));
        }
        constants.push(constant);
    }
    options.check_constants_exist(&constants)?;
    Ok((constants, values))
}

/// The names of the unset overrides that are axes of the workgroup size. Where the options ask for
/// it, one with no default is set to 1.
pub(super) fn of_size(
    module: &Module,
    entry: &str,
    options: &Options,
    values: &mut PipelineConstants,
) -> [Option<String>; 3] {
    let entry = module.entry_points.iter().find(|known| known.name == entry);
    let axes = entry.and_then(|entry| entry.workgroup_size_overrides).unwrap_or_default();
    let unset = axes.map(|axis| {
        let Expression::Override(handle) = module.global_expressions[axis?] else { return None };
        let declared = &module.overrides[handle];
        let key = declared.id.map(|id| id.to_string()).or(declared.name.clone())?;
        (!values.contains_key(&key)).then_some((key, declared))
    });
    unset.map(|unset| {
        let (key, declared) = unset?;
        if options.defaults_size && declared.init.is_none() {
            values.insert(key, 1.0);
        }
        declared.name.clone()
    })
}

/// A default that depends on another override is given as zero.
fn describe(module: &Module, declared: &Override) -> Result<Constant> {
    let name = declared.name.clone().unwrap_or_default();
    let scalar = match module.types[declared.ty].inner {
        TypeInner::Scalar(naga::Scalar { kind, width }) => match kind {
            ScalarKind::Bool => Some(Scalar::Bool),
            ScalarKind::Float => Scalar::float(u32::from(width) * 8),
            _ => Scalar::integer(u32::from(width) * 8, kind == ScalarKind::Sint),
        },
        _ => None,
    };
    let scalar =
        scalar.ok_or_else(|| Error::bad(format!("the override `{name}` is not a scalar")))?;
    let mut default = declared.init;
    while let Some(Expression::Constant(named)) =
        default.map(|init| &module.global_expressions[init])
    {
        default = Some(module.constants[*named].init);
    }
    let value = match default.map(|init| &module.global_expressions[init]) {
        Some(Expression::Literal(Literal::F64(value))) => *value,
        Some(Expression::Literal(Literal::F32(value))) => f64::from(*value),
        Some(Expression::Literal(Literal::F16(value))) => value.to_f64(),
        Some(Expression::Literal(Literal::U32(value))) => f64::from(*value),
        Some(Expression::Literal(Literal::I32(value))) => f64::from(*value),
        Some(Expression::Literal(Literal::Bool(value))) => f64::from(u8::from(*value)),
        _ => 0.0,
    };
    Ok(Constant { name, id: declared.id.map(u32::from), scalar, bits: scalar.bits_of(value) })
}
