//! Tombstones that went to another partition than their key's value, and so deleted nothing.

use std::sync::Arc;

use super::report::{Stray, Strays, TopicStatus};
use super::text::Encoding;
use crate::catalog::Topic;
use crate::store::Browsing;

/// Writers that disagree get most keys wrong, so a small sample finds them.
const SAMPLE_SIZE: u64 = 256;
const EXAMPLES_MAX: usize = 5;

/// Partitions that cannot be read are left out: health reports them.
pub async fn find(topic: &Topic, status: &TopicStatus) -> Strays {
    let (mut keys, mut homes) = (Vec::new(), Vec::new());
    for (partition, report) in topic.partitions.iter().zip(&status.partitions) {
        if report.tombstones == 0 || topic.partitions.len() == 1 {
            continue;
        }
        let share = (SAMPLE_SIZE * report.tombstones).div_ceil(status.tombstones);
        for key in partition
            .sample_tombstones(share as usize)
            .await
            .unwrap_or_default()
        {
            keys.push(key);
            homes.push(report.partition);
        }
    }
    let keys: Arc<[Vec<u8>]> = keys.into();
    let mut live_in = vec![None; keys.len()];
    for partition in topic.partitions.iter().filter(|_| !keys.is_empty()) {
        let index = partition.id().index;
        let known = (Browsing(partition).presence(keys.clone()).await).unwrap_or_default();
        for (sample, key) in keys.iter().enumerate() {
            if known.get(key).is_some_and(|it| it.is_live) && homes[sample] != index {
                live_in[sample] = Some(index);
            }
        }
    }
    let strays = live_in
        .iter()
        .enumerate()
        .filter_map(|(sample, live)| Some((sample, (*live)?)));
    let example = |(sample, live_partition): (usize, i32)| {
        let (key, key_encoding) = Encoding::spell(&keys[sample]);
        Stray {
            key,
            key_encoding,
            tombstone_partition: homes[sample],
            live_partition,
        }
    };
    let stray_tombstones = strays.clone().count() as u64;
    Strays {
        stray_tombstones,
        sampled_tombstones: keys.len() as u64,
        stray_examples: strays.take(EXAMPLES_MAX).map(example).collect(),
        stray_cure: (stray_tombstones > 0).then(|| cure(&topic.name)),
    }
}

pub fn cure(topic: &str) -> String {
    format!(
        "Either writers use different partitioners, or partitions were added. Give librdkafka clients \
         and kcat partitioner=murmur2_random to match Java, and delete each such key with \
         `lastword erase {topic} KEY`, which looks in every partition."
    )
}
