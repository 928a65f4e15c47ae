//! Burstable instance types, whose list price pays for only a part of their CPUs.

use crate::{InstanceType, Price};

/// What a burstable type with unlimited credits is charged for the CPU that it uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuCredits {
    /// The millicores that the list price pays for.
    pub baseline: i64,
    /// The price of each further vCPU.
    surplus_price: Price,
}

impl CpuCredits {
    /// What the surplus credits cost while `millicores` are in use.
    pub fn surplus(self, millicores: i64) -> Price {
        Price::from_nanos((self.surplus_price.nanos() / 1000).saturating_mul((millicores - self.baseline).max(0)))
    }
}

impl InstanceType {
    /// Whether it is of a T family.
    pub fn is_burstable(&self) -> bool {
        matches!(self.name.as_bytes(), [b't', generation, ..] if generation.is_ascii_digit())
    }

    /// Its baseline and its charge for Linux, from the EC2 User Guide. T1 has no credits.
    pub fn cpu_credits(&self) -> Option<CpuCredits> {
        let (family, size) = self.is_burstable().then(|| self.name.split_once('.'))??;
        let per_vcpu = match (family, size) {
            ("t1", _) => return None,
            (_, "nano") => 50,
            (_, "micro") => 100,
            (_, "small" | "medium") => 200,
            (_, "large") => 300,
            ("t2", "xlarge") => 225,
            ("t2", _) => 170,
            _ => 400,
        };
        let surplus_price = Price::from_nanos(if self.is_arm() { 40_000_000 } else { 50_000_000 });
        Some(CpuCredits { baseline: per_vcpu * i64::from(self.vcpus), surplus_price })
    }
}

#[cfg(test)]
mod tests {
    use crate::fixture::instance_type;

    #[test]
    fn a_busy_burstable_instance_costs_nearly_twice_its_list_price() {
        let credits = instance_type("t3a.large", 2, 8, 0.0752).cpu_credits().unwrap();
        assert_eq!([600, 2000].map(|millicores| credits.surplus(millicores).nanos()), [0, 70_000_000]);
        assert_eq!(instance_type("trn1.2xlarge", 8, 32, 1.34).cpu_credits(), None);
    }
}
