//! Findings on the memory that the machine needs beyond `used_memory`.

use super::remedy::{Place, Remedy};
use super::{Case, Trouble};
use crate::report::text::list;
use crate::units::Unit;

const MIB: f64 = (1 << 20) as f64;
/// What a server's RSS is above its used memory when it holds no keys.
const EMPTY_PROCESS: f64 = 10.0 * MIB;
/// Less than this on each primary is not worth a remedy.
const LEAST_EXCESS: f64 = 16.0 * MIB;

pub fn pinned_pages(case: &Case) -> Option<Trouble> {
    let pinned = case.mean("pinned_bytes_end");
    let share = case.share("pinned_bytes_end", "used_memory_rss_end");
    if case.per_primary(pinned) < LEAST_EXCESS || share < 0.25 {
        return None;
    }
    let mut groups = Vec::from_iter(case.groups().map(|it| (it.mean("pinned_bytes_end"), it)));
    groups.retain(|(bytes, group)| *bytes >= 0.1 * pinned && group.is_one_of_several());
    groups.sort_by(|a, b| b.0.total_cmp(&a.0));
    let named = groups.iter().take(3).map(|(_, group)| format!("`{}`", group.name));
    let keys = match Vec::from_iter(named) {
        none if none.is_empty() => "the remaining keys".to_owned(),
        named => format!("the keys of {}", list(&named, usize::MAX)),
    };
    let text = format!(
        "At the end the process holds {} of RAM (RSS) for {} of used memory. {} is gaps that \
         deleted keys left between {keys}, and a page with any key in it cannot be given back.",
        case.show("used_memory_rss_end"),
        Unit::Bytes.show(*case.curve("used_memory").last()?),
        case.show("pinned_bytes_end"),
    );
    let defragmentation = case.defragmentation(|it| it.mean("pinned_bytes_end"));
    let restart = Remedy::in_words(Place::Deployment, "save and restart, which closes the gaps");
    let remedies = [defragmentation.map(|it| it.improving("used_memory_rss_end")), Some(restart)];
    Some(Trouble::new(pinned, text, remedies))
}

pub fn above_maxmemory(case: &Case) -> Option<Trouble> {
    let limit = case.config.last_maxmemory.1 as f64;
    let Levels { rss, waste, used } = Levels::under_last_limit(case).filter(|_| limit > 0.0)?;
    // Data above the limit, as after a preload, is not the allocator's doing.
    let excess = case.per_primary(rss) - EMPTY_PROCESS - limit.max(case.per_primary(used));
    if excess < LEAST_EXCESS.max(0.3 * limit) {
        return None;
    }
    let is_fragmented = case.per_primary(waste) >= 0.25 * excess;
    let waste = |case: &Case| Levels::under_last_limit(case).map_or(0.0, |it| it.waste);
    let ratio = case.per_primary(rss) / limit;
    let text = format!(
        "The process held {} of RAM (RSS){}, {ratio:.1} times the maxmemory of {}. That limit \
         counts neither the gaps that deleted keys leave nor freed pages not yet given back.",
        Unit::Bytes.show(case.per_primary(rss)),
        if case.config.primaries > 1 { " on each primary" } else { "" },
        Unit::Bytes.show(limit),
    );
    let remedies = [case.defragmentation(waste).filter(|_| is_fragmented), case.less_memory()];
    Some(Trouble::new(ratio, text, remedies.map(|it| Some(it?.improving("used_memory_rss_end")))))
}

pub fn costly_snapshot(case: &Case) -> Option<Trouble> {
    let rss = case.mean("used_memory_rss_peak");
    let extra = case.mean("memory_needed_bytes") - rss;
    (case.per_primary(extra) >= LEAST_EXCESS && extra >= 0.25 * rss).then(|| {
        let text = format!(
            "Each page that changes during a bgsave is copied, so {} {}, which is {} more \
             than the server itself ever holds. maxmemory does not count the copies.",
            if case.config.primaries > 1 { "the primaries need" } else { "the machine needs" },
            case.show("memory_needed_bytes"),
            Unit::Share.show(extra / rss),
        );
        let quieter = Remedy::in_words(Place::Deployment, "save when there are fewer writes");
        let memory = case.less_memory().map(|it| it.improving("memory_needed_bytes"));
        Trouble::new(extra, text, [memory, Some(quieter)])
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
