//! Karpenter's own Provisioners, in v1alpha5, and their AWSNodeTemplates.

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::provisioner::{Aws, DisruptionSettings, SelectorTerm};
use tenon_model::{Labels, Name, Operator, Period, PeriodOrNever, ProvisionerSpec, Requirement, label};

use super::constraints::{self, ONLY_WHEN_EMPTY};
use super::error::ImportError;
use super::fields::Fields;
use super::launch::{self, ImageSelection, NodeClassStatus, SelectorTarget};
use super::node_classes::NodeClasses;
use crate::InputError;

const CATEGORY: &str = "karpenter.k8s.aws/instance-category";
const GENERATION: &str = "karpenter.k8s.aws/instance-generation";
const DEFAULT_FAMILY: &str = "AL2";
/// The keys of a selector whose value is a list of IDs.
const ID_KEYS: [&str; 2] = ["aws-ids", "aws::ids"];

pub(super) fn provisioner(mut pool: Fields, templates: &mut NodeClasses) -> Result<ProvisionerSpec, ImportError> {
    pool.skip(&["status"]);
    pool.note("", format_args!("pods that select karpenter.sh/provisioner-name must select {}", label::PROVISIONER));
    let mut fields = pool.child("spec")?;
    let mut spec = ProvisionerSpec { weight: fields.take("weight")?.unwrap_or(0), ..ProvisionerSpec::default() };
    constraints::metadata(&mut fields, &mut spec)?;
    constraints::requirements(&mut fields, &mut spec)?;
    // Karpenter's webhook adds these. Its other defaults, on-demand, amd64 and linux, are tenon's too.
    if ![label::INSTANCE_TYPE, label::FAMILY, CATEGORY, GENERATION].iter().any(|key| constraints::names(&spec, key)) {
        spec.requirements.push(Requirement::new(CATEGORY, Operator::In, ["c", "m", "r"]));
        spec.requirements.push(Requirement::new(GENERATION, Operator::Gt, ["2"]));
    }
    constraints::taints(&mut fields, &mut spec)?;
    constraints::limits(&mut fields.child("limits")?, "resources", &mut spec)?;
    spec.kubelet = launch::kubelet(fields.child("kubeletConfiguration")?)?;
    spec.disruption = disruption(&mut fields)?;

    if fields.has("providerRef") {
        if let Some(mut template) = templates.follow(fields.child("providerRef")?)? {
            let status = template.take("status")?.unwrap_or_default();
            spec.aws = provider(template.child("spec")?, &status)?;
        }
    } else if fields.has("provider") {
        spec.aws = provider(fields.child("provider")?, &NodeClassStatus::default())?;
    }
    Ok(spec)
}

fn disruption(fields: &mut Fields) -> Result<DisruptionSettings, InputError> {
    let max_age = seconds(fields, "ttlSecondsUntilExpired")?;
    fields.check("ttlSecondsUntilExpired", |probe| probe.disruption.max_age = max_age)?;
    let consolidate_after = seconds(fields, "ttlSecondsAfterEmpty")?;
    let usual = DisruptionSettings { max_age, consolidate_after, ..DisruptionSettings::default() };
    match (fields.child("consolidation")?.take("enabled")?.unwrap_or(false), consolidate_after.0) {
        (true, Some(_)) => {
            Err(fields.error("ttlSecondsAfterEmpty", "cannot be set together with consolidation.enabled"))
        }
        (true, None) => {
            Ok(DisruptionSettings { consolidate_after: PeriodOrNever(Some(SignedDuration::ZERO)), ..usual })
        }
        (false, Some(_)) => Ok(DisruptionSettings { min_saving_per_pod: ONLY_WHEN_EMPTY, ..usual }),
        (false, None) => Ok(usual),
    }
}

/// A time to live. One that is left out never runs out.
fn seconds(fields: &mut Fields, name: &'static str) -> Result<PeriodOrNever, InputError> {
    let period = fields.take::<u64>(name)?.map(|seconds| format!("{seconds}s").parse::<Period>()).transpose();
    Ok(PeriodOrNever(period.map_err(|message| fields.error(name, message))?.map(|period| period.0)))
}

/// An AWSNodeTemplate's spec, or the same fields inside a Provisioner.
fn provider(mut fields: Fields, status: &NodeClassStatus) -> Result<Aws, ImportError> {
    fields.skip(&["apiVersion", "kind"]);
    let mut aws = Aws { instance_profile: fields.take("instanceProfile")?, ..Aws::default() };
    if aws.instance_profile.is_none() {
        fields.note("instanceProfile", "is not set, so Karpenter used its default; set aws.instanceProfile");
    }
    let family = fields.take("amiFamily")?.unwrap_or_else(|| DEFAULT_FAMILY.to_owned());
    let images = match selector(&mut fields, "amiSelector")? {
        (ids, searches) if !searches.is_empty() => ImageSelection::Searched(ids),
        (ids, _) if ids.is_empty() => ImageSelection::Recommended,
        (ids, _) => ImageSelection::Listed(ids),
    };
    launch::image(&mut fields, &family, ("amiSelector", images), status, &mut aws)?;
    aws.subnets = terms(&mut fields, "subnetSelector", SelectorTarget::Subnets)?;
    aws.security_groups = terms(&mut fields, "securityGroupSelector", SelectorTarget::SecurityGroups)?;
    launch::instance(&mut fields, &mut aws)?;
    fields.unsupported("launchTemplate", "tenon writes its own launch templates");
    let options = fields.child("metadataOptions")?;
    if !options.has("httpPutResponseHopLimit") {
        options.lose("httpPutResponseHopLimit", format_args!("its default was 2; now {}", launch::ONE_HOP));
    }
    launch::metadata_options(options);
    Ok(aws)
}

/// The IDs that a selector lists, and its other entries.
fn selector(fields: &mut Fields, name: &'static str) -> Result<(Vec<Name>, Labels), InputError> {
    let mut entries: Labels = fields.take(name)?.unwrap_or_default();
    let ids = ID_KEYS.iter().filter_map(|&key| entries.remove(key)).flat_map(|ids| alternatives(&ids)).collect();
    Ok((ids, entries))
}

/// A selector's entries must all hold, and each may list alternatives. Terms are alternatives that list none.
fn terms(fields: &mut Fields, name: &'static str, target: SelectorTarget) -> Result<Vec<SelectorTerm>, InputError> {
    /// As many as an EC2NodeClass may have.
    const MOST: usize = 30;
    let (ids, tags) = selector(fields, name)?;
    let terms = if ids.is_empty() {
        let choices = tags.iter().map(|(key, values)| alternatives(values).into_iter().map(|it| (key.clone(), it)));
        let terms =
            choices.multi_cartesian_product().map(|tags| SelectorTerm { id: None, tags: tags.into_iter().collect() });
        terms.filter(|term| !term.tags.is_empty()).take(MOST + 1).collect_vec()
    } else {
        tags.keys().for_each(|key| fields.lose(format_args!("{name}.{key}"), "a term has IDs or tags, not both"));
        ids.into_iter().map(|id| SelectorTerm { id: Some(id), ..SelectorTerm::default() }).collect()
    };
    if terms.len() > MOST {
        return Err(fields.error(name, format_args!("expands to more than {MOST} terms")));
    }
    terms.into_iter().map(|term| target.check(fields, name, term)).collect()
}

fn alternatives(list: &str) -> Vec<Name> {
    list.split(',').map(|item| item.trim().into()).collect()
}
