//! Queries. On the own device there are only timestamps, which measure warpscope's own time.

use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use ash::vk::{self, QueryResultFlags as Flags};
use warpscope_commands::{Command, Holder};
use warpscope_memory::{Allocation, BufferRange};

use super::Queue;
use super::sync::Origin;
use crate::tracker::{Result, invalid, unsupported};

/// Far more than any program needs.
const MAX_QUERIES: u32 = 1 << 24;

pub struct QueryPool {
    /// Each timestamp, once it is available.
    stamps: Vec<Option<Timestamp>>,
    /// In a pool of another kind, the numbers in one result.
    counters: Option<u64>,
}

#[derive(Clone)]
struct Timestamp {
    nanoseconds: u64,
    origin: Origin,
}

#[derive(Clone, Copy)]
pub struct ResultLayout {
    pub stride: u64,
    pub flags: Flags,
}

/// Numbers to write, each with its offset.
type Results = Vec<(u64, Vec<u8>)>;

impl ResultLayout {
    fn width(self) -> u64 {
        if self.flags.contains(Flags::TYPE_64) { 8 } else { 4 }
    }

    pub fn bytes(self, count: u32) -> u64 {
        let last = self.width() * (1 + u64::from(self.flags.contains(Flags::WITH_AVAILABILITY)));
        count
            .checked_sub(1)
            .map_or(0, |before| self.stride.saturating_mul(before.into()).saturating_add(last))
    }
}

impl QueryPool {
    pub fn new(info: &vk::QueryPoolCreateInfo, is_watching: bool) -> Result<Self> {
        let counters = match info.query_type {
            _ if info.query_count > MAX_QUERIES => {
                return Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY.into());
            }
            vk::QueryType::TIMESTAMP => None,
            other if !is_watching => return unsupported(format!("queries of type {other:?}")),
            vk::QueryType::PIPELINE_STATISTICS => {
                Some(info.pipeline_statistics.as_raw().count_ones().into())
            }
            _ => Some(1),
        };
        Ok(Self { stamps: vec![None; info.query_count as usize], counters })
    }

    fn queries(&mut self, range: Range<u32>) -> Result<&mut [Option<Timestamp>]> {
        let found = self.stamps.get_mut(range.start as usize..range.end as usize);
        found.ok_or_else(|| invalid("a query is outside its pool"))
    }

    pub(super) fn stamp(&mut self, query: u32, origin: Origin) -> Result {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        let stamp = Timestamp { nanoseconds: START.elapsed().as_nanos() as u64, origin };
        self.queries(query..query.saturating_add(1)).map(|one| one.fill(Some(stamp)))
    }

    pub fn reset(&mut self, queries: Range<u32>) -> Result {
        self.queries(queries).map(|queries| queries.fill(None))
    }

    pub fn results(&mut self, queries: Range<u32>, layout: ResultLayout) -> Result<Results> {
        let encode = |number: u64| number.to_le_bytes()[..layout.width() as usize].to_vec();
        let mut results = Vec::new();
        for (index, stamp) in (0..).zip(self.queries(queries)?) {
            let offset = index * layout.stride;
            results.extend(stamp.as_ref().map(|stamp| (offset, encode(stamp.nanoseconds))));
            if layout.flags.contains(Flags::WITH_AVAILABILITY) {
                results.push((offset + layout.width(), encode(stamp.is_some().into())));
            }
        }
        Ok(results)
    }

    /// The command that writes the results to a buffer. Vulkan counts it among the copies.
    pub(super) fn copy(
        &mut self,
        queries: Range<u32>,
        layout: ResultLayout,
        to: &BufferRange,
    ) -> Result<Command> {
        let more = self.counters.map_or(0, |counters| counters.saturating_sub(1) * layout.width());
        let outside = || invalid(format!("the results of queries do not fit in `{}`", to.name()));
        let to = to.slice(0, layout.bytes(queries.len() as u32) + more).ok_or_else(outside)?;
        let source = Allocation::zeroed("query results", to.len.into());
        let source = source.map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
        let (source, mut regions) = (BufferRange::whole(Arc::new(source)), Vec::new());
        regions.extend(self.counters.map(|_| (source.clone(), to.clone())));
        for (offset, bytes) in self.results(queries, layout)? {
            source.allocation.write(offset as usize, &bytes);
            let len = bytes.len() as u64;
            regions.extend(source.slice(offset, len).zip(to.slice(offset, len)));
        }
        Ok(Command::Copy { from: Holder::Buffer, to: Holder::Buffer, regions })
    }
}

impl Queue {
    /// Whether all are available. One that is follows only its own stage of the earlier commands.
    pub fn host_sees_queries(&mut self, pool: vk::QueryPool, queries: Range<u32>) -> Result<bool> {
        let queries = self.query_pools.get_mut(pool)?.queries(queries)?;
        let news: Vec<_> = queries.iter_mut().flatten().map(|stamp| stamp.origin.news()).collect();
        let are_available = news.len() == queries.len();
        news.into_iter().for_each(|signal| self.host_sees("vkGetQueryPoolResults", signal));
        Ok(are_available)
    }
}
