//! The key groups and traffic that model one class.

use serde_json::Value;

use super::classes::{Class, TtlClass};
use crate::infer::builder::ScenarioBuilder;

/// A class's key groups.
#[derive(Debug, Clone)]
pub(super) struct ClassModel(pub Vec<FittedGroup>);

/// One key group, and the traffic to it.
#[derive(Debug, Clone)]
pub(super) struct FittedGroup {
    pub suffix: &'static str,
    pub fields: Value,
    pub traffic: Vec<(&'static str, Value)>,
}

impl ClassModel {
    pub fn add_to(&self, builder: &mut ScenarioBuilder, class: &Class) {
        let mut comment = match class {
            Class { ttl_class: TtlClass::Absent, .. } => {
                "GUESSED: asked for but never written. If they are older than the trace, add \"preload\": true."
            }
            Class { writes_its_refills: true, .. } => {
                "GUESSED: writes follow misses, so every miss is refilled, as with --refill always."
            }
            _ => "",
        };
        for keys in &self.0 {
            let name = format!("{} {}", class.name, keys.suffix);
            let name = builder.add_keys(&name, keys.fields.clone(), std::mem::take(&mut comment));
            for (suffix, fields) in &keys.traffic {
                builder.add_traffic(&format!("{name} {suffix}"), &name, fields.clone(), "");
            }
        }
    }
}
