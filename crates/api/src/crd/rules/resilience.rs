//! Rules for the shares under `resilience`.

use serde_json::json;

use super::schema::FieldKeywords;

pub(super) fn rules() -> Vec<FieldKeywords> {
    let fields = ["resilience.maxNodeShare", "resilience.maxSpotPoolShare", "resilience.maxZoneShare"];
    fields.map(|field| (field, json!({"pattern": "^(100|[1-9][0-9]?)%$"}))).into()
}
