//! Other work at each I/O call of a pass.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::rig::*;
use crate::config::TopicConfig;
use crate::fs::sim::Stall;

#[test]
fn appends_rolls_fetches_and_a_backup_may_come_at_any_call_of_a_pass() {
    let is_past_the_end = |&held_call: &usize| {
        let rig = Rig::new(TopicConfig {
            segment_bytes: 150,
            ..compacted()
        });
        ["a", "b", "c", "a"]
            .iter()
            .for_each(|key| _ = rig.put(key, "old"));
        rig.append(batch().put("a", "new").delete("b"));
        let calls = AtomicUsize::new(0);
        let stall = Stall::when(&rig.machine.fs, move |_, _| {
            calls.fetch_add(1, Ordering::Relaxed) == held_call
        });
        let was_held = std::thread::scope(|scope| {
            let pass = scope.spawn(|| rig.compact());
            wait_until(|| stall.holds(1) || pass.is_finished());
            let was_held = stall.holds(1);
            let stall = was_held.then_some(stall);
            assert!(rig.records().ends_with(&["a=new".into(), "b=-".into()]));
            rig.store.backup(Path::new("/copy")).unwrap();
            ["c", "d", "e"]
                .iter()
                .for_each(|key| _ = rig.put(key, "new"));
            drop(stall);
            was_held
        });
        let mut rig = rig.restart(Stop::PowerCut);
        rig.compact();
        assert_eq!(
            rig.records(),
            ["a=new", "b=-", "c=new", "d=new", "e=new"],
            "call {held_call}"
        );
        rig.machine.storage.data_dir = "/copy".into();
        let restored = rig.restart(Stop::PowerCut);
        restored.compact();
        assert_eq!(
            restored.records(),
            ["c=old", "a=new", "b=-"],
            "call {held_call}"
        );
        !was_held
    };
    assert!((0..500).find(is_past_the_end).unwrap() > 20);
}
