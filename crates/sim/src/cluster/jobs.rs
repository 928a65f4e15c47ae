//! Jobs whose pods finish by themselves, once or on a schedule.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_api::limit;
use tenon_model::{Change, Key, Name, Pod, Workload};

use super::store::ObjectStore;
use super::work_queue::WorkItem;
use super::workloads::WorkloadControllers;

/// The runs of one Job.
#[derive(Clone, Debug)]
pub(crate) struct JobSchedule {
    /// How many pods each run starts.
    pub(crate) pods: u32,
    /// How long a pod runs. The successor of one that is evicted starts over.
    pub(crate) run_time: SignedDuration,
    /// The time between runs, if there are several.
    pub(crate) every: Option<SignedDuration>,
    /// No run starts from this time on.
    pub(crate) until: Timestamp,
}

#[derive(Debug, Default)]
pub(crate) struct JobController {
    /// Each with the time of its next run.
    schedules: BTreeMap<Workload, (JobSchedule, Timestamp)>,
}

impl JobController {
    /// Starts the first run of `schedule`, which replaces any earlier one of this Job.
    pub(crate) fn schedule(&mut self, store: &mut ObjectStore, job: Workload, schedule: JobSchedule) {
        store.enqueue(WorkItem::RunJob(job.clone()));
        let running: Vec<_> = store.pods_of(&job).filter(|pod| pod.ready).cloned().collect();
        self.schedules.insert(job, (schedule, store.now));
        running.iter().for_each(|pod| self.on_pod_start(store, pod));
    }

    /// How long `pod` runs, if it ends by itself.
    pub(crate) fn run_time(&self, pod: &Pod) -> Option<SignedDuration> {
        self.schedules.get(&pod.shape.workload).map(|(schedule, _)| schedule.run_time)
    }

    pub(super) fn run(&mut self, store: &mut ObjectStore, workloads: &mut WorkloadControllers, job: &Workload) {
        let Some((schedule, next_run)) = self.schedules.get_mut(job).filter(|(_, next)| *next <= store.now) else {
            return;
        };
        workloads.resize(store, job, |pods| pods.saturating_add(schedule.pods).min(limit::REPLICAS));
        let next = schedule.every.map(|every| *next_run + every).filter(|&next| next < schedule.until);
        next.inspect(|&next| store.enqueue_at(next, WorkItem::RunJob(job.clone())));
        *next_run = next.unwrap_or(Timestamp::MAX);
    }

    /// Has a pod that has just been started finish after its run time.
    pub(super) fn on_pod_start(&self, store: &mut ObjectStore, pod: &Pod) {
        if let Some(run_time) = self.run_time(pod) {
            store.enqueue_after(run_time, WorkItem::FinishPod(pod.key.clone(), pod.uid.clone()));
        }
    }

    /// A pod whose node is unreachable cannot report that it has finished. It runs again if the node comes back.
    pub(super) fn finish(store: &mut ObjectStore, workloads: &mut WorkloadControllers, key: &Key, uid: &Name) {
        if let Some(pod) = store.state.pods.get(key).filter(|pod| pod.uid == *uid && pod.ready).cloned() {
            workloads.resize(store, &pod.shape.workload, |pods| pods.saturating_sub(1));
            store.commit(Change::PodRemoved(key.clone(), uid.clone()));
        }
    }
}
