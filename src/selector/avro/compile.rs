//! From a schema's JSON to the table of types that the reader follows.

use std::collections::HashMap;

use apache_avro::Schema as Parsed;
use apache_avro::schema::{InnerDecimalSchema, Name, UuidSchema};
use serde_json::{Value, json};

use super::{Meaning, Schema, Type};

/// Every mention of a type gets a copy of its namespace.
const NAME_BYTES_MAX: usize = 256;
/// The parser copies each field once for every record that it is inside.
const FIELD_COPIES_MAX: usize = 50_000;

impl Schema {
    /// The last of `texts` is the schema, and each may use the types of those before it.
    pub fn compile(texts: &[&str]) -> Option<Self> {
        // As the fields of one record they are parsed in order, and no chain of references can
        // deepen the stack.
        let mut copies_left = FIELD_COPIES_MAX;
        let fields = texts.iter().map(|text| {
            let mut schema = serde_json::from_str(text).ok()?;
            strip(&mut schema, 1, &mut copies_left)?;
            Some(schema)
        });
        let fields = fields.enumerate().map(|(index, schema)| {
            Some(json!({"name": disguise(&index.to_string()), "type": schema?}))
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
fn strip(schema: &mut Value, depth: usize, copies_left: &mut usize) -> Option<()> {
    let members = match schema {
        Value::String(name) => return legalise(name),
        Value::Array(union) => {
            return union
                .iter_mut()
                .try_for_each(|it| strip(it, depth, copies_left));
        }
        Value::Object(members) => members,
        _ => return Some(()),
    };
    // The parser takes one without its body for a copy of another, and copies can double.
    let body = match members.get("type").and_then(Value::as_str) {
        Some("record") => "fields",
        Some("enum") => "symbols",
        Some("fixed") => "size",
        _ => "type",
    };
    members.get(body)?;
    members.retain(|name, value| match name.as_str() {
        "type" | "name" | "namespace" | "items" | "values" | "size" | "precision" | "scale" => true,
        "logicalType" => value == "decimal" || value == "uuid",
        _ => name == body,
    });
    for (name, value) in members {
        match name.as_str() {
            "fields" => {
                for field in value.as_array_mut()? {
                    *copies_left = copies_left.checked_sub(depth)?;
                    let mut schema = field.get_mut("type")?.take();
                    strip(&mut schema, depth + 1, copies_left)?;
                    *field = json!({"name": disguise(field["name"].as_str()?), "type": schema});
                }
            }
            "symbols" => {
                for symbol in value.as_array_mut()? {
                    *symbol = disguise(symbol.as_str()?).into();
                }
            }
            _ => strip(value, depth, copies_left)?,
        }
    }
    Some(())
}

/// Spells a type's name as the parser wants it.
fn legalise(name: &mut String) -> Option<()> {
    let legal = |part: &str| {
        let lead = if part.starts_with(|c: char| c.is_ascii_digit()) {
            "_"
        } else {
            ""
        };
        lead.to_owned() + &part.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    };
    *name = Vec::from_iter(name.split('.').map(legal)).join(".");
    (name.len() <= NAME_BYTES_MAX).then_some(())
}

/// Gets any name of a field or a symbol past the parser.
fn disguise(name: &str) -> String {
    format!("_{}", hex::encode(name))
}

fn reveal(name: &str) -> Option<String> {
    String::from_utf8(hex::decode(name.get(1..)?).ok()?).ok()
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
                let scale = decimal.scale.try_into().ok()?;
                Type::Bytes(size, Meaning::Decimal { scale })
            }
            Parsed::Enum(names) => Type::Enum(
                names
                    .symbols
                    .iter()
                    .map(|it| reveal(it))
                    .collect::<Option<_>>()?,
            ),
            Parsed::Array(array) => Type::Array(self.add(&array.items)?),
            Parsed::Map(map) => Type::Map(self.add(&map.types)?),
            Parsed::Union(union) => {
                let branches = union.variants().iter().map(|branch| self.add(branch));
                Type::Union(branches.collect::<Option<_>>()?)
            }
            Parsed::Record(record)
                if record.name.to_string() == "io.debezium.data.VariableScaleDecimal"
                    && (record.fields.iter().map(|it| &it.schema))
                        .eq([&Parsed::Int, &Parsed::Bytes]) =>
            {
                Type::VariableDecimal
            }
            Parsed::Record(record) => {
                let fields = (record.fields.iter())
                    .map(|field| Some((reveal(&field.name)?, self.add(&field.schema)?)));
                Type::Record(fields.collect::<Option<_>>()?)
            }
            // The other logical types were stripped.
            _ => return None,
        };
        Some(index)
    }
}
