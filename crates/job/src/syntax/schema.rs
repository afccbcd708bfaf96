//! The JSON Schema that editors complete and validate jobs with.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::{Action, ApiName, Buffer, Image, Literal, Map, Sampler, Shader, VERSION};

pub fn schema() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let steps = generator.subschema_for::<Vec<Action>>();
    let properties = json!({
        "version": { "type": "integer", "minimum": 1, "maximum": VERSION },
        "api": generator.subschema_for::<ApiName>(),
        "shaders": generator.subschema_for::<Map<Shader>>(),
        "buffers": generator.subschema_for::<Map<Buffer>>(),
        "images": generator.subschema_for::<Map<Image>>(),
        "samplers": generator.subschema_for::<Map<Sampler>>(),
        "fills": generator.subschema_for::<Map<Literal>>(),
        "steps": steps,
    });
    // The parser takes these keys out of a step before its type sees it.
    let mut definitions = generator.take_definitions(true);
    for (name, step) in &mut definitions {
        if name.ends_with("Step") && name != "Step" {
            let label = json!({ "type": "string", "description": "What findings call this step." });
            step["properties"]["label"] = label;
        }
    }
    definitions["RepeatStep"]["properties"]["steps"] = steps.into();
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "warpscope job",
        "type": "object",
        "properties": properties,
        "required": ["steps"],
        "additionalProperties": false,
        "definitions": definitions,
    })
}
