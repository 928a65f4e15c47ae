//! Faults between the launch of an instance and its node becoming Ready.

use jiff::{SignedDuration, Timestamp};
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use tenon_model::{Name, Taint};

use crate::cluster::Boot;

/// A fault that affects the instances launched while it lasts.
#[derive(Clone, Debug)]
pub(crate) enum BootFault {
    /// They become Ready after `time`, plus up to `jitter`, and register after `register_after` at the latest.
    BootTime { time: SignedDuration, jitter: SignedDuration, register_after: Option<SignedDuration> },
    /// The next `instances` of this Provisioner, or of any, never register.
    NeverRegister { provisioner: Option<Name>, instances: u32 },
    /// Those of this Provisioner, or of any, register with a taint that it does not declare. An agent may remove it.
    Taint { provisioner: Option<Name>, taint: Taint, removed_after: Option<SignedDuration> },
}

/// The boot faults, each with its end time.
#[derive(Debug, Default)]
pub(crate) struct BootFaults(Vec<(BootFault, Timestamp)>);

impl BootFaults {
    pub(crate) fn add(&mut self, fault: BootFault, until: Timestamp) {
        self.0.push((fault, until));
    }

    /// How an instance that `provisioner` launches at `now` boots under these faults. `None` if it never registers.
    pub(crate) fn apply(
        &mut self,
        mut boot: Boot,
        provisioner: &Name,
        now: Timestamp,
        rng: &mut ChaCha8Rng,
    ) -> Option<Boot> {
        let is_affected = |only: &Option<Name>| only.as_ref().is_none_or(|only| only == provisioner);
        for (fault, _) in self.0.iter_mut().filter(|(_, until)| now < *until) {
            match fault {
                BootFault::BootTime { time, jitter, register_after } => {
                    let jitter = SignedDuration::from_millis(rng.random_range(0..=jitter.as_millis() as i64));
                    boot.ready_at = now + (*time + jitter);
                    boot.registers_at = register_after.map(|delay| now + delay);
                }
                BootFault::NeverRegister { provisioner: only, instances } if *instances > 0 && is_affected(only) => {
                    *instances -= 1;
                    return None;
                }
                BootFault::Taint { provisioner: only, taint, removed_after } if is_affected(only) => {
                    boot.node.taints.push(taint.clone());
                    boot.slow_taints.extend(removed_after.map(|delay| (taint.clone(), delay)));
                }
                BootFault::NeverRegister { .. } | BootFault::Taint { .. } => {}
            }
        }
        Some(boot)
    }
}
