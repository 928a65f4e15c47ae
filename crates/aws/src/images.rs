//! The images that a Provisioner's settings come to.

use std::cmp::Reverse;

use aws_sdk_ec2::types::{self, ArchitectureValues, Filter, ImageState};
use futures::future::try_join_all;
use itertools::Itertools;
use tenon_aws_calls::Priority::Housekeeping;
use tenon_aws_calls::{ApiAction, ApiError, Priority};
use tenon_engine::CloudError;
use tenon_model::Name;
use tenon_model::provisioner::{Aws, Image, ImageFamily, ImageTerm};

use crate::Account;
use crate::api::{filter, tag_filters, unanswered};

/// How the names of AWS's own node images start. They say which drivers an image has.
const OFFICIAL_IMAGES: [&str; 2] = ["amazon-eks-node-", "bottlerocket-aws-k8s-"];
/// Anyone may publish an image under any name, so a search by name trusts only these unless it names an owner.
const TRUSTED_OWNERS: [&str; 2] = ["self", "amazon"];
/// The architecture and the drivers of each image that a release may have.
const VARIANTS: [(&str, &str); 5] =
    [("x86_64", "standard"), ("x86_64", "nvidia"), ("arm64", "standard"), ("arm64", "nvidia"), ("x86_64", "neuron")];

/// The images of `settings` for this version of Kubernetes, the preferred first.
pub(crate) async fn resolve(account: &Account, version: &str, settings: &Aws) -> Result<Vec<Image>, CloudError> {
    if settings.images.is_empty() {
        return of_release(account, "imageFamily", settings.image_family, version, ImageTerm::LATEST).await;
    }
    let of_term = async |term: &ImageTerm| match term {
        ImageTerm { id: Some(id), .. } => Ok(vec![by_id(account, id).await?]),
        ImageTerm { release: Some(release), family, .. } => {
            of_release(account, "images", family.unwrap_or(settings.image_family), version, release).await
        }
        ImageTerm { ssm_parameter: Some(name), .. } => {
            let id = parameters(account, vec![name.to_string()]).await?.pop().flatten();
            Ok(vec![by_id(account, &id.ok_or_else(|| refused(format_args!("SSM has no parameter {name}")))?).await?])
        }
        _ => search(account, term).await,
    };
    Ok(try_join_all(settings.images.iter().map(&of_term)).await?.concat())
}

fn refused(why: impl std::fmt::Display) -> CloudError {
    CloudError::Refused(format!("spec.aws.images: {why}"))
}

/// The public SSM parameter that names a family's plain image for amd64.
pub(crate) fn usual_parameter(family: ImageFamily, version: &str) -> Option<String> {
    parameter(family, version, ImageTerm::LATEST, VARIANTS[0])
}

/// The public SSM parameter that names one image of a release.
fn parameter(family: ImageFamily, version: &str, release: &str, (arch, drivers): (&str, &str)) -> Option<String> {
    match (family, drivers) {
        (ImageFamily::AL2023, _) => {
            let image = match release {
                ImageTerm::LATEST => "recommended".into(),
                _ => format!("amazon-eks-node-al2023-{arch}-{drivers}-{version}-{release}"),
            };
            Some(format!(
                "/aws/service/eks/optimized-ami/{version}/amazon-linux-2023/{arch}/{drivers}/{image}/image_id"
            ))
        }
        // Bottlerocket's standard image has Neuron's driver.
        (ImageFamily::Bottlerocket, "neuron") | (ImageFamily::Custom, _) => None,
        (ImageFamily::Bottlerocket, _) => {
            let (variant, release) =
                (if drivers == "nvidia" { "-nvidia" } else { "" }, release.trim_start_matches('v'));
            Some(format!("/aws/service/bottlerocket/aws-k8s-{version}{variant}/{arch}/{release}/image_id"))
        }
    }
}

/// The value of each of the SSM parameters `names`, if it exists.
async fn parameters(account: &Account, names: Vec<String>) -> Result<Vec<Option<Name>>, CloudError> {
    let get = account.ssm.get_parameters().set_names(Some(names.clone())).send();
    let answer = account.call(ApiAction::GetParameters, Housekeeping, get).await.map_err(unanswered)?;
    let value =
        |name: &str| answer.parameters().iter().find(|it| it.name() == Some(name) || it.arn() == Some(name))?.value();
    Ok(names.iter().map(|name| value(name).map(Name::from)).collect())
}

/// Those of a release's variants that are published. Instance types that need another are not launched.
async fn of_release(
    account: &Account,
    field: &str,
    family: ImageFamily,
    version: &str,
    release: &str,
) -> Result<Vec<Image>, CloudError> {
    let (variants, names): (Vec<_>, Vec<_>) =
        VARIANTS.into_iter().filter_map(|it| Some((it, parameter(family, version, release, it)?))).unzip();
    let usual =
        names.first().cloned().ok_or_else(|| refused(format_args!("is needed with the image family {family}")))?;
    let image = |((arch, drivers), id): ((&str, &str), Option<Name>)| {
        let architecture = if arch == "arm64" { "arm64" } else { "amd64" }.into();
        Some(Image { id: id?, architecture, nvidia: Some(drivers == "nvidia"), neuron: drivers == "neuron" })
    };
    let images = variants.into_iter().zip(parameters(account, names).await?).filter_map(image).collect_vec();
    if images.is_empty() {
        return Err(CloudError::Refused(format!("spec.aws.{field}: SSM has no parameter {usual}")));
    }
    Ok(images)
}

async fn by_id(account: &Account, id: &Name) -> Result<Image, CloudError> {
    let found = describe(account, id, Housekeeping).await.map_err(unanswered)?;
    let found = found.filter(|image| image.state() == Some(&ImageState::Available));
    let found = found.ok_or_else(|| refused(format_args!("{id} is not available to this account in this region")))?;
    image(&found).ok_or_else(|| refused(format_args!("{id} is for neither amd64 nor arm64")))
}

/// The newest image of each kind that has the term's name and tags.
async fn search(account: &Account, term: &ImageTerm) -> Result<Vec<Image>, CloudError> {
    let filters = term.name.iter().map(|name| filter("name", [name])).chain(tag_filters(&term.tags));
    let trusted = term.name.as_ref().map(|_| TRUSTED_OWNERS.map(String::from).into());
    let owners = term.owner.as_ref().map(|owner| vec![owner.to_string()]).or(trusted);
    let found = list(account, filters.chain([filter("state", ["available"])]).collect(), owners, Housekeeping).await;
    let mut found = found.map_err(unanswered)?;
    found.sort_by_cached_key(|it| {
        (it.deprecation_time().is_some_and(is_past), Reverse((it.creation_date.clone(), it.image_id.clone())))
    });
    let images =
        found.iter().filter_map(image).unique_by(|it| (it.architecture.clone(), it.nvidia, it.neuron)).collect_vec();
    if images.is_empty() { Err(refused(format_args!("none matches {}", serde_json::json!(term)))) } else { Ok(images) }
}

fn is_past(time: &str) -> bool {
    time.parse().is_ok_and(|time: jiff::Timestamp| time < jiff::Timestamp::now())
}

fn image(found: &types::Image) -> Option<Image> {
    let architecture = match found.architecture()? {
        ArchitectureValues::X8664 => "amd64",
        ArchitectureValues::Arm64 => "arm64",
        _ => return None,
    };
    let official = found.name().filter(|name| OFFICIAL_IMAGES.iter().any(|prefix| name.starts_with(prefix)));
    Some(Image {
        id: found.image_id()?.into(),
        architecture: architecture.into(),
        nvidia: official.map(|name| name.contains("nvidia")),
        neuron: official.is_some_and(|name| name.contains("neuron")),
    })
}

/// The image `id`, if the account can see it.
pub(crate) async fn describe(
    account: &Account,
    id: &Name,
    priority: Priority,
) -> Result<Option<types::Image>, ApiError> {
    Ok(list(account, vec![filter("image-id", [id])], None, priority).await?.pop())
}

async fn list(
    account: &Account,
    filters: Vec<Filter>,
    owners: Option<Vec<String>>,
    priority: Priority,
) -> Result<Vec<types::Image>, ApiError> {
    // An image still launches once its owner has deprecated it.
    let request = account.ec2.describe_images().set_filters(Some(filters)).set_owners(owners).include_deprecated(true);
    let send = |token| request.clone().set_next_token(token).send();
    account.list(ApiAction::DescribeImages, priority, send, |page| (page.images, page.next_token)).await
}
