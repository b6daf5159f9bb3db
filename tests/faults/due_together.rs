//! Many partitions with one deadline, and far fewer descriptors than files.

use bytes::Bytes;

use crate::position_of;
use crate::support::{BatchBuilder, Broker, Client, files_below, wait_until};

const PARTITIONS: i32 = 1000;

fn write_to_each(client: &mut Client, batch: Bytes) {
    let mut request = Client::produce_request("users", 0, batch);
    let data = &mut request.topic_data[0].partition_data;
    *data = Vec::from_iter((0..PARTITIONS).map(|index| data[0].clone().with_index(index)));
    let answers = client
        .call(9, &request)
        .responses
        .remove(0)
        .partition_responses;
    assert!(answers.iter().all(|it| it.error_code == 0), "{answers:?}");
}

#[test]
fn a_thousand_partitions_that_no_client_opens_after_a_kill_all_meet_their_deadlines() {
    let few_descriptors = ["sh", "-c", r#"ulimit -n 256 && exec "$@""#, "sh"];
    let mut broker = Broker::builder().wrapped_in(&few_descriptors).start();
    let mut client = broker.client();
    client.create_topic("users", PARTITIONS, &[("cleanup.policy", "compact")]);
    let values = BatchBuilder::new()
        .put("user1", "Alice")
        .put("user2", "Bob");
    write_to_each(&mut client, values.build());
    write_to_each(&mut client, BatchBuilder::new().delete("user1").build());
    client.alter_topic("users", &[("delete.retention.ms", "1000")]);
    broker.restart();

    let files_with = |text| {
        let all = files_below(broker.data_dir()).into_iter();
        all.filter(|file| position_of(text, file).is_some()).count()
    };
    wait_until("the key to leave every file", || files_with("user1") == 0);
    wait_until("the last swaps to end", || {
        files_with("Bob") == PARTITIONS as usize
    });
    assert_eq!(files_with("Alice"), 0);
}
