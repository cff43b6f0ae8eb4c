//! Decides which keys each stream of a pattern goes to.

use serde_json::Value;

use super::picks::{Ranking, recent};
use super::streams::Stream;
use crate::units::{MILLISECOND, Nanos, SECOND};
use crate::workload::forecast::Loop;

/// A part of a stream with less than this share of its visits is left out.
const NEGLIGIBLE: f64 = 0.01;

/// The share of the capture's length that a job which loads keys is given.
const LOAD_SHARE: f64 = 0.01;
/// Such a job sends a few more writes than there are keys, since their number is random.
const LOAD_MARGIN: f64 = 1.03;

/// The traffic of one key group.
#[derive(Debug, Default)]
pub(super) struct Plan {
    /// The group's `count`.
    pub count: u64,
    /// Each stream with its `pick`.
    pub streams: Vec<(Stream, Value)>,
    /// Reads of keys that never exist.
    pub absent: Vec<Stream>,
    /// The whole lives of keys that are deleted when their work is done.
    pub deleted: Vec<Stream>,
    pub comment: &'static str,
}

impl Plan {
    /// For keys that are asked for again and again, of which so many are `held` at the start. If
    /// they may have been `loaded_within` so many seconds, writes that nearly all create their key
    /// are a job that ran once.
    pub fn of_population(
        streams: Vec<Stream>,
        mut ranking: Ranking,
        held: u64,
        loaded_within: Option<f64>,
    ) -> Self {
        let is_load =
            |it: &Stream| loaded_within.is_some() && !it.is_read && it.created > 0.6 * it.rate;
        let (loads, streams): (Vec<_>, Vec<_>) = streams.into_iter().partition(is_load);
        let mut plan = Self::default();
        // Where traffic creates no keys, popularity says nothing of which ones exist.
        let is_fixed = held > 0 && loads.is_empty() && streams.iter().all(|it| it.created == 0.0);
        if is_fixed && ranking.count() > held {
            ranking = ranking.with_count(held as f64);
        }
        plan.count = ranking.count().max(held);
        let pick = ranking.written(plan.count);
        let mut from = None;
        if let Some((load, seconds)) = loads.into_iter().next().zip(loaded_within) {
            let span = ((seconds * LOAD_SHARE * SECOND as f64) as Nanos)
                .max(1)
                .next_multiple_of(MILLISECOND);
            let rate = LOAD_MARGIN * plan.count as f64 * SECOND as f64 / span as f64;
            from = Some(span);
            plan.streams.push((Stream { rate, until: from, ..load }, "sequential".into()));
            plan.comment = "GUESSED: these keys are written in one go at the start, and not again.";
        }
        for mut stream in streams {
            stream.from = from;
            if is_fixed || !stream.on_miss.is_empty() {
                plan.set_misses_aside(&mut stream);
            }
            plan.streams.push((stream, pick.clone()));
        }
        plan
    }

    /// For keys in a loop, of which so many are `held` at the start.
    pub fn of_loop(streams: Vec<Stream>, Loop { keys, share, hot }: &Loop, held: u64) -> Self {
        let count = held.max(keys + hot.len() as u64);
        let mut plan = Self { count, ..Self::default() };
        for stream in streams {
            plan.streams.push((stream.at(stream.rate * share), "sequential".into()));
            if !hot.is_empty() {
                let pick = Ranking::new(&[], None, hot, &[]).written(count);
                plan.streams.push((stream.at(stream.rate * (1.0 - share)), pick));
            }
        }
        plan
    }

    /// For a pattern that brings new keys for ever. See [`recent`] for the `gaps`.
    pub fn of_new_keys(streams: Vec<Stream>, gaps: &[f32], held: u64) -> Self {
        let comment = "New keys for ever; `count` is those at the start.";
        let mut plan = Self { count: held, comment, ..Self::default() };
        let born: f64 = streams.iter().map(|it| it.created).sum();
        // Picks at random would delete some keys twice and others never.
        let (deleting, streams): (Vec<_>, Vec<_>) =
            streams.into_iter().partition(|it| it.deletes() && it.created == 0.0);
        let deleted = (deleting.iter().map(|it| it.found).sum::<f64>() / born).min(1.0);
        let deleted = if deleted > 0.95 { 1.0 } else { deleted };
        let lasting = born * (1.0 - deleted);
        let renewals = streams.iter().filter(|it| it.renews).map(|it| it.found).sum::<f64>() / born;
        let further = recent(lasting, gaps, renewals);
        for mut stream in streams {
            plan.set_misses_aside(&mut stream);
            let again = stream.rate - stream.created;
            if let Some(last) = deleting.first().filter(|_| stream.created * deleted > 0.0) {
                let op = [&stream.op[..], &stream.on_miss, &last.op, &last.on_hit].concat();
                plan.deleted.push(Stream {
                    op,
                    rate: stream.created * deleted,
                    ..Stream::default()
                });
            }
            if stream.created * lasting > 0.0 {
                plan.streams.push((stream.at(stream.created * (1.0 - deleted)), "new".into()));
            }
            if again > NEGLIGIBLE * stream.rate {
                plan.streams.push((stream.at(again), further.clone()));
            }
        }
        plan
    }

    /// Takes the visits that neither found nor created their key out of a stream of reads.
    fn set_misses_aside(&mut self, stream: &mut Stream) {
        let missed = stream.rate - stream.found - stream.created;
        if stream.is_read && missed > NEGLIGIBLE * stream.rate {
            self.absent.push(Stream { op: stream.op.clone(), rate: missed, ..Stream::default() });
            stream.rate = (stream.rate - missed).max(0.0);
        }
    }
}
