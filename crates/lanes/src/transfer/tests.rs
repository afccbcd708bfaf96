use warpscope_memory::Allocation;
use warpscope_ops::Type;

use super::*;
use crate::{IndexLoops, Layout, Mask};

const LANES: usize = CHUNKS * CHUNK;

/// Indices of every shape, some of them hanging over either end of the memory.
fn indices(random: &mut fastrand::Rng) -> Vec<u32> {
    let (kind, start) = (random.u32(..7), random.u32(..400).wrapping_sub(40));
    let index = |lane: u32| match kind {
        0 => lane,
        1 => lane / 8 * 40 + lane % 8,
        2 => lane / 16,
        3 => lane / 8 * 30,
        4 => 2 * lane - (lane & 3),
        5 => lane.clamp(3, 200),
        _ => random.u32(..300),
    };
    (0..LANES as u32).map(index).map(|index| index.wrapping_add(start)).collect()
}

#[test]
fn every_shape_moves_what_single_lanes_would() {
    let mut random = fastrand::Rng::with_seed(1);
    for simd in Simd::available().into_iter().cycle().take(3000) {
        let (loops, transfers) = (IndexLoops::new(simd), Transfers::new(simd));
        let (bytes, scale) =
            [(4, 4), (4, 4), (4, 12), (2, 2), (1, 3), (4, 5), (16, 20)][random.usize(..7)];
        let limit = random.u32(..500);
        let mut contents = vec![0; (limit * scale + bytes) as usize];
        random.fill(&mut contents);
        let memory = Allocation::from_bytes("memory", &contents).unwrap();
        let indices = indices(&mut random);
        let lanes =
            Mask([(); CHUNKS].map(|()| [0, !0, !0, random.u32(..), 1 << 9][random.usize(..5)]));
        let summary = loops.summarise(&indices, &lanes.into());
        let outside = loops.exceeds(&indices, limit, &lanes.into());
        assert_eq!(outside, lanes.lanes().filter(|&lane| indices[lane] > limit).collect());
        assert!(lanes.lanes().all(|lane| indices[lane] <= summary.largest));

        let mut layout = Layout::new(LANES);
        let [index, parts @ ..] = [(); 5].map(|()| layout.add(Type::Word, false));
        let mut registers = Registers::new(&layout);
        registers.words_mut(index).copy_from_slice(&indices);
        let (active, given) =
            ((lanes & !outside).into(), Indices { lanes: &indices, summary: &summary });
        let window = Window::new(&memory, 0, scale, limit, bytes);
        match bytes {
            16 => transfers.load_quads(&mut registers, parts, &window, index, &active),
            _ => transfers.load(registers.words_mut(parts[0]), &window, given, &active),
        }
        let range = |lane: usize| {
            (indices[lane] * scale) as usize..(indices[lane] * scale + bytes) as usize
        };
        let held = |registers: &Registers, lane| {
            parts.map(|part| registers.word(part, lane).to_le_bytes()).concat()[..bytes as usize]
                .to_vec()
        };
        for lane in active.lanes.lanes() {
            assert_eq!(held(&registers, lane), contents[range(lane)], "{simd:?} {summary:?}");
        }

        parts.iter().for_each(|&part| registers.words_mut(part).fill_with(|| random.u32(..)));
        match bytes {
            16 => transfers.store_quads(
                parts.map(|part| registers.words(part)),
                &window,
                &indices,
                &active,
            ),
            _ => transfers.store(registers.words(parts[0]), &window, given, &active),
        }
        active
            .lanes
            .lanes()
            .for_each(|lane| contents[range(lane)].copy_from_slice(&held(&registers, lane)));
        assert_eq!(memory.to_vec(), contents, "{simd:?} {summary:?}");
    }
}

#[test]
fn a_shuffle_picks_within_each_subgroup() {
    let mut random = fastrand::Rng::with_seed(1);
    for simd in Simd::available().into_iter().cycle().take(300) {
        let (size, is_uniform) = (1 << random.usize(..=5), random.bool());
        let mut layout = Layout::new(LANES);
        let slots = [false, false, is_uniform].map(|uniform| layout.add(Type::Word, uniform));
        let ([to, from, wanted], mut registers) = (slots, Registers::new(&layout));
        registers.words_mut(from).fill_with(|| random.u32(..));
        let one = random.u32(..);
        registers.words_mut(wanted).fill_with(|| if is_uniform { one } else { random.u32(..) });
        let lanes = Mask([(); CHUNKS].map(|()| [0, !0, 1 << 9][random.usize(..3)]));
        Transfers::new(simd).shuffle(&mut registers, slots, size, &lanes.into());
        for lane in lanes.lanes() {
            let source = lane / size * size + registers.word(wanted, lane) as usize % size;
            assert_eq!(registers.word(to, lane), registers.word(from, source), "{simd:?} {size}");
        }
    }
}
