//! Spreads the deadlines of a sample's copies.
//!
//! Copies that shared their key's deadline would each be a wave, and the gaps between neighbours
//! vary enough by chance to make waves too. So the sampled deadlines are cut only where their rate
//! changes beyond chance, and each stretch is filled evenly.

use std::ops::Range;

use crate::units::UnixMillis;

/// The gain in log-likelihood, beyond the log of the number of gaps, at which a stretch is cut.
const EVIDENCE: f64 = 5.0;

/// For each of the `sorted` deadlines, which are after `now`, the times that its copies fill.
pub(super) fn spread(sorted: &[UnixMillis], now: UnixMillis) -> Vec<Range<f64>> {
    let times = Vec::from_iter(sorted.iter().map(|&at| at as f64));
    let [first, .., _] = times[..] else {
        return Vec::from_iter(times.iter().map(|&only| now as f64..only));
    };
    let (gaps, mut even) = (times.len() - 1, times.clone());
    let mut stretches = vec![(0, gaps)];
    while let Some((start, end)) = stretches.pop() {
        if let Some((from, to)) = odd_part(&times[start..=end], gaps) {
            let parts = [(start, start + from), (start + from, start + to), (start + to, end)];
            stretches.extend(parts.into_iter().filter(|(start, end)| start < end));
            continue;
        }
        // Where the first gap is like the others, keys are expiring already.
        let gap = (times[end] - times[start]) / (end - start) as f64;
        let is_under_way = start == 0 && first - (now as f64) < EVIDENCE * gap;
        let begins = if is_under_way { now as f64 } else { times[start] };
        let gap = (times[end] - begins) / (end - start) as f64;
        (start..end).for_each(|nth| even[nth] = begins + (nth - start) as f64 * gap);
    }
    let quantile = |nth: usize| {
        let place = (nth * gaps) as f64 / times.len() as f64;
        let before = (place as usize).min(gaps - 1);
        even[before] + (place - before as f64) * (even[before + 1] - even[before])
    };
    (0..times.len()).map(|nth| quantile(nth)..quantile(nth + 1)).collect()
}

/// The ends of the run of `times` whose rate differs most from the others', if that is no chance.
fn odd_part(times: &[f64], all_gaps: usize) -> Option<(usize, usize)> {
    let gaps = times.len() - 1;
    // Deadlines are whole milliseconds, so no run is shorter than one.
    let fit = |count: usize, span: f64| count as f64 * libm::log(count as f64 / span.max(1.0));
    let whole = times[gaps] - times[0];
    let gain = |(from, to): (usize, usize)| {
        let span = times[to] - times[from];
        fit(to - from, span) + fit(gaps - (to - from), whole - span) - fit(gaps, whole)
    };
    let best = |runs: &mut dyn Iterator<Item = (usize, usize)>| {
        let parts = runs.filter(|&(from, to)| from < to && to - from < gaps);
        parts.map(|run| (gain(run), run)).max_by(|one, other| one.0.total_cmp(&other.0))
    };
    let lengths = (0..).map(|power| 1 << power).take_while(|&length| length < gaps);
    let mut runs = lengths.flat_map(|length: usize| {
        (0..=gaps - length).step_by(length.div_ceil(4)).map(move |from| (from, from + length))
    });
    let (_, (from, _)) = best(&mut runs)?;
    let (_, (_, to)) = best(&mut (from..=gaps).map(|to| (from, to)))?;
    let (gain, run) = best(&mut (0..to).map(|from| (from, to)))?;
    (whole > 1.0 && gain > libm::log(all_gaps as f64) + EVIDENCE).then_some(run)
}
