//! Names the algorithms that ran, in a few lines however many points there are.

use std::collections::HashSet;

use super::point::{PointRuns, labels, value_label};
use super::scenario_info::PointSettings;
use super::text::list;

const MOST_LINES: usize = 8;

/// The points whose descriptions share a first clause, and the clauses common to them all.
struct AlgorithmUse<'a> {
    clauses: Vec<&'a str>,
    points: Vec<&'a PointRuns<'a>>,
}

/// A line for each kind of algorithm, with the points that it served if not all.
pub fn describe(points: &[PointRuns], all_settings: &[PointSettings]) -> Vec<String> {
    let mut uses: Vec<AlgorithmUse> = Vec::new();
    for (point, settings) in points.iter().zip(all_settings) {
        let clauses: Vec<&str> = settings.algorithm.split(", ").collect();
        match uses.iter().position(|algorithm_use| algorithm_use.clauses[0] == clauses[0]) {
            Some(known) => {
                uses[known].clauses.retain(|clause| clauses.contains(clause));
                uses[known].points.push(point);
            }
            None if uses.len() <= MOST_LINES => {
                uses.push(AlgorithmUse { clauses, points: vec![point] })
            }
            None => {}
        }
    }
    let line = |algorithm_use: &AlgorithmUse| {
        let whose = if uses.len() == 1 {
            "Expiry".to_owned()
        } else {
            label_of_points(&algorithm_use.points, points)
        };
        format!("{whose}: {}", algorithm_use.clauses.join(", "))
    };
    let more = (uses.len() > MOST_LINES).then(|| "and others".to_owned());
    uses.iter().take(MOST_LINES).map(line).chain(more).collect()
}

/// Names some of the points: by the values of one swept name, if those pick out just them.
fn label_of_points(some: &[&PointRuns], all: &[PointRuns]) -> String {
    let swept = all[0].swept;
    let by_name = (0..swept.len()).find_map(|place| {
        let mut values = HashSet::new();
        let distinct =
            some.iter().map(|point| &point.values()[place]).filter(|&it| values.insert(it));
        let names: Vec<String> = distinct.map(|value| value_label(swept, place, value)).collect();
        let picked = all.iter().filter(|point| values.contains(&point.values()[place])).count();
        (picked == some.len()).then(|| list(&names, 6))
    });
    by_name.unwrap_or_else(|| labels(some.iter().copied()))
}
