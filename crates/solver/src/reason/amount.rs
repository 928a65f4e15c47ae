//! Amounts of a resource as people say them: "191 CPUs" or "7.5 GiB of memory".
//!
//! A request is never rounded down and a capacity is never rounded up. So a request that exceeds a capacity is always
//! printed as the larger of the two.

use std::fmt;

use tenon_model::Resource;

const BYTE_UNITS: [&str; 7] = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/// A rounded amount of one resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ReadableAmount {
    resource: Resource,
    /// The number to print, in thousandths of `unit`.
    thousandths: i128,
    /// The byte unit, if the resource is measured in bytes.
    unit: Option<&'static str>,
}

impl ReadableAmount {
    /// An amount that the user wrote, such as a request or a limit, given in the resource's units.
    ///
    /// It stays exact so that they recognise it, except that bytes are rounded up to two decimals.
    pub(crate) fn rounded_up(resource: &Resource, units: i64) -> Self {
        let (scale, unit) = scale(resource, units);
        let step = if unit.is_some() { 10 } else { 1 };
        let steps = (i128::from(units) * 1000 + scale * step - 1) / (scale * step);
        Self { resource: resource.clone(), thousandths: steps * step, unit }
    }

    /// A capacity, given in the resource's units. It is rounded down to three digits, or to a whole number if larger.
    pub(crate) fn rounded_down(resource: &Resource, units: i64) -> Self {
        let (scale, unit) = scale(resource, units);
        let exact = i128::from(units) * 1000 / scale;
        let step = match exact {
            ..1000 => 1,
            1000..10_000 => 10,
            10_000..100_000 => 100,
            100_000.. => 1000,
        };
        Self { resource: resource.clone(), thousandths: exact - exact % step, unit }
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.thousandths == 0
    }

    /// The amount for a sentence that has named the resource already: "7.5 GiB", and not "7.5 GiB of memory".
    pub(crate) fn short(&self) -> String {
        let decimal = format!("{}.{:03}", self.thousandths / 1000, self.thousandths % 1000);
        let number = decimal.trim_end_matches('0').trim_end_matches('.');
        let plural = if self.thousandths == 1000 { "" } else { "s" };
        match (&self.resource, self.unit) {
            (_, Some(unit)) => format!("{number} {unit}"),
            (Resource::Cpu, _) => format!("{number} CPU{plural}"),
            (Resource::Pods, _) => format!("{number} pod slot{plural}"),
            (Resource::VolumeAttachments, _) => format!("{number} EBS volume attachment{plural}"),
            (other, _) => format!("{number} {other}"),
        }
    }
}

impl fmt::Display for ReadableAmount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.unit {
            Some(_) => write!(f, "{} of {}", self.short(), self.resource),
            None => f.write_str(&self.short()),
        }
    }
}

/// How many of the resource's units make one printed unit, and that unit's name if it is one of bytes.
fn scale(resource: &Resource, units: i64) -> (i128, Option<&'static str>) {
    if matches!(resource, Resource::Memory | Resource::EphemeralStorage) || resource.is_huge_pages() {
        let power = units.max(1).ilog(1024);
        (1024_i128.pow(power), Some(BYTE_UNITS[power as usize]))
    } else {
        (if *resource == Resource::Cpu { 1000 } else { 1 }, None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_read_as_people_say_them() {
        for (name, quantity, request, capacity) in [
            ("cpu", "191450m", "191.45 CPUs", "191 CPUs"),
            ("cpu", "1", "1 CPU", "1 CPU"),
            ("cpu", "125m", "0.125 CPUs", "0.125 CPUs"),
            ("cpu", "2000", "2000 CPUs", "2000 CPUs"),
            ("memory", "7680Mi", "7.5 GiB of memory", "7.5 GiB"),
            ("memory", "6903Mi", "6.75 GiB of memory", "6.74 GiB"),
            ("memory", "512Mi", "512 MiB of memory", "512 MiB"),
            ("memory", "9223372036854775807", "8 EiB of memory", "7.99 EiB"),
            ("hugepages-2Mi", "0", "0 bytes of hugepages-2Mi", "0 bytes"),
            ("pods", "1", "1 pod slot", "1 pod slot"),
            ("attachable-volumes-aws-ebs", "30", "30 EBS volume attachments", "30 EBS volume attachments"),
            ("nvidia.com/gpu", "8", "8 nvidia.com/gpu", "8 nvidia.com/gpu"),
        ] {
            let resource = Resource::named(name);
            let units = resource.units(quantity.parse().unwrap());
            assert_eq!(ReadableAmount::rounded_up(&resource, units).to_string(), request);
            assert_eq!(ReadableAmount::rounded_down(&resource, units).short(), capacity);
        }
    }

    #[test]
    fn a_request_just_above_a_capacity_is_printed_as_larger() {
        let value = |amount: ReadableAmount, units| amount.thousandths * scale(&amount.resource, units).0;
        let near_powers = (1..63).flat_map(|power| [-1, 0, 1].map(|offset| (1_i64 << power) + offset));
        for capacity in near_powers.chain([0, 999, 1000, 191_450]) {
            for resource in [Resource::Cpu, Resource::Memory, Resource::Pods] {
                let request = value(ReadableAmount::rounded_up(&resource, capacity + 1), capacity + 1);
                assert!(request > value(ReadableAmount::rounded_down(&resource, capacity), capacity), "{capacity}");
            }
        }
    }
}
