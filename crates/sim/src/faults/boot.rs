//! Faults between the launch of an instance and its node becoming Ready.

use jiff::{SignedDuration, Timestamp};
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use tenon_model::{Name, Taint};

use crate::cluster::Boot;

/// A fault that affects the instances launched while it lasts.
#[derive(Clone, Debug)]
pub(crate) enum BootFault {
    /// They become Ready after `time`, plus up to `jitter`.
    BootTime { time: SignedDuration, jitter: SignedDuration },
    /// The next `instances` of this Provisioner, or of any, never register.
    NeverRegister { provisioner: Option<Name>, instances: u32 },
    /// They register with a taint that is not in the Provisioner.
    Taint(Taint),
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
        for (fault, _) in self.0.iter_mut().filter(|(_, until)| now < *until) {
            match fault {
                BootFault::BootTime { time, jitter } => {
                    let jitter = SignedDuration::from_millis(rng.random_range(0..=jitter.as_millis() as i64));
                    boot.ready_at = now + (*time + jitter);
                }
                BootFault::NeverRegister { provisioner: only, instances }
                    if *instances > 0 && only.as_ref().is_none_or(|only| only == provisioner) =>
                {
                    *instances -= 1;
                    return None;
                }
                BootFault::NeverRegister { .. } => {}
                BootFault::Taint(taint) => boot.node.taints.push(taint.clone()),
            }
        }
        Some(boot)
    }
}
