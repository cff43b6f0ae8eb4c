//! The file of measured costs that `sim calibrate` writes and scenarios use.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::document::Document;
use super::fault::{Checked, Within, typed};
use super::spec::{FORMAT, check_format, to_json};
use crate::Result;
use crate::server::{Settings, Version};
use crate::workload::spec::{Named, WholeNumber};

/// Costs that were measured on one machine, with one version.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CostFile {
    format: WholeNumber,
    pub(super) version: String,
    about: Option<String>,
    pub(super) costs: Named<WholeNumber>,
}

impl CostFile {
    /// These costs by name. `about` is free text on where they come from.
    pub fn new<'a>(
        version: Version,
        about: Option<String>,
        costs: impl IntoIterator<Item = (&'a str, u64)>,
    ) -> Self {
        let costs =
            costs.into_iter().map(|(name, cost)| (name.to_owned(), WholeNumber(cost))).collect();
        Self {
            format: WholeNumber(FORMAT),
            version: version.to_string(),
            about,
            costs: Named(costs),
        }
    }

    /// Reads and checks a file.
    pub fn read(path: &Path) -> Result<Self> {
        let document = Document::read(path)?;
        Self::checked(&document).map_err(|fault| document.explain(fault))
    }

    fn checked(document: &Document) -> Checked<Self> {
        check_format(&document.tree)?;
        let file: Self = typed(&document.tree)?;
        let mut costs = Settings::new(file.version.parse().within(&["version"])?).costs;
        for (name, cost) in file.costs.iter() {
            costs.set(name, cost.0).within(&["costs", name])?;
        }
        Ok(file)
    }

    /// The text of the file.
    pub fn to_json(&self) -> String {
        format!("{:#}\n", to_json(self))
    }
}
