//! The admin requests that several tests build.

use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::delete_records_request::{
    DeleteRecordsPartition, DeleteRecordsTopic,
};
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::*;

use crate::message::message;

/// A type of resource, and a name.
pub type Resource<'a> = (i8, &'a str);
pub const TOPIC: i8 = 2;
pub const BROKER: i8 = 4;

pub const SET: i8 = 0;
pub const DELETE: i8 = 1;
pub const APPEND: i8 = 2;
pub const SUBTRACT: i8 = 3;

pub fn new_topic(name: &str, partitions: i32, settings: &[(&str, &str)]) -> CreatableTopic {
    let settings = settings.iter().map(|&(name, value)| {
        message!(CreatableTopicConfig {
            name: name,
            value: value
        })
    });
    message!(CreatableTopic {
        name: name,
        num_partitions: partitions,
        replication_factor: 1,
        configs: Vec::from_iter(settings),
    })
}

pub fn create_topics(topics: impl IntoIterator<Item = CreatableTopic>) -> CreateTopicsRequest {
    message!(CreateTopicsRequest {
        topics: Vec::from_iter(topics),
        timeout_ms: 60_000
    })
}

/// For versions 1 to 5.
pub fn delete_topic(name: &str) -> DeleteTopicsRequest {
    message!(DeleteTopicsRequest {
        topic_names: [name],
        timeout_ms: 60_000
    })
}

pub fn grow_topic(name: &str, count: i32) -> CreatePartitionsRequest {
    let topic = message!(CreatePartitionsTopic {
        name: name,
        count: count,
        assignments: None
    });
    message!(CreatePartitionsRequest {
        topics: [topic],
        timeout_ms: 60_000
    })
}

pub fn delete_records(topic: &str, partition: i32, offset: i64) -> DeleteRecordsRequest {
    let partition = message!(DeleteRecordsPartition {
        partition_index: partition,
        offset: offset
    });
    let topic = message!(DeleteRecordsTopic {
        name: topic,
        partitions: [partition]
    });
    message!(DeleteRecordsRequest {
        topics: [topic],
        timeout_ms: 60_000
    })
}

/// With no `keys`, it asks for every setting.
pub fn describe_configs((kind, name): Resource, keys: &[&str]) -> DescribeConfigsRequest {
    let keys = Vec::from_iter(keys.iter().map(|key| crate::support::text(key)));
    let resource = message!(DescribeConfigsResource {
        resource_type: kind,
        resource_name: name,
        configuration_keys: Some(keys).filter(|keys| !keys.is_empty()),
    });
    message!(DescribeConfigsRequest {
        resources: [resource]
    })
}

/// Each edit is an operation, a name and a value.
pub fn edit_configs(
    (kind, name): Resource,
    edits: &[(i8, &str, &str)],
) -> IncrementalAlterConfigsRequest {
    use incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
    let edits = edits.iter().map(|&(operation, name, value)| {
        message!(AlterableConfig {
            config_operation: operation,
            name: name,
            value: value
        })
    });
    let resource = message!(AlterConfigsResource {
        resource_type: kind,
        resource_name: name,
        configs: Vec::from_iter(edits),
    });
    message!(IncrementalAlterConfigsRequest {
        resources: [resource]
    })
}

pub fn replace_configs((kind, name): Resource, settings: &[(&str, &str)]) -> AlterConfigsRequest {
    use alter_configs_request::{AlterConfigsResource, AlterableConfig};
    let settings = settings.iter().map(|&(name, value)| {
        message!(AlterableConfig {
            name: name,
            value: value
        })
    });
    let resource = message!(AlterConfigsResource {
        resource_type: kind,
        resource_name: name,
        configs: Vec::from_iter(settings),
    });
    message!(AlterConfigsRequest {
        resources: [resource]
    })
}
