//! What a client writes is stored in the codec that it chose, and compacts as it should.

use crate::driver::Driver;
use crate::support::{Broker, wait_until};

const TOPIC: &str = "written";

pub fn check(driver: Driver) {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic(TOPIC, 1, &[("cleanup.policy", "compact")]);
    driver.write(&broker.address(), TOPIC);

    let batches = client.read_batches(TOPIC, 0);
    let mut expected = Vec::new();
    for codec in driver.codecs() {
        let (name, value) = (codec.name(), codec.name().repeat(100));
        let kept = format!("{name}-kept={value}");
        let batch = batches.iter().find(|batch| {
            batch
                .records
                .iter()
                .any(|record| record.to_string() == kept)
        });
        assert_eq!(batch.map(|batch| batch.codec), Some(*codec));
        expected.extend([
            kept,
            format!("{name}-deleted={value}"),
            format!("{name}-deleted deleted"),
            format!("{name}-empty="),
        ]);
    }
    assert_eq!(client.contents(TOPIC), expected);

    client.alter_topic(TOPIC, &[("delete.retention.ms", "1000")]);
    expected.retain(|record| !record.contains("-deleted"));
    wait_until("the deleted keys to go", || {
        client.contents(TOPIC) == expected
    });
}
