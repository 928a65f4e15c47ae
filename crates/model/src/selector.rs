//! Selecting nodes and pods by their labels.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Labelled, Name, label};

/// How a label's value is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumString)]
pub enum Operator {
    /// It is one of the values.
    In,
    /// It is absent, or none of the values.
    NotIn,
    /// It is present.
    Exists,
    /// It is absent.
    DoesNotExist,
    /// It is an integer above the one value.
    Gt,
    /// It is an integer below the one value.
    Lt,
}

/// A condition on one label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// The label.
    pub key: Name,
    /// How its value is compared: In, NotIn, Exists, DoesNotExist, Gt or Lt.
    pub operator: Operator,
    /// What it is compared with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Name>,
}

impl Requirement {
    /// Whether it lists the instance type of `node`, or that type's family or category.
    pub fn names_type(&self, node: &impl Labelled) -> bool {
        self.operator == Operator::In
            && [label::INSTANCE_TYPE, label::FAMILY, label::CATEGORY].contains(&label::canonical(&self.key))
            && self.matches(node)
    }

    /// `key`, compared with `values`.
    pub fn new<V: Into<Name>>(key: impl Into<Name>, operator: Operator, values: impl IntoIterator<Item = V>) -> Self {
        Self { key: key.into(), operator, values: values.into_iter().map(Into::into).collect() }
    }

    /// `key` must be `value`.
    pub fn equals(key: impl Into<Name>, value: impl Into<Name>) -> Self {
        Self::new(key, Operator::In, [value])
    }

    /// Whether the label may have `value`, where `None` is no label.
    pub fn allows(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        let order = || Some(value?.parse::<i64>().ok()?.cmp(&self.values.first()?.parse().ok()?));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => order().is_some_and(|order| order.is_gt()),
            Operator::Lt => order().is_some_and(|order| order.is_lt()),
        }
    }

    /// Whether `labels` meet it.
    pub fn matches(&self, labels: &impl Labelled) -> bool {
        self.allows(labels.label(&self.key))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.operator, self.values.as_slice()) {
            (Operator::In, [value]) => write!(f, "{}={value}", self.key),
            (operator, []) => write!(f, "{} {operator}", self.key),
            (operator, values) => write!(f, "{} {operator} [{}]", self.key, values.iter().format(", ")),
        }
    }
}

/// Requirements that must all hold. With none, it matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelSelector(pub Vec<Requirement>);

impl LabelSelector {
    /// Whether `labels` meet every requirement.
    pub fn matches(&self, labels: &impl Labelled) -> bool {
        self.0.iter().all(|requirement| requirement.matches(labels))
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().format(", ").fmt(f)
    }
}

/// One alternative of a [`NodeSelector`]. `matchFields` appear as requirements on [`NodeSelector::NAME_FIELD`].
pub type NodeTerm = LabelSelector;

/// Terms of which one must hold. With none, it matches no node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeSelector(pub Vec<NodeTerm>);

impl NodeSelector {
    /// The key under which a node answers with its name.
    pub const NAME_FIELD: &str = "metadata.name";

    /// The selector that every node matches.
    pub fn any() -> Self {
        Self(vec![NodeTerm::default()])
    }

    /// Whether `node` meets one of the terms.
    pub fn matches(&self, node: &impl Labelled) -> bool {
        self.0.iter().any(|term| term.matches(node))
    }
}

impl Default for NodeSelector {
    fn default() -> Self {
        Self::any()
    }
}

impl fmt::Display for NodeSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().format(" or ").fmt(f)
    }
}

/// The pods that a spread constraint counts, or that an affinity term is about.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodSelector {
    /// Namespaces by name.
    pub namespaces: BTreeSet<Name>,
    /// Further namespaces, by their labels.
    pub namespace_selector: Option<LabelSelector>,
    /// The pods' labels, with `matchLabelKeys` and `mismatchLabelKeys` merged in. `None` matches no pod.
    pub labels: Option<LabelSelector>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_treats_a_missing_label_as_the_scheduler_does() {
        let allows_missing = |operator| Requirement::new("size", operator, ["4"]).allows(None);
        assert!([Operator::NotIn, Operator::DoesNotExist].into_iter().all(allows_missing));
        assert!(![Operator::In, Operator::Exists, Operator::Gt, Operator::Lt].into_iter().any(allows_missing));
    }

    #[test]
    fn gt_and_lt_compare_numbers_strictly() {
        let above = Requirement::new("size", Operator::Gt, ["4"]);
        assert_eq!(["4", "16", "large"].map(|value| above.allows(Some(value))), [false, true, false]);
        let below = Requirement::new("size", Operator::Lt, ["16"]);
        assert_eq!(["4", "16"].map(|value| below.allows(Some(value))), [true, false]);
    }
}
