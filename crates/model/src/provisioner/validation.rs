//! What a Provisioner's types cannot say about it.

use std::collections::BTreeMap;
use std::fmt::Display;

use croner::Cron;
use jiff::{SignedDuration, Timestamp};

use super::{
    Aws, ImageFamily, KubeletSettings, Limits, NodeBudget, Provisioner, ProvisionerSpec, SelectorTerm, VolumeType,
};
use crate::{Name, Operator, Period, Quantity, Requirement, Resource, Taint, label};

/// Each combination of the values of a Provisioner's own labels multiplies the offerings that a plan weighs.
const MAX_LABEL_COMBINATIONS: usize = 64;

/// What is wrong with one field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct FieldError {
    /// Its path from the top of the object, such as `spec.taints[0].key`.
    pub field: String,
    /// What is wrong with it.
    pub message: String,
}

type Checked = Result<(), FieldError>;

/// Fails with `message` about `field`, unless `holds`.
fn require(holds: bool, field: impl Display, message: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(FieldError { field: field.to_string(), message: message.to_string() }) }
}

impl Provisioner {
    /// Checks a Provisioner's name, which its nodes carry as a label and its Machines' names start with.
    pub fn validate_name(name: &str) -> Checked {
        let message = "must be at most 63 lower-case letters, digits, '-' and '.', with a letter or digit at each end";
        require(name.len() <= 63 && is_domain(name), "metadata.name", message)
    }
}

impl Requirement {
    /// Checks that it has as many values as its operator takes.
    pub fn check_arity(&self) -> Result<(), String> {
        let (holds, wanted) = match self.operator {
            Operator::In | Operator::NotIn => (!self.values.is_empty(), "at least one value"),
            Operator::Exists | Operator::DoesNotExist => (self.values.is_empty(), "no values"),
            Operator::Gt | Operator::Lt => (self.values.len() == 1, "exactly one value"),
        };
        if holds { Ok(()) } else { Err(format!("{} takes {wanted}", self.operator)) }
    }
}

impl ProvisionerSpec {
    /// Finds the first field that is well-formed and still cannot work.
    pub fn validate(&self) -> Checked {
        for (key, value) in &self.labels {
            let field = format!("spec.labels.{key}");
            check_key(&field, key)?;
            require(!label::is_derived(key), &field, "follows from the instance; choose it under requirements")?;
            require(!is_ours(key), &field, "is reserved")?;
            check_value(&field, value)?;
        }
        for (index, requirement) in self.requirements.iter().enumerate() {
            self.check_requirement(&format!("spec.requirements[{index}]"), requirement)?;
        }
        let combinations = self.open_labels().fold(1_usize, |all, open| all.saturating_mul(open.values.len()));
        let message =
            format_args!("labels of your own combine in {combinations} ways; the most is {MAX_LABEL_COMBINATIONS}");
        require(combinations <= MAX_LABEL_COMBINATIONS, "spec.requirements", message)?;
        self.check_taints()?;
        self.check_resources()?;
        self.kubelet.validate()?;
        let timeout = self.registration_timeout.0;
        require(timeout.is_positive(), "spec.registrationTimeout", "must be longer than 0s")?;
        for (index, discount) in self.pricing.discounts.iter().enumerate() {
            require(
                discount.percent < 100,
                format_args!("spec.pricing.discounts[{index}].percent"),
                "must be below 100",
            )?;
        }
        for (index, spare) in self.spare_room.iter().enumerate() {
            let message = format!("must be at most {}", super::SpareRoom::MAX_PODS);
            require(spare.pods <= super::SpareRoom::MAX_PODS, format_args!("spec.spareRoom[{index}].pods"), message)?;
        }
        let max_age = self.disruption.max_age.0;
        require(
            max_age.is_none_or(|age| age.is_positive()),
            "spec.disruption.maxAge",
            "must be longer than 0s, or Never",
        )?;
        for (index, budget) in self.disruption.budgets.iter().enumerate() {
            budget.validate(&format!("spec.disruption.budgets[{index}]"))?;
        }
        self.aws.validate()
    }

    fn check_requirement(&self, field: &str, requirement: &Requirement) -> Checked {
        let Requirement { key, operator, values } = requirement;
        let (key_field, values_field) = (format!("{field}.key"), format!("{field}.values"));
        check_key(&key_field, key)?;
        require(key != label::HOSTNAME, &key_field, "a node's name is not known before it starts")?;
        if key.starts_with("karpenter.k8s.aws/") {
            let is_known = key.strip_prefix(label::INSTANCE_PREFIX).is_some_and(|rest| label::HARDWARE.contains(&rest));
            let message =
                format_args!("no node has {key}; after {} come {}", label::INSTANCE_PREFIX, label::HARDWARE.join(", "));
            require(is_known, &key_field, message)?;
        }
        require(label::is_derived(key) || !is_ours(key), &key_field, format_args!("no node has {key}"))?;

        requirement.check_arity().or_else(|message| require(false, &values_field, message))?;
        for (index, value) in values.iter().enumerate() {
            let field = format!("{values_field}[{index}]");
            check_value(&field, value)?;
            let compares = matches!(operator, Operator::Gt | Operator::Lt);
            require(
                !compares || value.parse::<i64>().is_ok(),
                &field,
                format_args!("{value:?} is not a whole number"),
            )?;
            let choices: &[&str] = match label::canonical(key) {
                label::CAPACITY_TYPE => &["spot", "on-demand"],
                label::ARCH => &["amd64", "arm64"],
                label::OS => &["linux"],
                _ => continue,
            };
            let exists = *operator != Operator::In || choices.contains(&value.as_str());
            require(exists, &field, format_args!("a node is {}, never {value:?}", choices.join(" or ")))?;
        }
        if !label::is_derived(key) && !self.open_labels().any(|open| open.key == *key) {
            let message = format_args!("no node can meet it: give {key} a value under labels, or list values with In");
            require(requirement.matches(&self.labels), field, message)?;
        }
        Ok(())
    }

    fn check_taints(&self) -> Checked {
        let mut seen = Vec::new();
        for (list, taints) in [("taints", &self.taints), ("startupTaints", &self.startup_taints)] {
            for (index, Taint { key, value, effect }) in taints.iter().enumerate() {
                let field = format!("spec.{list}[{index}]");
                check_key(&format!("{field}.key"), key)?;
                require(!key.starts_with("tenon.sh/"), format_args!("{field}.key"), "is reserved")?;
                check_value(&format!("{field}.value"), value)?;
                require(!seen.contains(&(key, effect)), &field, "an earlier taint has the same key and effect")?;
                seen.push((key, effect));
            }
        }
        Ok(())
    }

    fn check_resources(&self) -> Checked {
        for (name, &amount) in &self.limits.0 {
            let field = format!("spec.limits.{name}");
            let is_counted = ["cpu", "memory", Limits::NODES].contains(&name.as_str()) || is_extended(name);
            require(is_counted, &field, "a limit is on nodes, cpu, memory, or a resource such as nvidia.com/gpu")?;
            require(
                name != Limits::NODES || Quantity::whole(amount.to_whole()) == amount,
                &field,
                "must be a whole number",
            )?;
        }
        for (resource, _) in self.resources.iter() {
            let holds = matches!(&resource, Resource::Extended(name) if is_extended(name));
            let message = "must be huge pages such as hugepages-2Mi, or have a domain as example.com/device has";
            require(holds, format_args!("spec.resources.{resource}"), message)?;
        }
        Ok(())
    }
}

impl KubeletSettings {
    /// What `kubeReserved` and `systemReserved` can name.
    pub const RESERVABLE: [&str; 4] = ["cpu", "memory", "ephemeral-storage", "pid"];
    /// What `evictionHard` can name.
    pub const SIGNALS: [&str; 6] = [
        "memory.available",
        "nodefs.available",
        "nodefs.inodesFree",
        "imagefs.available",
        "imagefs.inodesFree",
        "pid.available",
    ];

    fn validate(&self) -> Checked {
        fn check_keys<T>(field: &str, map: &BTreeMap<Name, T>, known: &[&str]) -> Checked {
            map.keys().try_for_each(|key| {
                let message = format_args!("is none of {}", known.join(", "));
                require(known.contains(&key.as_str()), format_args!("spec.kubelet.{field}.{key}"), message)
            })
        }
        require(self.max_pods != Some(0), "spec.kubelet.maxPods", "must be at least 1")?;
        check_keys("kubeReserved", &self.kube_reserved, &Self::RESERVABLE)?;
        check_keys("systemReserved", &self.system_reserved, &Self::RESERVABLE)?;
        check_keys("evictionHard", &self.eviction_hard, &Self::SIGNALS)
    }
}

impl NodeBudget {
    fn validate(&self, field: &str) -> Checked {
        let invalid = |name: &str, message: String| FieldError { field: format!("{field}.{name}"), message };
        let zone = self.zone().map_err(|error| invalid("timeZone", error.to_string()))?;
        let Some(schedule) = &self.schedule else {
            let is_plain = self.duration.is_none() && self.time_zone.is_none();
            return require(is_plain, format_args!("{field}.schedule"), "is needed with duration or timeZone");
        };
        let cron: Cron = schedule
            .parse()
            .map_err(|error| invalid("schedule", format!("{schedule:?} is no cron expression: {error}")))?;
        let ever = cron.find_next_occurrence(&Timestamp::UNIX_EPOCH.to_zoned_datetime(zone), true).is_ok();
        require(ever, format_args!("{field}.schedule"), format_args!("{schedule:?} never comes"))?;
        let lasts = self.duration > Some(Period(SignedDuration::ZERO));
        require(lasts, format_args!("{field}.duration"), "is needed with a schedule, and must be longer than 0s")
    }
}

impl Aws {
    /// How many tags a user may add. EC2 allows 50, and the rest are kept for tenon's own.
    pub const MAX_TAGS: usize = 40;

    fn validate(&self) -> Checked {
        let profile = self.instance_profile.as_ref();
        require(profile.is_none_or(|name| !name.is_empty()), "spec.aws.instanceProfile", "is empty")?;
        let has_images = self.image_family != ImageFamily::Custom || !self.images.is_empty();
        require(has_images, "spec.aws.images", "is needed with the image family Custom")?;
        for (index, image) in self.images.iter().enumerate() {
            check_id(&format!("spec.aws.images[{index}].id"), &image.id, "ami-")?;
        }
        for (list, terms, prefix) in
            [("subnets", &self.subnets, "subnet-"), ("securityGroups", &self.security_groups, "sg-")]
        {
            for (index, SelectorTerm { id, tags }) in terms.iter().enumerate() {
                let field = format!("spec.aws.{list}[{index}]");
                require(id.is_some() == tags.is_empty(), &field, "needs either id or tags")?;
                id.iter().try_for_each(|id| check_id(&format!("{field}.id"), id, prefix))?;
            }
        }
        check_volume_size("spec.aws.volumeSize", self.volume_size)?;
        self.check_block_devices()?;
        let bytes = self.user_data.as_ref().map_or(0, String::len);
        require(
            bytes <= 16 << 10,
            "spec.aws.userData",
            format_args!("has {bytes} bytes; EC2 takes 16 KiB with tenon's own"),
        )?;
        self.check_tags()
    }

    fn check_block_devices(&self) -> Checked {
        for (index, device) in self.block_devices.iter().enumerate() {
            let field = |name| format!("spec.aws.blockDevices[{index}].{name}");
            require(!device.device_name.is_empty(), field("deviceName"), "is empty")?;
            let is_first = self.block_devices[..index].iter().all(|other| other.device_name != device.device_name);
            require(is_first, field("deviceName"), "is given twice")?;
            check_volume_size(&field("volumeSize"), device.volume_size)?;
            let kind = device.volume_type;
            match kind {
                VolumeType::Gp3 => {}
                VolumeType::Io1 | VolumeType::Io2 => {
                    require(device.iops.is_some(), field("iops"), format_args!("is needed for {kind}"))?;
                }
                _ => require(device.iops.is_none(), field("iops"), format_args!("cannot be set for {kind}"))?,
            }
            require(device.throughput.is_none() || kind == VolumeType::Gp3, field("throughput"), "is for gp3 alone")?;
        }
        Ok(())
    }

    fn check_tags(&self) -> Checked {
        require(
            self.tags.len() <= Self::MAX_TAGS,
            "spec.aws.tags",
            format_args!("has more than {} tags", Self::MAX_TAGS),
        )?;
        for (key, value) in &self.tags {
            let field = format!("spec.aws.tags.{key}");
            let is_reserved = label::RESERVED_TAG_PREFIXES.iter().any(|prefix| key.to_lowercase().starts_with(prefix));
            require(!is_reserved, &field, "is reserved: AWS, tenon or Karpenter tells its own instances by it")?;
            require((1..=128).contains(&key.chars().count()), &field, "a key has from 1 to 128 characters")?;
            require(value.chars().count() <= 256, &field, "a value has at most 256 characters")?;
        }
        Ok(())
    }
}

fn check_id(field: &str, id: &str, prefix: &str) -> Checked {
    let holds = id.strip_prefix(prefix).is_some_and(|rest| !rest.is_empty());
    require(holds, field, format_args!("{id:?} is no ID such as {prefix}0123456789abcdef0"))
}

fn check_volume_size(field: &str, size: Quantity) -> Checked {
    let holds = (1 << 30..=64 << 40).contains(&size.to_whole());
    require(holds, field, format_args!("{size} bytes is not between 1Gi and 64Ti; write a size such as 100Gi"))
}

fn check_key(field: &str, key: &str) -> Checked {
    require(is_key(key), field, format_args!("{key:?} is not a key such as team or example.com/team"))
}

fn check_value(field: &str, value: &str) -> Checked {
    let message = "is not at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";
    require(value.is_empty() || is_word(value), field, format_args!("{value:?} {message}"))
}

/// Whether only tenon may give a node the label `key`.
fn is_ours(key: &str) -> bool {
    ["tenon.sh/", "karpenter.sh/", "karpenter.k8s.aws/"].iter().any(|domain| key.starts_with(domain))
}

fn is_extended(name: &str) -> bool {
    let is_huge_pages = name.strip_prefix("hugepages-").is_some_and(|size| size.parse::<Quantity>().is_ok());
    is_huge_pages || (name.contains('/') && is_key(name))
}

fn is_key(key: &str) -> bool {
    key.split_once('/').map_or_else(|| is_word(key), |(domain, name)| is_domain(domain) && is_word(name))
}

fn is_word(text: &str) -> bool {
    text.len() <= 63 && is_made_of(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

fn is_domain(text: &str) -> bool {
    text.len() <= 253
        && text.split('.').all(|part| is_made_of(part, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-"))
}

/// Whether `text` has a `plain` character at each end, and only those and `inner` ones between.
fn is_made_of(text: &str, plain: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(plain) && text.ends_with(plain) && text.chars().all(|c| plain(c) || inner.contains(c))
}
