//! Where input came from, and what is wrong with it.

use std::fmt::{self, Display};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tenon_model::Name;
use tenon_model::provisioner::FieldError;

use crate::field;

/// A file, and an object in it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The file's path, as the user gave it.
    pub file: Name,
    /// Such as `Deployment shop/web`. Empty for the file as a whole.
    pub object: String,
}

impl Origin {
    /// An error in `field` of this object.
    pub fn error(&self, field: impl Into<String>, message: impl Display) -> InputError {
        InputError { origin: self.clone(), field: field.into(), message: message.to_string() }
    }

    pub(crate) fn field_error(&self, error: FieldError) -> InputError {
        self.error(error.field, error.message)
    }
}

/// Input that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct InputError {
    /// The file and the object.
    pub origin: Origin,
    /// The path of the field. Empty for the object as a whole.
    pub field: String,
    /// What is wrong.
    pub message: String,
}

impl InputError {
    /// An error in a file as a whole.
    pub fn in_file(file: &Name, message: impl Display) -> Self {
        Origin { file: file.clone(), object: String::new() }.error("", message)
    }
}

impl Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for place in [self.origin.file.as_str(), &self.origin.object, &self.field] {
            if !place.is_empty() {
                write!(f, "{place}: ")?;
            }
        }
        f.write_str(&self.message)
    }
}

/// An object that another crate gives meaning to.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// Where it stands.
    pub origin: Origin,
    /// All of it, from `apiVersion` on.
    pub json: Value,
}

impl Document {
    /// Reads it as a `T`. An error names the field and, for a misspelt one, the nearest that exists.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        field::parse(&self.json).map_err(|error| self.origin.field_error(error))
    }
}
