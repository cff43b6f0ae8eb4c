//! A scenario as a whole: reading it, its sweep, and writing it out again.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::document::Document;
use super::fault;
use super::reading::FileContext;

use super::spec::{FORMAT, PROGRAM_VERSION, Spec, to_json};
use super::{Point, shipped};
use crate::server::Version;
use crate::workload::forecast::Application;
use crate::workload::spec::{Text, WholeNumber};
use crate::{Error, Result};

/// What to simulate, and which settings to compare.
#[derive(Debug, Clone)]
pub struct Scenario {
    pub(super) document: Document,
    pub(super) spec: Spec,
    pub(super) file_context: FileContext,
    default_name: String,
    pub(super) remarks: Vec<String>,
    /// The paths that `set` has fixed.
    pub(super) fixed: Vec<fault::Path>,
}

impl Scenario {
    /// Reads a file or, if there is none at `path`, the shipped scenario with that name.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let is_bare = path.components().count() == 1;
        if !is_bare || (path.exists() && !path.is_dir()) {
            let folder = path.parent().unwrap_or(path);
            return Self::new(Document::read(path)?, &name, folder);
        }
        let (name, text) = shipped(&path.to_string_lossy())
            .map_err(|error| error.at(format!("there is no file {}", path.display())))?;
        Self::parse(name, text)
    }

    /// Reads the text of a scenario. `name` stands for it in results and errors.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        Self::new(Document::parse(name, text)?, name, Path::new(""))
    }

    fn new(document: Document, name: &str, folder: &Path) -> Result<Self> {
        let mut scenario = Self {
            document,
            spec: Spec::default(),
            file_context: FileContext { folder: folder.to_owned(), ..FileContext::default() },
            default_name: name.to_owned(),
            remarks: Vec::new(),
            fixed: Vec::new(),
        };
        scenario.reread()?;
        if let Some(Text(writer)) = &scenario.spec.program_version
            && writer != PROGRAM_VERSION
        {
            let remark = format!("sim {writer} wrote this scenario; {PROGRAM_VERSION} may differ");
            scenario.remarks.push(remark);
        }
        Ok(scenario)
    }

    /// Brings `spec` up to date with the document.
    pub(super) fn reread(&mut self) -> Result<()> {
        self.spec = self.file_context.read(&mut self.document, &mut self.remarks)?;
        Ok(())
    }

    /// Its name, which is safe as the name of a folder.
    pub fn name(&self) -> &str {
        self.spec.name.as_ref().map_or(&self.default_name, |name| &name.0)
    }

    /// The question that it asks; empty if it does not say.
    pub fn description(&self) -> &str {
        self.spec.description.as_ref().map_or("", |text| &text.0)
    }

    /// The metrics that it names as the answer to that.
    pub fn metrics(&self) -> impl Iterator<Item = &'static crate::measure::Metric> {
        self.spec.metrics.iter().map(|name| name.0)
    }

    /// Its bounds for `sim check`, as written.
    pub fn expectations(&self) -> &[String] {
        &self.spec.expect
    }

    /// `error`, preceded by the place of the expectation at this position.
    pub fn at_expectation(&self, position: usize, error: Error) -> Error {
        let path = vec!["expect".to_owned(), position.to_string()];
        self.document.explain(fault::Fault { path, error })
    }

    /// The seed of each repeat.
    pub fn seeds(&self) -> impl ExactSizeIterator<Item = u64> + use<> {
        let first = self.spec.seed.0;
        (0..self.spec.repeats.0 as usize).map(move |repeat| first.wrapping_add(repeat as u64))
    }

    /// The swept names, as they were written.
    pub fn swept(&self) -> Vec<String> {
        self.spec.sweep.iter().map(|(name, _)| name.to_owned()).collect()
    }

    /// Whether it gives any costs of its own, from a file or not.
    pub fn has_costs(&self) -> bool {
        !self.spec.costs.is_empty()
    }

    /// The version that its costs were measured with, if they come from a cost file.
    pub fn calibrated_for(&self) -> Option<Version> {
        self.spec.calibrated_for.as_ref()?.0.parse().ok()
    }

    /// What the user should know about how it and these points of it were understood.
    pub fn remarks<'a>(&'a self, points: impl IntoIterator<Item = &'a Point>) -> Vec<String> {
        let mut seen = HashSet::new();
        let all = self.remarks.iter().chain(points.into_iter().flat_map(|point| &point.remarks));
        all.filter(|remark| seen.insert(*remark)).cloned().collect()
    }

    /// What its dump and trace show of the application, read as `point` reads them.
    pub(crate) fn application(&self, point: &Point) -> Result<Option<Arc<Application>>> {
        point.application(&self.spec)
    }

    /// Lets a trace that comes through a pipe be read by many runs. Call it after [`Self::points`].
    pub fn keep_pipes(&self) -> Result<()> {
        self.file_context.files.keep_pipes()
    }

    /// The text of `run.json`: every override and default written out. It runs again as a scenario.
    pub fn to_json(&self) -> String {
        let mut spec = self.spec.clone();
        spec.schema = None;
        spec.format = WholeNumber(FORMAT);
        spec.program_version = Some(Text(PROGRAM_VERSION.to_owned()));
        spec.name = Some(Text(self.name().to_owned()));

        format!("{:#}\n", to_json(&spec))
    }
}
