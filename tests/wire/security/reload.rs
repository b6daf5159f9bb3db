//! Stores that change, and certificates that expire, while the broker runs.

use std::fs;
use std::os::unix::fs::symlink;

use rustix::process::Signal;
use rustls::HandshakeKind;
use tempfile::TempDir;

use super::certificates::{Authority, client_config, connect, dated};
use super::tls::with_settings;
use crate::answers;
use crate::support::{Broker, wait_until};

const KEPT: &str = "keeps what it had";

#[test]
fn an_embedded_broker_follows_a_swapped_link_and_keeps_its_connections() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    // As Kubernetes mounts a secret.
    let mount = TempDir::new().unwrap();
    let path = |name| mount.path().join(name);
    symlink(old.path(""), path("..data")).unwrap();
    symlink("..data/broker.pem", path("broker.pem")).unwrap();
    let broker = lastword::Broker::builder()
        .set("listeners", "SSL://127.0.0.1:0")
        .set(
            "ssl.keystore.location",
            path("broker.pem").to_str().unwrap(),
        )
        .start()
        .unwrap();
    let address = broker.address().to_string();
    let mut early = old.connect(&address, None);
    assert!(answers(&mut early));

    symlink(new.path(""), path("..data_tmp")).unwrap();
    fs::rename(path("..data_tmp"), path("..data")).unwrap();
    wait_until("the new certificate", || {
        answers(&mut new.connect(&address, None))
    });
    assert!(!answers(&mut old.connect(&address, None)));
    assert!(answers(&mut early));
}

#[test]
fn a_chain_and_a_key_in_two_files_are_taken_once_both_are_renewed() {
    let (old, new, files) = (
        Authority::new("old"),
        Authority::new("new"),
        TempDir::new().unwrap(),
    );
    let [chain, key] = ["tls.crt", "tls.key"].map(|it| files.path().join(it).display().to_string());
    let copy = |from: &Authority, label: &str, to: &str| {
        let pem = fs::read_to_string(from.path("broker.pem")).unwrap();
        let blocks = pem.split_inclusive("-----\n");
        let blocks = Vec::from_iter(blocks)
            .chunks(2)
            .map(<[_]>::concat)
            .collect::<Vec<_>>();
        fs::write(
            to,
            String::from_iter(blocks.into_iter().filter(|it| it.contains(label))),
        )
        .unwrap();
    };
    copy(&old, "CERTIFICATE", &chain);
    copy(&old, "PRIVATE KEY", &key);
    let mut secured = with_settings(&[
        ("ssl.certificate.location", &chain),
        ("ssl.key.location", &key),
    ]);
    let address = secured.port.address();
    copy(&new, "CERTIFICATE", &chain);
    secured.broker.wait_for_log(KEPT);
    assert!(answers(&mut old.connect(&address, None)));
    copy(&new, "PRIVATE KEY", &key);
    wait_until("the new pair", || answers(&mut new.connect(&address, None)));
}

#[test]
fn a_bad_key_store_is_warned_of_once_and_does_not_keep_a_removed_client_in() {
    let [ours, staying, leaving] = ["ours", "staying", "leaving"].map(Authority::new);
    let (keys, trusted) = (ours.path("broker.pem"), ours.path("trusted.pem"));
    let trust = |signers: &[&Authority]| {
        let texts = signers
            .iter()
            .map(|it| fs::read_to_string(it.path("ca.pem")).unwrap());
        fs::write(ours.path("next.pem"), String::from_iter(texts)).unwrap();
        fs::rename(ours.path("next.pem"), &trusted).unwrap();
    };
    trust(&[&staying, &leaving]);
    for version in ["TLSv1.3", "TLSv1.2"] {
        fs::copy(&keys, ours.path("served.pem")).unwrap();
        let mut secured = with_settings(&[
            ("ssl.keystore.location", &ours.path("served.pem")),
            ("ssl.truststore.location", &trusted),
            ("ssl.client.auth", "required"),
            ("ssl.enabled.protocols", version),
        ]);
        let address = secured.port.address();
        let resuming = client_config(&ours.path("ca.pem"), Some(&leaving.path("client.pem")));
        for _ in 0..2 {
            let mut client = connect(&address, &resuming);
            assert!(answers(&mut client));
            assert_ne!(
                client.stream().conn.handshake_kind(),
                Some(HandshakeKind::Resumed)
            );
        }

        fs::remove_file(ours.path("served.pem")).unwrap();
        secured.broker.wait_for_log(KEPT);
        trust(&[&staying]);
        secured
            .broker
            .wait_for_log("reloaded ssl.truststore.location");
        wait_until("the refusal", || {
            !answers(&mut connect(&address, &resuming))
        });
        assert!(answers(&mut ours.connect(&address, Some(&staying))));
        // Each of these changes took a later look at both files.
        trust(&[&staying, &leaving]);
        wait_until("trust again", || answers(&mut connect(&address, &resuming)));
        assert_eq!(secured.broker.log().matches(KEPT).count(), 1);
    }
}

#[test]
fn sighup_loads_even_a_file_that_has_not_changed() {
    let ours = Authority::new("ours");
    let mut secured = with_settings(&[("ssl.keystore.location", &ours.path("broker.pem"))]);
    secured.broker.process().signal(Signal::HUP);
    secured
        .broker
        .wait_for_log("SSL reloaded ssl.keystore.location");

    let read = |file| fs::read_to_string(ours.path(file)).unwrap();
    fs::write(
        ours.path("broker.pem"),
        read("ca.pem") + &read("client.pem"),
    )
    .unwrap();
    secured.broker.process().signal(Signal::HUP);
    secured
        .broker
        .wait_for_log("its key does not belong to its first certificate");
    assert!(answers(&mut ours.connect(&secured.port.address(), None)));
}

#[test]
fn health_is_degraded_while_a_certificate_of_the_chain_is_out_of_date() {
    const YEAR: i64 = 365 * 24 * 3600;
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("broker.pem");
    fs::write(&file, dated(-2 * YEAR, -YEAR)).unwrap();
    let mut secured = with_settings(&[("ssl.keystore.location", file.to_str().unwrap())]);
    secured
        .broker
        .wait_for_log("in the key store of SSL expired at");
    let says = |broker: &Broker, words| {
        wait_until(words, || broker.cli(&["health"]).stdout.contains(words));
    };
    says(&secured.broker, "expired at");
    secured.broker.cli(&["health"]).failure();
    secured.broker.cli(&["health", "--ready"]).success();

    fs::write(&file, dated(YEAR, 2 * YEAR)).unwrap();
    says(&secured.broker, "is not valid until");
    // The second of this chain expires while the broker runs.
    fs::write(&file, dated(-YEAR, YEAR) + &dated(-YEAR, 4)).unwrap();
    says(&secured.broker, "expired at");
    let warnings = || secured.broker.log().matches("so clients refuse it").count();
    wait_until("a warning for each store", || warnings() == 3);

    fs::write(&file, dated(-YEAR, YEAR)).unwrap();
    wait_until("ready", || secured.broker.cli(&["health"]).status.success());
    fs::write(&file, dated(-2 * YEAR, -YEAR)).unwrap();
    secured
        .broker
        .wait_for_log("a certificate in it expired at");
    secured.broker.cli(&["health"]).success();
}
