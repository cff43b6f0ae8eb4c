//! Infers the idle times and LFU counters that a dump lacks.

use super::history::{DumpedKey, History};
use super::model::DumpedNote;
use crate::random::Random;

/// `LFU_INIT_VAL`, and the default `lfu-log-factor`.
const FIRST_COUNT: f64 = 5.0;
const LOG_FACTOR: f64 = 10.0;

/// The seconds since a key was last given its TTL, or else since it was used, if the files tell.
pub(super) fn age(history: &History, key: &DumpedKey) -> Option<f64> {
    let by_ttl = history.patterns[key.pattern as usize].ttls.mean().zip(key.left);
    let by_ttl = by_ttl.map(|(ttl, left)| (ttl - f64::from(left)).max(0.0));
    by_ttl.or((key.idle_seconds > 0).then(|| key.idle_seconds.into()))
}

/// What to load each key of the dump with. `rates` has the visits a second of each, or 0.
pub(super) fn notes(history: &History, rates: &[f32], random: &mut Random) -> Vec<DumpedNote> {
    let has_idle_times = history.dumped.iter().any(|key| key.idle_seconds > 0);
    // Where the capture gives no TTL, the newest key has nearly all of it left.
    let longest_left: Vec<_> = (0..history.patterns.len())
        .map(|pattern| {
            let sample = history.patterns[pattern].dump_sample.iter();
            let mut left =
                Vec::from_iter(sample.filter_map(|it| Some(it.deadline? - history.started)));
            left.sort_unstable();
            left.get(left.len().saturating_sub(1 + left.len() / 100)).map(|&ms| ms as f64 / 1e3)
        })
        .collect();
    let slides =
        Vec::from_iter((0..longest_left.len()).map(|it| super::choice::slides(history, it)));
    let note = |(key, &rate): (&DumpedKey, &f32)| {
        let (pattern, rate) = (key.pattern as usize, f64::from(rate));
        let run_down = || Some((longest_left[pattern]? - f64::from(key.left?)).max(0.0));
        let age = age(history, key).filter(|_| key.left.is_some()).or_else(run_down);
        let since_read = (rate > 0.0 && !slides[pattern]).then(|| random.exponential() / rate);
        let idle = [age, since_read].into_iter().flatten().reduce(f64::min).unwrap_or(0.0) as u32;
        let idle_seconds = if has_idle_times { key.idle_seconds } else { idle };
        // A dump's counters have decayed already, and the server will take the idle minutes off again.
        let now = history.started / 1000;
        let minutes = now / 60 - (now - i64::from(idle_seconds)) / 60;
        let frequency = match key.frequency {
            Some(count) => Some((i64::from(count) + minutes).min(255) as u8),
            None => (rate > 0.0).then(|| counter(rate, age.filter(|_| !slides[pattern]))),
        };
        DumpedNote { idle_seconds, frequency, is_stand_in: false, is_taken_over: false }
    };
    history.dumped.iter().zip(rates).map(note).collect()
}

/// The LFU counter of a key that has been visited at `rate` for `age` seconds. The nth step up takes
/// n times the log factor in visits, and a minute takes one step back.
fn counter(rate: f64, age: Option<f64>) -> u8 {
    let settled = 60.0 * rate / LOG_FACTOR;
    let reached = age.map_or(settled, |age| (2.0 * rate * age / LOG_FACTOR).sqrt());
    (FIRST_COUNT + settled.min(reached)).round().min(255.0) as u8
}
