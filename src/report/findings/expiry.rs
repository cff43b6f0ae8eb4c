//! Findings on how keys expire.

use super::groups::GroupFigures;
use super::remedy::{Place, Remedy};
use super::{Case, Trouble};
use crate::units::Unit;

/// A stall that clients notice.
pub const STALL_MS: f64 = 10.0;
/// The expire times in one second whose removal clients are likely to notice.
const LARGE_WAVE: f64 = 20_000.0;
/// Too few expire times in a second for their number to explain a stall.
const FEW_KEYS: f64 = 2000.0;
/// Less stale memory than this is not worth a finding.
pub const LEAST_STALE_BYTES: f64 = 1024.0 * 1024.0;
/// This much is worth one, whatever share of the memory it is.
const MUCH_STALE_BYTES: f64 = 1024.0 * LEAST_STALE_BYTES;

pub fn stale_start(case: &Case) -> Option<Trouble> {
    let (stale, keys) = stale_at_start(case).filter(|(stale, keys)| *stale > keys / 2.0)?;
    let owner = case.most("stale_keys_peak");
    let owner =
        owner.filter(|it| it.is_one_of_several() && it.mean("stale_keys_peak") > stale / 2.0);
    let owner = owner.map(|it| format!(", most of them in `{}`", it.name)).unwrap_or_default();
    let series = &case.runs[0].measured.series;
    let cleared = series.iter().find(|row| row.get("stale_keys") <= Some(stale / 10.0));
    let outcome = match cleared.and_then(|row| row.get("time_s")) {
        Some(0.0) => "The simulated server deletes them at once".to_owned(),
        Some(at) => format!("The simulated server deletes most within {}", Unit::Seconds.show(at)),
        None => format!("{} expired keys are left at the end", case.show("stale_keys_end")),
    };
    let text = format!(
        "{} of its {} keys ({}) had expired but were not yet deleted when it was written{owner}. \
         {outcome}.",
        Unit::Count.show(stale),
        Unit::Count.show(keys),
        Unit::Share.show(stale / keys),
    );
    let caveat =
        "if they come back, look for keys that expire together, or active expiry that is off";
    Some(Trouble::new(stale / keys, text, [Some(scan_job().with_caveat(Some(caveat)))]))
}

pub fn shared_expire_time(case: &Case) -> Option<Trouble> {
    let (stall, wave) = (case.mean("stall_expiry_ms"), case.mean("shared_deadline_keys"));
    let may_stall =
        case.config.is_sample && wave >= LARGE_WAVE && case.mean("expired_active") > 0.0;
    if !(stall >= STALL_MS || may_stall) || !has_wave(case) {
        return None;
    }
    let effect = if may_stall {
        "only a run at full size tells how long deleting them stalls the server".to_owned()
    } else {
        format!("deleting them stalls the server for up to {}", case.show("stall_expiry_ms"))
    };
    // Even under jitter, active expiry meets stale keys in bursts that use up its share of a tick.
    let shorter = case.higher_hz(100).filter(|_| case.samples_for_stale_keys() && !may_stall);
    let remedies = [shorter.map(|it| it.improving("stall_expiry_ms")), spreading(case)];
    Some(Trouble::new(stall, format!("{}, and {effect}.", describe_wave(case)), remedies))
}

fn describe_wave(case: &Case) -> String {
    let owner = match case.wave_owner() {
        Some((group, share)) if share >= 0.995 => format!(" of `{}`", group.name),
        Some((group, share)) => {
            format!(", {} of them in `{}`,", Unit::Share.show(share), group.name)
        }
        None => String::new(),
    };
    let (keys, at) = (case.show("shared_deadline_keys"), case.show("shared_deadline_at_s"));
    format!("{keys} keys{owner} expire within one second, {at} into the run")
}

fn spreading(case: &Case) -> Option<Remedy> {
    let words = "the clock's jump made them expire, so have NTP correct the clock gradually";
    match case.config.jumps_forward {
        true => Some(Remedy::in_words(Place::Deployment, words)),
        false => case.jitter(),
    }
}

fn scan_job() -> Remedy {
    let words = "run a SCAN over the primary's keys, which deletes the expired ones";
    Remedy::in_words(Place::Deployment, words)
}

pub fn big_values(case: &Case) -> Option<Trouble> {
    let stall = case.mean("stall_expiry_ms");
    let is_few_keys = case.mean("wave_keys") < FEW_KEYS
        && stale_at_start(case).is_none_or(|(stale, _)| stale < FEW_KEYS);
    let may_be_big = |group: GroupFigures| {
        group.mean("expired_keys") > 0.0
            && case.settings_of(group).is_none_or(|it| it.is_collection)
    };
    let remedy = case.lazy_freeing("lazyfree-lazy-expire", "big expired values")?;
    (stall >= STALL_MS && is_few_keys && case.groups().any(may_be_big)).then(|| {
        let text = format!(
            "Few keys expire at once, but freeing their many elements stalls the server for up to {}.",
            case.show("stall_expiry_ms")
        );
        Trouble::new(stall, text, [Some(remedy.improving("stall_expiry_ms"))])
    })
}

/// Active expiry stops when few of the keys that it checks are stale, however many that leaves.
pub fn hidden_stale_keys(case: &Case) -> Option<Trouble> {
    let stale = case.mean("stale_bytes_mean");
    let is_much =
        stale >= LEAST_STALE_BYTES && case.share("stale_bytes_mean", "used_memory_peak") >= 0.02;
    let is_outnumbered = case.mean("keys_with_ttl_end") >= 4.0 * case.mean("stale_keys_mean");
    let is_late = case.mean("expiry_lag_p50_ms") >= 10_000.0;
    let is_hidden = is_much && is_outnumbered && is_late && is_stale_share_high(case);
    (case.samples_for_stale_keys() && is_hidden).then(|| {
        let text = format!(
            "Expired keys hold {} on average, and the median key is deleted {} late. {}",
            case.show("stale_bytes_mean"),
            case.show("expiry_lag_p50_ms"),
            why_expiry_stops(case),
        );
        Trouble::new(stale, text, finding_sooner(case, "stale_bytes_mean"))
    })
}

fn why_expiry_stops(case: &Case) -> String {
    format!(
        "The server looks for them by checking a few of its {} keys with a TTL at a time, and \
         pauses as soon as most of those turn out to be live.",
        case.show("keys_with_ttl_end")
    )
}

/// The two best ways to have stale keys found sooner among many live ones.
fn finding_sooner(case: &Case, metric: &'static str) -> impl Iterator<Item = Option<Remedy>> {
    let others = case.own_database(metric).into_iter().chain([scan_job()]);
    case.faster_expiry(metric).into_iter().chain(others).take(2).map(Some)
}

/// Gigabytes of stale keys that no other finding accounts for.
pub fn much_stale_memory(case: &Case) -> Option<Trouble> {
    let peak = case.mean("stale_bytes_peak");
    let is_told =
        [stale_start, hidden_stale_keys, never_removed].iter().any(|it| it(case).is_some());
    if peak < MUCH_STALE_BYTES || is_told {
        return None;
    }
    let is_lasting = case.mean("stale_bytes_mean") >= MUCH_STALE_BYTES;
    let is_wave = has_wave(case) && !case.config.is_estimated;
    let mut remedies = Vec::new();
    let cause = if is_wave && !is_lasting {
        let is_wave_told = shared_expire_time(case).is_some();
        remedies.push(spreading(case).filter(|_| !is_wave_told));
        format!("{}.", describe_wave(case))
    } else if case.is_expiry_out_of_time() || !case.samples_for_stale_keys() {
        remedies.extend(case.faster_expiry("stale_bytes_mean").into_iter().map(Some));
        remedies.push(case.more_nodes(2.0).map(|it| it.improving("stale_bytes_mean")));
        "Keys expire faster than the server deletes them in the CPU time that it has.".to_owned()
    } else {
        remedies.extend(finding_sooner(case, "stale_bytes_mean"));
        why_expiry_stops(case)
    };
    let text = format!(
        "Keys that have expired but are not yet deleted hold up to {}, and {} on average. {cause}",
        case.show("stale_bytes_peak"),
        case.show("stale_bytes_mean"),
    );
    Some(Trouble::new(peak, text, remedies))
}

pub fn late_events(case: &Case) -> Option<Trouble> {
    let lag = case.mean("expiry_lag_p50_ms");
    let is_late = lag >= 5000.0 && case.mean("expired_on_time_rate") < 0.5;
    (case.samples_for_stale_keys() && case.mean("expired_events") > 0.0 && is_late).then(|| {
        let text = format!(
            "A key's `expired` event fires only when the server deletes it, typically {} after its \
             expire time, and {} of the events come on time.",
            case.show("expiry_lag_p50_ms"),
            case.show("expired_on_time_rate"),
        );
        let faster = case.faster_expiry("expiry_lag_p50_ms").into_iter().next();
        Trouble::new(lag, text, [case.own_database("expiry_lag_p50_ms"), faster])
    })
}

pub fn never_removed(case: &Case) -> Option<Trouble> {
    let stale = *case.curve("stale_bytes").last()?;
    // Stale memory may also be that of hash fields.
    let is_much = case.mean("stale_keys_end") > 0.0
        && stale >= LEAST_STALE_BYTES.max(0.02 * case.mean("used_memory_end"));
    (case.config.expiration == "lazy" && is_much).then(|| {
        let text = format!(
            "Nothing deletes an expired key that nobody reads, and {} of them still hold {} at the \
             end.",
            case.show("stale_keys_end"),
            Unit::Bytes.show(stale),
        );
        Trouble::new(stale, text, [active_expiry(case)])
    })
}

pub fn active_expiry(case: &Case) -> Option<Remedy> {
    let remedy = case.real_expiration("also look for them in the background, as Redis does");
    remedy.filter(|_| case.config.expiration == "lazy").map(|it| it.improving("stale_bytes_mean"))
}

pub fn stale_reads(case: &Case) -> Option<Trouble> {
    let share = case.share("stale_reads", "keyspace_hits");
    (share >= 0.001).then(|| {
        let text = format!(
            "{} hits ({}) returned a key after its expire time.",
            case.show("stale_reads"),
            Unit::Share.show(share),
        );
        let remedy = case.real_expiration("check the expire time on every read, as Redis does");
        Trouble::new(share, text, [remedy.map(|it| it.improving("stale_reads"))])
    })
}

/// Whether a wave stands out from the turnover, with a third of all expire times or very many in one
/// second. Steady writes make no wave, however many there are.
fn has_wave(case: &Case) -> bool {
    let wave = case.mean("shared_deadline_keys");
    let span = (case.duration() - case.config.warmup_s).max(1.0);
    let all = case.mean("expired_keys") + case.mean("stale_keys_end");
    let is_large = wave >= all / 3.0 || wave >= LARGE_WAVE;
    is_large && wave >= FEW_KEYS && wave >= 3.0 * case.mean("created_keys") / span
}

/// The keys that were stale at time zero, and all keys then. The first sample is taken after the
/// work that begins at that instant.
fn stale_at_start(case: &Case) -> Option<(f64, f64)> {
    let first = case.runs[0].measured.series.first().filter(|_| case.config.has_files)?;
    let removed = first.get("expired_keys")?;
    let keys = first.get("keys")? + first.get("evicted_keys")? + removed;
    Some((first.get("stale_keys")? + removed, keys))
}

/// Whether stale keys make up much of some group, or hold more memory than active expiry aims to leave.
fn is_stale_share_high(case: &Case) -> bool {
    let is_mostly_stale = |group: GroupFigures| {
        let keys = group.mean("keys_with_ttl_end").max(group.mean("stale_keys_peak"));
        group.mean("stale_keys_mean") >= 0.3 * keys
            && group.mean("stale_bytes_mean") >= 0.2 * case.mean("stale_bytes_mean")
    };
    case.groups().any(is_mostly_stale) || case.share("stale_bytes_mean", "used_memory_peak") >= 0.15
}
