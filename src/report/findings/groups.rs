//! The figures of a case's key groups.

use super::Case;
use crate::report::point::{PointRuns, is_refilled, summary_metric};
use crate::study::statistics;
use crate::units::Unit;

/// One key group over the repeats of a point.
#[derive(Clone, Copy)]
pub(super) struct GroupFigures<'a> {
    pub name: &'a str,
    point: &'a PointRuns<'a>,
    place: usize,
}

impl<'a> Case<'a> {
    pub(super) fn groups(&self) -> impl Iterator<Item = GroupFigures<'a>> {
        let point = self.point;
        let groups = point.runs[0].measured.groups.iter().enumerate();
        groups.map(move |(place, (name, _))| GroupFigures { name, point, place })
    }

    /// The group with the highest value of a metric, if that is above 0.
    pub(super) fn most(&self, metric: &str) -> Option<GroupFigures<'a>> {
        let most = self.groups().max_by(|a, b| a.mean(metric).total_cmp(&b.mean(metric)));
        most.filter(|group| group.mean(metric) > 0.0)
    }

    /// The group that gained most, if reads do not bound it and no TTL does within the run.
    pub(super) fn piling_up(&self) -> Option<GroupFigures<'a>> {
        self.most("gained_bytes").filter(|group| {
            group.mean("gained_bytes") >= 0.2 * self.mean("used_memory_peak")
                && group.mean("expired_keys") < 0.1 * group.mean("created_keys")
                && !group.is_refilled()
                && self.settings_of(*group).is_none()
        })
    }

    /// Of several groups, the one that has most of the wave, and its share.
    pub(super) fn wave_owner(&self) -> Option<(GroupFigures<'a>, f64)> {
        let run = &self.point.runs[0].measured;
        let (name, share) = run.owner_of_wave(
            run.summary.get("shared_deadline_at_s")?,
            run.summary.get("shared_deadline_keys")?,
        )?;
        Some((self.groups().find(|group| group.name == name)?, share))
    }
}

impl GroupFigures<'_> {
    /// The mean of a metric; 0 if it is undefined.
    pub fn mean(&self, metric: &str) -> f64 {
        let rows = self.point.runs.iter().filter_map(|run| run.measured.groups.get(self.place));
        statistics::mean(rows.filter_map(|(_, row)| row.get(metric))).unwrap_or(0.0)
    }

    /// That mean, for a sentence.
    pub fn show(&self, metric: &str) -> String {
        let (unit, mean) = (summary_metric(metric).unit, self.mean(metric));
        unit.show(if unit == Unit::Count { mean.round() } else { mean })
    }

    pub fn is_refilled(&self) -> bool {
        is_refilled(&self.point.runs[0].measured.groups[self.place].1)
    }

    pub fn keys_without_ttl(&self) -> f64 {
        self.mean("keys_end") - self.mean("keys_with_ttl_end")
    }

    pub fn is_one_of_several(&self) -> bool {
        self.point.runs[0].measured.groups.len() > 1
    }

    /// Its name within a sentence.
    pub fn object(&self) -> String {
        if self.is_one_of_several() { format!("`{}`", self.name) } else { "the keys".to_owned() }
    }

    /// Its name at the start of a sentence.
    pub fn subject(&self) -> String {
        if self.is_one_of_several() {
            format!("`{}`", self.name)
        } else {
            "The keyspace".to_owned()
        }
    }
}
