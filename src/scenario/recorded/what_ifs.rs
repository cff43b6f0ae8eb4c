//! Finds the key groups that `--ttl`, `--jitter` and `--key-size` change.

use crate::scenario::Point;
use crate::scenario::fault::{Checked, Within, require};
use crate::scenario::spec::Spec;
use crate::workload::{ByPattern, GroupChange};

impl Point {
    /// The change to each key group, or none at all. Groups that a scenario defines are left alone.
    pub(in crate::scenario) fn what_ifs(&self, spec: &Spec) -> Checked<Vec<GroupChange>> {
        let Some(options) = spec.trace.as_ref() else { return Ok(Vec::new()) };
        let (ttl, jitter, key_size) = options.what_ifs().within(&["trace"])?;
        let estimate = self.recorded.estimate.as_deref();
        let is_recorded = |group: usize| group >= self.workload.groups.len();
        // Each group that comes from the files, with the dump's pattern if its keys are like those.
        let groups = self.setup.groups.iter().enumerate().map(|(id, group)| {
            let name = group.name.as_str();
            let estimated = estimate.filter(|it| it.keys.iter().any(|it| it.name == name));
            let pattern = estimated.and_then(|it| it.patterns.get(name)).map(String::as_str);
            (is_recorded(id) || estimated.is_some()).then_some((name, pattern))
        });
        let groups = Vec::from_iter(groups);
        let names = Vec::from_iter(groups.iter().flatten().map(|&(name, _)| name));
        require!(
            !names.is_empty(),
            "trace",
            "`--ttl` and `--jitter` change the keys of a dump, a trace or INFO; for a scenario's \
             own keys, set `keys.NAME.ttl` or `keys.NAME.jitter`"
        );
        ttl.check(&names).within(&["trace", "ttl"])?;
        jitter.check(&names).within(&["trace", "jitter"])?;
        let change = |(id, group): (usize, &Option<(&str, Option<&str>)>)| {
            let Some((name, pattern)) = *group else { return GroupChange::default() };
            let value = |option: &ByPattern<u64>| {
                option.of_pattern(name).or_else(|| option.of_pattern(pattern?)).or(option.general)
            };
            GroupChange {
                ttl_ms: value(&ttl),
                jitter_ms: value(&jitter).unwrap_or(0),
                key_size: key_size.filter(|_| is_recorded(id)),
            }
        };
        let changes = Vec::from_iter(groups.iter().enumerate().map(change));
        Ok(if changes.iter().all(|it| *it == GroupChange::default()) {
            Vec::new()
        } else {
            changes
        })
    }
}
