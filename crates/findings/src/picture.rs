//! A resource's final contents as a small picture.

/// What is wrong with a texel or an element. Where there are several, the last one shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    #[default]
    None,
    Mismatch,
    Unwritten,
    NotFinite,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Picture {
    pub name: String,
    /// The columns and rows of the resource. Layers stand one below another.
    pub size: [u64; 2],
    /// The values that black and white stand for.
    pub range: [f64; 2],
    /// The pixels in a row. In a large resource each stands for a square of texels.
    pub width: usize,
    /// Red, green and blue, and the gravest mark among the pixel's texels.
    pub pixels: Vec<([u8; 3], Mark)>,
    /// By mark: how many texels have it.
    pub counts: [u64; 4],
}
