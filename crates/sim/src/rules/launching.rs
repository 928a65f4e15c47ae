//! The rules for launching instances.

use tenon_model::{LaunchRequest, Machine};

use super::checker::RuleChecker;
use super::history::RecordedRequest;
use super::rule::Rule;
use crate::cloud::SimInstance;

impl RuleChecker<'_> {
    /// Checks a Machine that has just been stored. `before` is the version that it replaced.
    pub(crate) fn check_machine_write(&mut self, before: Option<&Machine>, machine: &Machine) {
        let (name, request) = (machine.name(), &machine.spec.launch);
        let recorded = RecordedRequest { request: request.clone(), decided: self.oldest_view(), launched: 0 };
        self.history.requests.entry(request.token.clone()).or_insert(recorded);

        let (old, new) = (before.and_then(Machine::instance_id), machine.instance_id());
        if let (Some(old), true) = (old, old != new) {
            if self.cloud.instance(old).is_some_and(|instance| instance.is_running()) {
                self.report(Rule::OneInstancePerMachine, format!("{name} no longer records {old}, which is running"));
            }
        } else if let (None, Some(new)) = (old, new) {
            let mut machines = self.cluster.state().machines.values();
            if let Some(other) = machines.find(|other| other.name() != name && other.instance_id() == Some(new)) {
                self.report(Rule::OneInstancePerMachine, format!("{name} and {} both record {new}", other.name()));
            }
        }
        if machine.status.phase.is_leaving() && before.is_some_and(|before| !before.status.phase.is_leaving()) {
            self.check_budget(machine);
        }
        self.observe_machine(before, machine);
    }

    pub(crate) fn check_launch_request(&mut self, request: &LaunchRequest) {
        let catalog = self.cloud.region().catalog().clone();
        let mut offerings = request.overrides.iter().map(|of| request.offering(of));
        if request.overrides.is_empty() {
            self.report(Rule::RealOfferings, format!("a launch for {} has no overrides", request.provisioner));
        } else if let Some(offering) = offerings.find(|offering| catalog.price(offering).is_none()) {
            self.report(Rule::RealOfferings, format!("a launch asks for {offering}, which is not sold"));
        }
    }

    pub(crate) fn check_instance_start(&mut self, instance: &SimInstance) {
        if self.history.is_injected(&instance.id) {
            return;
        }
        let SimInstance { id, request, .. } = instance;
        let recorded = self.history.requests.get_mut(&request.token).filter(|it| it.request == *request);
        let Some(recorded) = recorded.filter(|it| it.launched < request.count) else {
            return self
                .report(Rule::OneInstancePerMachine, format!("{id} was launched, but no Machine records its request"));
        };
        recorded.launched += 1;
        let decided = recorded.decided;

        let (provisioner, capacity) = (&request.provisioner, instance.instance_type.capacity());
        let usage = self.history.usage(provisioner);
        let broken: Option<Vec<_>> = self
            .history
            .specs_since(provisioner, decided)
            .map(|spec| spec.limits.broken_by(&usage, &capacity))
            .collect();
        if let Some((limit, value)) = broken.and_then(|mut broken| broken.pop()) {
            let message = format!("{id} ({}) takes {provisioner} past its limit of {value} {limit}", instance.offering);
            self.report(Rule::Limits, message);
        }
        self.history.add_usage(instance);
    }
}
