//! What clients write to a topic and read from it.

use super::count::Count;

#[derive(Debug, Default)]
pub struct TopicTraffic {
    pub produced_bytes: Count,
    pub produced_records: Count,
    pub fetched_bytes: Count,
}

impl TopicTraffic {
    pub fn produced(&self, bytes: usize, records: usize) {
        self.produced_bytes.add(bytes);
        self.produced_records.add(records);
    }

    pub fn fetched(&self, bytes: usize) {
        self.fetched_bytes.add(bytes);
    }

    pub fn is_used(&self) -> bool {
        self.produced_bytes.get() > 0 || self.fetched_bytes.get() > 0
    }
}
