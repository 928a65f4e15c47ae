//! Queries on the outcome of a run. Times go in as text such as `10m`, and come out as seconds.

use std::ops::Deref;
use std::sync::Arc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use tenon_model::{Event, EventReason, Period, Pod, ProvisionerStatus, fixture};
use tenon_sim::{Call, Outcome, START, State};

pub(crate) fn time(text: &str) -> SignedDuration {
    text.parse::<Period>().expect("a length of time").0
}

pub(crate) fn seconds(time: Timestamp) -> f64 {
    time.duration_since(START).as_secs_f64()
}

/// The pods of a workload in the namespace `default`.
pub(crate) fn pods<'a>(state: &'a State, workload: &'a str) -> impl Iterator<Item = &'a Arc<Pod>> {
    state.pods.values().filter(move |pod| pod.shape.workload.key.name == workload)
}

/// An [`Outcome`] that prints its timeline if a test fails.
pub(crate) struct Run(pub(crate) Outcome);

impl Run {
    /// The cluster at `when`: its pods, nodes, Machines and Provisioners.
    pub(crate) fn state(&self, when: &str) -> State {
        self.at(time(when))
    }

    pub(crate) fn status(&self, provisioner: &str, when: &str) -> ProvisionerStatus {
        self.state(when).provisioners[provisioner].status.clone()
    }

    /// How many pods are pending at the end.
    pub(crate) fn pending(&self) -> usize {
        self.end.pending().count()
    }

    pub(crate) fn ready(&self, workload: &str, when: &str) -> usize {
        pods(&self.state(when), workload).filter(|pod| pod.ready).count()
    }

    /// The fewest Ready replicas that a workload had from `since` on.
    pub(crate) fn fewest_ready(&self, workload: &str, since: &str) -> usize {
        let series = self.series(|state| pods(state, workload).filter(|pod| pod.ready).count());
        let later = series.into_iter().filter(|(at, _)| *at > time(since)).map(|(_, ready)| ready);
        later.fold(self.ready(workload, since), usize::min)
    }

    /// The running instances in each of the three zones.
    pub(crate) fn zones(&self, when: &str) -> [usize; 3] {
        fixture::ZONES.map(|zone| self.running(time(when)).filter(|instance| instance.offering.zone == zone).count())
    }

    /// The running instances, each as `m5.large spot in us-east-1a`, sorted.
    pub(crate) fn offerings(&self, when: &str) -> Vec<String> {
        self.running(time(when)).map(|instance| instance.offering.to_string()).sorted().collect()
    }

    /// What the running instances cost, in dollars an hour.
    pub(crate) fn dollars(&self, when: &str) -> f64 {
        self.price(time(when)).dollars()
    }

    /// When each instance was launched.
    pub(crate) fn launches(&self) -> Vec<f64> {
        self.instances.iter().map(|instance| seconds(instance.launched_at)).collect()
    }

    /// When instances ended, in order.
    pub(crate) fn endings(&self) -> Vec<f64> {
        self.instances.iter().filter_map(|instance| instance.ended).map(|(at, _)| at).sorted().map(seconds).collect()
    }

    /// When the daemon made this call.
    pub(crate) fn times_of(&self, call: Call) -> Vec<f64> {
        self.calls.iter().filter(|(_, made)| *made == call).map(|(at, _)| at.as_secs_f64()).collect()
    }

    pub(crate) fn events_of(&self, reason: EventReason) -> Vec<(f64, &Event)> {
        let events = self.events.iter().filter(|(_, event)| event.reason == reason);
        events.map(|(at, event)| (at.as_secs_f64(), event)).collect()
    }

    /// Whether an event has this reason, and these words in `OBJECT: MESSAGE`.
    pub(crate) fn said(&self, reason: EventReason, words: &str) -> bool {
        self.events_of(reason).iter().any(|(_, event)| format!("{}: {}", event.subject, event.message).contains(words))
    }
}

impl Deref for Run {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.0
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let steps = self.steps.iter().map(|(at, step)| (at, format!("> {step}")));
            let events =
                self.events.iter().map(|(at, it)| (at, format!("{} {}: {}", it.reason, it.subject, it.message)));
            for (at, line) in steps.merge_by(events, |step, event| step.0 <= event.0).take(400) {
                eprintln!("{:>9.2}  {line}", at.as_secs_f64());
            }
        }
    }
}
