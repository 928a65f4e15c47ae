//! Selectors of labels and of nodes.

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use tenon_model::provisioner::FieldError;
use tenon_model::{LabelSelector, NodeSelector, NodeTerm, Requirement};

use crate::field::{At, each, invalid, parse};
use crate::validation::check_arity;

pub(super) fn labels(selector: &meta::LabelSelector) -> Result<LabelSelector, FieldError> {
    let equalities = selector.match_labels.iter().flatten().map(|(key, value)| Requirement::equals(key, value));
    let expressions = each("matchExpressions", selector.match_expressions.iter().flatten(), |expression| {
        requirement(&expression.key, &expression.operator, &expression.values)
    })?;
    Ok(LabelSelector(equalities.chain(expressions).collect()))
}

pub(super) fn nodes(selector: &core::NodeSelector) -> Result<NodeSelector, FieldError> {
    let mut terms = each("nodeSelectorTerms", &selector.node_selector_terms, node_term)?;
    // An empty term matches no node in Kubernetes, and every node in the model.
    terms.retain(|term| !term.0.is_empty());
    Ok(NodeSelector(terms))
}

pub(super) fn node_term(term: &core::NodeSelectorTerm) -> Result<NodeTerm, FieldError> {
    let convert = |one: &core::NodeSelectorRequirement| requirement(&one.key, &one.operator, &one.values);
    let mut requirements = each("matchExpressions", term.match_expressions.iter().flatten(), convert)?;
    requirements.extend(each("matchFields", term.match_fields.iter().flatten(), convert)?);
    Ok(LabelSelector(requirements))
}

fn requirement(key: &str, operator: &str, values: &Option<Vec<String>>) -> Result<Requirement, FieldError> {
    let operator = parse(serde_json::Value::from(operator)).at("operator")?;
    let requirement = Requirement::new(key, operator, values.iter().flatten());
    check_arity(&requirement).map_err(invalid).at("values")?;
    Ok(requirement)
}
