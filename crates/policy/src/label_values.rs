//! The values of the labels that a Provisioner leaves to its pods, with the operator Exists.

use std::borrow::Cow;

use itertools::{Itertools, chain};
use tenon_model::{Name, Operator, ProvisionerSpec, Requirement, Shape, Snapshot, Taint};

/// `spec` with the values listed that such labels may need: those that waiting pods and `further` ones select, and
/// then those that nodes have.
pub(crate) fn listed<'a>(
    spec: &'a ProvisionerSpec,
    snapshot: &Snapshot,
    further: &[&Shape],
) -> Cow<'a, ProvisionerSpec> {
    let (open, listed): (Vec<_>, Vec<_>) = spec.open_labels().partition(|it| it.operator == Operator::Exists);
    let mut room =
        listed.iter().fold(ProvisionerSpec::MAX_LABEL_COMBINATIONS, |room, it| room / it.values.len().max(1));
    let mut spec = Cow::Borrowed(spec);
    for Requirement { key, .. } in open {
        let values = values(key, snapshot, further).unique().take(room.max(1)).sorted().cloned().collect_vec();
        if !values.is_empty() {
            room /= values.len();
            spec.to_mut().requirements.push(Requirement { key: key.clone(), operator: Operator::In, values });
        }
    }
    spec
}

/// The values of the label `key`, those that a launch is likeliest to need first.
fn values<'a>(key: &'a Name, snapshot: &'a Snapshot, further: &'a [&'a Shape]) -> impl Iterator<Item = &'a Name> {
    let shapes = snapshot.pods.unbound().map(|unbound| &unbound.pod.shape).chain(further.iter().copied()).unique();
    let requirements = shapes.flat_map(|shape| &shape.node_selector.0).flat_map(|term| &term.0);
    let selected = requirements.filter(move |it| it.key == *key && it.operator == Operator::In);
    let nodes = snapshot.nodes().sorted_by_key(|node| !node.taints.contains(&Taint::outdated()));
    chain(selected.flat_map(|it| &it.values), nodes.filter_map(move |node| node.labels.get(key)))
}
