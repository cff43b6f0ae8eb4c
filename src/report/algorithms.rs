//! Names the algorithms that ran, in a few lines however many points there are.

use std::collections::HashSet;

use super::point::{Point, labels, value_label};
use super::subject::Conditions;
use super::text::list;

const MOST_LINES: usize = 8;

/// The points whose descriptions open alike, and the clauses that all of those have.
struct Kind<'a> {
    clauses: Vec<&'a str>,
    points: Vec<&'a Point<'a>>,
}

/// A line for each kind of algorithm, with the points that it served if not all.
pub fn describe(points: &[Point], conditions: &[Conditions]) -> Vec<String> {
    let mut kinds: Vec<Kind> = Vec::new();
    for (point, set) in points.iter().zip(conditions) {
        let clauses: Vec<&str> = set.algorithm.split(", ").collect();
        match kinds.iter().position(|kind| kind.clauses[0] == clauses[0]) {
            Some(known) => {
                kinds[known].clauses.retain(|clause| clauses.contains(clause));
                kinds[known].points.push(point);
            }
            None if kinds.len() <= MOST_LINES => kinds.push(Kind { clauses, points: vec![point] }),
            None => {}
        }
    }
    let line = |kind: &Kind| {
        let whose =
            if kinds.len() == 1 { "Expiry".to_owned() } else { users(&kind.points, points) };
        format!("{whose}: {}", kind.clauses.join(", "))
    };
    let more = (kinds.len() > MOST_LINES).then(|| "and others".to_owned());
    kinds.iter().take(MOST_LINES).map(line).chain(more).collect()
}

/// Names some of the points: by the values of one swept name, if those pick out just them.
fn users(some: &[&Point], all: &[Point]) -> String {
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
