//! Each stock client writes in every codec, and reads what compaction and `forget` leave behind.

#[path = "../support/mod.rs"]
mod support;

mod driver;
mod holes;
mod reading;
mod ruins;
mod transactor;
mod writing;

use driver::Driver;

macro_rules! test_clients {
    ($($name:ident, $needs:literal: $driver:expr;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            #[ignore = $needs]
            fn writes_values_and_tombstones() {
                writing::check($driver);
            }

            #[test]
            #[ignore = $needs]
            fn reads_a_compacted_log() {
                reading::check_compacted($driver);
            }

            #[test]
            #[ignore = $needs]
            fn reads_a_plain_log_with_holes() {
                reading::check_holes($driver);
            }
        }
    )*};
}

test_clients! {
    java_current, "needs Java": Driver::Java(support::kafka::CURRENT);
    java_old, "needs Java": Driver::Java(support::kafka::OLD);
    librdkafka_current, "needs Python": Driver::Python("confluent-kafka");
    librdkafka_of_kcat, "needs kcat": Driver::Kcat;
    kafka_python, "needs Python": Driver::Python("kafka-python");
    aiokafka, "needs Python": Driver::Python("aiokafka");
    franz_go, "needs Go": Driver::Go("franz-go");
    sarama, "needs Go": Driver::Go("sarama");
    kafka_go, "needs Go": Driver::Go("kafka-go");
    kafkajs, "needs Node": Driver::KafkaJs;
}
