//! The README's story, with no program but `lastword`.

use crate::shell::pairs;
use crate::support::{Broker, wait_until};
use crate::tools::{assert_mentions, on_disk};

#[test]
fn the_tombstone_story_needs_no_java() {
    let broker = Broker::start();
    let typed = "set -e
        lastword topics create users-demo --compact
        lastword put users-demo user1 Alice
        lastword put users-demo user2 Bob
        lastword delete users-demo user1
        lastword tail users-demo --to-end | cut -f 1,3,4";
    let story = "0:0\tuser1\tAlice\n0:1\tuser2\tBob\n0:2\tuser1\t(tombstone)\n";
    assert_mentions(broker.sh(typed).success(), &[story]);

    // Each stage lasts until its deadline is shortened.
    for (deadline, left) in [
        ("max.compaction.lag.ms", &["user2=Bob", "user1 deleted"][..]),
        ("delete.retention.ms", &["user2=Bob"]),
    ] {
        broker
            .run(&format!("topics alter users-demo --config {deadline}=1000"))
            .success();
        let read = || pairs(&broker.lines("tail users-demo --to-end --json"));
        wait_until(deadline, || read() == left);
        assert_eq!(pairs(&broker.lines("export users-demo")), ["user2=Bob"]);
    }
    wait_until("Alice to go", || !on_disk(broker.data_dir(), "Alice"));
    assert_eq!(broker.run("get users-demo user2 --raw").success(), "Bob");
    assert!(!broker.log().contains("user1") && !broker.log().contains("Alice"));
}
