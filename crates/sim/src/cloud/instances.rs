//! What is true of an instance, and what describing and terminating make of it.

use std::net::Ipv4Addr;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rand::RngExt;
use tenon_aws_calls::{ApiAction, ApiError};
use tenon_model::{
    Instance, InstanceId, InstanceState, InstanceType, LaunchRequest, Name, NoticeKind, Offering, Override, Price,
};

use super::trouble::admits;
use super::{Region, Trouble};

const USUAL_LAG: SignedDuration = SignedDuration::from_secs(2);
/// How long a terminated instance can still be described.
const AFTERLIFE: SignedDuration = SignedDuration::from_hours(1);
const PAGE_SIZE: usize = 1000;
const MOST_FILTER_VALUES: usize = 200;

/// Why an instance ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// A client asked for it.
    Terminated,
    /// The cloud took it, and said so.
    Reclaimed,
    /// The cloud took it, and said nothing.
    Vanished,
}

/// The truth about an instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SimInstance {
    /// Its ID.
    pub id: InstanceId,
    /// The cluster that it is tagged for.
    pub cluster: Name,
    /// The request that launched it.
    pub request: Arc<LaunchRequest>,
    /// The override that it was launched from.
    pub launched_from: Override,
    /// What it is.
    pub offering: Offering,
    /// Its hardware.
    pub instance_type: Arc<InstanceType>,
    /// What it costs.
    pub price: Price,
    /// Its private address.
    pub address: Ipv4Addr,
    /// Its private DNS name, which is its node's name.
    pub private_dns_name: Name,
    /// When it was launched.
    pub launched_at: Timestamp,
    /// When and why it ended.
    pub ended: Option<(Timestamp, Ending)>,
    visible_at: Timestamp,
    named_at: Timestamp,
}

impl SimInstance {
    /// Whether it has not ended.
    pub fn is_running(&self) -> bool {
        self.ended.is_none()
    }

    /// What it has cost by `now`, in dollars.
    pub fn cost(&self, now: Timestamp) -> f64 {
        let end = self.ended.map_or(now, |(at, _)| at);
        self.price.dollars() * end.duration_since(self.launched_at).as_secs_f64() / 3600.0
    }

    /// What the API says of it at `now`, if it admits to it.
    pub fn shown(&self, now: Timestamp) -> Option<Instance> {
        let visible = self.visible_at <= now && self.ended.is_none_or(|(at, _)| now < at + AFTERLIFE);
        visible.then(|| Instance {
            id: self.id.clone(),
            offering: self.offering.clone(),
            state: if self.is_running() { InstanceState::Running } else { InstanceState::Terminated },
            launched_at: self.launched_at,
            private_dns_name: (self.is_running() && self.named_at <= now).then(|| self.private_dns_name.clone()),
            subnet: self.is_running().then(|| self.launched_from.subnet.clone()),
            provisioner: Some(self.request.provisioner.clone()),
            token: Some(self.request.token.clone()),
        })
    }
}

/// One page of `DescribeInstances`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// Its instances, which may be none.
    pub instances: Vec<Instance>,
    /// What asks for the next page, if there is one.
    pub next: Option<usize>,
}

impl Region {
    /// The instance `id`, ended or not.
    pub fn instance(&self, id: &InstanceId) -> Option<&Arc<SimInstance>> {
        self.by_id.get(id).map(|&place| &self.instances[place])
    }

    /// One page of the instances that `filter` passes, and that are among `ids` if there are any. The first is 0.
    pub fn describe_instances(
        &mut self,
        ids: &[InstanceId],
        filter: impl Fn(&SimInstance) -> bool,
        token: usize,
    ) -> Result<Page, ApiError> {
        if ids.len() > MOST_FILTER_VALUES {
            let message = "The maximum number of filter values specified on a single call is 200";
            return Err(ApiError::new(ApiAction::DescribeInstances, "FilterLimitExceeded", message));
        }
        // A token is twice the place to go on from, plus one if the empty page before that place has been served.
        if token.is_multiple_of(2) && self.suffers(|trouble| *trouble == Trouble::EmptyPages) {
            return Ok(Page { instances: Vec::new(), next: Some(token + 1) });
        }
        let places: Vec<usize> = match ids {
            [] => (token / 2..self.instances.len()).collect(),
            _ => ids.iter().filter_map(|id| self.by_id.get(id).copied()).collect(),
        };
        let mut shown = places
            .into_iter()
            .filter(|&place| filter(&self.instances[place]))
            .filter_map(|place| Some((place, self.instances[place].shown(self.now)?)));
        let mut instances: Vec<_> = shown.by_ref().take(PAGE_SIZE).map(|(_, instance)| instance).collect();
        let next = shown.next().map(|(place, _)| place * 2);
        let left_out = self.trouble(|trouble| match trouble {
            Trouble::PartialReads { percent } => Some(*percent),
            _ => None,
        });
        instances.retain(|_| !self.happens(left_out));
        Ok(Page { instances, next })
    }

    /// Terminates all of `ids`, or none if one is unknown or protected.
    pub fn terminate_instances(&mut self, ids: &[InstanceId]) -> Result<Vec<InstanceId>, ApiError> {
        let error = |code, message| Err(ApiError::new(ApiAction::TerminateInstances, code, message));
        for id in ids {
            if self.instance(id).and_then(|instance| instance.shown(self.now)).is_none() {
                return error("InvalidInstanceID.NotFound", format!("The instance ID '{id}' does not exist"));
            }
            if self.suffers(|it| matches!(it, Trouble::FailedTerminations { instance } if admits(instance, id))) {
                return error("OperationNotPermitted", format!("The instance '{id}' may not be terminated."));
            }
        }
        for id in ids {
            self.reclaim(id, Ending::Terminated);
        }
        Ok(ids.to_vec())
    }

    pub(super) fn running(&self) -> impl Iterator<Item = &Arc<SimInstance>> {
        self.alive.iter().map(|&place| &self.instances[place])
    }

    /// Starts an instance whatever the limits, unless its offering or its subnet does not exist.
    pub(super) fn start(
        &mut self,
        cluster: &str,
        request: &Arc<LaunchRequest>,
        of: &Override,
        at: Timestamp,
    ) -> Option<Arc<SimInstance>> {
        let offering = request.offering(of);
        let price = self.catalog.price(&offering)?;
        let instance_type = self.catalog.instance_type(&of.instance_type)?.clone();
        let address = self.take_address(&of.subnet)?;
        let usual_lag = self.up_to(USUAL_LAG);
        let (mut lag, mut dns_delay) = (usual_lag, SignedDuration::ZERO);
        for (trouble, _) in &self.troubles {
            match *trouble {
                Trouble::LaggingReads { delay } => lag = delay,
                Trouble::LateDns { delay } => dns_delay = delay,
                _ => {}
            }
        }
        let domain = match self.catalog.region.as_str() {
            "us-east-1" => "ec2.internal".to_owned(),
            region => format!("{region}.compute.internal"),
        };
        *self.used_vcpus.entry(offering.quota()).or_default() += instance_type.vcpus;
        let instance = Arc::new(SimInstance {
            id: InstanceId(format!("i-0{:016x}", self.rng.random::<u64>()).into()),
            cluster: cluster.into(),
            request: request.clone(),
            launched_from: of.clone(),
            offering,
            instance_type,
            price,
            address,
            private_dns_name: format!("ip-{}.{domain}", address.to_string().replace('.', "-")).into(),
            launched_at: at,
            ended: None,
            visible_at: at + lag,
            named_at: at + dns_delay,
        });
        self.by_id.insert(instance.id.clone(), self.instances.len());
        self.alive.insert(self.instances.len());
        self.instances.push(instance.clone());
        self.history.push(instance.clone());
        self.news.notify_waiters();
        Some(instance)
    }

    /// Ends an instance, and announces it as EventBridge does for any.
    pub(super) fn reclaim(&mut self, id: &InstanceId, ending: Ending) {
        if self.end(id, ending) {
            self.send(Some(vec![(id.clone(), NoticeKind::Stopping)]));
        }
    }

    /// Ends an instance, and says whether it was running.
    pub(super) fn end(&mut self, id: &InstanceId, ending: Ending) -> bool {
        let Some(place) = self.by_id.get(id).copied().filter(|place| self.alive.remove(place)) else { return false };
        Arc::make_mut(&mut self.instances[place]).ended = Some((self.now, ending));
        let instance = self.instances[place].clone();
        *self.used_vcpus.entry(instance.offering.quota()).or_default() -= instance.instance_type.vcpus;
        self.release_address(&instance.launched_from.subnet, instance.address);
        self.history.push(instance);
        self.news.notify_waiters();
        true
    }
}
