//! `find` and `forget` on what real software writes: Debezium, Kafka Streams and an Avro serializer.

#[path = "../support/mod.rs"]
mod support;

mod avro;
mod connect;
mod debezium;
mod disk;
mod people;
mod postgres;
mod shop;
mod snapshot;
mod streams;
