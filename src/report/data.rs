//! The CSV files of a run, written so that they read back exactly.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::Path;

use csv::StringRecord;

use super::{Folder, SweptColumns};
use crate::files::claim_input;
use crate::measure::{Measurements, Metric, Row, SERIES, SUMMARY, Table};
use crate::study::{Results, Run};
use crate::units::parse_number;
use crate::{Error, Result};

/// One of the CSV files. Its rows start with `run`, the swept names and `seed`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CsvFile {
    Summary,
    Series,
    Groups,
    Nodes,
    NodeSeries,
}

impl CsvFile {
    pub const ALL: [Self; 5] =
        [Self::Summary, Self::Series, Self::Groups, Self::Nodes, Self::NodeSeries];

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Summary => "summary.csv",
            Self::Series => "timeseries.csv",
            Self::Groups => "groups.csv",
            Self::Nodes => "nodes.csv",
            Self::NodeSeries => "nodes_timeseries.csv",
        }
    }

    /// The column that tells one run's rows apart, if they have names.
    fn name_column(self) -> Option<&'static str> {
        match self {
            Self::Groups => Some("group"),
            Self::Nodes | Self::NodeSeries => Some("node"),
            Self::Summary | Self::Series => None,
        }
    }

    fn table(self) -> &'static Table {
        if matches!(self, Self::Series | Self::NodeSeries) { &SERIES } else { &SUMMARY }
    }

    fn has(self, metric: &Metric) -> bool {
        self != Self::Groups || metric.per_group
    }

    fn rows(self, measured: &Measurements) -> Vec<(Option<&str>, &Row)> {
        let named = match self {
            Self::Summary => return vec![(None, &measured.summary)],
            Self::Series => return measured.series.iter().map(|row| (None, row)).collect(),
            Self::Groups => &measured.groups,
            Self::Nodes => &measured.nodes,
            Self::NodeSeries => &measured.node_series,
        };
        named.iter().map(|(name, row)| (Some(name.as_str()), row)).collect()
    }

    fn write(self, results: &Results, file: impl Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(file);
        let metrics = self.table().metrics.iter().filter(|metric| self.has(metric));
        let columns = self.name_column().into_iter().chain(metrics.map(|metric| metric.name));
        let run_columns = RunColumns::of(results);
        csv.write_record(run_columns.titles().into_iter().chain(columns.map(String::from)))?;
        let mut number = String::new();
        for run in &results.runs {
            let key = run_columns.cells(run);
            for (name, row) in self.rows(&run.measured) {
                key.iter().try_for_each(|cell| csv.write_field(cell))?;
                name.iter().try_for_each(|name| csv.write_field(&*spreadsheet_text(name)))?;
                for (_, value) in row.iter().filter(|(metric, _)| self.has(metric)) {
                    number.clear();
                    value
                        .iter()
                        .try_for_each(|v| write!(number, "{v}"))
                        .map_err(io::Error::other)?;
                    csv.write_field(&number)?;
                }
                csv.write_record(None::<&[u8]>)?;
            }
        }
        csv.flush()
    }
}

/// The columns that say which run a row belongs to.
pub(super) struct RunColumns(SweptColumns);

impl RunColumns {
    pub fn of(results: &Results) -> Self {
        Self(SweptColumns::new(&results.swept, results.runs.iter().map(|run| &run.point[..])))
    }

    pub fn titles(&self) -> Vec<String> {
        [vec!["run".to_owned()], self.0.titles(), vec!["seed".to_owned()]].concat()
    }

    pub fn cells(&self, run: &Run) -> Vec<String> {
        [vec![run.number.to_string()], self.0.cells(&run.point), vec![run.seed.to_string()]]
            .concat()
    }
}

/// Users' text as a CSV cell: an apostrophe goes before what a spreadsheet would take for a
/// formula, and before an apostrophe, so that reading can always take one off.
pub fn spreadsheet_text(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@'])
        && !text.parse().is_ok_and(f64::is_finite);
    if is_formula || text.starts_with(['\'', '\t', '\r']) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

fn original_text(cell: &str) -> String {
    cell.strip_prefix('\'').unwrap_or(cell).to_owned()
}

/// Stages the CSV files; those of nodes only if a run has rows for them.
pub(super) fn write_csv_files(results: &Results, folder: &mut Folder) -> Result<()> {
    let has_rows =
        |csv_file: CsvFile| results.runs.iter().any(|it| !csv_file.rows(&it.measured).is_empty());
    let mut csv_files =
        CsvFile::ALL.into_iter().filter(|&it| it.name_column() != Some("node") || has_rows(it));
    csv_files.try_for_each(|csv_file| {
        folder.write_with(csv_file.file_name(), |to| csv_file.write(results, to))
    })
}

/// Reads the CSV files of a results folder. Metrics are found by name, so the files of other
/// releases open too.
pub fn read_results(folder: &Path) -> Result<Results> {
    let mut reader = ResultsReader::default();
    for csv_file in CsvFile::ALL {
        let path = folder.join(csv_file.file_name());
        if csv_file.name_column().is_none() || path.exists() {
            claim_input(&path)?;
            reader.add_file(csv_file, &path).map_err(|cause| Error::reading(&path, cause))?;
        }
    }
    reader.runs.sort_by_key(|run| run.number);
    Ok(Results { swept: reader.swept, runs: reader.runs })
}

#[derive(Default)]
struct ResultsReader {
    swept: Vec<String>,
    /// Where summary.csv has their values.
    swept_columns: Vec<usize>,
    runs: Vec<Run>,
    places: HashMap<usize, usize>,
}

impl ResultsReader {
    fn add_file(&mut self, csv_file: CsvFile, path: &Path) -> Result<()> {
        let mut csv = csv::Reader::from_path(path).map_err(Error::input)?;
        let header: Vec<String> =
            csv.headers().map_err(Error::input)?.iter().map(original_text).collect();
        let seed = header.iter().rposition(|title| title == "seed");
        let seed = seed.filter(|&seed| header[0] == "run" && seed + 1 < header.len());
        let seed = seed.ok_or_else(|| {
            Error::input("its first line is not the header that sim writes: `run`, the swept names, `seed` and \
                 the metrics, separated by commas. If a spreadsheet has saved it, run the scenario again")
        })?;
        if csv_file == CsvFile::Summary {
            let is_own = |&at: &usize| !SweptColumns::holds_numbers(&header[at], &header[at - 1]);
            self.swept_columns = (1..seed).filter(|at| *at == 1 || is_own(at)).collect();
            self.swept = self.swept_columns.iter().map(|&at| header[at].clone()).collect();
        }
        let column_of = |metric: &Metric| header.iter().rposition(|title| title == metric.name);
        let columns: Vec<_> = csv_file.table().metrics.iter().map(column_of).collect();
        let mut record = StringRecord::new();
        while csv.read_record(&mut record).map_err(Error::input)? {
            if record.iter().all(str::is_empty) {
                continue;
            }
            let line = record.position().map_or(0, csv::Position::line);
            read_row(csv_file.table(), &record, &columns)
                .and_then(|row| self.add_row(csv_file, &record, seed, row))
                .map_err(|error| error.at(format!("line {line}")))?;
        }
        Ok(())
    }

    fn add_row(
        &mut self,
        csv_file: CsvFile,
        cells: &StringRecord,
        seed: usize,
        row: Row,
    ) -> Result<()> {
        let number = whole_number(&cells[0])?;
        if csv_file == CsvFile::Summary {
            let point =
                self.swept_columns.iter().map(|&column| original_text(&cells[column])).collect();
            let measured = Measurements {
                summary: row,
                series: vec![],
                checkpoints: Vec::new(),
                node_series: Vec::new(),
                node_checkpoints: Vec::new(),
                groups: vec![],
                nodes: vec![],
            };
            self.places.insert(number, self.runs.len());
            self.runs.push(Run { number, point, seed: whole_number(&cells[seed])?, measured });
            return Ok(());
        }
        let place = self.places.get(&number);
        let place =
            place.ok_or_else(|| Error::input(format!("summary.csv has no run {number}")))?;
        let measured = &mut self.runs[*place].measured;
        match csv_file {
            CsvFile::Groups => measured.groups.push((original_text(&cells[seed + 1]), row)),
            CsvFile::Nodes => measured.nodes.push((original_text(&cells[seed + 1]), row)),
            CsvFile::NodeSeries => {
                measured.node_series.push((original_text(&cells[seed + 1]), row))
            }
            CsvFile::Series | CsvFile::Summary => measured.series.push(row),
        }
        Ok(())
    }
}

fn read_row(table: &'static Table, cells: &StringRecord, columns: &[Option<usize>]) -> Result<Row> {
    let value_in = |column: &Option<usize>| {
        let cell = column.map(|column| &cells[column]).filter(|cell| !cell.is_empty());
        cell.map(parse_number).transpose()
    };
    let mut values = columns.iter().map(value_in).collect::<Result<Vec<_>>>()?.into_iter();
    Ok(table.row(|_| values.next().flatten()))
}

fn whole_number<T: std::str::FromStr>(cell: &str) -> Result<T> {
    cell.parse().map_err(|_| Error::input(format!("`{cell}` is not a whole number")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_and_number_reads_back_and_no_cell_is_a_formula(
            text in "[-=+@' \t\r\n,\"1a会]{0,5}",
            mantissa in 0.0..10.0f64,
            power in -7..16,
            seed: u64,
        ) {
            let value = Some(mantissa * 10f64.powi(power));
            let measured = Measurements {
                summary: SUMMARY.row(|metric| value.filter(|_| !metric.censored)),
                series: vec![SERIES.row(|_| value)],
                checkpoints: Vec::new(),
                node_checkpoints: Vec::new(),
                node_series: vec![(text.clone(), SERIES.row(|_| value))],
                groups: vec![(text.clone(), SUMMARY.row(|metric| value.filter(|_| metric.per_group)))],
                nodes: vec![(text.clone(), SUMMARY.row(|_| value))],
            };
            let runs = vec![Run { number: 1, point: vec![text.clone()], seed, measured }];
            let results = Results { swept: vec![text], runs };
            let out = tempfile::tempdir().unwrap();
            let mut folder = Folder::open(out.path(), "run", &["groups.csv"]).unwrap();
            write_csv_files(&results, &mut folder).unwrap();
            folder.commit().unwrap();

            prop_assert_eq!(read_results(out.path()).unwrap(), results);
            let mut groups = csv::Reader::from_path(out.path().join("groups.csv")).unwrap();
            let cell = &groups.records().next().unwrap().unwrap()[3];
            let is_formula = cell.starts_with(['=', '+', '-', '@', '\t', '\r']);
            prop_assert!(!is_formula || cell.parse::<f64>().is_ok());
        }
    }
}
