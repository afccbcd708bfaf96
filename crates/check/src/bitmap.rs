//! A sparse bitmap, addressed by 64-bit word. Its blocks are allocated on first use.

pub const BLOCK_WORDS: usize = 256;

type WordBlock = [u64; BLOCK_WORDS];

#[derive(Clone, Debug, Default)]
pub struct Bitmap {
    blocks: Vec<Option<Box<WordBlock>>>,
}

impl Bitmap {
    #[inline(always)]
    pub fn word(&self, word: u32) -> u64 {
        let block = self.blocks.get(word as usize / BLOCK_WORDS).and_then(Option::as_deref);
        block.map_or(0, |block| block[word as usize % BLOCK_WORDS])
    }

    #[inline(always)]
    pub fn contains(&self, bit: u32) -> bool {
        self.word(bit / u64::BITS) >> (bit % u64::BITS) & 1 != 0
    }

    pub fn is_empty(&self) -> bool {
        self.blocks().all(|(_, block)| block.iter().all(|&word| word == 0))
    }

    /// Whether some bit is set in both.
    pub fn meets(&self, other: &Self) -> bool {
        let both = self.blocks.iter().zip(&other.blocks);
        let mut both = both.filter_map(|(own, other)| own.as_deref().zip(other.as_deref()));
        both.any(|(own, other)| own.iter().zip(other).fold(0, |any, (a, b)| any | a & b) != 0)
    }

    /// Returns those of the bits that were set already.
    #[inline(always)]
    pub fn insert(&mut self, word: u32, bits: u64) -> u64 {
        match self.blocks.get_mut(word as usize / BLOCK_WORDS) {
            Some(Some(block)) => {
                let word = &mut block[word as usize % BLOCK_WORDS];
                std::mem::replace(word, *word | bits) & bits
            }
            _ => {
                self.make_block(word as usize / BLOCK_WORDS)[word as usize % BLOCK_WORDS] = bits;
                0
            }
        }
    }

    /// Empties the block, if there was one.
    #[cold]
    pub fn make_block(&mut self, number: usize) -> &mut WordBlock {
        self.blocks.resize(self.blocks.len().max(number + 1), None);
        self.blocks[number].insert(Box::new([0; BLOCK_WORDS]))
    }

    /// Adds another's bits, and returns those that were set already.
    pub fn absorb(&mut self, mut other: Self) -> Self {
        self.blocks.resize(self.blocks.len().max(other.blocks.len()), None);
        for (own, other) in self.blocks.iter_mut().zip(&mut other.blocks) {
            match (own.as_deref_mut(), other.as_deref_mut()) {
                (Some(own), Some(other)) => {
                    for (own, other) in own.iter_mut().zip(other) {
                        (*own, *other) = (*own | *other, *own & *other);
                    }
                }
                (None, _) => *own = other.take(),
                (Some(_), None) => {}
            }
        }
        other
    }

    /// Ascending, with their numbers.
    pub fn blocks(&self) -> impl Iterator<Item = (usize, &WordBlock)> {
        let blocks = self.blocks.iter().enumerate();
        blocks.filter_map(|(number, block)| Some((number, block.as_deref()?)))
    }
}
