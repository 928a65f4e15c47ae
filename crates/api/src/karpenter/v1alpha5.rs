//! Karpenter's own Provisioners, in v1alpha5, and their AWSNodeTemplates.

use itertools::Itertools;
use jiff::SignedDuration;
use tenon_model::provisioner::{Aws, DisruptionSettings, ImageTerm, SelectorTerm};
use tenon_model::{Labels, Name, Operator, Period, PeriodOrNever, ProvisionerSpec, Requirement, label};

use super::constraints::{self, ONLY_WHEN_EMPTY};
use super::error::ImportError;
use super::fields::Fields;
use super::kind::Kind;
use super::launch::{self, SelectorTarget};
use super::node_classes::NodeClasses;
use crate::InputError;

const CATEGORY: &str = "karpenter.k8s.aws/instance-category";
const GENERATION: &str = "karpenter.k8s.aws/instance-generation";
const DEFAULT_HOP_LIMIT: u32 = 2;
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
        if let Some((_, mut template)) = templates.follow(fields.child("providerRef")?, Kind::AWSNodeTemplate)? {
            template.skip(&["status"]);
            provider(template.child("spec")?, &mut spec.aws)?;
        }
    } else if fields.has("provider") {
        provider(fields.child("provider")?, &mut spec.aws)?;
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
fn provider(mut fields: Fields, aws: &mut Aws) -> Result<(), ImportError> {
    fields.skip(&["apiVersion", "kind"]);
    aws.instance_profile = fields.take("instanceProfile")?;
    if aws.instance_profile.is_none() {
        fields.note("instanceProfile", "is not set, so Karpenter used its default; set aws.instanceProfile");
    }
    let family = fields.take("amiFamily")?.unwrap_or_else(|| DEFAULT_FAMILY.to_owned());
    let images = images(&mut fields)?;
    launch::image(&mut fields, &family, ("amiSelector", images), aws)?;
    aws.subnets = terms(&mut fields, "subnetSelector", SelectorTarget::Subnets)?;
    aws.security_groups = terms(&mut fields, "securityGroupSelector", SelectorTarget::SecurityGroups)?;
    launch::instance(&mut fields, DEFAULT_HOP_LIMIT, aws)?;
    fields.unsupported("launchTemplate", "tenon writes its own launch templates");
    Ok(())
}

fn images(fields: &mut Fields) -> Result<Vec<ImageTerm>, InputError> {
    let (ids, mut tags) = selector(fields, "amiSelector")?;
    let (name, owners) = (tags.remove("aws::name"), tags.remove("aws::owners"));
    let search = ImageTerm { name, tags, ..ImageTerm::default() };
    if !ids.is_empty() || !search.is_search() {
        return Ok(ids.into_iter().map(|id| ImageTerm { id: Some(id), ..ImageTerm::default() }).collect());
    }
    let owners = owners.iter().flat_map(|owners| alternatives(owners)).map(Some).pad_using(1, |_| None);
    Ok(owners.map(|owner| ImageTerm { owner, ..search.clone() }).collect())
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
        let terms = choices
            .multi_cartesian_product()
            .map(|tags| SelectorTerm { tags: tags.into_iter().collect(), ..SelectorTerm::default() });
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
