//! What only the inside can see. `tests/startup` drives the public API.

use std::sync::Arc;

use super::{Broker, ErrorKind, Running, runtime};
use crate::batch::testing::BatchBuilder;
use crate::catalog::NewTopic;
use crate::clock::Clock;
use crate::config::Config;
use crate::fs::RealFs;
use crate::fs::sim::{Call, SimFs};

/// A cycle of `Arc`s would cost a test suite memory and descriptors for each broker that it starts.
#[test]
fn a_stopped_broker_is_freed() {
    let directory = tempfile::tempdir().unwrap();
    let config = Config::with(&[
        ("log.dirs", directory.path().to_str().unwrap()),
        ("listeners", "PLAINTEXT://127.0.0.1:0"),
        ("http.listen", "127.0.0.1:0"),
    ]);
    let (store, partition) = runtime(Some(1)).unwrap().block_on(async {
        let running = Running::start(config, Arc::new(RealFs), Clock::system())
            .await
            .unwrap();
        let broker = running.broker();
        let topic = broker
            .catalog
            .create_topic(NewTopic::named("users"))
            .await
            .unwrap();
        let batch = BatchBuilder::new().put("user1", "Alice").checked();
        topic.partitions[0].append(batch).await.unwrap();
        let parts = (
            Arc::downgrade(&broker.store),
            Arc::downgrade(&topic.partitions[0]),
        );
        running.shutdown().await.unwrap();
        parts
    });
    assert_eq!((store.strong_count(), partition.strong_count()), (0, 0));
}

#[test]
fn a_panic_in_a_pass_stops_the_broker_and_is_reported_to_its_host() {
    let fs = SimFs::new(1);
    let config = Config::with(&[
        ("log.dirs", "/data"),
        ("listeners", "PLAINTEXT://127.0.0.1:0"),
        ("http.listen", "off"),
        ("log.cleanup.policy", "compact"),
    ]);
    runtime(Some(1)).unwrap().block_on(async {
        let started = Running::start(config.clone(), Arc::new(fs.clone()), Clock::system());
        let running = started.await.unwrap();
        let catalog = &running.broker().catalog;
        let topic = catalog
            .create_topic(NewTopic::named("users"))
            .await
            .unwrap();
        let batch = BatchBuilder::new().put("user1", "Alice").delete("user1");
        topic.partitions[0].append(batch.checked()).await.unwrap();
        running.shutdown().await.unwrap();
    });
    let broker = Broker::spawn(config, Arc::new(fs.clone()), None).unwrap();
    fs.fail_when(|call, path| {
        assert!(
            call != Call::Create || !path.to_string_lossy().ends_with(".log"),
            "a bug"
        );
        None
    });
    for outcome in [
        broker.compact("users"),
        broker.compact("users"),
        broker.shutdown(),
    ] {
        let error = outcome.unwrap_err();
        assert!(error.to_string().contains("panicked"));
        assert_eq!(error.kind(), ErrorKind::Stopped);
    }
}

/// Run it with `cargo test --lib --no-default-features`.
#[cfg(not(feature = "key-stores"))]
#[test]
fn a_setting_that_needs_a_missing_feature_is_refused_by_name() {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let (key, chain) = (made.signing_key.serialize_pem(), made.cert.pem());
    let tls = Broker::builder()
        .set("listeners", "SSL://127.0.0.1:0")
        .set("ssl.key.password", "secret");
    let pem =
        (tls.clone().set("ssl.keystore.key", &key)).set("ssl.keystore.certificate.chain", &chain);
    let trusting = pem.clone().set("ssl.client.auth", "required");
    (trusting.set("ssl.truststore.certificates", chain).start()).unwrap();

    let binary = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&binary, made.cert.der()).unwrap();
    let encrypted = key.replace("PRIVATE KEY", "ENCRYPTED PRIVATE KEY");
    for builder in [
        tls.set("ssl.keystore.location", binary.path().display()),
        pem.set("ssl.keystore.key", encrypted),
    ] {
        let error = builder.start().unwrap_err();
        assert!(error.to_string().contains("`key-stores`"), "{error}");
        assert_eq!(error.kind(), ErrorKind::InvalidSetting);
    }
}
