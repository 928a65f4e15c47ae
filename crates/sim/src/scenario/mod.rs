//! A Scenario: what happens to a simulated cluster, and when.

mod action;
mod known;
mod perform;

use itertools::Itertools;
use jiff::SignedDuration;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use tenon_api::{Document, InputError, Manifests, Origin};
use tenon_model::{Catalog, Period};

use self::action::Action;
use self::known::Known;

/// A Scenario that has been checked against its manifests and its catalog.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scenario {
    /// If `None`, it runs until the cluster has settled.
    pub(crate) duration: Option<SignedDuration>,
    /// The faults end early enough that the cluster must have recovered by the end.
    pub(crate) ends_at_rest: bool,
    /// In the order of their times.
    pub(crate) steps: Vec<Step>,
}

/// One thing that happens.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) at: SignedDuration,
    /// Its `for`.
    pub(crate) lasts: Option<SignedDuration>,
    action: Action,
    /// What an `apply` applies.
    applied: Option<Manifests>,
    /// The step in a line, for the timeline.
    pub(crate) text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(rename = "apiVersion")]
    _api_version: Option<IgnoredAny>,
    #[serde(rename = "kind")]
    _kind: Option<IgnoredAny>,
    #[serde(rename = "metadata")]
    _metadata: Option<IgnoredAny>,
    spec: Option<WrittenSpec>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct WrittenSpec {
    duration: Option<Period>,
    #[serde(default)]
    ends_at_rest: bool,
    steps: Option<Vec<Map<String, Value>>>,
}

impl Scenario {
    /// The one Scenario among `manifests`, or an empty one.
    pub(crate) fn of(manifests: &Manifests, catalog: &Catalog) -> Result<Self, InputError> {
        let document = match &manifests.scenarios[..] {
            [] => return Ok(Self::default()),
            [document] => document,
            [first, second, ..] => {
                let Origin { file, object } = &first.origin;
                return Err(second
                    .origin
                    .error("", format_args!("only one Scenario can run, and {file} has {object}")));
            }
        };
        let WrittenSpec { duration, ends_at_rest, steps } = document.parse::<Written>()?.spec.unwrap_or_default();
        let duration = duration.map(|Period(duration)| duration);
        let place = |index| Place { origin: &document.origin, path: format!("spec.steps[{index}]") };
        let read = |(index, fields)| Step::read(fields, &place(index), manifests).map(|step| (index, step));
        let mut steps: Vec<_> = steps.into_iter().flatten().enumerate().map(read).try_collect()?;
        steps.sort_by_key(|(_, step)| step.at);

        let mut known = Known::new(catalog);
        known.add(manifests);
        for (index, step) in &steps {
            if let Some(end) = duration.filter(|&end| step.at > end) {
                return Err(place(*index).error("at", format_args!("is after the end, at {}", Period(end))));
            }
            step.applied.iter().for_each(|applied| known.add(applied));
            let name: &str = (&step.action).into();
            known.check(&step.action).map_err(|(field, why)| place(*index).error(&format!("{name}.{field}"), why))?;
        }
        Ok(Self { duration, ends_at_rest, steps: steps.into_iter().map(|(_, step)| step).collect() })
    }
}

/// Where a step stands in its file.
struct Place<'a> {
    origin: &'a Origin,
    path: String,
}

impl Place<'_> {
    fn error(&self, field: &str, message: impl std::fmt::Display) -> InputError {
        self.origin.error([&self.path, field].iter().filter(|part| !part.is_empty()).join("."), message)
    }

    /// Reads `json`, which stands in `field` of the step, through `read`.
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

impl Step {
    fn read(mut fields: Map<String, Value>, place: &Place, manifests: &Manifests) -> Result<Self, InputError> {
        let at = fields.remove("at").ok_or_else(|| place.error("", "missing field `at`"))?;
        let Period(at) = place.read("at", at, Document::parse)?;
        let (name, mut body) = fields.into_iter().exactly_one().map_err(|found| {
            let found = found.map(|(name, _)| format!("`{name}`")).join(", ");
            place.error("", format_args!("a step has `at` and one action, and this has [{found}]"))
        })?;
        if body.is_null() {
            body = Map::new().into();
        }
        let text = describe(&name, &body);
        let lasts = body.as_object_mut().and_then(|body| body.remove("for"));
        let lasts: Option<Period> = place.read(&format!("{name}.for"), lasts.into(), Document::parse)?;
        let action: Action = place.read("", Map::from_iter([(name.clone(), body)]).into(), Document::parse)?;
        if lasts.is_some() && !action.lasts() {
            return Err(place.error(&format!("{name}.for"), format_args!("{name} happens once, and does not last")));
        }
        let applied = match &action {
            Action::Apply(json) => Some(place.read(&name, json.clone(), |object| manifests.read_later(object))?),
            _ => None,
        };
        // What would only be noted in a file is an error here, where the object is all that the step does.
        if let Some(note) = applied.iter().flat_map(|applied| &applied.notes).next() {
            return Err(place.error(&name, note));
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
