//! Findings on key groups that keep growing, and on when they fill the memory.

use super::application_remedies::trimming;
use super::groups::GroupFigures;
use super::remedy::{Place, Remedy};
use super::{Case, Trouble};
use crate::measure::{Row, STEADY_GROWTH};
use crate::memory::TABLE_BYTES_PER_KEY;
use crate::report::text::list;
use crate::units::Unit::{Bytes, Count, Seconds, Share};

const HOUR_S: f64 = 3600.0;
/// What a group must gain over the run, so that a few keys make no trend.
const LEAST_BYTES_GAINED: f64 = 256.0 * 1024.0;
const LEAST_KEYS_GAINED: f64 = 200.0;
/// A day's growth below this share of all data is not worth a finding.
const LEAST_DAILY_SHARE: f64 = 0.05;
/// A TTL of an hour or more, and this many times the run, is far longer than the run.
const LONG_TTL_RUNS: f64 = 4.0;
/// Growth less steady than this is taken to go on slowing as it has.
const UNSLOWED: f64 = 0.95;
/// A run tells nothing of what is further off.
const FURTHEST_HOURS: f64 = 365.0 * 24.0;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    NoTtl,
    LongTtl,
    /// The keys have yet to reach a TTL that a somewhat longer run would cover.
    Filling,
    Values,
}

/// A group that grew steadily.
struct Grower<'a> {
    group: GroupFigures<'a>,
    cause: Cause,
    /// Both for each hour.
    keys: f64,
    bytes: f64,
    run_hours: f64,
    ttl_hours: f64,
}

pub fn keys_without_ttl(case: &Case) -> Option<Trouble> {
    describe(case, Cause::NoTtl, |it| {
        format!(
            "{} gains {} keys and {} an hour, and {} of its {} keys have no TTL. That is {} a day.",
            it.group.subject(),
            Count.show(it.keys.round()),
            Bytes.show(it.bytes),
            Count.show(it.group.keys_without_ttl().round()),
            it.group.show("keys_end"),
            Bytes.show(24.0 * it.bytes_with_dicts()),
        )
    })
}

pub fn keys_with_long_ttl(case: &Case) -> Option<Trouble> {
    describe(case, Cause::LongTtl, |it| {
        let outcome = match it.keys_when_level() {
            Some(keys) => format!(
                "At this rate it stops growing only at about {} keys and {}",
                Count.show(keys.round()),
                Bytes.show(it.bytes_with_dicts() * it.ttl_hours),
            ),
            None => "It can go on growing for that long".to_owned(),
        };
        format!(
            "{} gains {} keys and {} an hour, because its TTL of up to {} is far longer than the \
             run. {outcome}. Each hour of that TTL costs {}.",
            it.group.subject(),
            Count.show(it.keys.round()),
            Bytes.show(it.bytes),
            it.group.show("ttl_left_p99_s"),
            Bytes.show(it.bytes_with_dicts()),
        )
    })
}

pub fn growing_values(case: &Case) -> Option<Trouble> {
    describe(case, Cause::Values, |it| {
        let ttl = it.group.show("ttl_left_p99_s");
        let ttl = if it.group.keys_without_ttl() >= 0.5 * it.group.mean("keys_end") {
            String::new()
        } else if it.ttl_hours < it.run_hours {
            format!(" Their TTL of {ttl} does not help, since writes renew it.")
        } else {
            format!(" Their TTL of {ttl} does not help if writes renew it.")
        };
        format!(
            "{} gains {} an hour in the same {} keys, which hold {} at the end.{ttl}",
            it.group.subject(),
            Bytes.show(it.bytes),
            it.group.show("keys_end"),
            it.group.show("data_bytes_end"),
        )
    })
}

/// Whether the findings above account for most of the growth of memory.
pub fn is_explained(case: &Case) -> bool {
    let reported = growers(case).into_iter().filter(|it| it.is_reported(case));
    let explained: f64 = reported.map(|it| it.bytes).sum();
    explained > 0.0 && explained >= 0.5 * case.mean("growth_bytes_per_h")
}

pub fn limit_reached(case: &Case) -> Option<Trouble> {
    let (since, each) = case.config.last_maxmemory;
    let limit = (each * case.config.primaries.max(1) as u64) as f64;
    let series = &case.runs[0].measured.series;
    let series = &series[series.iter().rposition(|row| row.get("time_s") <= Some(since))?..];
    // An empty cache is expected to fill, and a full one has no time left to tell.
    let (first, used) = (&series[0], series[0].get("used_memory")?);
    if first.get("keys")? == 0.0
        || used >= 0.95 * limit
        || !(case.config.has_files || case.config.is_estimated)
    {
        return None;
    }
    let refused = |row: &Row| Some(row.get("evicted_keys")? + row.get("rejected_writes")?);
    let is_full = |pair: &&[Row]| {
        refused(&pair[1]) > refused(&pair[0]) && pair[1].get("used_memory") >= Some(0.8 * limit)
    };
    let at = series.windows(2).find(is_full)?[1].get("time_s")?;
    let most = case.most("gained_bytes").filter(|it| it.mean("keys_end") > 0.0);
    let (owner, cure) = most.map(|group| why_it_grows(case, group)).unzip();
    let owner = owner.filter(|_| most.is_some_and(|it| it.is_one_of_several()));
    let metric = if case.mean("evicted_keys") > 0.0 { "evicted_keys" } else { "rejected_writes" };
    // Refused writes have a finding of their own, which advises on the limit.
    let memory = case.more_memory().filter(|_| case.mean("rejected_writes") == 0.0);
    let text = format!(
        "Memory rises from {} and reaches the maxmemory of {} within {}.{} {}",
        Bytes.show(used),
        Bytes.show(limit),
        Seconds.show(at),
        owner.unwrap_or_default(),
        at_the_limit(case),
    );
    Some(Trouble::new(-at, text, [cure.flatten(), memory.map(|it| it.improving(metric))]))
}

/// A sentence on why a group grew, and its remedy unless another finding gives that.
fn why_it_grows(case: &Case, group: GroupFigures) -> (String, Option<Remedy>) {
    let by_new_keys =
        group.mean("created_keys") * group.mean("data_bytes_end") / group.mean("keys_end");
    // Where eviction keeps a cache in bounds, a TTL frees nothing that it would not.
    let ttl = (!is_cache(case, group)).then(|| case.ttl(group));
    let (cause, remedy) = if by_new_keys < 0.25 * group.mean("gained_bytes") {
        (
            format!("the values of its {} keys keep growing", group.show("keys_end")),
            Some(trimming()),
        )
    } else if group.keys_without_ttl() > 0.5 * group.mean("keys_end") {
        ("its keys have no TTL".to_owned(), ttl)
    } else {
        (format!("its keys have TTLs of up to {}", group.show("ttl_left_p99_s")), ttl)
    };
    let is_told =
        growers(case).iter().any(|it| it.group.name == group.name && it.is_reported(case));
    let (subject, gained) = (group.subject(), group.show("gained_bytes"));
    (
        format!(" {subject} grows most, by {gained} in the run; {cause}."),
        remedy.filter(|_| !is_told),
    )
}

/// Where reads bring the keys in and eviction takes them out, filling up is the purpose.
fn is_cache(case: &Case, group: GroupFigures) -> bool {
    let has_ttls = group.keys_without_ttl() < 0.5 * group.mean("keys_end");
    case.config.last_maxmemory.1 > 0
        && case.config.policy != "noeviction"
        && (has_ttls || !case.config.policy.starts_with("volatile-"))
        && group.is_refilled()
}

pub fn limit_ahead(case: &Case) -> Option<Trouble> {
    let limit = (case.config.last_maxmemory.1 * case.config.primaries.max(1) as u64) as f64;
    let room = limit - case.mean("used_memory_end");
    let growers = growers(case);
    // Growth at the expense of other groups leaves the total as it is.
    let is_rising =
        case.mean("growth_bytes_per_h") >= 0.5 * growers.iter().map(|it| it.bytes).sum::<f64>();
    let gain = |hours: f64| growers.iter().map(|it| it.gain_after(hours)).sum::<f64>();
    let has_been_full = case.mean("evicted_keys") + case.mean("rejected_writes") > 0.0
        && case.mean("used_memory_peak") >= 0.8 * limit;
    if room <= 0.0 || has_been_full || !is_rising || gain(FURTHEST_HOURS) < room {
        return None;
    }
    let (_, hours) = (0..40).fold((0.0, FURTHEST_HOURS), |(early, late), _| {
        let middle = f64::midpoint(early, late);
        if gain(middle) < room { (middle, late) } else { (early, middle) }
    });
    let most = growers.iter().max_by(|a, b| a.gain_after(hours).total_cmp(&b.gain_after(hours)))?;
    let share = Share.show(most.gain_after(hours) / gain(hours));
    let owner = format!(" {} accounts for {share} of that growth.", most.group.subject());
    let at = case.duration() + hours * HOUR_S;
    let text = format!(
        "Memory is at {} when the run ends, and rises by {} an hour. At this rate it reaches the \
         maxmemory of {} about {} after the start.{} {}",
        case.show("used_memory_end"),
        Bytes.show(growers.iter().map(Grower::bytes_with_dicts).sum()),
        Bytes.show(limit),
        Seconds.show(at),
        if most.group.is_one_of_several() { &owner } else { "" },
        at_the_limit(case),
    );
    let cure = (!most.is_reported(case) && !is_cache(case, most.group)).then(|| most.remedy(case));
    let memory = Remedy::in_words(Place::Config, "raise maxmemory to put that off");
    Some(Trouble::new(-at, text, [cure, Some(memory)]))
}

fn at_the_limit(case: &Case) -> String {
    let outcome = match case.config.policy.as_str() {
        "noeviction" => "writes are refused",
        policy if policy.starts_with("volatile-") => "keys with a TTL are evicted",
        _ => "keys are evicted",
    };
    format!("From then on {outcome}.")
}

/// The sentences on the fastest group with this cause, and the names of the others.
fn describe(case: &Case, cause: Cause, text: impl Fn(&Grower) -> String) -> Option<Trouble> {
    let mut found = growers(case);
    found.retain(|it| it.cause == cause && it.is_reported(case));
    found.sort_by(|a, b| b.bytes.total_cmp(&a.bytes));
    let (fastest, others) = found.split_first()?;
    let name = |it: &Grower| format!("`{}` ({} an hour)", it.group.name, Bytes.show(it.bytes));
    let others = match others {
        [] => String::new(),
        _ => format!(" The same holds for {}.", list(&Vec::from_iter(others.iter().map(name)), 4)),
    };
    Some(Trouble::new(fastest.bytes, text(fastest) + &others, [Some(fastest.remedy(case))]))
}

fn growers<'a>(case: &'a Case) -> Vec<Grower<'a>> {
    let run_hours = (case.duration() - case.config.warmup_s) / HOUR_S;
    case.groups().filter_map(|group| Grower::new(group, run_hours)).collect()
}

impl<'a> Grower<'a> {
    fn new(group: GroupFigures<'a>, run_hours: f64) -> Option<Self> {
        let (keys, bytes) = (group.mean("growth_keys_per_h"), group.mean("growth_bytes_per_h"));
        if group.mean("growth_steadiness") < STEADY_GROWTH || bytes * run_hours < LEAST_BYTES_GAINED
        {
            return None;
        }
        let ttl_hours = group.mean("ttl_left_p99_s") / HOUR_S;
        let key_bytes = group.mean("data_bytes_end") / group.mean("keys_end").max(1.0);
        let gained = keys * run_hours;
        let is_few = gained < LEAST_KEYS_GAINED.max(0.1 * group.mean("keys_end"));
        let cause = if is_few && keys * key_bytes < 0.25 * bytes {
            Cause::Values
        } else if gained < LEAST_KEYS_GAINED {
            return None;
        } else if group.keys_without_ttl() >= 0.5 * gained {
            Cause::NoTtl
        } else if ttl_hours >= f64::max(LONG_TTL_RUNS * run_hours, 0.99) {
            Cause::LongTtl
        } else {
            Cause::Filling
        };
        Some(Self { group, cause, keys: keys.max(0.0), bytes, run_hours, ttl_hours })
    }

    fn is_reported(&self, case: &Case) -> bool {
        let is_cache = self.cause != Cause::Values && is_cache(case, self.group);
        let matters = 24.0 * self.bytes >= LEAST_DAILY_SHARE * case.mean("data_bytes_end");
        self.cause != Cause::Filling && matters && !is_cache
    }

    fn remedy(&self, case: &Case) -> Remedy {
        if self.cause == Cause::Values { trimming() } else { case.ttl(self.group) }
    }

    fn bytes_with_dicts(&self) -> f64 {
        let dicts = if self.cause == Cause::NoTtl { 1.0 } else { 2.0 };
        self.bytes + self.keys * dicts * TABLE_BYTES_PER_KEY as f64
    }

    /// The keys that one TTL brings. It is no level for a group whose other keys come and go, or
    /// whose growth is slowing.
    fn keys_when_level(&self) -> Option<f64> {
        let is_one_kind = self.group.mean("expired_keys") <= 0.2 * self.group.mean("created_keys");
        let level = self.keys * self.ttl_hours;
        (is_one_kind && level >= self.group.mean("keys_end") && !self.is_slowing()).then_some(level)
    }

    fn is_slowing(&self) -> bool {
        let at_last_rate = self.bytes * self.run_hours;
        self.group.mean("growth_steadiness") < UNSLOWED
            && at_last_rate < UNSLOWED * self.group.mean("gained_bytes")
    }

    /// The memory that it adds in these hours after the run.
    fn gain_after(&self, hours: f64) -> f64 {
        let hours_left = match (self.cause, self.keys_when_level()) {
            (Cause::NoTtl | Cause::Values, _) => f64::INFINITY,
            (_, Some(level)) => (level - self.group.mean("keys_end")) / self.keys,
            (_, None) => (self.ttl_hours - self.run_hours).max(0.0),
        };
        let mut hours = hours.min(hours_left);
        if self.is_slowing() {
            // The second quarter and the last are half a run apart.
            let decay = -libm::log(self.group.mean("growth_steadiness")) / (self.run_hours / 2.0);
            hours = -libm::expm1(-decay * hours) / decay;
        }
        self.bytes_with_dicts() * hours
    }
}
