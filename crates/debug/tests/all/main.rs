#[path = "../../../engine/tests/all/generated/generate.rs"]
mod generate;
mod generated;
#[path = "../../../engine/tests/all/generated/reference.rs"]
mod reference;
mod stops;
mod support;
#[path = "../../../engine/tests/all/generated/syntax.rs"]
mod syntax;
mod values;
