//! The running pipeline: PostgreSQL, Debezium, the broker and Kafka Streams.

use kafka_protocol::messages::ListTransactionsRequest;

use crate::connect::{Connect, PARTITIONS};
use crate::postgres::Postgres;
use crate::streams::{OUTPUT, REPARTITION, Streams};
use crate::support::{Broker, rd, wait_until};

pub const CUSTOMERS: &str = "shop.public.customers";
pub const PHONES: &str = "shop.public.phones";
pub const ORDERS: &str = "shop.public.orders";
pub const VISITS: &str = "shop.public.visits";

pub struct Shop {
    pub streams: Streams,
    connect: Connect,
    database: Postgres,
    pub broker: Broker,
}

impl Shop {
    /// Returns once every change has passed through the whole pipeline.
    pub fn open() -> Shop {
        let broker = Broker::with(&["group.initial.rebalance.delay.ms=0"]);
        let mut connect = Connect::start(&broker);
        let database = Postgres::start();
        database.sql(include_str!("tables.sql"));
        connect.capture(&database);
        // Streams fails if its input is not there yet.
        wait_until("the snapshot", || {
            assert!(connect.worker.is_running(), "the worker died");
            committed(&broker, ORDERS) == 5 && committed(&broker, VISITS) == 3
        });
        broker.client().create_topic(OUTPUT, PARTITIONS, &[]);
        let mut shop = Shop {
            streams: Streams::start(&broker),
            connect,
            database,
            broker,
        };
        shop.database.sql(include_str!("changes.sql"));
        shop.wait_for_records(VISITS, 6);
        shop.wait_for_records(OUTPUT, 9);
        wait_until("Streams to delete what it has read", || {
            let mut client = shop.broker.client();
            (0..PARTITIONS).any(|it| client.fetch(REPARTITION, it, 0).error_code != 0)
        });
        shop.wait_for_markers();
        shop
    }

    /// Restarts all but the database, so that each part has only the broker's files to go by.
    pub fn restart(mut self) -> Shop {
        self.streams.stop();
        self.connect.worker.terminate();
        self.broker.restart();
        Shop {
            connect: Connect::start(&self.broker),
            streams: Streams::start(&self.broker),
            ..self
        }
    }

    /// Places an order, and waits until Streams has counted it.
    pub fn order(&mut self, id: u32, address: &str) {
        let counted = committed(&self.broker, OUTPUT);
        let insert = format!("INSERT INTO orders VALUES ({id}, '{address}', hours_ago(0));");
        self.database.sql(&insert);
        self.wait_for_records(OUTPUT, counted + 1);
        self.wait_for_markers();
    }

    /// A transaction's markers reach its partitions one by one.
    fn wait_for_markers(&self) {
        let mut client = self.broker.client();
        wait_until("every transaction to end", || {
            let answer = client.call(0, &ListTransactionsRequest::default());
            let mut states = answer.transaction_states.iter();
            states.all(|it| {
                it.transaction_state.starts_with("Complete") || *it.transaction_state == *"Empty"
            })
        });
    }

    fn wait_for_records(&mut self, topic: &str, count: usize) {
        wait_until(&format!("{count} records in {topic}"), || {
            assert!(self.connect.worker.is_running(), "the worker died");
            assert!(self.streams.application.is_running(), "Streams died");
            committed(&self.broker, topic) >= count
        });
    }
}

/// How many records a `read_committed` consumer sees. A topic that is not there yet has none.
fn committed(broker: &Broker, topic: &str) -> usize {
    if broker.client().fetch(topic, 0, 0).error_code != 0 {
        return 0;
    }
    let settings = [("isolation.level", "read_committed")];
    let read = |partition| rd::read_all(&broker.address(), topic, partition, &settings).len();
    (0..PARTITIONS).map(read).sum()
}
