//! Applying flags to a linked job.

use std::path::PathBuf;

use crate::build::uniforms;
use crate::error::{Context, Result, refuse, unknown};
use crate::inputs::uniform_value;
use crate::link::{self, Sort};
use crate::recipe::Shaders;
use crate::syntax::{self, Declared, DispatchStep, Document, Extent, Place};
use crate::{Fill, Inputs, Series};

/// Returns the inputs with the keys of saves and expectations turned into the job's own names.
pub(crate) fn apply(document: &mut Document, shaders: &Shaders, inputs: &Inputs) -> Result<Inputs> {
    if let Some(groups) = inputs.groups {
        set_groups(document, groups).within("--groups")?;
    }
    for &(number, groups) in &inputs.step_groups {
        let step = numbered(document, number).within("--groups")?;
        (step.groups, step.indirect) = (Some(Extent(groups)), None);
    }
    for (key, value) in &inputs.uniforms {
        set_uniform(document, shaders, key, value).within(format!("--uniform {key}"))?;
    }
    for (key, source) in &inputs.buffers {
        let flag = format!("--buffer {key}");
        declare_if_pointed_at(document, inputs, key);
        for name in resources_called(document, shaders, key, Some(Sort::Buffer)).within(&flag)? {
            source.apply(take_over(&mut document.buffers, &name, &flag, "--image")?);
        }
    }
    for (key, source) in &inputs.images {
        let flag = format!("--image {key}");
        for name in resources_called(document, shaders, key, Some(Sort::Image)).within(&flag)? {
            source.apply(take_over(&mut document.images, &name, &flag, "--buffer")?);
        }
    }
    for (key, extent) in &inputs.extents {
        declare_if_pointed_at(document, inputs, key);
        set_extent(document, shaders, key, *extent).within(format!("--extent {key}"))?;
    }
    let place = |fill: &Fill| Place { source: format!("--fill {}", fill.path), line: None };
    document.fills.extend(inputs.fills.iter().map(|fill| (place(fill), fill.clone())));
    let mut rename = |flag: &str, files: &[(String, PathBuf)]| {
        let renamed = files.iter().map(|(key, path)| {
            let sort = (crate::files::extension(path) == "png").then_some(Sort::Image);
            match &resources_called(document, shaders, key, sort).within(flag)?[..] {
                [only] => Ok((only.clone(), path.clone())),
                several => {
                    refuse!("{flag}: `{key}` stands for `{}`; name one", several.join("`, `"))
                }
            }
        });
        renamed.collect::<Result<Vec<_>>>()
    };
    let saves = rename("--save", &inputs.saves)?;
    let expects = rename("--expect", &inputs.expects)?;
    Ok(Inputs { saves, expects, ..inputs.clone() })
}

/// A buffer that is bound nowhere exists once a device address names it.
fn declare_if_pointed_at(document: &mut Document, inputs: &Inputs, key: &str) {
    let address = Series::Address(key.to_owned());
    let is_pointed_at = inputs.uniforms.iter().any(|(_, it)| it.contains(&address.to_string()))
        || inputs.fills.iter().any(|fill| fill.series == address);
    if is_pointed_at && document.sort_of(key).is_none() {
        document.declare(key, Sort::Buffer);
    }
}

fn set_extent(
    document: &mut Document,
    shaders: &Shaders,
    key: &str,
    crate::Extent { size, mips }: crate::Extent,
) -> Result<()> {
    for name in resources_called(document, shaders, key, None)? {
        if let Some(image) = document.images.iter_mut().find(|image| image.name == name) {
            (image.keys.size, image.keys.mips) = (Some(Extent(size)), mips);
            continue;
        }
        match document.buffers.iter_mut().find(|buffer| buffer.name == name) {
            Some(buffer) if size[1..] == [1, 1] && !mips => {
                (buffer.keys.count, buffer.keys.bytes) = (Some(size[0].into()), None);
            }
            Some(_) => refuse!("`{name}` is a buffer, whose extent is one number"),
            None => refuse!("`{name}` is a sampler, which has no extent"),
        }
    }
    Ok(())
}

fn numbered(document: &mut Document, number: usize) -> Result<&mut DispatchStep> {
    let steps = syntax::dispatches_mut(&mut document.steps);
    let count = steps.len();
    match steps.into_iter().find(|(_, step)| step.number == number) {
        Some((_, step)) => Ok(step),
        None => {
            refuse!("`@{number}` is none of this job's {count} dispatch steps, which count from 1")
        }
    }
}

fn set_groups(document: &mut Document, groups: [u32; 3]) -> Result<()> {
    match &mut syntax::dispatches_mut(&mut document.steps)[..] {
        [(_, only)] => (only.groups, only.indirect) = (Some(Extent(groups)), None),
        steps => refuse!(
            "this job has {} dispatches; give each its `groups` there, or name one as in `4,1,1@2`",
            steps.len()
        ),
    }
    Ok(())
}

/// Sets it in every dispatch whose shader has it, or in the one that the key names.
fn set_uniform(document: &mut Document, shaders: &Shaders, key: &str, value: &str) -> Result<()> {
    if let Some((key, number)) = key.rsplit_once('@') {
        let number = number.parse().map_err(|_| format!("`{number}` is not a step's number"))?;
        let step = numbered(document, number)?;
        uniforms::locate(shaders.get(&step.dispatch)?, key)?;
        step.uniforms.insert(key.to_owned(), uniform_value(value));
        return Ok(());
    }
    let mut verdict = Err("this job has no dispatch".into());
    for (_, step) in syntax::dispatches_mut(&mut document.steps) {
        let found = uniforms::locate(shaders.get(&step.dispatch)?, key).map(drop);
        if found.is_ok() {
            step.uniforms.insert(key.to_owned(), uniform_value(value));
        }
        verdict = verdict.or(found);
    }
    verdict
}

/// The keys of a resource, which the flag now answers for.
fn take_over<'a, T>(
    all: &'a mut [Declared<T>],
    name: &str,
    flag: &str,
    other_flag: &str,
) -> Result<&'a mut T> {
    let Some(declared) = all.iter_mut().find(|declared| declared.name == name) else {
        refuse!("{flag}: `{name}` is another kind of resource; try {other_flag}");
    };
    declared.place = Place { source: flag.to_owned(), line: None };
    declared.implicit = false;
    Ok(&mut declared.keys)
}

/// The job's resource of this name, or else whatever is bound to a shader's resource of this key.
fn resources_called(
    document: &mut Document,
    shaders: &Shaders,
    key: &str,
    sort: Option<Sort>,
) -> Result<Vec<String>> {
    if document.sort_of(key).is_some() {
        return Ok(vec![key.to_owned()]);
    }
    let mut steps = std::mem::take(&mut document.steps);
    let (mut found, mut keys) = (Vec::new(), Vec::new());
    for (_, step) in syntax::dispatches_mut(&mut steps) {
        let shader = shaders.get(&step.dispatch)?;
        keys.extend(link::resource_keys(shader));
        let Some(index) = link::find_resource(shader, key, sort) else { continue };
        if step.bound[index].is_empty() {
            let targets = document.declare_for(&shader.reflection.resources[index])?;
            link::bind(step, shader, index, &targets);
        }
        found.extend(step.bound[index].iter().map(|target| target.name().to_owned()));
    }
    document.steps = steps;
    if found.is_empty() {
        keys.extend(document.resource_names().map(str::to_owned));
        keys.sort();
        keys.dedup();
        let what =
            if key.starts_with(|c: char| c.is_ascii_digit()) { "binding" } else { "resource" };
        return Err(unknown(what, key, keys.iter().map(String::as_str)));
    }
    found.sort();
    found.dedup();
    Ok(found)
}
