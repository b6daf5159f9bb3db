//! One row of the settings table, and the macro that declares rows together with their fields.

use super::value::{Kind, Value};

/// What is known about one setting.
#[derive(Clone, Copy, Debug)]
pub(super) struct Setting {
    /// The broker-level name, or the topic-level name if there is no other.
    pub name: &'static str,
    pub topic_name: Option<&'static str>,
    pub on_broker: bool,
    pub kind: Kind,
    pub default: Option<&'static str>,
    pub range: Range,
    /// Settings that stand in while this one is unset, best first, with the factor to its unit.
    pub fallbacks: &'static [(&'static str, i64)],
    /// It can be changed while the broker runs.
    pub dynamic: bool,
    /// `listener.name.NAME.` before the name sets it for one listener.
    pub per_listener: bool,
    /// It is listed only where someone has set it.
    pub hidden: bool,
    /// Kafka has no such setting.
    pub ours: bool,
    pub effect: Effect,
    pub doc: &'static str,
}

/// The values that a setting takes, beyond what its type allows.
#[derive(Clone, Copy, Debug)]
pub(super) enum Range {
    Any,
    Between(i64, i64),
    /// For a list, each item must be one of these.
    OneOf(&'static [&'static str]),
    /// A description of what is allowed, and a check that gives the reason for a refusal.
    Custom(&'static str, fn(&Value) -> Result<(), String>),
}

/// What setting it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Honoured,
    /// Accepted so that Kafka's files and tools work. It means nothing here.
    Inert,
    /// A count of replicas. At start anything above 1 is taken as 1, with a warning.
    AlwaysOne,
    /// It asks for something that we do not give, so any value but the empty one stops the start.
    Refused,
}

/// Defines `name(setting_name)`, which begins a row of the given type.
macro_rules! row_starters {
    ($($function:ident => $kind:ident),+) => {$(
        pub(super) const fn $function(name: &'static str) -> Setting {
            Setting::new(name, Kind::$kind)
        }
    )+};
}

row_starters!(
    boolean => Boolean, string => String, short => Short, int => Int, long => Long,
    double => Double, list => List, class => Class, password => Password
);

/// Kafka's "never" or "no limit" for a long.
pub(super) const LONG_MAX: &str = "9223372036854775807";
/// Kafka's "no limit" for an int.
pub(super) const INT_MAX: &str = "2147483647";

impl Setting {
    const fn new(name: &'static str, kind: Kind) -> Self {
        Self {
            name,
            topic_name: None,
            on_broker: true,
            kind,
            default: None,
            range: Range::Any,
            fallbacks: &[],
            dynamic: false,
            per_listener: false,
            hidden: false,
            ours: false,
            effect: Effect::Honoured,
            doc: "",
        }
    }

    pub const fn default(self, text: &'static str) -> Self {
        Self {
            default: Some(text),
            ..self
        }
    }

    pub const fn at_least(self, min: i64) -> Self {
        self.between(min, i64::MAX)
    }

    pub const fn between(self, min: i64, max: i64) -> Self {
        Self {
            range: Range::Between(min, max),
            ..self
        }
    }

    pub const fn one_of(self, words: &'static [&'static str]) -> Self {
        Self {
            range: Range::OneOf(words),
            ..self
        }
    }

    pub const fn checked(
        self,
        allowed: &'static str,
        check: fn(&Value) -> Result<(), String>,
    ) -> Self {
        Self {
            range: Range::Custom(allowed, check),
            ..self
        }
    }

    /// Makes this the broker's default for the topic setting `name`.
    pub const fn topic(self, name: &'static str) -> Self {
        Self {
            topic_name: Some(name),
            dynamic: true,
            ..self
        }
    }

    pub const fn topic_only(self) -> Self {
        Self {
            topic_name: Some(self.name),
            on_broker: false,
            ..self
        }
    }

    pub const fn or_else(self, fallbacks: &'static [(&'static str, i64)]) -> Self {
        Self { fallbacks, ..self }
    }

    pub const fn dynamic(self) -> Self {
        Self {
            dynamic: true,
            ..self
        }
    }

    pub const fn per_listener(self) -> Self {
        Self {
            per_listener: true,
            ..self
        }
    }

    pub const fn hidden(self) -> Self {
        Self {
            hidden: true,
            ..self
        }
    }

    pub const fn ours(self) -> Self {
        Self { ours: true, ..self }
    }

    pub const fn inert(self) -> Self {
        Self {
            effect: Effect::Inert,
            ..self
        }
    }

    pub const fn always_one(self) -> Self {
        Self {
            effect: Effect::AlwaysOne,
            ..self.default("1").at_least(1)
        }
    }

    /// The row's doc line is given as the reason.
    pub const fn refused(self) -> Self {
        Self {
            effect: Effect::Refused,
            ..self
        }
    }

    pub const fn doc(self, doc: &'static str) -> Self {
        Self {
            doc: doc.trim_ascii(),
            ..self
        }
    }

    pub fn default_value(&self) -> Value {
        self.default.map_or(Value::Unset, |text| {
            self.kind
                .parse(text)
                .expect("defaults have their row's type")
        })
    }

    /// Parses and checks a value as strictly as Kafka does. The error is Kafka's, and calls the
    /// setting `name`.
    pub fn parse(&self, name: &str, text: &str) -> Result<Value, String> {
        let invalid = |shown: &str, reason: &str| {
            format!("Invalid value {shown} for configuration {name}: {reason}")
        };
        let mut value = self
            .kind
            .parse(text.trim())
            .map_err(|reason| invalid(text, &reason))?;
        match (&self.range, &mut value) {
            (Range::OneOf(words), Value::List(items)) => {
                if items.iter().any(String::is_empty) {
                    return Err(format!("Configuration '{name}' values must not be empty."));
                }
                let mut seen = std::collections::HashSet::new();
                items.retain(|item| seen.insert(item.clone()));
                for item in items {
                    check_word(words, item).map_err(|reason| invalid(item, &reason))?;
                }
            }
            (range, value) => range.check(value).map_err(|reason| match value {
                Value::List(items) => invalid(&format!("[{}]", items.join(", ")), &reason),
                value => invalid(&value.to_string(), &reason),
            })?,
        }
        Ok(value)
    }

    /// What the setting takes, in words.
    pub fn allowed(&self) -> String {
        let (type_min, type_max) = match self.kind {
            Kind::Short => (i16::MIN.into(), i16::MAX.into()),
            Kind::Int => (i32::MIN.into(), i32::MAX.into()),
            _ => (i64::MIN, i64::MAX),
        };
        let noun = if self.kind == Kind::Double {
            "a number"
        } else {
            "a whole number"
        };
        match (self.range, self.kind) {
            (Range::Custom(allowed, _), _) => allowed.to_owned(),
            (Range::OneOf(words), Kind::List) => format!("any of {}", words.join(", ")),
            (Range::OneOf(words), _) => format!("one of {}", words.join(", ")),
            (Range::Between(min, max), _) => match max.min(type_max) {
                i64::MAX => format!("{noun}, {min} or more"),
                max => format!("{noun} from {min} to {max}"),
            },
            (Range::Any, Kind::Short | Kind::Int) => {
                format!("{noun} from {type_min} to {type_max}")
            }
            (Range::Any, Kind::Long | Kind::Double) => noun.to_owned(),
            (Range::Any, Kind::Boolean) => "true or false".to_owned(),
            (Range::Any, Kind::List) => "a list".to_owned(),
            (Range::Any, Kind::String | Kind::Class) => "text".to_owned(),
            (Range::Any, Kind::Password) => "secret text".to_owned(),
        }
    }
}

impl Range {
    fn check(&self, value: &Value) -> Result<(), String> {
        let (min, max, is_low, is_high) = match (*self, value) {
            (Self::Between(min, max), Value::Number(n)) => (min, max, *n < min, *n > max),
            (Self::Between(min, max), Value::Double(n)) => {
                (min, max, *n < min as f64, *n > max as f64)
            }
            (Self::OneOf(words), Value::Text(text)) => return check_word(words, text),
            (Self::Custom(_, check), _) => return check(value),
            _ => return Ok(()),
        };
        if is_low {
            Err(format!("Value must be at least {min}"))
        } else if is_high {
            Err(format!("Value must be no more than {max}"))
        } else {
            Ok(())
        }
    }
}

fn check_word(words: &[&str], text: &str) -> Result<(), String> {
    if words.contains(&text) {
        return Ok(());
    }
    Err(format!("String must be one of: {}", words.join(", ")))
}

/// Declares a section of the table: a struct, its `ROWS`, and `read`, which fills it.
///
/// - In the struct, `field: Type = row` is a setting and the field that holds it. Its doc comment
///   is also its line in DescribeConfigs and on the reference page.
/// - In `derived`, `field: Type = function` is a field that `function(&Values)` works out.
/// - In `rows`, `_ = row` is a setting with no field of its own.
macro_rules! section {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident {
            $($(#[doc = $doc:literal])+ $field:ident: $type:ty = $row:expr,)*
        }
        $(derived {
            $($(#[doc = $derived_doc:literal])+ $derived:ident: $derived_type:ty = $derive:expr,)*
        })?
        $(rows {
            $($(#[doc = $row_doc:literal])+ _ = $bare_row:expr,)*
        })?
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $($($(#[doc = $derived_doc])+ pub $derived: $derived_type,)*)?
            $($(#[doc = $doc])+ pub $field: $type,)*
        }

        impl $name {
            pub(in $crate::config) const ROWS: &[$crate::config::setting::Setting] = &[
                $($($bare_row.doc(concat!($($row_doc),+)),)*)?
                $($row.doc(concat!($($doc),+)),)*
            ];

            pub(in $crate::config) fn read(
                values: &$crate::config::values::Values,
            ) -> Result<Self, $crate::config::ConfigError> {
                Ok(Self {
                    $($($derived: $derive(values)?,)*)?
                    $($field: values.get(const { $row.name }),)*
                })
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::read(&Default::default()).expect("the defaults are valid")
            }
        }
    };
}

pub(super) use section;
