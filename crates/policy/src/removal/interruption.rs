//! What the cloud announces that it will take away.

use std::collections::BTreeMap;

use tenon_model::{DisruptionReason, Machine, NoticeKind, Phase, Snapshot};

use super::disruption;
use crate::{Action, Agenda};

/// While this many messages wait to be recorded, the rest stay in the queue.
const MAX_IN_HAND: usize = 100;

/// Records each notice in its Machine, and only then deletes it from the queue. Others' notices are simply deleted.
pub(crate) fn heed_notices(snapshot: &Snapshot, agenda: &mut Agenda) {
    if snapshot.cloud.notices.len() < MAX_IN_HAND {
        agenda.push(Action::ReceiveNotices);
    }
    if snapshot.cloud.notices.is_empty() {
        return;
    }
    let machines: BTreeMap<_, _> = snapshot.machines().filter_map(|it| Some((it.instance_id()?, it))).collect();
    for notice in snapshot.cloud.notices.values() {
        let mut recorded = true;
        for (id, kind) in notice.about.iter().flatten() {
            let Some(machine) = machines.get(id).filter(|machine| !is_recorded(machine, *kind)) else { continue };
            recorded = false;
            let why = format!("EC2 sent {kind} for {id}");
            if *kind == NoticeKind::Stopping {
                disruption::write_off(snapshot, machine, first_phase(*kind), &why, agenda);
            } else {
                disruption::force(snapshot, machine, first_phase(*kind), DisruptionReason::Interrupted, &why, agenda);
            }
        }
        if recorded {
            agenda.push(Action::Acknowledge(notice.receipt.clone()));
        }
    }
}

/// With two minutes or less, the drain cannot wait for the replacement. With more, the pods need not wait for a node.
fn first_phase(kind: NoticeKind) -> Phase {
    match kind {
        NoticeKind::SpotInterruption | NoticeKind::Stopping => Phase::Draining,
        NoticeKind::Rebalance | NoticeKind::ScheduledChange => Phase::Replacing,
    }
}

fn is_recorded(machine: &Machine, kind: NoticeKind) -> bool {
    let status = &machine.status;
    let interrupted = status.disruption.as_ref().is_some_and(|it| it.reason == DisruptionReason::Interrupted);
    status.phase > Phase::Draining || interrupted && status.phase >= first_phase(kind)
}
