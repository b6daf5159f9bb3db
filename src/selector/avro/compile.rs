//! From a schema's JSON to the table of types that the reader follows.

use std::collections::HashMap;

use apache_avro::Schema as Parsed;
use apache_avro::schema::{InnerDecimalSchema, Name, UuidSchema};
use serde_json::{Value, json};

use super::{Meaning, Schema, Type};

/// Every mention of a type gets a copy of its namespace.
const NAME_BYTES_MAX: usize = 256;

impl Schema {
    /// The last of `texts` is the schema, and each may use the types of those before it.
    pub fn compile(texts: &[&str]) -> Option<Self> {
        // As the fields of one record they are parsed in order, and no chain of references can
        // deepen the stack.
        let fields = texts.iter().enumerate().map(|(index, text)| {
            let mut schema = serde_json::from_str(text).ok()?;
            strip(&mut schema)?;
            Some(json!({"name": format!("_{index}"), "type": schema}))
        });
        let fields: Vec<Value> = fields.collect::<Option<_>>()?;
        let all = json!({"type": "record", "name": "_all", "fields": fields});
        let mut compiler = Compiler::default();
        let all = compiler.add(&Parsed::parse(all).ok()?)?;
        let Type::Record(fields) = &compiler.types[all] else {
            return None;
        };
        Some(Self {
            root: fields.last()?.1,
            types: compiler.types,
        })
    }
}

/// Leaves only what decides how data is read. Registries hold schemas that the parser would refuse
/// for something else, such as a default of the wrong type or a hyphen in a namespace.
fn strip(schema: &mut Value) -> Option<()> {
    match schema {
        Value::String(name) => *name = name.replace('-', "_"),
        Value::Array(schemas) => schemas.iter_mut().try_for_each(strip)?,
        Value::Object(members) => {
            // The parser takes one without its body for a copy of another, and copies can double.
            let body = match members.get("type").and_then(Value::as_str) {
                Some("record") => "fields",
                Some("enum") => "symbols",
                Some("fixed") => "size",
                _ => "type",
            };
            members.get(body)?;
            let mut is_sound = true;
            members.retain(|name, value| {
                is_sound &= !matches!(name.as_str(), "name" | "namespace")
                    || value.as_str().is_none_or(|it| it.len() <= NAME_BYTES_MAX);
                match name.as_str() {
                    "type" | "namespace" | "fields" | "items" | "values" => {
                        is_sound &= strip(value).is_some();
                        true
                    }
                    "name" | "symbols" | "size" | "precision" | "scale" => true,
                    "logicalType" => value == "decimal" || value == "uuid",
                    _ => false,
                }
            });
            return is_sound.then_some(());
        }
        _ => {}
    }
    Some(())
}

#[derive(Default)]
struct Compiler {
    types: Vec<Type>,
    named: HashMap<Name, usize>,
}

impl Compiler {
    fn add(&mut self, schema: &Parsed) -> Option<usize> {
        if let Parsed::Ref { name } = schema {
            return self.named.get(name).copied();
        }
        // Its place is taken first, so that its own fields can refer to it.
        let index = self.types.len();
        self.types.push(Type::Null);
        if let Some(name) = schema.name() {
            self.named.insert(name.clone(), index);
        }
        self.types[index] = match schema {
            Parsed::Null => Type::Null,
            Parsed::Boolean => Type::Boolean,
            Parsed::Int | Parsed::Long => Type::Long,
            Parsed::Float => Type::Float,
            Parsed::Double => Type::Double,
            Parsed::String | Parsed::Uuid(UuidSchema::String) => Type::String,
            Parsed::Bytes => Type::Bytes(None, Meaning::Plain),
            Parsed::Fixed(fixed) => Type::Bytes(Some(fixed.size), Meaning::Plain),
            Parsed::Uuid(UuidSchema::Bytes) => Type::Bytes(None, Meaning::Uuid),
            Parsed::Uuid(UuidSchema::Fixed(fixed)) => Type::Bytes(Some(fixed.size), Meaning::Uuid),
            Parsed::Decimal(decimal) => {
                let size = match &decimal.inner {
                    InnerDecimalSchema::Bytes => None,
                    InnerDecimalSchema::Fixed(fixed) => Some(fixed.size),
                };
                let scale = decimal.scale;
                Type::Bytes(size, Meaning::Decimal { scale })
            }
            Parsed::Enum(names) => Type::Enum(names.symbols.clone()),
            Parsed::Array(array) => Type::Array(self.add(&array.items)?),
            Parsed::Map(map) => Type::Map(self.add(&map.types)?),
            Parsed::Union(union) => {
                let branches = union.variants().iter().map(|branch| self.add(branch));
                Type::Union(branches.collect::<Option<_>>()?)
            }
            Parsed::Record(record) => {
                let fields = (record.fields.iter())
                    .map(|field| Some((field.name.clone(), self.add(&field.schema)?)));
                Type::Record(fields.collect::<Option<_>>()?)
            }
            // The other logical types were stripped.
            _ => return None,
        };
        Some(index)
    }
}
