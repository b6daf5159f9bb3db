//! Debezium in Kafka Connect, with the JSON converter and exactly-once delivery.

use std::fs;

use serde_json::json;

use crate::postgres::{self, Postgres};
use crate::support::{Broker, Kafka, Port, Process, kafka, toolchain, wait_until};

const DEBEZIUM: &str = "3.7.1";
const JSON: &str = "org.apache.kafka.connect.json.JsonConverter";

pub const PARTITIONS: i32 = 2;

pub struct Connect {
    pub worker: Process,
    rest: Port,
}

impl Connect {
    /// Starts a worker, which resumes any connector that the broker's topics hold.
    pub fn start(broker: &Broker) -> Connect {
        let rest = Port::reserve();
        let plugins = toolchain::get("tests/pipeline/get-debezium", DEBEZIUM);
        let (address, rest_address, plugins) =
            (broker.address(), rest.address(), plugins.display());
        // Compressed, so that a search of the files' bytes alone would find nobody.
        let properties = format!(
            "bootstrap.servers={address}
listeners=http://{rest_address}
group.id=connect
config.storage.topic=connect-configs
offset.storage.topic=connect-offsets
offset.storage.partitions=1
status.storage.topic=connect-status
status.storage.partitions=1
key.converter={JSON}
value.converter={JSON}
producer.compression.type=gzip
exactly.once.source.support=enabled
plugin.path={plugins}
plugin.discovery=service_load
scheduled.rebalance.max.delay.ms=0
"
        );
        let file = broker.scratch().join("worker.properties");
        fs::write(&file, properties).unwrap();
        let kafka = Kafka::version(kafka::WITH_CONNECT);
        let worker = Process::spawn(kafka.tool("connect-distributed").arg(file));
        Connect { worker, rest }
    }

    /// Copies each table to the topic `shop.public.TABLE`, which is compacted unless it is `visits`.
    pub fn capture(&mut self, database: &Postgres) {
        let settings = json!({
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": "127.0.0.1",
            "database.port": database.port(),
            "database.user": postgres::NAME,
            "database.dbname": postgres::NAME,
            "topic.prefix": "shop",
            "topic.creation.default.partitions": PARTITIONS,
            "topic.creation.default.replication.factor": 1,
            "topic.creation.default.cleanup.policy": "compact",
            "topic.creation.groups": "events",
            "topic.creation.events.include": "shop.public.visits",
            "topic.creation.events.cleanup.policy": "delete",
        });
        let agent = ureq::Agent::config_builder().proxy(None).build();
        let agent = agent.new_agent();
        let url = format!("http://{}/connectors/shop/config", self.rest.address());
        wait_until("Connect to accept the connector", || {
            assert!(self.worker.is_running(), "the worker died");
            let request = agent.put(&url).content_type("application/json");
            request.send(settings.to_string()).is_ok()
        });
    }
}
