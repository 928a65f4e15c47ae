//! AWS's encodings, to and from one kind of tree.

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tenon_aws_calls::{ApiAction, ApiError};

/// The tree that a form's dotted keys spell. A list becomes an object with the keys 1, 2 and so on.
pub(super) fn nest(form: Vec<(String, String)>) -> Value {
    let mut root = Value::Null;
    for (path, value) in form {
        *path.split('.').fold(&mut root, |node, key| &mut node[key]) = value.into();
    }
    root
}

/// The access key that a call is signed with.
pub(super) fn access_key(headers: &HeaderMap) -> &str {
    let signature = headers.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
    signature.split_once("Credential=").and_then(|(_, scope)| scope.split('/').next()).unwrap_or_default()
}

/// The items of a list from a form.
pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    (1..).map_while(|index: u32| list.get(index.to_string()))
}

/// A parameter, or nothing if it was not sent.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).map(text)
}

/// The values of the call's filter `name`.
pub(super) fn filter<'a>(input: &'a Value, name: &str) -> Vec<&'a str> {
    items(&input["Filter"]).filter(|filter| filter["Name"] == name).flat_map(|filter| texts(&filter["Value"])).collect()
}

/// Whether the call has no filter `name`, or one that lists `value`.
pub(super) fn passes(input: &Value, name: &str, value: &str) -> bool {
    let values = filter(input, name);
    values.is_empty() || values.contains(&value)
}

/// The tags that a call puts on resources of this kind.
pub(super) fn tags<'a>(input: &'a Value, kind: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let specifications = items(&input["TagSpecification"]).filter(move |it| it["ResourceType"] == kind);
    specifications.flat_map(|it| items(&it["Tag"])).map(|tag| (text(&tag["Key"]), text(&tag["Value"])))
}

/// The page of `all` that the call asks for, and the next page's token.
pub(super) fn page(input: &Value, all: impl Iterator<Item = Value>) -> (Vec<Value>, Option<String>) {
    let number = |value: &Value| value.as_u64().map(|it| it as usize).or_else(|| text(value).parse().ok());
    let (start, size) = (number(&input["NextToken"]).unwrap_or(0), number(&input["MaxResults"]).unwrap_or(usize::MAX));
    let mut rest = all.skip(start);
    (rest.by_ref().take(size).collect(), rest.next().map(|_| (start + size).to_string()))
}

/// An answer in the encoding of the action's service.
pub(super) fn response(action: ApiAction, answer: Result<Value, ApiError>) -> Response {
    let (is_ec2, is_query) = (action.service() == "ec2", ["iam", "sts"].contains(&action.service()));
    let error = match answer {
        Ok(output) if is_ec2 => return xml(&format!("{action}Response"), &output, "item").into_response(),
        Ok(output) if is_query => {
            let result = json!({format!("{action}Result"): output});
            return xml(&format!("{action}Response"), &result, "member").into_response();
        }
        Ok(output) => return output.to_string().into_response(),
        Err(error) => error,
    };
    let status = match error.code.as_str() {
        ApiError::NO_ANSWER => return StatusCode::GATEWAY_TIMEOUT.into_response(),
        "RequestLimitExceeded" => StatusCode::SERVICE_UNAVAILABLE,
        "DryRunOperation" => StatusCode::PRECONDITION_FAILED,
        "UnauthorizedOperation" => StatusCode::FORBIDDEN,
        code if code.starts_with("Internal") || code.ends_with("InstanceCapacity") => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::BAD_REQUEST,
    };
    let described = json!({"Error": {"Code": error.code, "Message": error.message}});
    let body = if is_ec2 {
        xml("Response", &json!({"Errors": described}), "item")
    } else if is_query {
        xml("ErrorResponse", &described, "member")
    } else {
        json!({"__type": error.code, "message": error.message}).to_string()
    };
    (status, body).into_response()
}

/// AWS's XML, in which a list is a run of elements called `item`.
fn xml(name: &str, value: &Value, item: &str) -> String {
    let content = match value {
        Value::Null => return String::new(),
        Value::Array(items) => items.iter().map(|value| xml(item, value, item)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| xml(name, field, item)).collect(),
        Value::String(text) => quick_xml::escape::escape(text).into_owned(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    };
    format!("<{name}>{content}</{name}>")
}
