//! Lets a dispatch's reads count as one. An unrolled loop over a matrix has dozens of sites that
//! each read some bytes of every page, and together read them all. Kept apart, each would have to be
//! checked against the history and cut out of the others' entries, page by page.
//!
//! The sites are alike in all that decides a verdict, so the union conflicts with an access exactly
//! if one of them does. Only then are they taken apart again, to name the site.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::bits::{PageBytes, Pages, find_page};
use super::history::PageEntry;
use super::uses::MemoryUse;

/// The bytes of some reads of one allocation, which follow each other in their footprint.
pub struct ReadUnion {
    pub pages: Arc<Pages>,
    members: usize,
}

/// Gives each run of like reads its union. `uses` is sorted by allocation, and then by site.
pub fn unite(uses: &mut [MemoryUse], may_join: impl Fn(&MemoryUse) -> bool) {
    let key = |one: &MemoryUse| {
        let is_plain_read = !one.info.wrote && one.info.accumulates.is_none();
        (is_plain_read && may_join(one)).then(|| (one.resource.allocation.id(), one.info.usage))
    };
    for run in uses.chunk_by_mut(|a, b| key(a).is_some() && key(a) == key(b)) {
        if run.len() > 1 {
            let mut pages = BTreeMap::<u32, Vec<&PageBytes>>::new();
            for (page, bits) in run.iter().flat_map(|one| one.pages.iter()) {
                pages.entry(*page).or_default().push(bits);
            }
            let pages = pages.iter().map(|(page, all)| (*page, PageBytes::union(all))).collect();
            let union = Arc::new(ReadUnion { pages: Arc::new(pages), members: run.len() });
            run.iter_mut().for_each(|one| one.union = Some(union.clone()));
        }
    }
}

/// Splits the uses into runs, each with its union's pages if it is all the members of one.
pub fn runs<'a, 'b>(
    uses: &'b [&'a MemoryUse],
) -> impl Iterator<Item = (&'b [&'a MemoryUse], Option<&'a Arc<Pages>>)> {
    let address = |one: &MemoryUse| one.union.as_ref().map(Arc::as_ptr);
    uses.chunk_by(move |a, b| address(a) == address(b)).map(|run| {
        let union = run[0].union.as_ref().filter(|union| union.members == run.len());
        (run, union.map(|union| &union.pages))
    })
}

/// The entries that a union's members would have had: each byte goes to its last reader.
pub fn split(entry: &PageEntry, page: u32) -> Vec<PageEntry> {
    let (mut left, mut entries) = (entry.bits.clone(), Vec::new());
    for (access, pages) in entry.access.members.iter().rev() {
        if let Some(read) = find_page(pages, page).filter(|read| read.meets(&left)) {
            let mut bits = left.clone();
            left.remove(read);
            bits.remove(&left);
            entries.push(PageEntry { access: access.clone(), bits });
        }
    }
    entries.reverse();
    entries
}

#[cfg(test)]
mod tests {
    use warpscope_commands::{Barrier, Command, Holder, Origin, Step};
    use warpscope_kernel::Class;
    use warpscope_memory::{Allocation, BufferRange};
    use warpscope_shader::{Api, Language, Options};

    use super::super::bits::pages_of_set;
    use super::super::{AccessInfo, Footprint, Tracker, Usage};
    use super::*;
    use crate::byte_set::ByteSet;

    const BYTES: u32 = 10_000;

    #[test]
    fn unions_change_no_finding() {
        let source = "#version 450\nvoid main() {}";
        let shader = warpscope_shader::compile("s", source, Language::Glsl, &Options::default());
        let shader = Arc::new(shader.unwrap());
        let memory = BufferRange::whole(Arc::new(Allocation::zeroed("b", BYTES.into()).unwrap()));
        let mut random = fastrand::Rng::with_seed(1);
        let range = |random: &mut fastrand::Rng| {
            let start = random.u32(..BYTES - 1);
            start..random.u32(start + 1..BYTES.min(start + 3000))
        };
        let [mut apart, mut united] = [(); 2].map(|()| Tracker::new(Api::Vulkan));
        let mut findings = 0;
        for _ in 0..2000 {
            let read = |word| {
                let mut bytes = ByteSet::default();
                (0..3).for_each(|_| bytes.absorb(ByteSet::of(range(&mut random))));
                let plain = AccessInfo::new(Usage::Shader(Class::Buffer), false);
                let info = AccessInfo { site: Some((shader.clone(), word)), ..plain };
                let (resource, pages) = (memory.clone(), pages_of_set(&bytes).into());
                MemoryUse { resource, site: None, is_image: false, info, pages, union: None }
            };
            let mut reads = Footprint((0..4).map(read).collect());
            let written = memory.within(range(&mut random)).unwrap();
            let command = match random.u8(..3) {
                0 => Command::Barrier(Barrier::Full),
                1 => Command::Fill { holder: Holder::Buffer, range: written, pattern: vec![0] },
                _ => Command::Flush,
            };
            // The tracker takes the footprint of any step for a shader's.
            reads.0.retain(|_| matches!(command, Command::Flush));
            let step = Step { command, origin: Origin::default() };
            let expected = apart.step(&step, &reads);
            unite(&mut reads.0, |_| true);
            assert!(reads.0.iter().all(|one| one.union.is_some()));
            assert_eq!(format!("{:?}", united.step(&step, &reads)), format!("{expected:?}"));
            findings += expected.len();
        }
        assert!(findings > 200, "{findings}");
    }
}
