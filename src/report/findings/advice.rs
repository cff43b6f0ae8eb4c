//! The settings that a finding may advise: those that would change every run that it is about.

use std::cmp::Ordering;

use super::Case;

impl Case<'_> {
    /// `--set NAME=VALUE`, unless one of the runs has that value, or its version lacks the setting.
    pub(super) fn advise(&self, name: &str, value: &str) -> Option<String> {
        let is_new = |case: &Case| case.config.settings.get(name).is_some_and(|it| it != value);
        self.affected().all(is_new).then(|| format!("--set {name}={value}"))
    }

    /// A value of `hz` that `raise` makes of the highest among the runs, if that is higher still.
    pub(super) fn higher_hz(&self, raise: fn(u64) -> u64) -> Option<String> {
        let highest = self.affected().map(|case| case.config.hz).max()?;
        (raise(highest) > highest).then(|| format!("--set hz={}", raise(highest)))
    }

    /// The settings that make the sampling cycle look at more keys, if any are left to raise.
    pub(super) fn faster_cycle(&self) -> Vec<String> {
        let hz = self.higher_hz(|hz| (hz * 10).clamp(100, 500));
        hz.into_iter().chain(self.advise("active-expire-effort", "10")).collect()
    }

    /// A tenth of the CPU for one of defragmentation's efforts, if it lies on that side in all runs.
    pub(super) fn defrag_effort(&self, name: &str, side: Ordering) -> Option<String> {
        let effort = |case: &Case| case.config.settings.get(name)?.parse::<u64>().ok();
        let is_on_side = |case: &Case| effort(case).is_some_and(|it| it.cmp(&10) == side);
        self.affected().all(is_on_side).then(|| format!("--set {name}=10"))
    }

    /// The default time limit on eviction, if all the runs have a longer one.
    pub(super) fn lower_tenacity(&self) -> Option<String> {
        const NAME: &str = "maxmemory-eviction-tenacity";
        let tenacity = |case: &Case| case.config.settings.get(NAME)?.parse::<u64>().ok();
        self.advise(NAME, "10").filter(|_| self.affected().all(|case| tenacity(case) > Some(10)))
    }
}

/// " Try A or B.", or nothing if no remedy is left.
pub(super) fn try_one_of(remedies: impl IntoIterator<Item = Option<String>>) -> String {
    let remedies: Vec<String> = remedies.into_iter().flatten().collect();
    if remedies.is_empty() { String::new() } else { format!(" Try {}.", remedies.join(" or ")) }
}
