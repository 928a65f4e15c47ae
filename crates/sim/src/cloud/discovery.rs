//! The calls that look up subnets, security groups and images.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use itertools::Itertools;
use tenon_model::provisioner::{Aws, Image, ImageFamily, ImageTerm, Resolved, Subnet};

use super::fault::CloudFault;
use super::region::Region;
use super::subnet::SimSubnet;

impl Region {
    /// The one security group.
    pub const SECURITY_GROUP: &str = "sg-00000000000000001";

    /// The subnets, one in each zone.
    pub fn subnets(&self) -> Vec<Subnet> {
        let shown = |subnet: &SimSubnet| Subnet {
            id: subnet.id.clone(),
            zone: subnet.zone.clone(),
            free_addresses: subnet.free_addresses(&self.faults),
        };
        if self.faults.any(|fault| *fault == CloudFault::NoSubnets) {
            return Vec::new();
        }
        self.subnets.iter().map(shown).collect()
    }

    /// A family's recommended images, for each architecture with and without NVIDIA's driver.
    pub fn recommended_images(&self, family: ImageFamily) -> Vec<Image> {
        let image = |(arm, nvidia): (bool, bool)| Image {
            id: format!("ami-{:014x}{}{}{}", self.image_release, family as u8, u8::from(nvidia), u8::from(arm)).into(),
            architecture: if arm { "arm64" } else { "amd64" }.into(),
            nvidia: Some(nvidia),
            neuron: false,
        };
        [false, true].into_iter().cartesian_product([false, true]).map(image).collect()
    }

    /// The subnets, security groups and images that a Provisioner's settings select.
    ///
    /// Manifests that were written for a real account should run here, so tags and unknown subnet IDs match everything,
    /// and a pinned image suits both architectures.
    pub(super) fn resolve(&self, settings: &Aws) -> Resolved {
        let mut groups: BTreeSet<_> = settings.security_groups.iter().filter_map(|term| term.id.clone()).collect();
        if groups.is_empty() {
            groups.insert(Self::SECURITY_GROUP.into());
        }
        let of_term = |term: &ImageTerm| {
            if term.release.as_deref() == Some(ImageTerm::LATEST) {
                return self.recommended_images(term.family.unwrap_or(settings.image_family));
            }
            let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(format!("{term:?}"));
            let id = term.id.clone().unwrap_or_else(|| format!("ami-{digest:017x}").into());
            ["amd64", "arm64"]
                .map(|it| Image { id: id.clone(), architecture: it.into(), nvidia: None, neuron: false })
                .into()
        };
        let mut images = settings.images.iter().flat_map(of_term).collect_vec();
        if images.is_empty() {
            images = self.recommended_images(settings.image_family);
        }
        let (subnets, security_groups) = (self.selected_subnets(settings), groups.into_iter().collect());
        Resolved {
            subnets,
            security_groups,
            images,
            instance_profiles: Vec::from_iter(settings.role.clone()),
            ..Resolved::default()
        }
    }

    pub(super) fn selected_subnets(&self, settings: &Aws) -> Vec<Subnet> {
        let mut subnets = self.subnets();
        let named = |subnet: &Subnet| settings.subnets.iter().any(|term| term.id.as_ref() == Some(&subnet.id));
        if subnets.iter().any(named) {
            subnets.retain(named);
        }
        subnets
    }
}
