//! Findings on how keys expire.

use super::advice::try_one_of;
use super::groups::GroupFigures;
use super::{Case, round_seconds, round_span};
use crate::report::scenario_info::GroupSettings;
use crate::report::text::shell_word;
use crate::units::Unit;

/// A stall that clients notice.
const STALL_MS: f64 = 10.0;
/// The small keys that one tick removes in about half of that.
const KEYS_PER_TICK: f64 = 4000.0;
/// The deadlines in one second whose removal clients are likely to notice.
const LARGE_WAVE: f64 = 20_000.0;
/// Too few deadlines in a second for their number to explain a stall.
const FEW_KEYS: f64 = 2000.0;
/// Less stale memory than this is not worth a finding.
const LEAST_STALE_BYTES: f64 = 1024.0 * 1024.0;

pub fn stale_start(case: &Case) -> Option<(f64, String)> {
    let (stale, keys) = stale_at_start(case).filter(|(stale, keys)| *stale > keys / 2.0)?;
    let peak = |group: &GroupFigures| group.mean("stale_keys_peak");
    let most = case.groups().max_by(|a, b| peak(a).total_cmp(&peak(b)));
    let owner = most.filter(|it| it.is_one_of_several() && peak(it) > stale / 2.0);
    let owner = owner.map(|it| format!(", most of them in `{}`", it.name)).unwrap_or_default();
    let series = &case.runs[0].measured.series;
    let cleared = series.iter().find(|row| row.get("stale_keys") <= Some(stale / 10.0));
    let outcome = match cleared.and_then(|row| row.get("time_s")) {
        Some(0.0) => "The simulated server removes them at once".to_owned(),
        Some(at) => format!("The simulated server removes most within {}", Unit::Seconds.show(at)),
        None => format!("{} keys are stale at the end of the run", case.show("stale_keys_end")),
    };
    let text = format!(
        "{} of its {} keys ({}) were past their deadline when it was written{owner}. {outcome}. On \
         the real server, a SCAN over the primary's keys or a restart frees them. If they come \
         back, look for a shared deadline, or for active expiry that is off or behind.",
        Unit::Count.show(stale),
        Unit::Count.show(keys),
        Unit::Share.show(stale / keys),
    );
    Some((stale / keys, text))
}

pub fn shared_deadline(case: &Case) -> Option<(f64, String)> {
    let (stall, wave) = (case.mean("stall_expiry_ms"), case.mean("shared_deadline_keys"));
    let may_stall =
        case.config.is_sample && wave >= LARGE_WAVE && case.mean("expired_active") > 0.0;
    if !(stall >= STALL_MS || may_stall) || !has_wave(case) {
        return None;
    }
    let effect = if may_stall {
        "only a run at full size tells how long removing them stalls the server".to_owned()
    } else {
        format!("removing them stalls the server for up to {}", case.show("stall_expiry_ms"))
    };
    let remedy = if case.config.jumps_forward {
        "The clock's step brought them due together: try slewing it instead.".to_owned()
    } else {
        more_jitter(case)
    };
    // Even under jitter, the cycle meets stale keys in bursts that use up its share of a tick.
    let shorter = case.higher_hz(|_| 100).filter(|_| case.samples_for_stale_keys());
    let shorter = shorter.map(|hz| format!(" For shorter stalls, try {hz}.")).unwrap_or_default();
    let (keys, at) = (case.show("shared_deadline_keys"), case.show("shared_deadline_at_s"));
    let owner = wave_owner(case)
        .map(|(name, share)| format!(", {} of them in `{name}`", Unit::Share.show(share)));
    let owner = owner.unwrap_or_default();
    let text = format!(
        "{keys} keys reach their deadline within one second at {at}{owner}, and {effect}. \
         {remedy}{shorter}"
    );
    Some((stall, text))
}

/// The least round jitter that brings few keys due in each tick, and a run long enough to show them all.
fn more_jitter(case: &Case) -> String {
    let (wave, owner) = (case.mean("shared_deadline_keys"), wave_owner(case));
    let group = most_stale(case, |group| owner.is_none_or(|(name, _)| group.name == name));
    let present = group.map_or(0.0, |group| group.jitter_s);
    // Jitter that is there already has spread a larger wave than one second shows.
    let whole_wave = (wave * present).min(case.mean("expired_keys")).max(wave);
    let tolerable_rate = KEYS_PER_TICK * case.config.hz.min(10) as f64;
    let groups = case.affected().flat_map(|it| &it.config.groups);
    let tried = groups.filter(|it| group.is_some_and(|group| group.name == it.name));
    let most_tried = tried.map(|it| it.jitter_s).fold(0.0, f64::max);
    let jitter = round_seconds((whole_wave / tolerable_rate).max(2.0 * most_tried));
    let span = round_span(jitter);
    let mut advice = match group {
        Some(group) => {
            format!("--set {}", shell_word(&format!("keys.{}.jitter={span}", group.name)))
        }
        None => format!("a random extra of up to {span} on each TTL"),
    };
    let last_deadline = case.mean("shared_deadline_at_s") + jitter;
    if last_deadline >= case.affected().map(|it| it.duration()).fold(0.0, f64::max) {
        let longer = round_span(last_deadline + 1.0);
        advice += &format!(" with --set duration={longer}, so that the run covers them");
    }
    let caveat = match group.and_then(|group| group.ttl_s) {
        Some(ttl) if ttl < jitter => format!(
            " That is more than their TTL of {}; if they may not live so long, spread their writes.",
            Unit::Seconds.show(ttl)
        ),
        _ => String::new(),
    };
    format!("Spread the deadlines: try {advice}.{caveat}")
}

pub fn big_values(case: &Case) -> Option<(f64, String)> {
    let stall = case.mean("stall_expiry_ms");
    let is_few_keys = case.mean("wave_keys") < FEW_KEYS
        && stale_at_start(case).is_none_or(|(stale, _)| stale < FEW_KEYS);
    let has_collections =
        case.config.groups.is_empty() || most_stale(case, |it| it.is_collection).is_some();
    let remedy = case.advise("lazyfree-lazy-expire", "yes")?;
    (stall >= STALL_MS && is_few_keys && has_collections).then(|| {
        let text = format!(
            "Freeing expired values stalls the server for up to {}, though few keys expire at \
             once. Try {remedy}.",
            case.show("stall_expiry_ms")
        );
        (stall, text)
    })
}

/// The cycle stops when few of the keys that it looks at are stale, however many that leaves.
pub fn hidden_stale_keys(case: &Case) -> Option<(f64, String)> {
    let stale = case.mean("stale_bytes_mean");
    let is_much =
        stale >= LEAST_STALE_BYTES && case.share("stale_bytes_mean", "used_memory_peak") >= 0.02;
    let is_outnumbered = case.mean("keys_with_ttl_end") >= 4.0 * case.mean("stale_keys_mean");
    let is_late = case.mean("expiry_lag_p50_ms") >= 10_000.0;
    if !(case.samples_for_stale_keys()
        && is_much
        && is_outnumbered
        && is_late
        && is_stale_share_high(case))
    {
        return None;
    }
    let mut remedies = case.faster_cycle();
    remedies.push("a SCAN job over the keys".to_owned());
    remedies.truncate(2);
    let text = format!(
        "Stale keys hold {} on average and typically stay {} past their deadline: among {} keys \
         with a TTL, the cycle meets too few of them to keep looking. Try {}.",
        case.show("stale_bytes_mean"),
        case.show("expiry_lag_p50_ms"),
        case.show("keys_with_ttl_end"),
        remedies.join(" or "),
    );
    Some((stale, text))
}

pub fn late_events(case: &Case) -> Option<(f64, String)> {
    let lag = case.mean("expiry_lag_p50_ms");
    let is_late = lag >= 5000.0 && case.mean("expired_on_time_rate") < 0.5;
    (case.samples_for_stale_keys() && case.mean("expired_events") > 0.0 && is_late).then(|| {
        let mut remedies = vec!["a database of their own for these keys".to_owned()];
        remedies.extend(case.faster_cycle().into_iter().take(1));
        let text = format!(
            "The expired event fires when a key is removed, typically {} after its deadline; {} \
             came on time. Try {}.",
            case.show("expiry_lag_p50_ms"),
            case.show("expired_on_time_rate"),
            remedies.join(" or "),
        );
        (lag, text)
    })
}

pub fn never_removed(case: &Case) -> Option<(f64, String)> {
    let stale = *case.curve("stale_bytes").last()?;
    // Stale memory may also be that of hash fields.
    let is_much = case.mean("stale_keys_end") > 0.0
        && stale >= LEAST_STALE_BYTES.max(0.02 * case.mean("used_memory_end"));
    (case.config.expiration == "lazy" && is_much).then(|| {
        let text = format!(
            "Nothing removes a stale key that nobody reads, and {} of them still hold {} at the \
             end. Try --set expiration=combined.",
            case.show("stale_keys_end"),
            Unit::Bytes.show(stale),
        );
        (stale, text)
    })
}

pub fn stale_reads(case: &Case) -> Option<(f64, String)> {
    let share = case.share("stale_reads", "keyspace_hits");
    (share >= 0.001).then(|| {
        let text = format!(
            "{} hits ({}) returned a key past its deadline, and the fresh hit rate leaves them \
             out.{}",
            case.show("stale_reads"),
            Unit::Share.show(share),
            try_one_of([case.advise("expiration", "combined")]),
        );
        (share, text)
    })
}

/// Whether a wave stands out from the turnover, with a third of all deadlines or very many in one
/// second. Steady writes make no wave, however many there are.
fn has_wave(case: &Case) -> bool {
    let wave = case.mean("shared_deadline_keys");
    let span = (case.duration() - case.config.warmup_s).max(1.0);
    let all = case.mean("expired_keys") + case.mean("stale_keys_end");
    let is_large = wave >= all / 3.0 || wave >= LARGE_WAVE;
    is_large && wave >= FEW_KEYS && wave >= 3.0 * case.mean("created_keys") / span
}

/// The name of the group that has most of the wave, and its share.
fn wave_owner<'a>(case: &'a Case) -> Option<(&'a str, f64)> {
    let run = &case.runs[0].measured;
    run.owner_of_wave(
        run.summary.get("shared_deadline_at_s")?,
        run.summary.get("shared_deadline_keys")?,
    )
}

/// The keys that were stale at time zero, and all keys then. The first sample is taken after the
/// work that begins at that instant.
fn stale_at_start(case: &Case) -> Option<(f64, f64)> {
    let first = case.runs[0].measured.series.first().filter(|_| case.config.has_files)?;
    let removed = first.get("expired_keys")?;
    let keys = first.get("keys")? + first.get("evicted_keys")? + removed;
    Some((first.get("stale_keys")? + removed, keys))
}

/// Whether stale keys make up much of some group, or hold more memory than the cycle aims to leave.
fn is_stale_share_high(case: &Case) -> bool {
    let is_mostly_stale = |group: GroupFigures| {
        let keys = group.mean("keys_with_ttl_end").max(group.mean("stale_keys_peak"));
        group.mean("stale_keys_mean") >= 0.3 * keys
            && group.mean("stale_bytes_mean") >= 0.2 * case.mean("stale_bytes_mean")
    };
    case.groups().any(is_mostly_stale) || case.share("stale_bytes_mean", "used_memory_peak") >= 0.15
}

/// The synthetic group, among the `wanted` ones in which keys expired, with the most stale at once.
fn most_stale<'a>(
    case: &'a Case,
    wanted: impl Fn(&GroupSettings) -> bool,
) -> Option<&'a GroupSettings> {
    let expired = case.groups().filter(|it| it.mean("expired_keys") > 0.0).filter_map(|it| {
        let group =
            case.config.groups.iter().find(|group| group.name == it.name && wanted(group))?;
        Some((group, it.mean("stale_keys_peak")))
    });
    expired.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(group, _)| group)
}
