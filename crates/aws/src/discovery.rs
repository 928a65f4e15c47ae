//! The subnets, security groups and images that a Provisioner's settings come to.

use aws_sdk_ec2::types::{self, ArchitectureValues, Filter, ImageState};
use futures::future::try_join_all;
use itertools::Itertools;
use tenon_aws_calls::Priority::Housekeeping;
use tenon_aws_calls::{ApiAction, ApiError, Priority};
use tenon_engine::CloudError;
use tenon_model::Name;
use tenon_model::provisioner::{Aws, Image, ImageFamily, ImageId, Resolved, SelectorTerm, Subnet};

use crate::api::filter;
use crate::{Account, user_data};

/// The tag that finds subnets and security groups unless a Provisioner says otherwise. Its value is the cluster's name.
const DISCOVERY_TAG: &str = "karpenter.sh/discovery";
/// How the names of AWS's own node images start. They say whether an image has NVIDIA's driver.
const OFFICIAL_IMAGES: [&str; 2] = ["amazon-eks-node-", "bottlerocket-aws-k8s-"];

/// What `settings` come to for a cluster of this name and Kubernetes version.
pub(crate) async fn resolve(
    account: &Account,
    cluster: &str,
    version: &str,
    settings: &Aws,
) -> Result<Resolved, CloudError> {
    let images = async {
        match settings.images.as_slice() {
            [] => recommended_images(account, settings.image_family, version).await,
            pinned => pinned_images(account, pinned).await,
        }
    };
    let (mut subnets, mut security_groups, images) = futures::try_join!(
        select("subnets", &settings.subnets, cluster, |term| subnets(account, filters(term, "subnet-id"))),
        select("securityGroups", &settings.security_groups, cluster, |term| groups(account, filters(term, "group-id"))),
        images,
    )?;
    subnets.sort_by(|a, b| (&a.zone, &a.id).cmp(&(&b.zone, &b.id)));
    subnets.dedup_by(|a, b| a.id == b.id);
    security_groups.sort();
    security_groups.dedup();
    Ok(Resolved { subnets, security_groups, images, warnings: user_data::warnings(settings) })
}

/// No error of these calls says anything about the settings, so none replaces the last good answer.
#[expect(clippy::needless_pass_by_value, reason = "it is an argument of `map_err`")]
fn unanswered(error: ApiError) -> CloudError {
    CloudError::Unavailable(error.to_string())
}

/// What any of `terms` finds. EC2 ANDs the filters of one call, so each term takes a call of its own.
async fn select<T, Search: Future<Output = Result<Vec<T>, ApiError>>>(
    field: &str,
    terms: &[SelectorTerm],
    cluster: &str,
    search: impl Fn(&SelectorTerm) -> Search,
) -> Result<Vec<T>, CloudError> {
    let default = [SelectorTerm { id: None, tags: [(DISCOVERY_TAG.into(), cluster.into())].into() }];
    let terms = if terms.is_empty() { &default } else { terms };
    let found = try_join_all(terms.iter().map(search)).await.map_err(unanswered)?.into_iter().flatten().collect_vec();
    if found.is_empty() {
        let describe = |SelectorTerm { id, tags }: &SelectorTerm| match id {
            Some(id) => format!("the ID {id}"),
            None => format!("the tag {}", tags.iter().map(|(key, value)| format!("{key}={value}")).join(" and ")),
        };
        let wanted = terms.iter().map(describe).join(", or ");
        return Err(CloudError::Refused(format!("spec.aws.{field}: none has {wanted}")));
    }
    Ok(found)
}

/// IDs go in filters too, where an unknown one fails nothing. Tags' values keep EC2's wildcards.
fn filters(term: &SelectorTerm, id_filter: &str) -> Vec<Filter> {
    let by_tag = |(key, value): (&Name, &Name)| {
        if value == "*" { filter("tag-key", [key]) } else { filter(format!("tag:{key}"), [value]) }
    };
    term.id.iter().map(|id| filter(id_filter, [id])).chain(term.tags.iter().map(by_tag)).collect()
}

pub(crate) async fn describe_subnets(account: &Account, filters: Vec<Filter>) -> Result<Vec<types::Subnet>, ApiError> {
    let request = account.ec2.describe_subnets().set_filters(Some(filters)).max_results(1000);
    let send = |token| request.clone().set_next_token(token).send();
    account.list(ApiAction::DescribeSubnets, Housekeeping, send, |page| (page.subnets, page.next_token)).await
}

async fn subnets(account: &Account, filters: Vec<Filter>) -> Result<Vec<Subnet>, ApiError> {
    let subnet = |subnet: types::Subnet| {
        Some(Subnet {
            id: subnet.subnet_id?.into(),
            zone: subnet.availability_zone?.into(),
            free_addresses: subnet.available_ip_address_count?.try_into().ok()?,
        })
    };
    Ok(describe_subnets(account, filters).await?.into_iter().filter_map(subnet).collect())
}

pub(crate) async fn describe_groups(
    account: &Account,
    filters: Vec<Filter>,
) -> Result<Vec<types::SecurityGroup>, ApiError> {
    let request = account.ec2.describe_security_groups().set_filters(Some(filters)).max_results(1000);
    let send = |token| request.clone().set_next_token(token).send();
    account.list(ApiAction::DescribeSecurityGroups, Housekeeping, send, |it| (it.security_groups, it.next_token)).await
}

async fn groups(account: &Account, filters: Vec<Filter>) -> Result<Vec<Name>, ApiError> {
    Ok(describe_groups(account, filters).await?.into_iter().filter_map(|it| Some(it.group_id?.into())).collect())
}

/// The public SSM parameter that names a family's recommended image.
pub(crate) fn parameter(family: ImageFamily, version: &str, arm: bool, nvidia: bool) -> Option<String> {
    let arch = if arm { "arm64" } else { "x86_64" };
    match family {
        ImageFamily::AL2023 => {
            let variant = if nvidia { "nvidia" } else { "standard" };
            Some(format!(
                "/aws/service/eks/optimized-ami/{version}/amazon-linux-2023/{arch}/{variant}/recommended/image_id"
            ))
        }
        ImageFamily::Bottlerocket => {
            let variant = if nvidia { "-nvidia" } else { "" };
            Some(format!("/aws/service/bottlerocket/aws-k8s-{version}{variant}/{arch}/latest/image_id"))
        }
        ImageFamily::Custom => None,
    }
}

/// Those of the family's variants that are published. Instance types that need another are not launched.
async fn recommended_images(account: &Account, family: ImageFamily, version: &str) -> Result<Vec<Image>, CloudError> {
    let variants = [false, true].into_iter().cartesian_product([false, true]);
    let variants = variants
        .filter_map(|(arm, nvidia)| Some((parameter(family, version, arm, nvidia)?, arm, nvidia)))
        .collect_vec();
    let Some((usual, ..)) = variants.first() else {
        return Err(CloudError::Refused(format!("spec.aws.images: is needed with the image family {family}")));
    };
    let names = variants.iter().map(|(name, ..)| name.clone()).collect();
    let get = account.ssm.get_parameters().set_names(Some(names)).send();
    let answer = account.call(ApiAction::GetParameters, Housekeeping, get).await.map_err(unanswered)?;
    let image = |(name, arm, nvidia): &(String, bool, bool)| {
        let id = answer.parameters().iter().find(|parameter| parameter.name() == Some(name))?.value()?;
        Some(Image { id: id.into(), architecture: if *arm { "arm64" } else { "amd64" }.into(), nvidia: Some(*nvidia) })
    };
    let images = variants.iter().filter_map(image).collect_vec();
    if images.is_empty() {
        return Err(CloudError::Refused(format!("spec.aws.imageFamily: SSM has no parameter {usual}")));
    }
    Ok(images)
}

async fn pinned_images(account: &Account, pinned: &[ImageId]) -> Result<Vec<Image>, CloudError> {
    let found =
        describe_images(account, pinned.iter().map(|image| &image.id), Housekeeping).await.map_err(unanswered)?;
    let image = |ImageId { id }: &ImageId| {
        let refuse = |why| CloudError::Refused(format!("spec.aws.images: {id} {why}"));
        let image = found.iter().find(|image| image.image_id() == Some(id));
        let image = image.filter(|image| image.state() == Some(&ImageState::Available));
        let image = image.ok_or_else(|| refuse("is not available to this account in this region"))?;
        let architecture = match image.architecture() {
            Some(ArchitectureValues::X8664) => "amd64",
            Some(ArchitectureValues::Arm64) => "arm64",
            _ => return Err(refuse("is for neither amd64 nor arm64")),
        };
        let official = image.name().filter(|name| OFFICIAL_IMAGES.iter().any(|prefix| name.starts_with(prefix)));
        let nvidia = official.map(|name| name.contains("nvidia"));
        Ok(Image { id: id.clone(), architecture: architecture.into(), nvidia })
    };
    pinned.iter().map(image).collect()
}

/// Those of the images `ids` that the account can see.
pub(crate) async fn describe_images(
    account: &Account,
    ids: impl IntoIterator<Item = &Name>,
    priority: Priority,
) -> Result<Vec<types::Image>, ApiError> {
    // A pinned image still launches once its owner has deprecated it.
    let request = account.ec2.describe_images().filters(filter("image-id", ids)).include_deprecated(true);
    let send = |token| request.clone().set_next_token(token).send();
    account.list(ApiAction::DescribeImages, priority, send, |page| (page.images, page.next_token)).await
}
