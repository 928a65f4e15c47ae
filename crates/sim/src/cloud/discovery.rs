//! Subnets, their addresses, and images.

use std::collections::{BTreeSet, VecDeque};
use std::net::Ipv4Addr;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_model::provisioner::{Aws, Image, ImageFamily, Resolved, Subnet};
use tenon_model::{Catalog, Name};

use super::trouble::admits;
use super::{Region, Trouble};

/// A /16, less the five addresses that AWS keeps.
const SUBNET_SIZE: u32 = 65_531;
/// How long an address usually stays unused after its instance has ended.
const ADDRESS_REST: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug)]
pub(super) struct SimSubnet {
    pub(super) id: Name,
    pub(super) zone: Name,
    /// The lowest address that has never been given out.
    fresh: u32,
    used: u32,
    released: VecDeque<(Timestamp, Ipv4Addr)>,
}

impl SimSubnet {
    pub(super) fn for_each_zone(catalog: &Catalog) -> Vec<Self> {
        let listings = catalog.instance_types.iter().flat_map(|instance_type| &instance_type.offerings);
        let zones: BTreeSet<_> = listings.map(|listing| &listing.zone).collect();
        let subnet = |(index, zone): (u32, &Name)| Self {
            id: format!("subnet-{:017x}", index + 1).into(),
            zone: zone.clone(),
            fresh: Ipv4Addr::new(10, 0, 0, 4).to_bits() + (index << 16),
            used: 0,
            released: VecDeque::new(),
        };
        (0..).zip(zones).map(subnet).collect()
    }
}

impl Region {
    /// The one security group.
    pub const SECURITY_GROUP: &str = "sg-00000000000000001";

    /// The subnets, one in each zone.
    pub fn subnets(&self) -> Vec<Subnet> {
        let shown = |subnet: &SimSubnet| Subnet {
            id: subnet.id.clone(),
            zone: subnet.zone.clone(),
            free_addresses: self.free_addresses(subnet),
        };
        if self.suffers(|trouble| *trouble == Trouble::NoSubnets) {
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
        };
        [false, true].into_iter().cartesian_product([false, true]).map(image).collect()
    }

    /// What a Provisioner's settings come to.
    ///
    /// Manifests that were written for a real account should run here, so tags and unknown subnet IDs match everything,
    /// and a pinned image suits both architectures.
    pub(super) fn resolve(&self, settings: &Aws) -> Resolved {
        let mut subnets = self.subnets();
        let named = |subnet: &Subnet| settings.subnets.iter().any(|term| term.id.as_ref() == Some(&subnet.id));
        if subnets.iter().any(named) {
            subnets.retain(named);
        }
        let mut groups: BTreeSet<_> = settings.security_groups.iter().filter_map(|term| term.id.clone()).collect();
        if groups.is_empty() {
            groups.insert(Self::SECURITY_GROUP.into());
        }
        let pinned = settings.images.iter().cartesian_product(["amd64", "arm64"]);
        let mut images = pinned
            .map(|(image, architecture)| Image {
                id: image.id.clone(),
                architecture: architecture.into(),
                nvidia: None,
            })
            .collect_vec();
        if images.is_empty() {
            images = self.recommended_images(settings.image_family);
        }
        Resolved { subnets, security_groups: groups.into_iter().collect(), images }
    }

    pub(super) fn free_addresses(&self, subnet: &SimSubnet) -> u32 {
        let size = self.trouble(|trouble| match trouble {
            Trouble::SmallSubnet { zone, addresses } if admits(zone, &subnet.zone) => Some(*addresses),
            _ => None,
        });
        size.unwrap_or(SUBNET_SIZE).saturating_sub(subnet.used)
    }

    pub(super) fn take_address(&mut self, subnet: &Name) -> Option<Ipv4Addr> {
        let eager = self.suffers(|trouble| *trouble == Trouble::ReusedAddresses);
        let subnet = self.subnets.iter_mut().find(|own| own.id == *subnet)?;
        subnet.used += 1;
        let reused = if eager {
            subnet.released.pop_back()
        } else {
            subnet.released.pop_front_if(|(since, _)| *since + ADDRESS_REST <= self.now)
        };
        Some(reused.map_or_else(
            || {
                subnet.fresh += 1;
                Ipv4Addr::from_bits(subnet.fresh - 1)
            },
            |(_, address)| address,
        ))
    }

    pub(super) fn release_address(&mut self, subnet: &Name, address: Ipv4Addr) {
        if let Some(subnet) = self.subnets.iter_mut().find(|own| own.id == *subnet) {
            subnet.used -= 1;
            subnet.released.push_back((self.now, address));
        }
    }
}
