//! The JSON Schema of scenario files, for editors.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::spec::Spec;
use crate::server::{COSTS, DIRECTIVES, Version};

/// The schema, with every server setting and cost by name.
pub fn schema() -> Value {
    let generator = SchemaSettings::draft07().into_generator();
    let mut schema = generator.into_root_schema_for::<Spec>().to_value();
    let versions: Vec<_> = Version::modelled().map(|version| version.to_string()).collect();
    let version = json!({ "description": "The server and its release", "examples": versions });
    let mut settings = described(DIRECTIVES.iter().map(|it| (it.name, it.about)));
    settings.insert("version".to_owned(), version);
    schema["properties"]["server"]["properties"] = settings.into();
    schema["properties"]["config"]["type"] = json!(["object", "string"]);
    schema["properties"]["sweep"]["additionalProperties"] = json!({ "type": ["array", "object"] });
    let costs = &mut schema["properties"]["costs"];
    costs["type"] = json!(["object", "string"]);
    costs["properties"] = described(COSTS.iter().map(|it| (it.name, it.about))).into();
    costs["additionalProperties"] = false.into();
    schema
}

fn described<'a>(names: impl Iterator<Item = (&'a str, &'a str)>) -> Map<String, Value> {
    names.map(|(name, about)| (name.to_owned(), json!({ "description": about }))).collect()
}
