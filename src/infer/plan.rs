//! Decides which keys each stream of a pattern goes to.

use serde_json::Value;

use super::picks::{Ranking, recent};
use super::streams::Stream;

/// A part of a stream with less than this share of its visits is left out.
const NEGLIGIBLE: f64 = 0.01;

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
    /// Whether all keys are preloaded, in place of a job that wrote them once.
    pub is_loaded: bool,
    pub comment: &'static str,
}

impl Plan {
    /// For keys that are asked for again and again, of which so many are `held` at the start. If
    /// they `may_be_loaded`, writes that nearly all create their key are a job that ran once.
    pub fn of_population(
        mut streams: Vec<Stream>,
        mut ranking: Ranking,
        held: u64,
        may_be_loaded: bool,
    ) -> Self {
        let is_load = |it: &Stream| may_be_loaded && !it.is_read && it.created > 0.6 * it.rate;
        let mut plan = Self { is_loaded: streams.iter().any(is_load), ..Self::default() };
        if plan.is_loaded {
            streams.retain(|it| !is_load(it));
            plan.comment = "GUESSED: these keys were written in one go, which is not done again.";
        }
        // Where traffic creates no keys, popularity says nothing of which ones exist.
        let is_fixed = held > 0 && !plan.is_loaded && streams.iter().all(|it| it.created == 0.0);
        if is_fixed && ranking.count() > held {
            ranking = ranking.with_count(held as f64);
        }
        plan.count = ranking.count().max(held);
        let pick = ranking.written(plan.count);
        for mut stream in streams {
            if is_fixed || !stream.on_miss.is_empty() {
                plan.set_misses_aside(&mut stream);
            }
            plan.streams.push((stream, pick.clone()));
        }
        plan
    }

    /// For `count` keys that this `share` of the visits goes through in turn. The other visits go
    /// to the `hot` ones.
    pub fn of_loop(streams: Vec<Stream>, count: u64, share: f64, hot: &[u32]) -> Self {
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
