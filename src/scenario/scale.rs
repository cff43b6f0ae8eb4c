//! How `scale` is written.

use serde_json::{Value, json};

use crate::units::parse_number;
use crate::workload::spec::{JsonForm, impl_json_form, scalar};
use crate::{Error, Result};

/// One key in this many is simulated.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Scale(pub u64);

impl JsonForm for Scale {
    fn read(json: &Value) -> Result<Self> {
        let text = scalar(json)?;
        let (above, below) = text.split_once('/').unwrap_or((&text, "1"));
        let one_in = parse_number(above).and_then(|above| Ok(parse_number(below)? / above)).ok();
        let is_valid = |it: &f64| (1.0..=1e6).contains(it) && (it - it.round()).abs() < 1e-6;
        one_in.filter(is_valid).map(|it| Self(it.round() as u64)).ok_or_else(|| {
            Error::input(format!("`{text}` is not 1/N for a whole N up to 1e6, such as 1/100"))
        })
    }

    fn write(&self) -> Value {
        if self.0 == 1 { 1.into() } else { format!("1/{}", self.0).into() }
    }

    fn schema() -> Value {
        json!({ "type": ["string", "number"], "examples": ["1/100"] })
    }
}

impl_json_form!(Scale);
