//! Faults of the cloud, the API server and the daemon that end within minutes.

use itertools::Itertools;
use rand::prelude::*;
use serde_json::json;
use strum::IntoEnumIterator;

use super::draws::Draws;
use super::yaml::GeneratedAction;
use crate::call::Call;
use crate::cluster::Watched;
use crate::faults::CallFault;

/// The instance types that a fault can single out.
pub(super) const TYPES: [&str; 6] = ["c5.large", "c5.xlarge", "m5.large", "m5.xlarge", "m5.2xlarge", "r5.large"];
pub(super) const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];

/// A fault, and how many seconds after the start of some work it comes: at its launch, binding or consolidation.
pub(super) fn draw(draws: &mut Draws) -> (u32, GeneratedAction) {
    let offset = draws.one_of(&[0, 0, 1, 2, 3, 35, 41, 60, 310]);
    (offset, if draws.rng.random() { cloud_fault(draws) } else { daemon_fault(draws) })
}

fn cloud_fault(draws: &mut Draws) -> GeneratedAction {
    let (zone, percent, lasts) = (draws.one_of(&ZONES), draws.one_of(&[30, 70, 100]), draws.seconds(600));
    let (name, mut fields) = match draws.rng.random_range(0..17) {
        0 => ("noCapacity", json!({"zone": draws.maybe(60, zone), "capacityType": draws.maybe(50, "spot")})),
        1 => ("noCapacity", json!({"instanceType": draws.one_of(&TYPES)})),
        2 => ("quota", json!({"vcpus": draws.one_of(&[0, 2, 4, 8]), "capacityType": draws.maybe(40, "spot")})),
        3 => ("fullSubnet", json!({"zone": zone})),
        4 => ("shortLaunches", json!({"most": 1})),
        5 => ("refuseLaunches", json!({})),
        6 => ("dnsDelay", json!({"delay": draws.seconds(60)})),
        7 => ("reuseAddresses", json!({})),
        8 => ("bootTime", json!({"time": draws.seconds(120), "jitter": draws.seconds(240)})),
        9 => ("neverRegister", json!({"instances": draws.one_of(&[1, 2, 100])})),
        10 => ("failTerminations", json!({})),
        11 => ("laggingReads", json!({"delay": draws.seconds(300)})),
        12 => {
            return draws.one_of(&[
                ("leak", json!({})),
                ("leak", json!({"cluster": "other"})),
                ("strayMessages", json!({})),
            ]);
        }
        _ => (draws.one_of(&["ec2Outage", "throttle", "lostReplies", "partialReads"]), json!({"percent": percent})),
    };
    fields["for"] = lasts.into();
    (name, fields)
}

fn daemon_fault(draws: &mut Draws) -> GeneratedAction {
    let lasts = draws.seconds(300);
    match draws.rng.random_range(0..17) {
        0 => ("apiOutage", json!({"for": lasts})),
        1 => ("conflicts", json!({"percent": 50, "for": lasts})),
        2 | 3 => {
            let of = draws.one_of(&Watched::iter().collect_vec()).to_string();
            ("watchLag", json!({"delay": draws.seconds(120), "of": draws.maybe(70, of), "for": lasts}))
        }
        4 => ("watchBreak", json!({"for": lasts})),
        5 => ("restart", json!({"for": draws.maybe(50, lasts)})),
        6 => ("restart", json!({draws.one_of(&["clockAhead", "clockBehind"]): draws.seconds(120)})),
        7 | 8 => ("splitBrain", json!({"for": lasts})),
        9 => ("standby", json!({})),
        10 => ("clockJump", json!({draws.one_of(&["ahead", "behind"]): draws.seconds(120)})),
        _ => {
            let call = draws.one_of(&Call::iter().collect_vec()).to_string();
            let (call, skip) = draws.maybe(40, (Some(call), 0)).unwrap_or((None, draws.rng.random_range(0..30)));
            let fault = draws.one_of(&CallFault::iter().collect_vec()).to_string();
            ("trip", json!({"fault": fault, "call": call, "skip": skip}))
        }
    }
}
