//! How a pool's nodes start: the kubelet, the image, and the EC2 settings that both versions spell alike.

use itertools::Itertools;
use serde::Deserialize;
use tenon_model::provisioner::{Aws, ImageFamily, ImageId, KubeletSettings, SelectorTerm};
use tenon_model::{Labels, Name};

use super::error::ImportError;
use super::fields::Fields;
use super::volumes;
use crate::InputError;

/// Karpenter's nodes register with this taint, and Karpenter takes it off.
pub(super) const UNREGISTERED_TAINT: &str = "karpenter.sh/unregistered";
/// Why tenon's nodes differ from ones with a higher hop limit.
pub(super) const ONE_HOP: &str = "the hop limit is 1, so pods reach the metadata service only on the host's network";

/// What Karpenter's controller found in the account. It stands in for selectors that tenon cannot evaluate.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct NodeClassStatus {
    pub(super) instance_profile: Option<Name>,
    pub(super) security_groups: Vec<ResolvedResource>,
    amis: Vec<ResolvedResource>,
}

#[derive(Deserialize)]
pub(super) struct ResolvedResource {
    pub(super) id: Name,
    #[serde(default)]
    pub(super) name: String,
}

/// Which images a class selects.
pub(super) enum ImageSelection {
    /// The latest of its family.
    Recommended,
    /// These.
    Listed(Vec<Name>),
    /// These, and those that a search finds by name, tags or release.
    Searched(Vec<Name>),
}

/// Takes a kubelet's settings.
pub(super) fn kubelet(mut fields: Fields) -> Result<KubeletSettings, InputError> {
    fields.fixed("containerRuntime", "containerd", "the images have only containerd");
    let kubelet = KubeletSettings {
        max_pods: fields.take("maxPods")?,
        kube_reserved: fields.take("kubeReserved")?.unwrap_or_default(),
        system_reserved: fields.take("systemReserved")?.unwrap_or_default(),
        eviction_hard: fields.take("evictionHard")?.unwrap_or_default(),
        cluster_dns: fields.take("clusterDNS")?.unwrap_or_default(),
    };
    fields.check_within("spec.kubelet", |probe| probe.kubelet = kubelet.clone())?;
    Ok(kubelet)
}

/// Takes `userData`, and sets the image from Karpenter's name of a family and the `images` that `selector` asks for.
pub(super) fn image(
    fields: &mut Fields,
    family: &str,
    (selector, images): (&str, ImageSelection),
    status: &NodeClassStatus,
    aws: &mut Aws,
) -> Result<(), ImportError> {
    aws.user_data = fields.take("userData")?;
    fields.check("userData", |probe| probe.aws.user_data.clone_from(&aws.user_data))?;
    aws.image_family = match family.to_lowercase().as_str() {
        "al2023" => ImageFamily::AL2023,
        "bottlerocket" => ImageFamily::Bottlerocket,
        "custom" => ImageFamily::Custom,
        "al2" | "ubuntu" => {
            let stand_in = format!("tenon does not launch {family}, so the recommended AL2023 image is used instead");
            fields.lose(if matches!(images, ImageSelection::Recommended) { "amiFamily" } else { selector }, stand_in);
            if aws.user_data.is_some() {
                fields.note("userData", format_args!("was written for {family}; AL2023 has no bootstrap.sh"));
            }
            return Ok(());
        }
        windows if windows.starts_with("windows") => {
            return Err(ImportError::Unsupported(fields.error("amiFamily", "tenon launches no Windows nodes")));
        }
        _ => return Err(fields.error("amiFamily", format_args!("there is no family `{family}`")).into()),
    };
    aws.images = image_ids(fields, selector, images, status).into_iter().unique().map(|id| ImageId { id }).collect();
    fields.check(selector, |probe| probe.aws.images.clone_from(&aws.images))?;
    if aws.image_family == ImageFamily::Custom && aws.images.is_empty() {
        fields.lose("amiFamily", "Custom needs images by ID, so AL2023 is used instead, without the userData");
        (aws.image_family, aws.user_data) = (ImageFamily::AL2023, None);
    }
    if aws.user_data.as_ref().is_some_and(|text| text.contains(UNREGISTERED_TAINT)) {
        fields.note(
            "userData",
            format_args!("remove {UNREGISTERED_TAINT} from it, since only Karpenter removes that taint"),
        );
    }
    Ok(())
}

fn image_ids(fields: &Fields, selector: &str, images: ImageSelection, status: &NodeClassStatus) -> Vec<Name> {
    match images {
        ImageSelection::Recommended => Vec::new(),
        ImageSelection::Listed(ids) => ids,
        ImageSelection::Searched(ids) if status.amis.is_empty() => {
            let outcome =
                if ids.is_empty() { "nodes follow the latest release" } else { "the other terms are left out" };
            fields.lose(selector, format_args!("tenon pins images only by ID, so {outcome}"));
            ids
        }
        ImageSelection::Searched(_) => {
            fields.note(selector, "tenon pins images only by ID, so the images in the status are used");
            // tenon would take an image for Neuron devices to suit every type without a GPU.
            let images = status.amis.iter().sorted_by_key(|image| image.name.contains("neuron"));
            images.map(|image| image.id.clone()).collect()
        }
    }
}

/// What a term selects.
#[derive(Clone, Copy)]
pub(super) enum SelectorTarget {
    Subnets,
    SecurityGroups,
}

impl SelectorTarget {
    /// Checks a term that stood in `field`.
    pub(super) fn check(self, fields: &Fields, field: &str, term: SelectorTerm) -> Result<SelectorTerm, InputError> {
        fields.check(field, |probe| match self {
            Self::Subnets => probe.aws.subnets.push(term.clone()),
            Self::SecurityGroups => probe.aws.security_groups.push(term.clone()),
        })?;
        Ok(term)
    }
}

/// Takes the tags, the volumes and the settings that tenon fixes. The image family is in `aws` already.
pub(super) fn instance(fields: &mut Fields, aws: &mut Aws) -> Result<(), InputError> {
    for (key, value) in fields.take::<Labels>("tags")?.unwrap_or_default() {
        if fields.allows(format_args!("tags.{key}"), |probe| probe.aws.tags.extend([(key.clone(), value.clone())])) {
            aws.tags.insert(key, value);
        }
    }
    volumes::read(fields, aws)?;
    fields.fixed("detailedMonitoring", false, "instances have basic monitoring");
    fields.unsupported("associatePublicIPAddress", "the subnet's own setting decides");
    fields.unsupported("instanceStorePolicy", "pods' ephemeral storage is on EBS, and aws.volumeSize sets its size");
    Ok(())
}

/// Takes the options of the instance metadata service.
pub(super) fn metadata_options(mut options: Fields) {
    options.fixed("httpEndpoint", "enabled", "the metadata service is always on");
    options.fixed("httpProtocolIPv6", "disabled", "the metadata service answers only on IPv4");
    options.fixed("httpPutResponseHopLimit", 1, ONE_HOP);
    options.fixed("httpTokens", "required", "the metadata service always asks for a token");
}
