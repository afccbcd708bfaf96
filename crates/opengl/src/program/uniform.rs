//! Uniforms outside any block.

use warpscope_memory::BufferRange;
use warpscope_shader::{Layout, Scalar};

use crate::Result;
use crate::driver::Program;
use crate::mirror::scratch;

/// A scalar, vector or matrix, which has one location.
struct Leaf {
    location: u32,
    scalar: Scalar,
    /// Of each component, column by column.
    offsets: Vec<u64>,
}

pub struct Uniform {
    program: Program,
    bytes: u64,
    /// Those that are active. The rest stay zero.
    leaves: Vec<Leaf>,
    /// For a program without names: the location of the next leaf.
    next_location: Option<u32>,
}

impl Uniform {
    pub fn find(program: Program, name: &str, location: Option<u32>, layout: &Layout) -> Self {
        let mut uniform =
            Self { program, bytes: layout.size(), leaves: Vec::new(), next_location: location };
        uniform.add(name, 0, layout);
        uniform
    }

    fn add(&mut self, path: &str, start: u64, layout: &Layout) {
        match *layout {
            Layout::Struct(ref members) => members.iter().for_each(|member| {
                self.add(
                    &format!("{path}.{}", member.name),
                    start + u64::from(member.offset),
                    &member.layout,
                );
            }),
            Layout::Array { ref element, count, stride } => (0..count.unwrap_or(0)).for_each(|n| {
                self.add(
                    &format!("{path}[{n}]"),
                    start + u64::from(n) * u64::from(stride),
                    element,
                );
            }),
            Layout::Scalar(scalar)
            | Layout::Vector { scalar, .. }
            | Layout::Matrix { scalar, .. } => {
                let location = match self.next_location {
                    Some(location) => {
                        self.next_location.replace(location + 1).filter(|&at| self.is_active(at))
                    }
                    None => self.program.location(path),
                };
                let mut offsets = Vec::new();
                layout
                    .for_each_scalar(layout.size(), &mut |offset, _| offsets.push(start + offset));
                self.leaves.extend(location.map(|location| Leaf { location, scalar, offsets }));
            }
        }
    }

    fn is_active(&self, location: u32) -> bool {
        (0..self.program.count(gl::UNIFORM)).any(|index| {
            let [first, count] = [gl::LOCATION, gl::ARRAY_SIZE]
                .map(|what| self.program.property(gl::UNIFORM, index, what));
            location.checked_sub(first).is_some_and(|element| element < count)
        })
    }

    pub fn read(&self, name: &str) -> Result<BufferRange> {
        let range = scratch(name, self.bytes)?;
        for leaf in &self.leaves {
            for (&offset, bits) in
                leaf.offsets.iter().zip(self.program.uniform(leaf.location, leaf.scalar))
            {
                range
                    .allocation
                    .write(offset as usize, &bits.to_le_bytes()[..leaf.scalar.bytes() as usize]);
            }
        }
        Ok(range)
    }

    /// The components of its first few integers and booleans.
    pub fn integers(&self) -> impl Iterator<Item = u64> {
        const MOST: usize = 16;
        let leaves = self.leaves.iter().filter(|leaf| !leaf.scalar.is_float()).take(MOST);
        leaves.flat_map(|leaf| {
            self.program.uniform(leaf.location, leaf.scalar).into_iter().take(leaf.offsets.len())
        })
    }
}
