//! The workgroup sizes, macros and constants to try.

use std::path::Path;

use warpscope::Error;
use warpscope::session::{Result, Session, Setup};
use warpscope_job::{BufferSource, Contents, Inputs, Recipe};
use warpscope_shader::{Resource, ResourceKind, Shader};

const MOST_CANDIDATES: usize = 2000;

/// The invocations of a workgroup that are worth trying.
const INVOCATIONS: std::ops::RangeInclusive<u32> = 32..=1024;

/// `--vary NAME=A,B,...`
#[derive(Clone, Debug)]
pub struct Varied {
    pub name: String,
    pub values: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Candidate {
    /// `None` leaves the shader's own.
    pub workgroup_size: Option<[u32; 3]>,
    pub values: Vec<(String, String)>,
}

/// An input, and the invocations that it must cover.
pub struct Problem<'a> {
    path: &'a Path,
    inputs: Inputs,
    size: Option<[u32; 3]>,
    /// The varied names that are specialisation constants. The others are macros.
    constants: Vec<String>,
}

impl<'a> Problem<'a> {
    pub fn new(
        path: &'a Path,
        mut inputs: Inputs,
        size: Option<[u32; 3]>,
        varied: &[Varied],
    ) -> Result<Self> {
        let recipe = Recipe::open(path, &inputs)?;
        if size.is_some() && recipe.shaders().count() > 1 {
            return Err(Error::bad_input(
                "--size needs a job with one shader; tune this one with --vary alone",
            ));
        }
        let mut constants = Vec::new();
        for Varied { name, .. } in varied {
            let mut declared = recipe.shaders().flat_map(|shader| &shader.reflection.constants);
            if declared.any(|c| c.name == *name || c.id.is_some_and(|id| name.parse() == Ok(id))) {
                constants.push(name.clone());
            } else {
                require_macro(&recipe, name)?;
            }
        }
        if !Recipe::is_job(path) {
            inputs.buffers.splice(..0, recipe.shaders().flat_map(|shader| random_floats(shader)));
        }
        Ok(Self { path, inputs, size, constants })
    }

    fn inputs(&self, candidate: &Candidate) -> Inputs {
        let mut inputs = Inputs { workgroup_size: candidate.workgroup_size, ..self.inputs.clone() };
        for (name, value) in &candidate.values {
            let list =
                if self.constants.contains(name) { &mut inputs.spec } else { &mut inputs.defines };
            list.retain(|(known, _)| known != name);
            list.push((name.clone(), value.clone()));
        }
        inputs
    }

    /// The workgroup size of a candidate's shader, or of the first of several.
    pub fn workgroup_size(&self, candidate: &Candidate) -> Result<[u32; 3]> {
        if let Some(size) = candidate.workgroup_size {
            return Ok(size);
        }
        let recipe = Recipe::open(self.path, &self.inputs(candidate))?;
        Ok(recipe.shaders().next().map_or([1; 3], |shader| shader.reflection.workgroup_size))
    }

    pub fn groups(&self, workgroup_size: [u32; 3]) -> Option<[u32; 3]> {
        self.size.map(|size| [0, 1, 2].map(|axis| size[axis].div_ceil(workgroup_size[axis])))
    }

    pub fn open(&self, candidate: &Candidate, size: [u32; 3], setup: &Setup) -> Result<Session> {
        let groups = self.groups(size).or(self.inputs.groups);
        Session::open(self.path, &Inputs { groups, ..self.inputs(candidate) }, setup)
    }

    /// The input as written comes first.
    pub fn candidates(&self, varied: &[Varied]) -> Result<Vec<Candidate>> {
        let too_many = || {
            Error::bad_input(format!("there are more than {MOST_CANDIDATES} combinations to try"))
        };
        let mut variants = vec![Vec::new()];
        for Varied { name, values } in varied {
            let extend = |known: &Vec<_>, value: &String| {
                [&known[..], &[(name.clone(), value.clone())]].concat()
            };
            variants = variants
                .iter()
                .flat_map(|known| values.iter().map(|value| extend(known, value)))
                .collect();
            if variants.len() > MOST_CANDIDATES {
                return Err(too_many());
            }
        }
        let mut all = vec![Candidate::default()];
        let own = self.workgroup_size(&all[0])?;
        let variants: Vec<_> =
            variants.into_iter().map(|values| Candidate { workgroup_size: None, values }).collect();
        // Where the varied values set the size, they are the search.
        let sets_size = || {
            variants
                .iter()
                .any(|variant| self.workgroup_size(variant).is_ok_and(|size| size != own))
        };
        let sizes =
            self.size.filter(|_| varied.is_empty() || !sets_size()).map(sizes).unwrap_or_default();
        for variant in variants {
            let others = sizes.iter().filter(|&&size| size != own);
            all.extend(
                others.map(|&size| Candidate { workgroup_size: Some(size), ..variant.clone() }),
            );
            all.extend(Some(variant).filter(|variant| !variant.values.is_empty()));
        }
        if all.len() > MOST_CANDIDATES { Err(too_many()) } else { Ok(all) }
    }
}

fn require_macro(recipe: &Recipe, name: &str) -> Result<()> {
    let files: Vec<_> = recipe.shaders().flat_map(|shader| shader.sources.files.iter()).collect();
    let texts = files.iter().filter_map(|file| file.text.as_deref());
    let mut words = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
    if words.clone().any(|word| word == name) {
        return Ok(());
    }
    let hint = warpscope_shader::nearest_name(name, &mut words)
        .map(|near| format!("; did you mean `{near}`?"));
    Err(Error::bad_input(format!(
        "--vary: the source has no macro or constant `{name}`{}",
        hint.unwrap_or_default()
    )))
}

/// Zeros would hide most changes in the results. The user's own flags come later, and win.
fn random_floats(shader: &Shader) -> impl Iterator<Item = (String, BufferSource)> {
    let holds_floats = |resource: &&Resource| match &resource.kind {
        ResourceKind::StorageBuffer(layout) => {
            layout.only_scalar().is_some_and(|scalar| scalar.is_float())
        }
        _ => false,
    };
    let resources = shader
        .reflection
        .resources
        .iter()
        .filter(|resource| resource.used && resource.count == Some(1));
    resources.filter(holds_floats).map(|resource| {
        let number = || format!("{}.{}", resource.set, resource.binding.unwrap_or(0));
        let key = if resource.name.is_empty() { number() } else { resource.name.clone() };
        (key, BufferSource { contents: Contents::Pattern("random".into()), count: None })
    })
}

/// Powers of two, and along one axis three times those where they divide the problem.
fn sizes(problem: [u32; 3]) -> Vec<[u32; 3]> {
    let along = |axis: usize| {
        let longest = problem[axis].min(*INVOCATIONS.end()).next_power_of_two();
        (0..=longest.ilog2()).map(|power| 1u32 << power)
    };
    let mut all: Vec<_> = along(0)
        .flat_map(|x| along(1).flat_map(move |y| along(2).map(move |z| [x, y, z])))
        .collect();
    match problem {
        [x, 1, 1] => {
            all.extend([96, 192, 384, 768].into_iter().filter(|n| x % n == 0).map(|n| [n, 1, 1]))
        }
        // Of the hundreds of shapes in three dimensions, those that are longest where memory is.
        [(32..), (2..), (2..)] => all.retain(|&[x, y, z]| x >= y && y >= z),
        _ => {}
    }
    let invocations = |size: &[u32; 3]| size.iter().product::<u32>();
    let fewest = all.iter().map(invocations).max().unwrap_or(1).min(*INVOCATIONS.start());
    all.retain(|size| (fewest..=*INVOCATIONS.end()).contains(&invocations(size)));
    all.sort_by_key(invocations);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_suit_the_problem() {
        assert_eq!(
            sizes([192, 1, 1]).iter().map(|size| size[0]).collect::<Vec<_>>(),
            [32, 64, 96, 128, 192, 256]
        );
        assert_eq!(sizes([4, 3, 1]), [[4, 4, 1]]);
        assert_eq!(sizes([4096, 4096, 1]).len(), 51);
        assert!(sizes([u32::MAX; 3]).contains(&[8, 8, 4]));
    }
}
