//! NodePools and EC2NodeClasses, in v1.

use itertools::Itertools;
use jiff::SignedDuration;
use serde::Deserialize;
use tenon_model::provisioner::{DisruptionSettings, ImageFamily, NodeBudget, NodeCount, SelectorTerm};
use tenon_model::{Name, Operator, PeriodOrNever, ProvisionerSpec, Requirement, label};

use super::constraints::{self, ONLY_WHEN_EMPTY};
use super::error::ImportError;
use super::fields::Fields;
use super::launch::{self, ImageSelection, NodeClassStatus, SelectorTarget};
use super::node_classes::NodeClasses;
use crate::InputError;

const DEFAULT_EXPIRY: PeriodOrNever = PeriodOrNever(Some(SignedDuration::from_hours(720)));
const DEFAULT_CONSOLIDATE_AFTER: PeriodOrNever = PeriodOrNever(Some(SignedDuration::ZERO));
const DEFAULT_BUDGET: NodeCount = NodeCount::Percent(10);
/// A NodePool allows whatever it does not mention, while a Provisioner falls back on one value of each of these.
const OPEN_UNLESS_NAMED: [(&str, [&str; 2]); 2] =
    [(label::CAPACITY_TYPE, ["spot", "on-demand"]), (label::ARCH, ["amd64", "arm64"])];
const DISRUPTION_REASONS: [&str; 3] = ["Drifted", "Empty", "Underutilized"];

#[derive(PartialEq, Deserialize)]
enum ConsolidationPolicy {
    WhenEmpty,
    WhenEmptyOrUnderutilized,
}

pub(super) fn node_pool(mut pool: Fields, classes: &mut NodeClasses) -> Result<ProvisionerSpec, ImportError> {
    pool.skip(&["status"]);
    let mut fields = pool.child("spec")?;
    let mut spec = ProvisionerSpec { weight: fields.take("weight")?.unwrap_or(0), ..ProvisionerSpec::default() };
    fields.unsupported("replicas", "tenon keeps no fixed number of nodes, and launches only for pending pods");
    constraints::limits(&mut fields, "limits", &mut spec)?;
    spec.disruption = disruption(fields.child("disruption")?)?;

    let mut template = fields.child("template")?;
    constraints::metadata(&mut template.child("metadata")?, &mut spec)?;
    let mut node = template.child("spec")?;
    constraints::requirements(&mut node, &mut spec)?;
    for (key, values @ [first, second]) in OPEN_UNLESS_NAMED {
        if !constraints::names(&spec, key) {
            node.note(
                "requirements",
                format_args!("there is no requirement on {key}, so both {first} and {second} are allowed"),
            );
            spec.requirements.push(Requirement::new(key, Operator::In, values));
        }
    }
    constraints::taints(&mut node, &mut spec)?;
    spec.disruption.max_age = node.take("expireAfter")?.unwrap_or(DEFAULT_EXPIRY);
    node.check("expireAfter", |probe| probe.disruption.max_age = spec.disruption.max_age)?;
    node.unsupported("terminationGracePeriod", "tenon never overrides a PodDisruptionBudget or do-not-disrupt");
    if let Some(class) = classes.follow(node.child("nodeClassRef")?)? {
        node_class(class, &mut spec)?;
    }
    Ok(spec)
}

fn disruption(mut fields: Fields) -> Result<DisruptionSettings, InputError> {
    let consolidate_after = fields.take("consolidateAfter")?.unwrap_or(DEFAULT_CONSOLIDATE_AFTER);
    let mut disruption = DisruptionSettings { consolidate_after, ..DisruptionSettings::default() };
    if fields.take("consolidationPolicy")? == Some(ConsolidationPolicy::WhenEmpty) {
        disruption.min_saving_per_pod = ONLY_WHEN_EMPTY;
    }
    if fields.has("budgets") {
        disruption.budgets = fields.list("budgets")?.into_iter().map(budget).try_collect()?;
    }
    Ok(disruption)
}

fn budget(mut fields: Fields) -> Result<NodeBudget, InputError> {
    let budget = NodeBudget {
        nodes: fields.take("nodes")?.unwrap_or(DEFAULT_BUDGET),
        schedule: fields.take::<String>("schedule")?.map(|cron| cron.replace("@midnight", "@daily")),
        duration: fields.take("duration")?,
        time_zone: None,
    };
    fields.check_within("spec.disruption.budgets[0]", |probe| probe.disruption.budgets = vec![budget.clone()])?;
    let reasons: Option<Vec<Name>> = fields.take("reasons")?;
    if reasons.is_some_and(|named| DISRUPTION_REASONS.iter().any(|reason| named.iter().all(|it| it != reason))) {
        let effect = match budget.nodes {
            NodeCount::Exactly(0) | NodeCount::Percent(0) => {
                ", so while it is active no node is consolidated or expired, not even an empty one"
            }
            _ => "",
        };
        fields.lose("reasons", format_args!("this budget of {} now applies to every reason{effect}", budget.nodes));
    }
    Ok(budget)
}

fn node_class(mut class: Fields, spec: &mut ProvisionerSpec) -> Result<(), ImportError> {
    let status: NodeClassStatus = class.take("status")?.unwrap_or_default();
    let mut fields = class.child("spec")?;
    spec.kubelet = launch::kubelet(fields.child("kubelet")?)?;
    let aws = &mut spec.aws;

    let (family, images) = images(&mut fields)?;
    launch::image(&mut fields, &family, ("amiSelectorTerms", images), &status, aws)?;
    aws.instance_profile = instance_profile(&mut fields, &status)?;
    aws.subnets = fields
        .list("subnetSelectorTerms")?
        .into_iter()
        .map(|item| term(item, SelectorTarget::Subnets))
        .try_collect()?;
    aws.security_groups = security_groups(&mut fields, &status)?;
    launch::instance(&mut fields, aws)?;
    launch::metadata_options(fields.child("metadataOptions")?);
    fields.child("enclaveOptions")?.fixed("enabled", false, "instances have no enclave");
    fields.unsupported("capacityReservationSelectorTerms", "tenon does not launch into capacity reservations");
    Ok(())
}

/// The family's name, and which of its images are selected.
fn images(fields: &mut Fields) -> Result<(String, ImageSelection), InputError> {
    let mut family: Option<String> = fields.take("amiFamily")?;
    let (mut ids, mut searched) = (Vec::new(), false);
    for mut term in fields.list("amiSelectorTerms")? {
        if let Some(alias) = term.take::<String>("alias")? {
            let (aliased, release) =
                alias.split_once('@').ok_or_else(|| term.error("alias", "must look like al2023@latest"))?;
            let is_own = family.get_or_insert_with(|| aliased.into()).eq_ignore_ascii_case(aliased);
            searched |= release != "latest" || !is_own;
        }
        ids.extend(term.take::<Name>("id")?);
        let searches = ["name", "owner", "tags", "ssmParameter"];
        searched |= searches.iter().any(|search| term.has(search));
        term.skip(&searches);
    }
    let images = match ids.is_empty() {
        _ if searched => ImageSelection::Searched(ids),
        true => ImageSelection::Recommended,
        false => ImageSelection::Listed(ids),
    };
    let family = family.unwrap_or_else(|| {
        fields.note("amiFamily", "is missing, and no alias names a family, so AL2023 is used");
        ImageFamily::AL2023.to_string()
    });
    Ok((family, images))
}

/// For a `role`, Karpenter makes an instance profile. tenon makes nothing in IAM, so it needs one that exists.
fn instance_profile(fields: &mut Fields, status: &NodeClassStatus) -> Result<Option<Name>, InputError> {
    Ok(match (fields.take("instanceProfile")?, fields.take::<Name>("role")?, &status.instance_profile) {
        (Some(_), Some(_), _) => return Err(fields.error("role", "cannot be set together with instanceProfile")),
        (profile, None, _) => profile,
        (None, Some(_), Some(made)) => {
            let caveat = "which Karpenter created and will delete; put the role in an instance profile of your own";
            fields.note("role", format_args!("becomes the instance profile {made}, {caveat}"));
            Some(made.clone())
        }
        (None, Some(role), None) => {
            fields.note("role", format_args!("becomes the instance profile {role}; create that if it does not exist"));
            Some(role)
        }
    })
}

fn security_groups(fields: &mut Fields, status: &NodeClassStatus) -> Result<Vec<SelectorTerm>, InputError> {
    let (by_name, others): (Vec<_>, Vec<_>) =
        fields.list("securityGroupSelectorTerms")?.into_iter().partition(|item| item.has("name"));
    let mut terms: Vec<_> = others.into_iter().map(|item| term(item, SelectorTarget::SecurityGroups)).try_collect()?;
    for mut item in by_name {
        let name: String = item.require("name")?;
        match status.security_groups.iter().find(|group| group.name == name) {
            Some(group) => terms.push(SelectorTerm { id: Some(group.id.clone()), ..SelectorTerm::default() }),
            None => item.lose("name", "tenon finds security groups by ID or tags; add it to aws.securityGroups"),
        }
    }
    Ok(terms)
}

fn term(mut item: Fields, target: SelectorTarget) -> Result<SelectorTerm, InputError> {
    let term = SelectorTerm { id: item.take("id")?, tags: item.take("tags")?.unwrap_or_default() };
    target.check(&item, "", term)
}
