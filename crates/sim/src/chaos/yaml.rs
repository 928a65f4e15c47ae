//! Writing generated objects and steps as one YAML stream.

use itertools::Itertools;
use serde_json::Value;

/// An action's name and its fields.
pub(super) type GeneratedAction = (&'static str, Value);
/// An action, and the second at which it is taken.
pub(super) type GeneratedStep = (u32, GeneratedAction);

/// `objects`, and a Scenario that ends at rest, after `duration` seconds or once it has settled.
pub(super) fn stream(seed: u64, objects: &[Value], steps: Vec<GeneratedStep>, duration: Option<u32>) -> String {
    let steps = steps.into_iter().sorted_by_key(|&(at, _)| at);
    let steps = steps.map(|(at, (action, body))| format!("    - {{at: {at}s, {action}: {body}}}")).join("\n");
    let head = format!("apiVersion: tenon.sh/v1alpha1\nkind: Scenario\nmetadata: {{name: chaos-{seed}}}");
    let duration = duration.map(|seconds| format!("  duration: {seconds}s\n")).unwrap_or_default();
    let objects = objects.iter().join("\n---\n");
    format!("---\n{objects}\n---\n{head}\nspec:\n{duration}  endsAtRest: true\n  steps:\n{steps}\n")
}
