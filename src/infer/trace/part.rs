//! The part of a scenario that stands for one class.

use serde_json::Value;

use super::classes::{Class, Life};
use crate::infer::draft::Draft;

/// A class's key groups.
#[derive(Debug, Clone)]
pub(super) struct Part(pub Vec<Keys>);

/// One key group, and the traffic to it.
#[derive(Debug, Clone)]
pub(super) struct Keys {
    pub suffix: &'static str,
    pub fields: Value,
    pub traffic: Vec<(&'static str, Value)>,
}

impl Part {
    pub fn add_to(&self, draft: &mut Draft, class: &Class) {
        let mut comment = match class {
            Class { life: Life::Absent, .. } => {
                "GUESSED: asked for but never written. If they are older than the trace, add \"preload\": true."
            }
            Class { writes_its_refills: true, .. } => {
                "GUESSED: writes follow misses, so every miss is refilled, as with --refill always."
            }
            _ => "",
        };
        for keys in &self.0 {
            let name = format!("{} {}", class.name, keys.suffix);
            let name = draft.add_keys(&name, keys.fields.clone(), std::mem::take(&mut comment));
            for (suffix, fields) in &keys.traffic {
                draft.add_traffic(&format!("{name} {suffix}"), &name, fields.clone(), "");
            }
        }
    }
}
