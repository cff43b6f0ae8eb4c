//! What the files leave open about a run, with the range that they allow.

use super::model::{Application, Choice, Pattern};
use super::popularity::Popularity;
use crate::units::{Nanos, SECOND, Unit};

/// A range is worth giving if its ends differ by this share of all keys.
const WIDE: f64 = 0.1;
/// A capture tells how many keys a time so many times as long meets, to within a few percent.
const REACH: f64 = 4.0;
const MOST_SHOWN: usize = 3;

impl Application {
    /// A sentence for each thing that the files cannot settle about a run of this length.
    pub fn doubts(&self, duration: Option<Nanos>) -> Vec<String> {
        let Some(length) = self.seconds else { return Vec::new() };
        let seconds = duration.map_or(length, |it| it as f64 / SECOND as f64);
        let ranges = self.patterns.iter().filter_map(|it| Some((it, it.range(length, seconds)?)));
        let mut ranges = Vec::from_iter(ranges);
        let at_start: u64 = self.patterns.iter().map(|pattern| pattern.keys_at_start).sum();
        ranges.retain(|(_, it)| it.width() > WIDE * it.keys[0].max(at_start as f64));
        ranges.sort_by(|one, other| other.1.width().total_cmp(&one.1.width()));
        let shown = ranges.iter().take(MOST_SHOWN);
        let mut doubts = Vec::from_iter(shown.map(|(pattern, range)| range.in_words(pattern)));
        if !self.has_dump && !self.inferred.is_empty() {
            doubts.push(
                "There is no dump, so the keys at the start are estimated from the capture's hits. \
                 Keys that it never asks for are missing: take memory as a lower bound, or add \
                 --dump."
                    .to_owned(),
            );
        }
        doubts
    }
}

/// The least and the most that a population may come to.
struct Range {
    /// The seconds for which its keys gather.
    horizon: f64,
    /// The seconds that the files bear witness of.
    evidence: f64,
    keys: [f64; 2],
    /// The share of visits that are to none of those keys.
    misses: [f64; 2],
}

impl Pattern {
    /// None unless keys gather for longer than the files look back. `length` is the capture's.
    fn range(&self, length: f64, duration: f64) -> Option<Range> {
        let Choice::Population { popularity, .. } = &self.choice else { return None };
        let witnessed = 1.0 + popularity.presence.span();
        let lasting = [self.ttl, self.window.map(|it| it as f64 / SECOND as f64)];
        let lasting = lasting.into_iter().flatten().fold(f64::INFINITY, f64::min) / length;
        let horizon = lasting.min(witnessed - 1.0 + duration / length);
        let is_open = horizon > witnessed && self.creations.is_some();
        is_open.then(|| {
            let visits = self.visits_per_second() * length;
            let (keys, misses) = bounds(popularity, witnessed, horizon);
            let misses = misses.map(|it| (it / visits).min(1.0));
            Range { horizon: horizon * length, evidence: witnessed * length, keys, misses }
        })
    }
}

/// The keys met by `horizon`, and the rate of new ones then. At most, new keys go on coming at the
/// rate that they have at `witnessed`. At least, the unseen keys are as few as that rate and its
/// decline allow, which is Chao's bound.
fn bounds(popularity: &Popularity, witnessed: f64, horizon: f64) -> ([f64; 2], [f64; 2]) {
    let (seen, rate) = (popularity.keys_within(witnessed), popularity.moment_after(witnessed, 1));
    let decline = (popularity.moment_after(witnessed, 2) / rate.max(1e-12)).max(1e-12);
    let (further, left) = (horizon - witnessed, libm::exp(-decline * (horizon - witnessed)));
    ([seen + rate / decline * (1.0 - left), seen + rate * further], [rate * left, rate])
}

impl Range {
    fn width(&self) -> f64 {
        self.keys[1] - self.keys[0]
    }

    fn in_words(&self, pattern: &Pattern) -> String {
        let rough = |number: f64| format!("{number:.1e}").parse().unwrap_or(number);
        let [fewest, most] = self.keys.map(|keys| Unit::Count.show(rough(keys)));
        let [horizon, evidence, needed] = [
            self.horizon,
            self.evidence,
            (self.horizon / REACH).max(2.0 * self.evidence).min(self.horizon),
        ]
        .map(|seconds| Unit::Seconds.show(rough(seconds)));
        let [best, worst] = self.misses.map(|share| (100.0 * (1.0 - share)).round());
        let hit_rate = match pattern.is_refilled {
            true if best > worst => {
                format!(" A cache of all of them would hit {worst}% to {best}%.")
            }
            _ => String::new(),
        };
        format!(
            "{}: the files do not show how many keys there are. They cover {evidence} of traffic, while keys pile up for {horizon}, to anything from {fewest} to {most}; \
             the run takes the likeliest number.{hit_rate} A capture of {needed} would narrow this.",
            pattern.title()
        )
    }
}
