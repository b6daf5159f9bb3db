//! The schemas of a registry, from the records of its `_schemas` topic.
//!
//! Deleting a schema does not delete the records written with it, so nothing here is ever removed.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Deserialize;

use super::avro::Schema;

/// Records whose schemas are beyond these limits are searched as bytes.
const KEPT_BYTES_MAX: usize = 32 << 20;
const COMPILED_BYTES_MAX: usize = 64 << 20;
const SCHEMA_BYTES_MAX: usize = 1 << 20;
const REFERENCES_MAX: usize = 100;
const SCHEMAS_PER_ID_MAX: usize = 16;

/// About what it takes to keep a schema, a version or a reference, besides its text.
const OVERHEAD_BYTES: usize = 200;

#[derive(Default)]
pub struct Schemas {
    entries: Vec<Entry>,
    /// An id is used again in another context, or when a registry starts afresh. It has no entries
    /// if one had to be left out, since the others might then be taken for that one.
    by_id: HashMap<u32, Vec<usize>>,
    by_version: HashMap<Version, usize>,
    kept_bytes: usize,
    compiled_bytes: AtomicUsize,
}

pub(super) enum Format<'a> {
    Avro(&'a Schema),
    Json,
}

struct Entry {
    source: Source,
    /// With the entry that each named when this was registered, if that was known.
    references: Vec<(Version, Option<usize>)>,
    compiled: OnceLock<Option<Schema>>,
}

#[derive(PartialEq)]
enum Source {
    Avro(String),
    Json,
    Other,
}

#[derive(Deserialize, PartialEq, Eq, Hash)]
struct Version {
    subject: String,
    version: i64,
}

#[derive(Deserialize)]
struct Key {
    keytype: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Value {
    subject: String,
    version: i64,
    id: u32,
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Version>>,
}

impl Schemas {
    /// Takes the next record of the topic, and ignores any that registers no schema.
    pub fn add(&mut self, key: &[u8], value: Option<&[u8]>) {
        if serde_json::from_slice::<Key>(key).is_ok_and(|key| key.keytype == "SCHEMA")
            && let Some(Ok(value)) = value.map(serde_json::from_slice)
        {
            self.register(value);
        }
    }

    fn register(&mut self, value: Value) {
        let references = value.references.unwrap_or_default();
        let (source, text_bytes) = match value.schema_type.as_deref() {
            None | Some("AVRO") => {
                let text_bytes = value.schema.len();
                (Source::Avro(value.schema), text_bytes)
            }
            Some("JSON") => (Source::Json, 0),
            Some(_) => (Source::Other, 0),
        };
        let known = self.by_id.get(&value.id);
        let same = known.into_iter().flatten().copied().find(|&index| {
            let entry = &self.entries[index];
            entry.source == source && entry.references.iter().map(|it| &it.0).eq(&references)
        });
        let mut bytes = OVERHEAD_BYTES + value.subject.len();
        if same.is_none() {
            let names = references.iter().map(|it| it.subject.len());
            bytes += text_bytes + names.map(|name| OVERHEAD_BYTES + name).sum::<usize>();
        }
        if self.kept_bytes + bytes > KEPT_BYTES_MAX
            || known.is_some_and(|known| !(1..SCHEMAS_PER_ID_MAX).contains(&known.len()))
        {
            if same.is_none() {
                self.by_id.entry(value.id).and_modify(Vec::clear);
            }
            return;
        }
        self.kept_bytes += bytes;
        let index = same.unwrap_or_else(|| {
            let resolved = references.into_iter().map(|version| {
                let index = self.by_version.get(&version).copied();
                (version, index)
            });
            self.entries.push(Entry {
                source,
                references: resolved.collect(),
                compiled: OnceLock::new(),
            });
            let index = self.entries.len() - 1;
            self.by_id.entry(value.id).or_default().push(index);
            index
        });
        let (subject, version) = (value.subject, value.version);
        self.by_version.insert(Version { subject, version }, index);
    }

    /// Each usable schema that has had this id.
    pub(super) fn formats(&self, id: u32) -> impl Iterator<Item = Format<'_>> {
        self.by_id
            .get(&id)
            .into_iter()
            .flatten()
            .filter_map(|&index| {
                let entry = &self.entries[index];
                if entry.source == Source::Json {
                    return Some(Format::Json);
                }
                let compiled = entry.compiled.get_or_init(|| self.compile(index));
                compiled.as_ref().map(Format::Avro)
            })
    }

    fn compile(&self, root: usize) -> Option<Schema> {
        let mut texts = Vec::new();
        self.gather(root, &mut Vec::new(), &mut texts)?;
        let bytes: usize = texts.iter().map(|text| text.len()).sum();
        if bytes > SCHEMA_BYTES_MAX
            || self.compiled_bytes.fetch_add(bytes, Ordering::Relaxed) > COMPILED_BYTES_MAX
        {
            return None;
        }
        Schema::compile(&texts)
    }

    /// Adds an entry's text after the texts of all that it refers to.
    fn gather<'a>(
        &'a self,
        index: usize,
        seen: &mut Vec<usize>,
        texts: &mut Vec<&'a str>,
    ) -> Option<()> {
        let entry = &self.entries[index];
        match &entry.source {
            _ if seen.contains(&index) => {}
            Source::Avro(text) if seen.len() <= REFERENCES_MAX => {
                seen.push(index);
                for (version, earlier) in &entry.references {
                    // Compaction can leave a schema's record after those that refer to it.
                    let index = earlier.or_else(|| self.by_version.get(version).copied())?;
                    self.gather(index, seen, texts)?;
                }
                texts.push(text);
            }
            _ => return None,
        }
        Some(())
    }
}
