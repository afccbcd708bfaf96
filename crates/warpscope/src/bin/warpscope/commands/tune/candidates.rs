//! The workgroup sizes, macros and constants to try.

use warpscope::Error;
use warpscope::session::Result;
use warpscope_shader::{NumberPlace, Span};

const MOST_CANDIDATES: usize = 2000;

/// The invocations of a workgroup that are worth trying.
pub const INVOCATIONS: std::ops::RangeInclusive<u32> = 32..=1024;

/// `--vary NAME=A,B,...`
#[derive(Clone, Debug)]
pub struct Varied {
    pub name: String,
    pub values: Vec<String>,
}

/// The default is the input as written.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Candidate {
    /// `None` leaves the shader's own.
    pub workgroup_size: Option<[u32; 3]>,
    pub values: Vec<(String, String)>,
    /// What has to change with the size.
    pub changes: Vec<Change>,
    /// A workgroup has the same work at any size, so their number stays.
    pub keeps_groups: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub target: Changed,
    pub name: Option<String>,
    pub span: Option<Span>,
    pub from: u64,
    pub to: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Changed {
    Number(NumberPlace),
    /// By its key for `--uniform`.
    Uniform(String),
}

/// Every combination of the varied values, or else the input as written. Each is to be tried at
/// this many sizes.
pub fn variants(varied: &[Varied], sizes: usize) -> Result<Vec<Candidate>> {
    let mut variants = vec![Vec::new()];
    for Varied { name, values } in varied {
        let extend = |known: &Vec<_>, value: &String| {
            [&known[..], &[(name.clone(), value.clone())]].concat()
        };
        variants = variants
            .iter()
            .flat_map(|known| values.iter().map(|value| extend(known, value)))
            .collect();
        if variants.len() * sizes > MOST_CANDIDATES {
            let cause = format!("there are more than {MOST_CANDIDATES} combinations to try");
            return Err(Error::bad_input(cause));
        }
    }
    Ok(variants.into_iter().map(|values| Candidate { values, ..Candidate::default() }).collect())
}

pub fn invocations(size: [u32; 3]) -> u64 {
    size.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

/// Powers of two, and along one axis three times those where they divide the problem.
pub fn sizes(problem: [u32; 3]) -> Vec<[u32; 3]> {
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
