//! A write that the disk refused half way leaves nothing that could end the log early.

use super::rig::*;
use crate::config::TopicConfig;
use crate::fs::sim::{Call, Fault};

#[test]
fn a_segment_that_follows_a_short_write_survives_a_power_cut() {
    let topic = TopicConfig {
        segment_bytes: 500,
        ..TopicConfig::default()
    };
    for seed in 0..50 {
        let rig = Machine::new(seed, topic.clone()).boot().unwrap();
        rig.put("a", "1");
        let mut is_first = true;
        rig.machine.fs.fail_when(move |call, _| {
            (call == Call::Write && std::mem::take(&mut is_first)).then_some(Fault::ShortWrite)
        });
        let refused = rig.try_append(batch().put("b", "2").checked());
        assert!(refused.is_err());
        rig.put("c", &"3".repeat(500));
        assert_eq!(
            rig.restart(Stop::PowerCut).records().len(),
            2,
            "seed {seed}"
        );
    }
}
