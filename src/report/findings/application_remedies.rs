//! Remedies that change how the application writes the keys of one group.

use super::Case;
use super::groups::GroupFigures;
use super::remedy::{Place, Remedy};
use super::spans::{exact, in_words, round_down, round_up};
use crate::report::scenario_info::GroupSettings;

/// The small keys that one tick removes in about 5 ms.
const KEYS_PER_TICK: f64 = 4000.0;
const HOUR_S: f64 = 3600.0;

impl Case<'_> {
    /// The least round jitter that brings few keys of the wave due in each tick.
    pub(super) fn jitter(&self) -> Option<Remedy> {
        let most_stale = || self.most("stale_keys_peak");
        let group = self.wave_owner().map(|(group, _)| group).or_else(most_stale)?;
        let wave = self.mean("shared_deadline_keys");
        let present = |case: &Case| case.settings_of(group).map_or(0.0, |it| it.jitter_s);
        // Jitter that is there already has spread a larger wave than one second shows.
        let whole_wave = (wave * present(self)).min(self.mean("expired_keys")).max(wave);
        let tolerable_rate = KEYS_PER_TICK * self.config.hz.min(10) as f64;
        let most_tried = self.affected().map(present).fold(0.0, f64::max);
        let jitter = round_up((whole_wave / tolerable_rate).max(2.0 * most_tried).max(5.0));
        let ttl = self.settings_of(group).and_then(|it| it.ttl_s).filter(|&ttl| ttl < jitter);
        let (span, keys) = (in_words(jitter), group.object());
        let words = format!("add a random 0 to {span} to the TTL of {keys}");
        let remedy = Remedy {
            label: format!("{span} of jitter on {keys}"),
            kind: format!("jitter of {}", group.name),
            set: self.group_field(group, "jitter", jitter).into_iter().collect(),
            caveat: ttl.map(|_| "they then live longer".into()),
            // In a shorter run, expire times that were only put off would pass for a gain.
            duration_s: self.longer_run(self.mean("shared_deadline_at_s") + jitter + 1.0),
            ..Remedy::in_words(Place::Application, words)
        };
        Some(remedy.improving("stale_bytes_peak"))
    }

    /// A TTL, or a shorter one, of which a run of at most four times this one shows the whole effect.
    pub(super) fn ttl(&self, group: GroupFigures) -> Remedy {
        let has_ttl = group.keys_without_ttl() < 0.5 * group.mean("keys_end");
        let longest = if has_ttl { group.mean("ttl_left_p99_s") / 2.0 } else { 24.0 * HOUR_S };
        let visible = (2.0 * self.duration()).min(HOUR_S).max(self.duration() / 2.0);
        // Keys must begin to expire well before they would fill the memory.
        let in_time = self.full_at().map_or(f64::INFINITY, |at| (at / 3.0).max(60.0));
        let ttl = round_down(visible.min(longest).min(in_time));
        // The keys that exist get their TTL at one moment, and must not all expire at another.
        let has_old_keys = self.settings_of(group).is_none_or(|it| it.is_preloaded);
        let jitter = has_old_keys.then(|| round_down(ttl / 3.0));
        let mut set = Vec::from_iter(self.group_field(group, "ttl", ttl));
        set.extend(jitter.and_then(|jitter| self.group_field(group, "jitter", jitter)));
        let (span, keys) = (in_words(ttl), group.object());
        let extra = jitter.map(|it| format!(" plus a random 0 to {}", in_words(it)));
        let which =
            if has_ttl { "the shortest TTL that the application can bear" } else { "a TTL" };
        let words =
            format!("give {keys} {which}, simulated here as {span}{}", extra.unwrap_or_default());
        let remedy = Remedy {
            label: format!("TTL of {span} on {keys}"),
            kind: format!("TTL of {}", group.name),
            set: set.into_iter().collect(),
            caveat: Some(
                "only you can tell how long they are needed, which may be far longer".to_owned(),
            ),
            duration_s: self.longer_run(2.0 * ttl),
            group: Some(group.name.to_owned()),
            ..Remedy::in_words(Place::Application, words)
        };
        remedy.improving("data_bytes_end")
    }

    /// A database for the group with most stale keys, if it shares one with many that live longer.
    /// Active expiry judges each database by itself.
    pub(super) fn own_database(&self, metric: &'static str) -> Option<Remedy> {
        let group = self.most("stale_bytes_mean")?;
        let db = |group| self.settings_of(group).map(|it| it.db);
        let beside = self.groups().filter(|&it| it.name != group.name && db(it) == db(group));
        let live = beside.map(|it| it.mean("keys_with_ttl_end") - it.mean("stale_keys_peak"));
        let is_outnumbered = live.sum::<f64>() > group.mean("stale_keys_mean");
        if !is_outnumbered || self.config.is_cluster || !self.samples_for_stale_keys() {
            return None;
        }
        let groups = || self.affected().flat_map(|case| &case.config.groups);
        let free = (1..self.config.databases).find(|&db| groups().all(|it| it.db != db))?;
        let set = db(group).map(|_| (format!("keys.{}.db", group.name), free.to_string()));
        let keys = group.object();
        let words = format!("move {keys} to a database of its own, away from keys with long TTLs");
        let remedy = Remedy {
            label: format!("own database for {keys}"),
            set: set.into_iter().collect(),
            ..Remedy::in_words(Place::Application, words)
        };
        Some(remedy.improving(metric))
    }

    /// What the scenario says of a group, unless its keys come from files.
    pub(super) fn settings_of(&self, group: GroupFigures) -> Option<&GroupSettings> {
        self.config.groups.iter().find(|it| it.name == group.name)
    }

    /// The name and value for `--set` that give a group this `ttl` or `jitter`.
    fn group_field(
        &self,
        group: GroupFigures,
        field: &str,
        seconds: f64,
    ) -> Option<(String, String)> {
        let span = exact(seconds);
        if self.settings_of(group).is_some() {
            return Some((format!("keys.{}.{field}", group.name), span));
        }
        let name = format!("trace.{field}");
        let own = if group.is_one_of_several() { format!("{}={span}", group.name) } else { span };
        let value = match self.config.what_ifs.get(&name) {
            Some(given) => {
                let is_other =
                    |item: &&str| item.rsplit_once('=').is_none_or(|it| it.0 != group.name);
                Vec::from_iter(given.split(',').filter(is_other).chain([&own[..]])).join(",")
            }
            None => own,
        };
        // Commas separate the patterns of these fields.
        (!group.name.contains(',')).then_some((name, value))
    }

    /// A round duration of at least these seconds, unless the run lasts that long.
    fn longer_run(&self, seconds: f64) -> Option<u64> {
        (seconds > self.duration()).then(|| round_up(seconds) as u64)
    }
}

pub(super) fn trimming() -> Remedy {
    let words = "trim them as they are written (LTRIM, ZREMRANGEBYSCORE, XADD with MAXLEN, HDEL, \
                 SREM), or start a new key with a fixed TTL every hour or day";
    Remedy::in_words(Place::Application, words)
}
