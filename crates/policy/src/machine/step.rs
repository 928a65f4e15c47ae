//! What one step of the life cycle asks for.

use std::sync::Arc;

use tenon_model::{Event, EventReason, Machine};

use super::transition::Transition;
use crate::action::{Action, Decision, Task};
use crate::reason::Blocker;
use crate::status::{PlacementFailure, StatusAdditions};
use crate::text;
use crate::view::View;

/// The next step of one Machine. The default is to wait.
#[derive(Debug, Default)]
pub(crate) struct Step {
    /// The change to its status.
    pub(super) transition: Option<Transition>,
    /// Changes to its instance, its node and its pods.
    pub(super) tasks: Vec<Task>,
    pub(super) events: Vec<Event>,
    /// The pods that it was launched for, and that its node cannot take.
    pub(super) placement_failures: Vec<PlacementFailure>,
    /// Why its drain makes no progress.
    pub drain_blocker: Option<Blocker>,
}

impl Step {
    pub(super) fn wait() -> Self {
        Self::default()
    }

    /// Whether it asks for nothing.
    pub(crate) fn is_wait(&self) -> bool {
        let Self { transition, tasks, events, placement_failures, drain_blocker } = self;
        transition.is_none()
            && tasks.is_empty()
            && events.is_empty()
            && placement_failures.is_empty()
            && drain_blocker.is_none()
    }

    /// Both steps. A Machine makes one transition at a time, so this step's comes first.
    pub(super) fn and(mut self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self.transition = self.transition.or(other.transition);
        self.tasks.extend(other.tasks);
        self.events.extend(other.events);
        self.placement_failures.extend(other.placement_failures);
        self.drain_blocker = self.drain_blocker.or(other.drain_blocker);
        self
    }

    /// Adds what this step of `machine` asks for to the results of the pass.
    pub(crate) fn carry_out(
        self,
        machine: &Arc<Machine>,
        view: &View,
        decision: &mut Decision,
        additions: &mut StatusAdditions,
    ) {
        decision.tasks.extend(self.transition.and_then(|transition| transition.into_task(machine, view)));
        decision.tasks.extend(self.tasks);
        decision.events.extend(self.events);
        if let Some(blocker) = self.drain_blocker {
            let message = format!("the drain of {} is blocked: {blocker}", text::title(machine));
            decision.events.extend(text::events(view.snapshot, machine, EventReason::DisruptionBlocked, &message));
        }
        let failures = self.placement_failures.into_iter().map(|failure| (machine.provisioner().clone(), failure));
        additions.placement_failures.extend(failures);
    }
}

impl From<Transition> for Step {
    fn from(transition: Transition) -> Self {
        Self { transition: Some(transition), ..Self::default() }
    }
}

impl From<Task> for Step {
    fn from(task: Task) -> Self {
        Self { tasks: vec![task], ..Self::default() }
    }
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Task::from(action).into()
    }
}

impl From<Event> for Step {
    fn from(event: Event) -> Self {
        Self { events: vec![event], ..Self::default() }
    }
}

impl<T: Into<Self>> From<Option<T>> for Step {
    fn from(step: Option<T>) -> Self {
        step.map_or_else(Self::wait, Into::into)
    }
}
