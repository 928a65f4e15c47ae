//! The manual and the examples, held to what the code accepts and does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};
use tenon_api::{InputError, Manifests};
use tenon_model::label;
use tenon_sim::Simulation;

use crate::{tenon, web};

const REFERENCE: &str = include_str!("../../docs/provisioner.md");

fn entries(folder: &str) -> Vec<PathBuf> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).sorted().collect()
}

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}

/// The YAML blocks of a page and the here-documents in its commands, each with the number of its first line.
fn listings(page: &str) -> Vec<(usize, String)> {
    let mut lines = (1..).zip(page.lines());
    let mut found = Vec::new();
    while let Some((number, line)) = lines.next() {
        let end = match line.trim() {
            "```yaml" | "```yml" => "```",
            command if command.contains("<<EOF") || command.contains("<<'EOF'") => "EOF",
            _ => continue,
        };
        let indent = line.len() - line.trim_start().len();
        let body = lines.by_ref().map(|(_, line)| line).take_while(|line| line.trim() != end);
        found.push((number + 1, body.map(|line| line.get(indent..).unwrap_or_default()).join("\n")));
    }
    found
}

/// Checks all that `plan` and `simulate` would, and that no field is ignored.
fn assert_sound(manifests: Result<Manifests, InputError>) {
    let mut manifests = manifests.unwrap_or_else(|error| panic!("{error}"));
    assert!(manifests.notes.is_empty(), "{:#?}", manifests.notes);
    manifests.ensure_provisioner();
    Simulation::new(manifests, Arc::new(tenon_api::built_in_catalog())).unwrap_or_else(|error| panic!("{error}"));
}

#[test]
fn every_manifest_in_the_manual_is_sound() {
    let mut checked = 0;
    for path in [".", "docs", "examples"].into_iter().flat_map(entries).filter(|path| is_page(path)) {
        for (line, mut text) in listings(&std::fs::read_to_string(&path).unwrap()) {
            let place = format!("{}:{line}", path.display());
            if text.starts_with("spec:") {
                text.insert_str(0, "apiVersion: tenon.sh/v1alpha1\nkind: Provisioner\nmetadata: {name: part}\n");
            }
            // What is left over is no manifest: a chart's values, say.
            if !text.contains("apiVersion:") {
                serde_saphyr::from_str::<Value>(&text).unwrap_or_else(|error| panic!("{place}: {error}"));
                continue;
            }
            // A Scenario by itself speaks of this workload.
            if text.contains("kind: Scenario") && !text.contains("kind: Deployment") {
                text = format!("{text}\n{}", web(1, "1", ""));
            }
            assert_sound(Manifests::parse(&place, &text));
            checked += 1;
        }
    }
    assert!(checked >= 4, "only {checked} manifests were found");
}

#[test]
fn every_example_is_sound() {
    let examples = entries("examples").into_iter().filter(|path| !is_page(path)).collect_vec();
    assert!(examples.len() >= 2);
    for example in examples {
        assert_sound(Manifests::read(&[example]));
    }
}

#[test]
fn the_example_of_karpenter_imports_whole_and_is_valid() {
    let import = tenon("import -f examples/karpenter", "");
    assert_eq!((import.status, import.err.as_str()), (Some(0), ""));
    let validate = tenon("validate -f -", &import.out);
    assert_eq!((validate.out.as_str(), validate.err.as_str()), ("Provisioner general is valid\n", ""));
}

/// Every field below `schema`, by its path without list indices.
fn fields<'a>(path: &str, schema: &'a Value, found: &mut BTreeMap<String, &'a Value>) {
    let schema = schema.get("items").unwrap_or(schema);
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        fields(&path, field, found);
        found.insert(path, field);
    }
}

#[test]
fn the_reference_has_every_field_of_the_crd_with_its_default_and_no_other() {
    let definition = json!(tenon_api::definitions()[0]);
    let top = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    let mut all = BTreeMap::new();
    fields("", &top["spec"], &mut all);
    fields("status", &top["status"], &mut all);

    let (tables, _) = REFERENCE.split_once("\n## Labels").unwrap();
    let rows: BTreeMap<_, _> = tables.lines().filter_map(|row| row.strip_prefix("| `")?.split_once('`')).collect();
    let stale = rows.keys().filter(|&&path| !all.contains_key(path)).collect_vec();
    assert!(stale.is_empty(), "the CRD lacks {stale:?}");

    // A field has a row, or is named in its parent's, or is only a heading for fields that have rows.
    let is_named = |path: &str| {
        let (parent, name) = path.rsplit_once('.').unwrap_or_default();
        rows.get(parent).is_some_and(|row| row.contains(&format!("`{name}`")))
    };
    let lacking = all.iter().filter(|(path, field)| {
        !rows.contains_key(path.as_str()) && !is_named(path) && field.get("properties").is_none()
    });
    let lacking = lacking.map(|(path, _)| path).collect_vec();
    assert!(lacking.is_empty(), "docs/provisioner.md lacks {lacking:?}");

    let defaults = json!(tenon_model::ProvisionerSpec::default());
    for (path, row) in rows {
        let default = match defaults.pointer(&format!("/{}", path.replace('.', "/"))) {
            Some(Value::String(text)) => text.clone(),
            Some(Value::Bool(truth)) => truth.to_string(),
            Some(Value::Number(number)) => number.as_f64().unwrap().to_string(),
            _ => continue,
        };
        assert_eq!(row.split('|').nth(1).map(str::trim), Some(format!("`{default}`").as_str()), "{path}");
    }
}

#[test]
fn the_reference_has_every_label_that_a_node_gets() {
    let catalog = tenon_api::built_in_catalog();
    let hardware = catalog.instance_types.iter().flat_map(|sold| sold.labels.keys());
    let hardware = hardware.map(|key| key.trim_start_matches(label::INSTANCE_PREFIX));
    for key in hardware.chain(label::DERIVED).chain(label::ALIASES.map(|(alias, _)| alias)) {
        assert!(REFERENCE.contains(&format!("`{key}`")), "{key}");
    }
}
