//! Draws.

use std::ffi::c_void;

use super::slice;
use crate::Name;
use crate::draw::Draw;

/// # Safety
/// Both arrays must have this many values.
unsafe fn many_elements(
    counts: *const u32,
    kind: u32,
    offsets: *const usize,
    draws: i32,
) -> Vec<Draw> {
    // SAFETY: the caller's promise.
    let (counts, offsets) = unsafe { (slice(counts, draws), slice(offsets, draws)) };
    counts
        .iter()
        .zip(offsets)
        .map(|(&count, &offset)| Draw::elements(count, kind, offset))
        .collect()
}

hooks! {
    [glDrawArrays glDrawArraysEXT] (mode: u32, first: u32, count: u32) -> () = |call| call.draw(Draw::arrays(first, count));
    [glDrawArraysInstanced glDrawArraysInstancedANGLE glDrawArraysInstancedARB glDrawArraysInstancedEXT glDrawArraysInstancedNV] (mode: u32, first: u32, count: u32, instances: u32) -> () =
        |call| call.draw(Draw::arrays(first, count).instanced(0, instances));
    [glDrawArraysInstancedBaseInstance glDrawArraysInstancedBaseInstanceEXT] (mode: u32, first: u32, count: u32, instances: u32, base: u32) -> () =
        |call| call.draw(Draw::arrays(first, count).instanced(base, instances));
    [glMultiDrawArrays glMultiDrawArraysEXT] (mode: u32, firsts: *const u32, counts: *const u32, draws: i32) -> () = |call| call.draws(|| {
        // SAFETY: the driver has read this many of each.
        let (firsts, counts) = unsafe { (slice(firsts, draws), slice(counts, draws)) };
        firsts.iter().zip(counts).map(|(&first, &count)| Draw::arrays(first, count))
    });

    [glDrawElements] (mode: u32, count: u32, kind: u32, offset: usize) -> () =
        |call| call.draw(Draw::elements(count, kind, offset));
    [glDrawElementsBaseVertex glDrawElementsBaseVertexEXT glDrawElementsBaseVertexOES] (mode: u32, count: u32, kind: u32, offset: usize, vertex: i32) -> () =
        |call| call.draw(Draw::elements(count, kind, offset).based(vertex));
    [glDrawRangeElements glDrawRangeElementsEXT] (mode: u32, first: u32, last: u32, count: u32, kind: u32, offset: usize) -> () =
        |call| call.draw(Draw::elements(count, kind, offset).between(first, last, 0));
    [glDrawRangeElementsBaseVertex glDrawRangeElementsBaseVertexEXT glDrawRangeElementsBaseVertexOES] (mode: u32, first: u32, last: u32, count: u32, kind: u32, offset: usize, vertex: i32) -> () =
        |call| call.draw(Draw::elements(count, kind, offset).between(first, last, vertex));
    [glDrawElementsInstanced glDrawElementsInstancedANGLE glDrawElementsInstancedARB glDrawElementsInstancedEXT glDrawElementsInstancedNV] (mode: u32, count: u32, kind: u32, offset: usize, instances: u32) -> () =
        |call| call.draw(Draw::elements(count, kind, offset).instanced(0, instances));
    [glDrawElementsInstancedBaseVertex glDrawElementsInstancedBaseVertexEXT glDrawElementsInstancedBaseVertexOES] (mode: u32, count: u32, kind: u32, offset: usize, instances: u32, vertex: i32) -> () =
        |call| call.draw(Draw::elements(count, kind, offset).based(vertex).instanced(0, instances));
    [glDrawElementsInstancedBaseInstance glDrawElementsInstancedBaseInstanceEXT] (mode: u32, count: u32, kind: u32, offset: usize, instances: u32, base: u32) -> () =
        |call| call.draw(Draw::elements(count, kind, offset).instanced(base, instances));
    [glDrawElementsInstancedBaseVertexBaseInstance glDrawElementsInstancedBaseVertexBaseInstanceEXT] (mode: u32, count: u32, kind: u32, offset: usize, instances: u32, vertex: i32, base: u32) -> () =
        |call| call.draw(Draw::elements(count, kind, offset).based(vertex).instanced(base, instances));
    [glMultiDrawElements glMultiDrawElementsEXT] (mode: u32, counts: *const u32, kind: u32, offsets: *const usize, draws: i32) -> () =
        // SAFETY: the driver has read this many of each.
        |call| call.draws(|| unsafe { many_elements(counts, kind, offsets, draws) });
    [glMultiDrawElementsBaseVertex glMultiDrawElementsBaseVertexEXT] (mode: u32, counts: *const u32, kind: u32, offsets: *const usize, draws: i32, vertices: *const i32) -> () = |call| call.draws(|| {
        // SAFETY: the driver has read this many of each.
        let (all, bases) = unsafe { (many_elements(counts, kind, offsets, draws), slice(vertices, draws)) };
        all.into_iter().zip(bases).map(|(draw, &base)| draw.based(base))
    });

    [glDrawArraysIndirect] (mode: u32, offset: usize) -> () = |call| call.draw(Draw::indirect(false, offset, 1, 0));
    [glDrawElementsIndirect] (mode: u32, kind: u32, offset: usize) -> () =
        |call| call.draw(Draw::indirect(true, offset, 1, 0));
    [glMultiDrawArraysIndirect glMultiDrawArraysIndirectAMD glMultiDrawArraysIndirectEXT] (mode: u32, offset: usize, draws: u32, stride: u32) -> () =
        |call| call.draw(Draw::indirect(false, offset, draws, stride));
    [glMultiDrawElementsIndirect glMultiDrawElementsIndirectAMD glMultiDrawElementsIndirectEXT] (mode: u32, kind: u32, offset: usize, draws: u32, stride: u32) -> () =
        |call| call.draw(Draw::indirect(true, offset, draws, stride));
    [glMultiDrawArraysIndirectCount glMultiDrawArraysIndirectCountARB] (mode: u32, offset: usize, count_at: usize, most: u32, stride: u32) -> () =
        |call| call.draw(Draw::indirect(false, offset, most, stride).counted(count_at));
    [glMultiDrawElementsIndirectCount glMultiDrawElementsIndirectCountARB] (mode: u32, kind: u32, offset: usize, count_at: usize, most: u32, stride: u32) -> () =
        |call| call.draw(Draw::indirect(true, offset, most, stride).counted(count_at));

    [glDrawTransformFeedback glDrawTransformFeedbackEXT glDrawTransformFeedbackNV] (mode: u32, feedback: Name) -> () = |call| call.draw(Draw::captured());
    [glDrawTransformFeedbackStream] (mode: u32, feedback: Name, stream: u32) -> () = |call| call.draw(Draw::captured());
    [glDrawTransformFeedbackInstanced glDrawTransformFeedbackInstancedEXT] (mode: u32, feedback: Name, instances: u32) -> () =
        |call| call.draw(Draw::captured().instanced(0, instances));
    [glDrawTransformFeedbackStreamInstanced] (mode: u32, feedback: Name, stream: u32, instances: u32) -> () =
        |call| call.draw(Draw::captured().instanced(0, instances));
}
