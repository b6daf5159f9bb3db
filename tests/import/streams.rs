//! A Kafka Streams application that moves with its local state.

use crate::support::kafka::{self, jvm_turn};
use crate::support::{Kafka, Process, Record, rd, wait_until};
use crate::target::Target;

fn committed(address: &str, topic: &str) -> Vec<String> {
    let records = rd::read_all(address, topic, 0, &[("isolation.level", "read_committed")]);
    records.iter().map(Record::to_string).collect()
}

#[test]
#[ignore = "needs Java"]
fn an_application_carries_on_from_its_local_state() {
    let _turn = jvm_turn();
    let kafka = Kafka::version(kafka::CURRENT);
    let real = kafka.start_broker(&[]);
    for topic in ["clicks", "users", "click-counts", "town-counts"] {
        real.client().create_topic(topic, 1, &[]);
    }
    let mut target = Target::of(&real.address());
    let state = target.broker.scratch().to_owned();
    let start = |address: &str| {
        let mut java = kafka.java("tests/transactions/Counter.java");
        Process::spawn(
            java.env("ROCKSDB_SHAREDLIB_DIR", &state)
                .arg(address)
                .arg(&state),
        )
    };
    // Gives the application a click and a user, and waits until it has counted both.
    let feed = |address: &str, application: &mut Process, user: &str, count: usize| {
        let producer = rd::Producer::new(address, &[]);
        producer.send("clicks", "home", Some(""));
        producer.send("users", user, Some("Lyon"));
        producer.flush();
        wait_until("the counts", || {
            assert!(application.is_running(), "the application died");
            ["click-counts", "town-counts"]
                .iter()
                .all(|it| committed(address, it).len() >= count)
        });
    };

    let mut application = start(&real.address());
    feed(&real.address(), &mut application, "ann", 1);
    target.import(&[]);
    feed(&real.address(), &mut application, "bob", 2);
    application.wait().success();
    wait_until("the source to stand still", || {
        target.try_import(&["--final"]).status.success()
    });
    drop(real);

    target.serve();
    let ours = target.broker.address();
    let mut application = start(&ours);
    feed(&ours, &mut application, "eve", 3);
    let output = application.wait().success();
    assert_eq!(
        output, "user ann=Lyon\nuser bob=Lyon\nuser eve=Lyon\n",
        "it must restore nothing"
    );
    assert_eq!(
        committed(&ours, "click-counts"),
        ["home=1", "home=2", "home=3"]
    );
    assert_eq!(
        committed(&ours, "town-counts"),
        ["Lyon=1", "Lyon=2", "Lyon=3"]
    );
}
