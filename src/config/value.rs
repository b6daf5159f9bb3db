//! The types that a setting can have, its parsed value, and the way from there to a struct field.

use std::fmt;
use std::path::PathBuf;

/// The type of a setting. The numbers are those of DescribeConfigs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Boolean = 1,
    String = 2,
    Int = 3,
    Short = 4,
    Long = 5,
    Double = 6,
    List = 7,
    Class = 8,
    Password = 9,
}

impl Kind {
    /// Parses trimmed text. The error is Kafka's wording.
    pub(super) fn parse(self, text: &str) -> Result<Value, String> {
        let number = match self {
            Self::Boolean if text.eq_ignore_ascii_case("true") => return Ok(Value::Bool(true)),
            Self::Boolean if text.eq_ignore_ascii_case("false") => return Ok(Value::Bool(false)),
            Self::Boolean => return Err("Expected value to be either true or false".to_owned()),
            Self::String | Self::Class => return Ok(Value::Text(text.to_owned())),
            Self::Password => return Ok(Value::Secret(Secret::new(text))),
            Self::List => return Ok(Value::List(split_list(text))),
            Self::Short => text.parse::<i16>().ok().map(|n| Value::Number(n.into())),
            Self::Int => text.parse::<i32>().ok().map(|n| Value::Number(n.into())),
            Self::Long => text.parse().ok().map(Value::Number),
            Self::Double => text
                .parse()
                .ok()
                .filter(|n: &f64| n.is_finite())
                .map(Value::Double),
        };
        number.ok_or_else(|| {
            format!(
                "Not a number of type {}",
                format!("{self:?}").to_uppercase()
            )
        })
    }
}

/// Splits at commas and trims each item. Empty text is the empty list.
pub(super) fn split_list(text: &str) -> Vec<String> {
    if text.trim().is_empty() {
        return Vec::new();
    }
    text.split(',').map(|item| item.trim().to_owned()).collect()
}

/// Text that must reach no log. It has no `Display`, and its `Debug` hides it.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

/// What is shown in place of a secret.
pub(super) const HIDDEN: &str = "[hidden]";

/// A parsed value. It displays as Kafka prints it, with secrets hidden.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Unset,
    Bool(bool),
    Number(i64),
    Double(f64),
    Text(String),
    List(Vec<String>),
    Secret(Secret),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unset => Ok(()),
            Self::Bool(value) => value.fmt(f),
            Self::Number(value) => value.fmt(f),
            Self::Double(value) => write_as_java_does(*value, f),
            Self::Text(text) => f.write_str(text),
            Self::List(items) => f.write_str(&items.join(",")),
            Self::Secret(_) => f.write_str(HIDDEN),
        }
    }
}

fn write_as_java_does(value: f64, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if value == 0.0 || (1e-3..1e7).contains(&value.abs()) {
        return write!(f, "{value:?}");
    }
    let text = format!("{value:E}");
    if text.contains('.') {
        f.write_str(&text)
    } else {
        f.write_str(&text.replace('E', ".0E"))
    }
}

/// A type that a field of a settings struct can have.
pub(super) trait FromValue: Sized {
    /// `None` if the row's type or range does not fit the field, which is a mistake in the table.
    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! from_value {
    ($($type:ty: $pattern:pat => $result:expr,)+) => {$(
        impl FromValue for $type {
            fn from_value(value: Value) -> Option<Self> {
                match value {
                    $pattern => $result,
                    _ => None,
                }
            }
        }
    )+};
}

from_value! {
    bool: Value::Bool(value) => Some(value),
    i32: Value::Number(value) => value.try_into().ok(),
    i64: Value::Number(value) => Some(value),
    u32: Value::Number(value) => value.try_into().ok(),
    u64: Value::Number(value) => value.try_into().ok(),
    usize: Value::Number(value @ 0..) => Some(value.try_into().unwrap_or(usize::MAX)),
    f64: Value::Double(value) => Some(value),
    String: Value::Text(text) => Some(text),
    PathBuf: Value::Text(text) => Some(text.into()),
    Vec<String>: Value::List(items) => Some(items),
    Secret: Value::Secret(secret) => Some(secret),
}

/// An optional field is `None` when the setting is unset or empty.
impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Unset => Some(None),
            Value::Text(text) | Value::Secret(Secret(text)) if text.is_empty() => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}
