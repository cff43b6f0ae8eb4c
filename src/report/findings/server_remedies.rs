//! Remedies that change the server. Each exists only if the version of every run that a finding is
//! about has its settings, and none of those runs has their values already.

use std::cmp::Ordering;

use super::Case;
use super::remedy::{Place, Remedy};
use crate::server::Version;
use crate::units::{Unit, exact_bytes, parse_bytes};

const MIB: f64 = (1 << 20) as f64;
/// A server that uses this share of its limit is held back by it.
const FULL: f64 = 0.9;

impl Case<'_> {
    /// A line of redis.conf, unless a run has that value, or its version lacks the setting.
    pub(super) fn setting(&self, name: &str, value: &str, words: &str) -> Option<Remedy> {
        let is_new = |case: &Case| case.config.settings.get(name).is_some_and(|it| it != value);
        self.affected().all(is_new).then(|| self.lines(&[(name, value)], words))
    }

    /// Lines of redis.conf. Events that set the same names get the new values too.
    fn lines(&self, lines: &[(&str, &str)], words: &str) -> Remedy {
        let mut remedy = Remedy { words: words.to_owned(), ..Remedy::default() };
        for &(name, value) in lines {
            let in_events = self.config.set_by_events.get(name).into_iter().flatten().cloned();
            let names = in_events.chain([name.to_owned()]);
            remedy.set.extend(names.map(|name| (name, value.to_owned())));
            remedy.redis_conf.push(format!("{name} {value}"));
        }
        Remedy { label: remedy.redis_conf[0].clone(), kind: lines[0].0.to_owned(), ..remedy }
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.config.settings.get(name)?.parse().ok()
    }

    /// `hz` ten times as high as in any run, but at least 100 and at most `most`.
    pub(super) fn higher_hz(&self, most: u64) -> Option<Remedy> {
        let highest = self.affected().map(|case| case.config.hz).max()?;
        let hz = (highest * 10).clamp(100, most);
        (hz > highest).then(|| self.lines(&[("hz", &hz.to_string())], &format!("raise hz to {hz}")))
    }

    pub(super) fn default_hz(&self) -> Option<Remedy> {
        (self.config.hz > 10).then(|| self.lines(&[("hz", "10")], "lower hz to 10"))
    }

    pub(super) fn more_effort(&self) -> Option<Remedy> {
        self.setting("active-expire-effort", "10", "raise active-expire-effort to 10")
    }

    /// The settings that make active expiry check more keys.
    pub(super) fn faster_expiry(&self, metric: &'static str) -> Vec<Remedy> {
        let effort = self.more_effort();
        // Above a tenth, what holds it back is the share at which it stops, which only effort lowers.
        let needs_effort =
            effort.is_some() && self.share("stale_keys_mean", "keys_with_ttl_end") > 0.1;
        let hz = self.higher_hz(500).filter(|_| !needs_effort && !self.is_expiry_out_of_time());
        let remedies = [hz, effort].into_iter().flatten().filter(|_| self.samples_for_stale_keys());
        remedies.map(|remedy| remedy.improving(metric)).collect()
    }

    /// Whether active expiry takes about the quarter of the time that it may, whatever `hz` is.
    pub(super) fn is_expiry_out_of_time(&self) -> bool {
        let span_ms = 1000.0 * (self.duration() - self.config.warmup_s);
        self.per_primary(self.mean("expire_cycle_cpu_ms")) >= 0.2 * span_ms
    }

    /// The strategy of real servers, for runs with another.
    pub(super) fn real_expiration(&self, words: &str) -> Option<Remedy> {
        let remedy = self.setting("expiration", "combined", words)?;
        Some(Remedy { place: Place::Simulation, redis_conf: Vec::new(), ..remedy })
    }

    /// One of the `lazyfree-` settings. `what` names the values that it is about.
    pub(super) fn lazy_freeing(&self, name: &str, what: &str) -> Option<Remedy> {
        let words = format!("free {what} in the background");
        self.setting(name, "yes", &words).filter(|_| self.may_have_big_values())
    }

    pub(super) fn policy(&self, policy: &str) -> Option<Remedy> {
        let words = format!("set maxmemory-policy to {policy}");
        let has_lasting_keys = self.mean("keys_end") > self.mean("keys_with_ttl_end");
        let spares_them =
            self.config.policy == "noeviction" || self.config.policy.starts_with("volatile-");
        let caveat = (policy.starts_with("allkeys-") && spares_them && has_lasting_keys)
            .then_some("any key can then be evicted, sessions too, so use it only for a cache");
        let remedy = self.setting("maxmemory-policy", policy, &words)?;
        Some(Remedy { label: format!("policy {policy}"), ..remedy.with_caveat(caveat) })
    }

    pub(super) fn more_samples(&self) -> Option<Remedy> {
        self.setting("maxmemory-samples", "10", "raise maxmemory-samples to 10")
            .filter(|_| self.number("maxmemory-samples") < Some(10))
    }

    /// The default time limit on eviction, if all the runs have a longer one.
    pub(super) fn lower_tenacity(&self) -> Option<Remedy> {
        const NAME: &str = "maxmemory-eviction-tenacity";
        self.setting(NAME, "10", "let eviction pause to serve clients")
            .filter(|_| self.affected().all(|case| case.number(NAME) > Some(10)))
    }

    /// Whether the primaries come up against the last limit with this much in use.
    pub(super) fn is_near_limit(&self, used: f64) -> bool {
        let limit = self.config.last_maxmemory.1 as f64;
        limit > 0.0 && self.per_primary(used) >= FULL * limit
    }

    /// Half as much again as the highest limit, or as the keys took if they were loaded above it.
    pub(super) fn more_memory(&self) -> Option<Remedy> {
        let needed = |case: &Case| match case.config.last_maxmemory {
            (0.0, limit) => case.per_primary(case.mean("used_memory_peak")).max(limit as f64),
            (_, limit) => limit as f64,
        };
        let remedy =
            self.maxmemory("raise", 1.5 * self.affected().map(needed).fold(0.0, f64::max))?;
        let Some(group) = self.piling_up() else { return Some(remedy) };
        let caveat = format!("that only buys time, since {} would go on growing", group.object());
        Some(Remedy { is_temporary: true, ..remedy.with_caveat(Some(caveat)) })
    }

    /// Three quarters of the lowest limit, where eviction can keep to that.
    pub(super) fn less_memory(&self) -> Option<Remedy> {
        let can_evict = self.config.policy != "noeviction" && self.mean("rejected_writes") == 0.0;
        let lowest = self.affected().map(|case| case.config.last_maxmemory.1).min()?;
        self.maxmemory("lower", 0.75 * lowest as f64)
            .filter(|_| can_evict && self.is_near_limit(self.mean("used_memory_peak")))
    }

    /// About these bytes in place of the last limit, whether an event sets that or not.
    pub(super) fn maxmemory(&self, verb: &str, bytes: f64) -> Option<Remedy> {
        let unit = [1 << 30, 1 << 20].into_iter().find(|&unit| bytes >= 10.0 * unit as f64);
        let unit: u64 = unit.unwrap_or(1 << 10);
        let size = exact_bytes((bytes / unit as f64).round() as u64 * unit);
        let remedy = self.lines(&[("maxmemory", &size)], &format!("{verb} maxmemory to {size}"));
        let evidence = self.config.evidence.map(|it| it.bytes as f64);
        let evidence =
            evidence.filter(|&it| it < bytes && bytes > self.config.last_maxmemory.1 as f64);
        let remedy = remedy.with_caveat(evidence.map(|bytes| {
            format!(
                "your capture shows only {} of keys, so the hit rate with more is an estimate",
                Unit::Bytes.show(bytes)
            )
        }));
        let last_event = self.config.set_by_events.get("maxmemory").and_then(|it| it.last());
        let name = last_event.map_or("maxmemory", String::as_str).to_owned();
        (self.config.last_maxmemory.1 > 0).then(|| Remedy { set: [(name, size)].into(), ..remedy })
    }

    /// This many times the primaries, if the scenario can run as such a cluster.
    pub(super) fn more_nodes(&self, factor: f64) -> Option<Remedy> {
        const MOST: usize = 64;
        let most = self.affected().map(|case| case.config.primaries).max()?;
        let nodes = ((most as f64 * factor).ceil() as usize).max(2 * most).max(3);
        let can_split = !self.config.has_files && self.config.groups.iter().all(|it| it.db == 0);
        if !can_split || nodes > MOST {
            return None;
        }
        let words = format!("spread the keys over a cluster of {nodes} primaries");
        Some(Remedy {
            label: format!("{nodes} primaries"),
            set: [("nodes".to_owned(), nodes.to_string())].into(),
            ..Remedy::in_words(Place::Deployment, words)
        })
    }

    /// The newest release of the same server, if it works differently.
    pub(super) fn newest_release(&self) -> Option<Remedy> {
        let own: Version = self.config.version.parse().ok()?;
        let newest = Version::modelled().filter(|it| it.product() == own.product()).last()?;
        (newest.profile().name != own.profile().name).then(|| upgrade(&newest.to_string()))
    }

    /// All the settings that it takes for defragmentation to remove this waste in every run.
    pub(super) fn defragmentation(&self, waste: fn(&Case) -> f64) -> Option<Remedy> {
        const IGNORED: &str = "active-defrag-ignore-bytes";
        let any = |name: &str, test: &dyn Fn(&str) -> bool| {
            self.affected().any(|it| it.config.settings.get(name).is_some_and(|value| test(value)))
        };
        let least = self.affected().map(|it| it.per_primary(waste(it))).fold(f64::MAX, f64::min);
        // Passes stop once the waste is below this setting, so it must be well under the waste.
        let ignored = exact_bytes(10_u64.pow(((0.1 * least / MIB) as u64).max(1).ilog10()) << 20);
        let ignores_too_much = |it: &str| parse_bytes(it).is_ok_and(|it| it as f64 > 0.25 * least);
        let needs_build = any("allocator", &|it| it != "jemalloc");
        let is_off = needs_build || any("activedefrag", &|it| it == "no");
        let lines = [
            is_off.then_some(("activedefrag", "yes")),
            any(IGNORED, &ignores_too_much).then_some((IGNORED, ignored.as_str())),
        ];
        let lines = Vec::from_iter(lines.into_iter().flatten());
        if lines.is_empty() {
            let words = "give active defragmentation more CPU time";
            return self.defrag_effort(&["active-defrag-cycle-min"], Ordering::Less, words);
        }
        let words = match (needs_build, is_off) {
            (true, _) => {
                "use a build with the bundled jemalloc, and turn on active defragmentation"
            }
            (_, true) => "turn on active defragmentation",
            _ => "let active defragmentation start at less waste",
        };
        let mut remedy = self.lines(&lines, words);
        if needs_build {
            remedy.set.insert("allocator".to_owned(), "jemalloc".to_owned());
            remedy.place = Place::Deployment;
        }
        Some(remedy)
    }

    /// A tenth of the CPU for those of defragmentation's efforts that lie on that side in all runs.
    pub(super) fn defrag_effort(
        &self,
        names: &[&str],
        side: Ordering,
        words: &str,
    ) -> Option<Remedy> {
        let is_on_side = |name: &str| {
            self.affected().all(|case| case.number(name).is_some_and(|it| it.cmp(&10) == side))
        };
        let lines = Vec::from_iter(names.iter().filter(|it| is_on_side(it)).map(|&it| (it, "10")));
        (!lines.is_empty()).then(|| self.lines(&lines, words))
    }
}

pub(super) fn upgrade(version: &str) -> Remedy {
    Remedy {
        kind: "version".to_owned(),
        set: [("version".to_owned(), version.to_owned())].into(),
        ..Remedy::in_words(Place::Deployment, format!("upgrade to {version}"))
    }
}
