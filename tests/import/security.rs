//! `--command-config`, and the rights that an import needs.

use std::fs;

use crate::certificates::{Authority, STORE_PASSWORD};
use crate::support::access::{self, PASSWORD, PLAIN_MODULE, acl};
use crate::support::{Broker, Finished, Port};
use crate::target::Target;

pub fn import_with(target: &mut Target, properties: &str) -> Finished {
    let file = target.broker.scratch().join("client.properties");
    fs::write(&file, properties).unwrap();
    target.try_import(&["--command-config", file.to_str().unwrap()])
}

#[test]
fn tls_and_sasl_are_taken_in_javas_words_and_in_librdkafkas() {
    let (authority, stranger, secure) = (
        Authority::new("ours"),
        Authority::new("other"),
        Port::reserve(),
    );
    let mut source = Broker::builder().build();
    source.set(
        "listeners",
        format!(
            "PLAINTEXT://{},SASL_SSL://{}",
            source.address(),
            secure.address()
        ),
    );
    source.set("ssl.keystore.location", authority.path("broker.pem"));
    source.set("ssl.truststore.location", authority.path("ca.pem"));
    source.set("listener.name.sasl_ssl.ssl.client.auth", "required");
    source.set("sasl.users.mover", PASSWORD);
    source.restart();
    source.client().create_topic("events", 1, &[]);
    source.client().put("events", "k", "v");

    let [trusted, keys, ca, pem] =
        ["ca.p12", "client.p12", "ca.pem", "client.pem"].map(|it| authority.path(it));
    let java = format!(
        "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\nacks=all
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\
  username=\"mover\" password=\"{PASSWORD}\";
ssl.truststore.location={trusted}\nssl.truststore.password={STORE_PASSWORD}
ssl.keystore.location={keys}\nssl.keystore.password={STORE_PASSWORD}\n"
    );
    let librdkafka = format!(
        "security.protocol=sasl_ssl\nsasl.mechanisms=PLAIN\nsasl.username=mover\nsasl.password={PASSWORD}
ssl.ca.location={ca}\nssl.certificate.location={pem}\nssl.key.location={pem}\n"
    );
    for properties in [&java, &librdkafka] {
        let mut target = Target::of(&secure.address());
        import_with(&mut target, properties).success();
        assert_eq!(target.serve().contents("events"), ["k=v"]);
    }

    let mut target = Target::of(&secure.address());
    for (change, words) in [
        ("sasl.password=wrong-password".to_owned(), "cannot log in"),
        (
            "sasl.mechanism=GSSAPI".to_owned(),
            "must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512",
        ),
        (
            format!("ssl.ca.location={}", stranger.path("ca.pem")),
            "CN=broker",
        ),
        (
            "security.protocol=PLAINTEXT".to_owned(),
            "is this a PLAINTEXT listener?",
        ),
        (
            "ssl.engine.factory.class=com.example.Engine".to_owned(),
            "ssl.engine.factory.class",
        ),
    ] {
        let error = import_with(&mut target, &format!("{librdkafka}{change}")).failure();
        assert!(
            error.contains(words) && !error.contains("wrong-password"),
            "{error}"
        );
    }
}

/// Gives the user `mover` the rights that the manual lists, but for reading the topic `secret`.
pub fn a_reader_may_import(mut admin: crate::support::Client, sasl: &Port) {
    let rules = [
        "Allow Read Topic *",
        "Allow DescribeConfigs Topic *",
        "Allow Describe Group *",
        "Allow Describe Cluster",
    ];
    admin.create_acls(
        rules
            .iter()
            .chain(&["Deny Read Topic secret"])
            .map(|rule| acl("mover", rule)),
    );
    let properties = format!(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN
sasl.jaas.config={PLAIN_MODULE} required username=\"mover\" password=\"{PASSWORD}\";"
    );
    let mut target = Target::of(&sasl.address());
    // Kafka applies ACLs a little after it has answered.
    let printed = crate::support::wait_for("the ACLs", || {
        target = Target::of(&sasl.address());
        let Finished { status, stdout, .. } = import_with(&mut target, &properties);
        (status.code() == Some(1) && stdout.contains("cannot read secret-0")).then_some(stdout)
    });
    assert!(
        printed.contains("the source has ACLs") && printed.contains("Refused: 1."),
        "{printed}"
    );
    target.assert_cannot_serve("secret");
}

#[test]
fn it_needs_no_right_to_write_and_names_a_topic_that_it_may_not_read() {
    let sasl = Port::reserve();
    let source = access::start_with_sasl(&sasl, &access::settings(&["mover"]));
    let mut client = source.client();
    for topic in ["open", "secret"] {
        client.create_topic(topic, 1, &[]);
        client.put(topic, "k", "v");
    }
    client.commit("readers", "open", 0, 1);
    a_reader_may_import(client, &sasl);
}

#[test]
fn a_group_that_the_source_may_be_hiding_keeps_its_offsets() {
    let sasl = Port::reserve();
    let source = access::start_with_sasl(&sasl, &access::settings(&["mover"]));
    let mut client = source.client();
    client.create_topic("open", 1, &[]);
    client.commit("readers", "open", 0, 0);
    let rules = [
        "Allow Read Topic *",
        "Allow DescribeConfigs Topic *",
        "Allow Describe Group *",
    ];
    client.create_acls(rules.map(|rule| acl("mover", rule)));
    let properties = format!(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=mover\nsasl.password={PASSWORD}"
    );
    let mut target = Target::of(&sasl.address());
    import_with(&mut target, &properties).success();
    client.create_acls([acl("mover", "Deny Describe Group readers")]);
    let said = import_with(&mut target, &properties).success();
    assert!(said.contains("the source may hide groups"), "{said}");
    assert!(
        said.contains("only the copy has offsets for the group: readers"),
        "{said}"
    );
    assert_eq!(target.serve().committed("readers", "open", 0), Some(0));
}
