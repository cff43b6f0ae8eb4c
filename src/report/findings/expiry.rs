//! Findings on how keys expire.

use super::advice::try_one_of;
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

pub fn shared_deadline(case: &Case) -> Option<(f64, String)> {
    let (stall, wave) = (case.mean("stall_expiry_ms"), case.mean("wave_keys"));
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
    let (keys, at) = (case.show("wave_keys"), case.show("wave_at_s"));
    let text = format!(
        "{keys} keys reach their deadline within one second at {at}, and {effect}. {remedy}{shorter}"
    );
    Some((stall, text))
}

/// The least round jitter that brings few keys due in each tick, and a run long enough to show them all.
fn more_jitter(case: &Case) -> String {
    let (wave, group) = (case.mean("wave_keys"), most_stale(case, |_| true));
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
    let last_deadline = case.mean("wave_at_s") + jitter;
    if last_deadline >= case.affected().map(Case::duration).fold(0.0, f64::max) {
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
    let is_few_keys = case.mean("wave_keys") < FEW_KEYS;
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

/// Whether one second holds a third of all deadlines, or very many and far more than others do.
/// Steady writes make no wave, however many there are.
fn has_wave(case: &Case) -> bool {
    let (wave, span) = (case.mean("wave_keys"), (case.duration() - case.config.warmup_s).max(1.0));
    let all = case.mean("expired_keys") + case.mean("stale_keys_end");
    let stands_out = wave >= all / 3.0 || (wave >= LARGE_WAVE && wave >= 5.0 * all / span);
    stands_out && wave >= FEW_KEYS && wave >= 3.0 * case.mean("created_keys") / span
}

/// Whether stale keys make up much of some group, or hold more memory than the cycle aims to leave.
fn is_stale_share_high(case: &Case) -> bool {
    let [stale, peak, with_ttl] =
        ["stale_keys_mean", "stale_keys_peak", "keys_with_ttl_end"].map(|name| case.by_group(name));
    let is_mostly_stale = |at: usize| {
        let (mean, keys) = (stale[at].1, with_ttl[at].1.max(peak[at].1));
        mean >= 0.3 * keys && mean >= 0.2 * case.mean("stale_keys_mean")
    };
    (0..stale.len()).any(is_mostly_stale)
        || case.share("stale_bytes_mean", "used_memory_peak") >= 0.15
}

/// The synthetic group, among the `wanted` ones in which keys expired, with the most stale at once.
fn most_stale<'a>(case: &'a Case, wanted: fn(&GroupSettings) -> bool) -> Option<&'a GroupSettings> {
    let groups = case.by_group("stale_keys_peak").into_iter().zip(case.by_group("expired_keys"));
    let expired =
        groups.filter(|(_, (_, expired))| *expired > 0.0).filter_map(|((name, peak), _)| {
            Some((
                case.config.groups.iter().find(|group| group.name == name && wanted(group))?,
                peak,
            ))
        });
    expired.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(group, _)| group)
}
