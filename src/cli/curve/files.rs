//! The contents of curve.csv and curve.json.

use serde_json::{Map, Value, json};

use super::{Answer, POLICY, policy_of};
use crate::cli::terminal;
use crate::eviction::BELADY;
use crate::report::{SweptColumns, spreadsheet_text};
use crate::scenario::Point;
use crate::tune::{Curve, CurvePoint};

pub const CSV_FILE: &str = "curve.csv";
pub const JSON_FILE: &str = "curve.json";
const FORMAT: u64 = 1;

/// A row for each size and curve, by rising size. Other swept names follow the fixed columns.
pub fn csv(answer: &Answer) -> Vec<u8> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    let mut write = |fixed: [&str; 3], others: Vec<String>| {
        let fixed = fixed.into_iter().map(|cell| spreadsheet_text(cell).into_owned());
        csv.write_record(fixed.chain(others)).expect("the rows are alike, and written to memory");
    };
    let values_of = |(point, _): (&Point, _)| {
        Vec::from_iter(answer.others.iter().map(|(at, _)| point.labels[*at].clone()))
    };
    let names = Vec::from_iter(answer.others.iter().map(|(_, name)| name.clone()));
    let values = Vec::from_iter(answer.curves().map(values_of));
    let others = SweptColumns::new(&names, values.iter().map(Vec::as_slice));
    write(["maxmemory_bytes", POLICY, "hit_rate"], others.titles());
    for (nth, size) in answer.sizes().into_iter().enumerate() {
        for ((point, curve), values) in answer.curves().zip(&values) {
            let hit_rate = rounded(curve.points[nth].hit_rate).to_string();
            write([&size.to_string(), policy_of(point), &hit_rate], others.cells(values));
        }
    }
    csv.into_inner().expect("writing to memory cannot fail")
}

pub fn record(answer: &Answer, notes: &[String]) -> Value {
    let curve_record = |(point, curve): (&Point, &Curve)| {
        let swept = answer.others.iter().map(|(at, name)| (name.clone(), json!(point.labels[*at])));
        json!({
            POLICY: policy_of(point),
            "swept": Map::from_iter(swept),
            "knee": curve.knee().map(point_record),
            "plateau": curve.plateau().map(point_record),
            "unlimited_hit_rate": rounded(curve.ceiling),
            "points": points_record(curve),
        })
    };
    let bound = answer.found.bound.as_ref();
    json!({
        "format": FORMAT,
        "scenario": answer.name,
        "scale": answer.found.scale,
        "unlimited_used_memory_peak": answer.found.peak_bytes,
        "curves": Vec::from_iter(answer.curves().map(curve_record)),
        "bound": bound.map(|it| json!({ POLICY: BELADY, "points": points_record(it) })),
        "notes": notes,
        "remarks": terminal::remarks(notes),
    })
}

fn points_record(curve: &Curve) -> Value {
    curve.points.iter().copied().map(point_record).collect()
}

fn point_record(point: CurvePoint) -> Value {
    json!({ "maxmemory_bytes": point.maxmemory, "hit_rate": rounded(point.hit_rate) })
}

fn rounded(hit_rate: f64) -> f64 {
    (hit_rate * 1e6).round() / 1e6
}
