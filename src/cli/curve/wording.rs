//! The curves in words, and as a short table.

use super::{Answer, policy_of};
use crate::eviction::BELADY;
use crate::report::text::{TERMINAL_WIDTH, TextTable, paragraph, shorten};
use crate::scenario::Point;
use crate::tune::{Curve, CurvePoint, NEGLIGIBLE_GAIN, coarse_sizes};
use crate::units::Unit;

/// With more curves than this, each gets a row of the table rather than a column.
const MOST_COLUMNS: usize = 6;
/// A difference of hit rates that sampling alone can make.
const USUAL_ERROR: f64 = 0.005;
/// A sample may part the keys of this share of the commands without a warning.
const NEGLIGIBLE_SPLITS: f64 = 0.001;

/// What the curves say, the table and the caveats.
pub fn report(answer: &Answer, caveats: &[String]) -> String {
    let by_size = table_by_size(answer);
    let fits = answer.points.len() <= MOST_COLUMNS && by_size.width() <= TERMINAL_WIDTH;
    let table = if fits { by_size } else { table_by_curve(answer) }.terminal();
    let caveats = String::from_iter(caveats.iter().map(|it| format!("\n{}", paragraph("- ", it))));
    let gap = if caveats.is_empty() { "" } else { "\n" };
    format!("{}\n\n{table}{gap}{caveats}", paragraph("", &verdict(answer)))
}

fn bytes(amount: u64) -> String {
    Unit::Bytes.show(amount as f64)
}

fn percent(hit_rate: f64) -> String {
    format!("{:.1}%", 100.0 * hit_rate)
}

fn mean(curve: &Curve) -> f64 {
    curve.points.iter().map(|it| it.hit_rate).sum::<f64>() / curve.points.len() as f64
}

/// The curve that is highest on average, of the policies that do not know the future.
fn best<'a>(answer: &'a Answer) -> (&'a Point, &'a Curve) {
    let rank = |(point, curve): &(&Point, &Curve)| {
        if policy_of(point).eq_ignore_ascii_case(BELADY) { 1.0 } else { -mean(curve) }
    };
    answer.curves().min_by(|a, b| rank(a).total_cmp(&rank(b))).expect("a sweep has a point")
}

fn verdict(answer: &Answer) -> String {
    let (point, curve) = best(answer);
    let (label, first) = (answer.label(point), curve.points[0]);
    let peak = bytes(answer.found.peak_bytes);
    let unlimited = format!(
        "Without a limit the hit rate is {}, and memory peaks at {peak}.",
        percent(curve.ceiling)
    );
    let mut sentences = Vec::new();
    let lowest = answer.curves().min_by(|a, b| mean(a.1).total_cmp(&mean(b.1)));
    if let Some((last, lowest)) = lowest.filter(|_| answer.points.len() > 1) {
        sentences.push(match mean(curve) - mean(lowest) {
            lead if lead < NEGLIGIBLE_GAIN => "The curves hardly differ.".to_owned(),
            lead => format!(
                "{label} does best: over all sizes it is {:.1} percentage points above the last, {}.",
                100.0 * lead,
                answer.label(last)
            ),
        });
    }
    if curve.plateau() == Some(first) {
        sentences.push(format!(
            "Under {label}, more memory buys nothing beyond the smallest size, {}.",
            bytes(first.maxmemory)
        ));
    } else {
        sentences.push(match curve.knee() {
            Some(knee) => format!(
                "Under {label} the knee is at {}, with a hit rate of {}; past it, memory buys ever less.",
                bytes(knee.maxmemory), percent(knee.hit_rate)
            ),
            None => format!("Under {label} there is no knee: the gains do not tail off early."),
        });
        sentences.extend(
            curve
                .plateau()
                .map(|it| format!("More memory buys nothing beyond {}.", bytes(it.maxmemory))),
        );
    }
    sentences.push(unlimited);
    let limit = point.setup.settings.maxmemory;
    if let Some(hit_rate) = curve.at(limit) {
        sentences.push(format!(
            "The present limit of {} gives {}.",
            bytes(limit),
            percent(hit_rate)
        ));
    } else if limit > answer.found.peak_bytes {
        sentences.push(format!("The present limit of {} is never reached.", bytes(limit)));
    }
    sentences.join(" ")
}

fn table_by_size(answer: &Answer) -> TextTable {
    let (curves, bound, (point, best)) = (&answer.found.curves, &answer.found.bound, best(answer));
    let limit = point.setup.settings.maxmemory;
    let marks = [
        (best.knee().map(|it| it.maxmemory), "knee"),
        (best.plateau().map(|it| it.maxmemory), "more buys nothing"),
        (best.at(limit).map(|_| limit), "present limit"),
    ];
    let mut sizes = coarse_sizes(&answer.sizes());
    sizes.extend(marks.iter().filter_map(|it| it.0));
    sizes.sort_unstable();
    sizes.dedup();
    let labels = answer.points.iter().map(|point| answer.label(point));
    let labels = labels.chain(bound.iter().map(|_| format!("{BELADY} (bound)")));
    let mut table =
        TextTable::new(["".to_owned(), "maxmemory".to_owned()].into_iter().chain(labels), 1);
    for size in sizes {
        let names: Vec<_> = marks.iter().filter(|it| it.0 == Some(size)).map(|it| it.1).collect();
        let cells =
            curves.iter().chain(bound).map(|it| it.at(size).map(percent).unwrap_or_default());
        table.push([names.join(", "), bytes(size)].into_iter().chain(cells));
    }
    table
}

fn table_by_curve(answer: &Answer) -> TextTable {
    let sizes: Vec<_> =
        coarse_sizes(&answer.sizes()).into_iter().skip(1).step_by(2).take(4).collect();
    let titles = ["Curve", "Knee", "More buys nothing"].map(str::to_owned);
    let hit_rates = sizes.iter().map(|&size| format!("At {}", bytes(size)));
    let mut table = TextTable::new(titles.into_iter().chain(hit_rates), 1);
    let curves = answer.curves().map(|(point, curve)| (answer.label(point), curve, true));
    let bound = answer.found.bound.iter().map(|it| (format!("{BELADY} (bound)"), it, false));
    for (label, curve, has_marks) in curves.chain(bound) {
        let size = |it: Option<CurvePoint>| {
            it.filter(|_| has_marks).map(|it| bytes(it.maxmemory)).unwrap_or_default()
        };
        let cells = sizes.iter().map(|&it| curve.at(it).map(percent).unwrap_or_default());
        let start = [shorten(&label, 38), size(curve.knee()), size(curve.plateau())];
        table.push(start.into_iter().chain(cells));
    }
    table
}

/// What the reader should know before acting on the curves.
pub fn caveats(answer: &Answer) -> Vec<String> {
    let (found, point) = (&answer.found, &answer.points[0]);
    let mut caveats = Vec::new();
    if found.scale > 1 {
        caveats.push(format!(
            "These are estimates from one key in {}. A run with --set maxmemory=SIZE checks one.",
            found.scale
        ));
    }
    if found.split_share > NEGLIGIBLE_SPLITS {
        caveats.push(format!(
            "{} of the commands link a key in the sample to one outside it, as RENAME can, so the hit rate may \
             be too low. --scale 1 simulates all keys.",
            percent(found.split_share)
        ));
    }
    let beats_bound = |it: &CurvePoint| {
        found.curves.iter().any(|curve| curve.at(it.maxmemory) > Some(it.hit_rate + USUAL_ERROR))
    };
    if found.bound.iter().flat_map(|it| &it.points).any(beats_bound) {
        caveats
            .push(format!("{BELADY} ignores sizes, so it is no strict bound where they differ."));
    }
    if point.setup.warmup == 0 && point.keys_at_start().is_empty() {
        caveats.push(
            "The server starts empty, and those misses count. --warmup SPAN leaves them out."
                .to_owned(),
        );
    }
    if point.setup.topology.primaries > 1 {
        caveats.push("Sizes are those of each primary.".to_owned());
    }
    if point.setup.settings.maxkeys > 0 {
        caveats.push("`maxkeys` holds at every size too; --set maxkeys=0 lifts it.".to_owned());
    }
    let beyond = |bytes| (found.peak_bytes > bytes).then_some("at larger sizes");
    caveats.extend(answer.evidence.map(|it| it.describe(beyond(it.bytes))));
    caveats
}
