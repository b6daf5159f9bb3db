//! What an import did. Field names are the JSON that users' scripts read.

use std::collections::BTreeMap;

use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Report {
    pub source_cluster_id: String,
    pub data_dir: String,
    /// Those that were compared with the source, and found true.
    pub topics: Vec<CopiedTopic>,
    pub groups: Vec<String>,
    pub refused: Vec<Refusal>,
    /// Why another run would copy more.
    pub pending: Vec<String>,
    /// Each with the topics or groups that it is about.
    pub notes: BTreeMap<String, Vec<String>>,
    pub elapsed_ms: u128,
}

#[derive(Serialize)]
pub struct CopiedTopic {
    pub topic: String,
    /// By partition.
    pub end_offsets: Vec<i64>,
    /// These two count what this run added.
    pub records: u64,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct Refusal {
    /// `topic` or `group`.
    pub kind: &'static str,
    pub name: String,
    pub reason: String,
}

impl Report {
    pub(super) fn note(&mut self, note: impl Into<String>, about: &str) {
        let names = self.notes.entry(note.into()).or_default();
        names.push(about.to_owned());
    }

    pub(super) fn refuse(&mut self, kind: &'static str, name: &str, reason: String) {
        let name = name.to_owned();
        self.refused.push(Refusal { kind, name, reason });
    }
}
