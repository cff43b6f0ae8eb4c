//! Findings on the memory that the machine needs beyond `used_memory`.

use std::cmp::Ordering;

use super::Case;
use super::advice::try_one_of;
use crate::report::text::list;
use crate::units::{Unit, exact_bytes, parse_bytes};

const MIB: f64 = (1 << 20) as f64;
/// What a server's RSS is above its used memory when it holds no keys.
const EMPTY_PROCESS: f64 = 10.0 * MIB;
/// Less than this on each primary is not worth a remedy.
const LEAST_EXCESS: f64 = 16.0 * MIB;

pub fn pinned_pages(case: &Case) -> Option<(f64, String)> {
    let pinned = case.mean("pinned_bytes_end");
    let share = case.share("pinned_bytes_end", "used_memory_rss_end");
    if per_primary(case, pinned) < LEAST_EXCESS || share < 0.25 {
        return None;
    }
    let mut groups = Vec::from_iter(case.groups().map(|it| (it.mean("pinned_bytes_end"), it)));
    groups.retain(|(bytes, group)| *bytes >= 0.1 * pinned && group.is_one_of_several());
    groups.sort_by(|a, b| b.0.total_cmp(&a.0));
    let named = groups
        .iter()
        .take(3)
        .map(|(bytes, group)| format!("`{}` ({})", group.name, Unit::Bytes.show(*bytes)));
    let keys = match Vec::from_iter(named) {
        none if none.is_empty() => "the remaining keys".to_owned(),
        named => format!("the keys of {}", list(&named, usize::MAX)),
    };
    let text = format!(
        "At the end RSS is {} for {} of used memory. {} is free room in pages that cannot be given \
         back, because {keys} are scattered over them.{}",
        case.show("used_memory_rss_end"),
        Unit::Bytes.show(*case.curve("used_memory").last()?),
        case.show("pinned_bytes_end"),
        try_one_of([
            defragmentation(case, |it| it.mean("pinned_bytes_end")),
            Some("a restart from a snapshot, which packs the keys anew".to_owned()),
        ]),
    );
    Some((pinned, text))
}

pub fn above_maxmemory(case: &Case) -> Option<(f64, String)> {
    let limit = case.config.last_maxmemory.1 as f64;
    let Levels { rss, waste, used } = Levels::under_last_limit(case).filter(|_| limit > 0.0)?;
    // Data above the limit, as after a preload, is not the allocator's doing.
    let excess = per_primary(case, rss) - EMPTY_PROCESS - limit.max(per_primary(case, used));
    if excess < LEAST_EXCESS.max(0.3 * limit) {
        return None;
    }
    let is_fragmented = per_primary(case, waste) >= 0.25 * excess;
    let waste = |case: &Case| Levels::under_last_limit(case).map_or(0.0, |it| it.waste);
    let ratio = per_primary(case, rss) / limit;
    let text = format!(
        "RSS reached {}{}, {ratio:.1} times the maxmemory of {}, which counts neither the free room \
         that removed keys leave nor freed pages that are yet to be given back.{}",
        Unit::Bytes.show(per_primary(case, rss)),
        if case.config.primaries > 1 { " a primary" } else { "" },
        Unit::Bytes.show(limit),
        try_one_of([defragmentation(case, waste).filter(|_| is_fragmented), lower_limit()]),
    );
    Some((ratio, text))
}

pub fn costly_snapshot(case: &Case) -> Option<(f64, String)> {
    let rss = case.mean("used_memory_rss_peak");
    let extra = case.mean("memory_needed_bytes") - rss;
    (per_primary(case, extra) >= LEAST_EXCESS && extra >= 0.25 * rss).then(|| {
        let text = format!(
            "Each page that changes during a snapshot is copied, so {} {}, which is {} more \
             than the peak RSS. Neither RSS nor maxmemory counts the copies.{}",
            if case.config.primaries > 1 { "the primaries need" } else { "the machine needs" },
            case.show("memory_needed_bytes"),
            Unit::Share.show(extra / rss),
            try_one_of([Some("saving at a quieter time".to_owned()), lower_limit()]),
        );
        (extra, text)
    })
}

/// The memory of all primaries at one time.
struct Levels {
    rss: f64,
    /// The free room in the pages that are in use.
    waste: f64,
    used: f64,
}

impl Levels {
    /// Those at the peak of RSS or, if the limit was changed on the way, at the end.
    fn under_last_limit(case: &Case) -> Option<Self> {
        let [rss, active, used] =
            ["used_memory_rss", "allocator_active", "used_memory"].map(|name| case.curve(name));
        let last = rss.iter().rposition(|it| it.is_finite())?;
        if case.config.last_maxmemory.0 > 0.0 {
            return Some(Self {
                rss: rss[last],
                waste: active[last] - used[last],
                used: used[last],
            });
        }
        let peak = (0..=last).max_by(|&a, &b| rss[a].total_cmp(&rss[b]))?;
        // RSS stays up for some seconds after used memory has fallen from its own peak.
        let most_used = case.mean("used_memory_peak");
        let rss = case.mean("used_memory_rss_peak");
        Some(Self { rss, waste: active[peak] - used[peak], used: most_used })
    }
}

fn per_primary(case: &Case, bytes: f64) -> f64 {
    bytes / case.config.primaries.max(1) as f64
}

fn lower_limit() -> Option<String> {
    let search = "sim tune --vary maxmemory=LOW..HIGH --goal 'memory_needed_bytes <= RAM'";
    Some(format!("a maxmemory that fits the machine, which {search} finds"))
}

/// All the settings that it takes for defragmentation to remove this waste in every affected run.
fn defragmentation(case: &Case, waste: fn(&Case) -> f64) -> Option<String> {
    const IGNORED: &str = "active-defrag-ignore-bytes";
    let any = |name: &str, test: &dyn Fn(&str) -> bool| {
        case.affected().any(|it| it.config.settings.get(name).is_some_and(|value| test(value)))
    };
    let least = case.affected().map(|it| per_primary(it, waste(it))).fold(f64::MAX, f64::min);
    // Passes stop once the waste is below this setting, so it must be well under the waste.
    let ignored = (1_u64 << 20) * 10_u64.pow(((0.1 * least / MIB) as u64).max(1).ilog10());
    let ignores_too_much = |it: &str| parse_bytes(it).is_ok_and(|it| it as f64 > 0.25 * least);
    let needs_build = any("allocator", &|it| it != "jemalloc");
    let settings = [
        needs_build.then(|| "--set allocator=jemalloc".to_owned()),
        any("activedefrag", &|it| it == "no").then(|| "--set activedefrag=yes".to_owned()),
        any(IGNORED, &ignores_too_much)
            .then(|| format!("--set {IGNORED}={}", exact_bytes(ignored))),
    ];
    let settings = Vec::from_iter(settings.into_iter().flatten()).join(" ");
    if settings.is_empty() {
        return case.defrag_effort("active-defrag-cycle-min", Ordering::Less);
    }
    let build = " (only a build with the bundled jemalloc can defragment)";
    Some(settings + if needs_build { build } else { "" })
}
