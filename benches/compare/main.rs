//! The benchmark: lastword beside Apache Kafka. `docs/benchmark.md` gives the method.

fn main() {}
