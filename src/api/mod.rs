//! Kafka's APIs, one thin file each.
