//! One step of a Scenario, and how it is parsed.

use itertools::Itertools;
use jiff::SignedDuration;
use serde_json::{Map, Value};
use tenon_api::{Document, InputError, Manifests, Origin};
use tenon_model::Period;

use super::action::ScenarioAction;
use crate::Call;

/// An action, and when it happens.
#[derive(Clone, Debug)]
pub(crate) struct ScenarioStep {
    pub(crate) at: SignedDuration,
    /// Its `for`.
    pub(crate) lasts: Option<SignedDuration>,
    pub(super) action: ScenarioAction,
    /// What an `apply` applies.
    pub(super) applied: Option<Manifests>,
    /// The step as one line, for the timeline.
    pub(crate) text: String,
}

/// Where a step is in its file, for error messages.
pub(super) struct StepLocation<'a> {
    pub(super) origin: &'a Origin,
    pub(super) path: String,
}

impl StepLocation<'_> {
    pub(super) fn error(&self, field: &str, message: impl std::fmt::Display) -> InputError {
        self.origin.error([&self.path, field].iter().filter(|part| !part.is_empty()).join("."), message)
    }

    /// Parses `json`, the value of the step's `field`, with `read`.
    fn read<T>(
        &self,
        field: &str,
        json: Value,
        read: impl FnOnce(&Document) -> Result<T, InputError>,
    ) -> Result<T, InputError> {
        read(&Document { origin: self.origin.clone(), json }).map_err(|InputError { field: inner, message, .. }| {
            self.error(&[field, &inner].iter().filter(|part| !part.is_empty()).join("."), message)
        })
    }
}

impl ScenarioStep {
    /// Whether it injects a fault into a call for the cost history.
    pub(crate) fn trips_cost_history(&self) -> bool {
        matches!(self.action, ScenarioAction::Trip { call: Some(Call::CostHistory | Call::PutCostHistory), .. })
    }

    pub(super) fn read(
        mut fields: Map<String, Value>,
        location: &StepLocation,
        manifests: &Manifests,
    ) -> Result<Self, InputError> {
        let at = fields.remove("at").ok_or_else(|| location.error("", "missing field `at`"))?;
        let Period(at) = location.read("at", at, Document::parse)?;
        let (name, mut body) = fields.into_iter().exactly_one().map_err(|found| {
            let found = found.map(|(name, _)| format!("`{name}`")).join(", ");
            location.error("", format_args!("a step has `at` and one action, and this has [{found}]"))
        })?;
        if body.is_null() {
            body = Map::new().into();
        }
        let text = describe(&name, &body);
        let lasts = body.as_object_mut().and_then(|body| body.remove("for"));
        let lasts: Option<Period> = location.read(&format!("{name}.for"), lasts.into(), Document::parse)?;
        let action: ScenarioAction =
            location.read("", Map::from_iter([(name.clone(), body)]).into(), Document::parse)?;
        if lasts.is_some() && !action.lasts() {
            return Err(location.error(&format!("{name}.for"), format_args!("{name} happens once, and does not last")));
        }
        if lasts.is_none() && matches!(&action, ScenarioAction::Reserve(reservation) if reservation.block) {
            return Err(location.error(&format!("{name}.for"), "is needed, since a capacity block always ends"));
        }
        let applied = match &action {
            ScenarioAction::Apply(json) => {
                Some(location.read(&name, json.clone(), |object| manifests.read_later(object))?)
            }
            _ => None,
        };
        // An object that is ignored with a note in a file is an error here, because the step would do nothing.
        if let Some(note) = applied.iter().flat_map(|applied| &applied.notes).next() {
            return Err(location.error(&name, note));
        }
        Ok(Self { at, lasts: lasts.map(|Period(lasts)| lasts), action, applied, text })
    }
}

/// Such as `scale replicas=40 workload=default/web`.
fn describe(name: &str, body: &Value) -> String {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    if name == "apply" {
        return format!("apply {} {}", plain(&body["kind"]), plain(&body["metadata"]["name"]));
    }
    let fields = body.as_object().into_iter().flatten().map(|(field, value)| format!("{field}={}", plain(value)));
    std::iter::once(name.to_owned()).chain(fields).join(" ")
}
