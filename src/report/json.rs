//! The results as `--json` prints them.

use serde_json::{Map, Value, json};

use super::Overview;
use super::node_table::Busiest;
use super::point::PointRuns;
use super::scenario_info::PointSettings;
use crate::measure::{Row, SUMMARY};
use crate::study::Run;

impl Overview<'_> {
    /// The summary for programs: each run's figures, each point's estimates, and all that is said in words.
    pub fn json(&self) -> Value {
        let setting = |values: &[String]| -> Map<String, Value> {
            self.results
                .swept
                .iter()
                .zip(values)
                .map(|(name, it)| (name.clone(), json!(it)))
                .collect()
        };
        let run = |run: &Run| {
            let groups =
                run.measured.groups.iter().map(|(name, row)| (name.clone(), figures(row, true)));
            let nodes =
                run.measured.nodes.iter().map(|(name, row)| (name.clone(), figures(row, false)));
            json!({
                "run": run.number,
                "point": setting(&run.point),
                "seed": run.seed,
                "summary": figures(&run.measured.summary, false),
                "groups": groups.collect::<Map<_, _>>(),
                "nodes": nodes.collect::<Map<_, _>>(),
                "hot_node": Busiest::of(&run.measured).filter(Busiest::is_hot).map(|it| it.name),
            })
        };
        let point = |(point, settings): (&PointRuns, &PointSettings)| {
            let estimates = SUMMARY.metrics.iter().map(|metric| {
                let estimate = point.estimate(metric.name);
                let estimate = estimate.map(|it| json!({ "mean": it.mean, "margin": it.margin }));
                (metric.name.to_owned(), json!(estimate))
            });
            json!({
                "point": setting(point.values()),
                "real_servers_have_it": settings.is_real(),
                "summary": estimates.collect::<Map<_, _>>(),
            })
        };
        json!({
            "scenario": self.info.name,
            "program": self.info.program,
            "answer": self.answer.sentences,
            "reasons": self.answer.reasons,
            "remarks": self.remarks(),
            "inputs": self.info.inputs,
            "start": self.info.start,
            "doubts": self.doubts(),
            "runs": self.results.runs.iter().map(run).collect::<Vec<_>>(),
            "points": self.points.iter().zip(&self.info.points).map(point).collect::<Vec<_>>(),
            "findings": self.findings,
        })
    }

    /// All that the terminal says apart from the answer, the doubts and the findings.
    fn remarks(&self) -> Vec<String> {
        let start = self.trust().into_iter().flat_map(|trust| {
            Some(trust.notes)
                .filter(|it| !it.is_empty())
                .into_iter()
                .chain(trust.warning.map(str::to_owned))
        });
        let remarks = self.info.remarks.iter().cloned().chain(start).chain(self.algorithms());
        remarks.chain(self.footnotes(&[])).chain(self.hot_node()).chain(self.forecasts()).collect()
    }
}

/// A row as an object, in which whole numbers have no fraction.
fn figures(row: &Row, is_group: bool) -> Value {
    let number = |value: f64| if value.fract() == 0.0 { json!(value as i64) } else { json!(value) };
    let values = row.iter().filter(|(metric, _)| metric.per_group || !is_group);
    values.map(|(metric, value)| (metric.name, value.map_or(Value::Null, number))).collect()
}
