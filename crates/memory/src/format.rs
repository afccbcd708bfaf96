//! Texel formats, and what each API calls them.

use Numeric::{Float, Sint, Snorm, Srgb, Uint, Unorm};

/// How a channel's bits stand for a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numeric {
    Unorm,
    Snorm,
    Uint,
    Sint,
    Float,
    Srgb,
}

/// Where the channels lie in a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Packing {
    /// Red first, each channel `bits` wide.
    Plain {
        channels: u8,
        bits: u8,
    },
    Bgra8,
    Rgb10A2,
    Rg11B10,
    /// Three 9-bit mantissas that share an exponent.
    Rgb9E5,
    /// Red in the high bits.
    Rgb565,
    /// Depth in the low 24 bits of a word.
    Depth24,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    pub packing: Packing,
    pub numeric: Numeric,
    pub swizzle: Swizzle,
}

/// Where each channel that a shader reads comes from, as a position in [`Self::SOURCES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Swizzle([u8; 4]);

impl Swizzle {
    pub const NONE: Self = Self([0, 1, 2, 3]);
    const SOURCES: &[u8; 6] = b"rgba01";

    /// `constants` stand for 0 and 1.
    #[inline]
    pub fn apply<T: Copy>(self, [r, g, b, a]: [T; 4], [zero, one]: [T; 2]) -> [T; 4] {
        self.0.map(|it| [r, g, b, a, zero, one][usize::from(it)])
    }

    /// From four letters, such as `bgr1`.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        let source = |letter| Some(Self::SOURCES.iter().position(|it| it == letter)? as u8);
        let [r, g, b, a] = name else { return None };
        Some(Self([source(r)?, source(g)?, source(b)?, source(a)?]))
    }
}

/// A texel as a shader sees it: the bits of four 32-bit floats or integers.
/// A 64-bit channel takes the first two, low half first.
pub type Texel = [u32; 4];

const fn packed(packing: Packing, numeric: Numeric) -> Format {
    Format::new(packing, numeric)
}

const fn plain(channels: u8, bits: u8, numeric: Numeric) -> Format {
    packed(Packing::Plain { channels, bits }, numeric)
}

/// The name, the format, its SPIR-V `ImageFormat` (0 for none) and its `VkFormat`.
const FORMATS: &[(&str, Format, u32, u32)] = &[
    ("r8", plain(1, 8, Unorm), 15, 9),
    ("r8_snorm", plain(1, 8, Snorm), 20, 10),
    ("r8ui", plain(1, 8, Uint), 39, 13),
    ("r8i", plain(1, 8, Sint), 29, 14),
    ("sr8", plain(1, 8, Srgb), 0, 15),
    ("rg8", plain(2, 8, Unorm), 13, 16),
    ("rg8_snorm", plain(2, 8, Snorm), 18, 17),
    ("rg8ui", plain(2, 8, Uint), 37, 20),
    ("rg8i", plain(2, 8, Sint), 27, 21),
    ("srg8", plain(2, 8, Srgb), 0, 22),
    ("rgb8", plain(3, 8, Unorm), 0, 23),
    ("rgb8_snorm", plain(3, 8, Snorm), 0, 24),
    ("rgb8ui", plain(3, 8, Uint), 0, 27),
    ("rgb8i", plain(3, 8, Sint), 0, 28),
    ("srgb8", plain(3, 8, Srgb), 0, 29),
    ("rgba8", plain(4, 8, Unorm), 4, 37),
    ("rgba8_snorm", plain(4, 8, Snorm), 5, 38),
    ("rgba8ui", plain(4, 8, Uint), 32, 41),
    ("rgba8i", plain(4, 8, Sint), 23, 42),
    ("srgb8_alpha8", plain(4, 8, Srgb), 0, 43),
    ("r16", plain(1, 16, Unorm), 14, 70),
    ("r16_snorm", plain(1, 16, Snorm), 19, 71),
    ("r16ui", plain(1, 16, Uint), 38, 74),
    ("r16i", plain(1, 16, Sint), 28, 75),
    ("r16f", plain(1, 16, Float), 9, 76),
    ("rg16", plain(2, 16, Unorm), 12, 77),
    ("rg16_snorm", plain(2, 16, Snorm), 17, 78),
    ("rg16ui", plain(2, 16, Uint), 36, 81),
    ("rg16i", plain(2, 16, Sint), 26, 82),
    ("rg16f", plain(2, 16, Float), 7, 83),
    ("rgb16", plain(3, 16, Unorm), 0, 84),
    ("rgb16_snorm", plain(3, 16, Snorm), 0, 85),
    ("rgb16ui", plain(3, 16, Uint), 0, 88),
    ("rgb16i", plain(3, 16, Sint), 0, 89),
    ("rgb16f", plain(3, 16, Float), 0, 90),
    ("rgba16", plain(4, 16, Unorm), 10, 91),
    ("rgba16_snorm", plain(4, 16, Snorm), 16, 92),
    ("rgba16ui", plain(4, 16, Uint), 31, 95),
    ("rgba16i", plain(4, 16, Sint), 22, 96),
    ("rgba16f", plain(4, 16, Float), 2, 97),
    ("r32ui", plain(1, 32, Uint), 33, 98),
    ("r32i", plain(1, 32, Sint), 24, 99),
    ("r32f", plain(1, 32, Float), 3, 100),
    ("rg32ui", plain(2, 32, Uint), 35, 101),
    ("rg32i", plain(2, 32, Sint), 25, 102),
    ("rg32f", plain(2, 32, Float), 6, 103),
    ("rgb32ui", plain(3, 32, Uint), 0, 104),
    ("rgb32i", plain(3, 32, Sint), 0, 105),
    ("rgb32f", plain(3, 32, Float), 0, 106),
    ("rgba32ui", plain(4, 32, Uint), 30, 107),
    ("rgba32i", plain(4, 32, Sint), 21, 108),
    ("rgba32f", plain(4, 32, Float), 1, 109),
    ("r64ui", plain(1, 64, Uint), 40, 110),
    ("r64i", plain(1, 64, Sint), 41, 111),
    ("bgra8", packed(Packing::Bgra8, Unorm), 0, 44),
    ("bgra8_snorm", packed(Packing::Bgra8, Snorm), 0, 45),
    ("bgra8ui", packed(Packing::Bgra8, Uint), 0, 48),
    ("bgra8i", packed(Packing::Bgra8, Sint), 0, 49),
    ("bgra8_srgb", packed(Packing::Bgra8, Srgb), 0, 50),
    ("rgb10_a2", packed(Packing::Rgb10A2, Unorm), 11, 64),
    ("rgb10_a2ui", packed(Packing::Rgb10A2, Uint), 34, 68),
    ("r11f_g11f_b10f", packed(Packing::Rg11B10, Float), 8, 122),
    ("rgb9_e5", packed(Packing::Rgb9E5, Float), 0, 123),
    ("rgb565", packed(Packing::Rgb565, Unorm), 0, 4),
    ("depth24", packed(Packing::Depth24, Unorm), 0, 125),
    // Other names for formats above.
    ("depth16", plain(1, 16, Unorm), 0, 124),
    ("depth32f", plain(1, 32, Float), 0, 126),
];

/// Its name, and after a dot its swizzle if it has one.
impl std::fmt::Display for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [r, g, b, a] = self.swizzle.0.map(|it| char::from(Swizzle::SOURCES[usize::from(it)]));
        match self.swizzle {
            Swizzle::NONE => f.write_str(self.name()),
            _ => write!(f, "{}.{r}{g}{b}{a}", self.name()),
        }
    }
}

impl Format {
    pub const fn new(packing: Packing, numeric: Numeric) -> Self {
        Self { packing, numeric, swizzle: Swizzle::NONE }
    }

    /// What a shader sees of a texel's channels.
    #[inline]
    pub fn swizzled(self, texel: Texel) -> Texel {
        match self.swizzle {
            Swizzle::NONE => texel,
            swizzle => swizzle.apply(texel, [0, self.blank()[3]]),
        }
    }

    /// By GLSL's layout qualifier, such as `rgba32ui`, or a name in that style from [`Self::names`].
    /// A swizzle may follow, as in `rgba8.bgr1`.
    pub fn from_name(name: &str) -> Option<Self> {
        let (name, swizzle) = name.split_once('.').unwrap_or((name, "rgba"));
        let swizzle = Swizzle::from_name(swizzle.as_bytes())?;
        FORMATS.iter().find(|row| row.0 == name).map(|row| Self { swizzle, ..row.1 })
    }

    /// Every name that [`Self::from_name`] accepts.
    pub fn names() -> impl Iterator<Item = &'static str> {
        FORMATS.iter().map(|row| row.0)
    }

    pub fn name(self) -> &'static str {
        let stored = Self::new(self.packing, self.numeric);
        FORMATS.iter().find(|row| row.1 == stored).map_or("unnamed format", |row| row.0)
    }

    /// By the number of a SPIR-V `ImageFormat`. `Unknown` gives `None`.
    pub fn from_spirv(number: u32) -> Option<Self> {
        FORMATS.iter().find(|row| number != 0 && row.2 == number).map(|row| row.1)
    }

    /// By the number of a `VkFormat`.
    pub fn from_vulkan(number: u32) -> Option<Self> {
        // `A8B8G8R8_*_PACK32` has the bytes of `R8G8B8A8_*`.
        let number = if (51..=57).contains(&number) { number - 14 } else { number };
        FORMATS.iter().find(|row| row.3 == number).map(|row| row.1)
    }

    /// The number of the `VkFormat`; for `depth16` and `depth32f`, of the colour format like it.
    pub fn to_vulkan(self) -> Option<u32> {
        FORMATS.iter().find(|row| row.1 == self).map(|row| row.3)
    }

    /// The size of one texel.
    #[inline]
    pub fn bytes(self) -> u32 {
        match self.packing {
            Packing::Plain { channels, bits } => u32::from(channels) * u32::from(bits) / 8,
            Packing::Rgb565 => 2,
            _ => 4,
        }
    }

    pub fn channels(self) -> u32 {
        match self.packing {
            Packing::Plain { channels, .. } => u32::from(channels),
            Packing::Bgra8 | Packing::Rgb10A2 => 4,
            Packing::Rg11B10 | Packing::Rgb9E5 | Packing::Rgb565 => 3,
            Packing::Depth24 => 1,
        }
    }

    /// Whether shaders see integers rather than floats.
    #[inline]
    pub fn is_integer(self) -> bool {
        matches!(self.numeric, Uint | Sint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_api_finds_the_same_format() {
        for (name, spirv, vulkan) in [
            ("rgba32f", 1, 109),
            ("rgba8", 4, 37),
            ("r11f_g11f_b10f", 8, 122),
            ("r16f", 9, 76),
            ("rg8_snorm", 18, 17),
            ("rgba16i", 22, 96),
            ("r32ui", 33, 98),
            ("r64i", 41, 111),
        ] {
            let format = Format::from_name(name).unwrap();
            assert_eq!(format.name(), name);
            assert_eq!(Format::from_spirv(spirv), Some(format));
            assert_eq!(Format::from_vulkan(vulkan), Some(format));
            assert_eq!(format.to_vulkan(), Some(vulkan));
        }
    }

    #[test]
    fn a_swizzle_is_part_of_the_name_and_applies_to_reads() {
        let format = Format::from_name("rg8ui.g01r").unwrap();
        assert_eq!(format.to_string(), "rg8ui.g01r");
        assert_eq!(format.decode(&[5, 7]), [7, 0, 1, 5]);
        assert_eq!(Format::from_name("rg8ui.gx"), None);
    }

    #[test]
    fn every_spirv_format_but_unknown_exists() {
        assert_eq!(Format::from_spirv(0), None);
        assert!((1..=41).all(|number| Format::from_spirv(number).is_some()));
    }
}
