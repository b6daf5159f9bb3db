//! Files and variables, as people write them.

use std::path::Path;

use super::*;
use crate::config::{BrokerOverrides, Protocol};

fn from_text(name: &str, text: &str) -> Result<Config, String> {
    let mut sources = Sources::default();
    sources
        .add_text(Path::new(name), text)
        .and_then(|()| sources.into_config())
        .map_err(|error| error.to_string())
}

fn environment(variables: &[(&str, &str)]) -> Environment {
    variables
        .iter()
        .map(|(name, text)| (name.to_string(), text.to_string()))
        .collect()
}

fn sources_of(variables: &[(&str, &str)]) -> Result<Sources, String> {
    let mut sources = Sources::default();
    sources
        .add_environment(&environment(variables))
        .map_err(|error| error.to_string())?;
    Ok(sources)
}

fn from_variables(variables: &[(&str, &str)]) -> Config {
    sources_of(variables).unwrap().into_config().unwrap()
}

fn values(config: &Config) -> Vec<(String, Option<String>)> {
    config
        .effective()
        .into_iter()
        .map(|it| (it.name, it.value))
        .collect()
}

#[test]
fn every_spelling_of_a_file_gives_the_same_settings() {
    let expected = values(&Config::with(&[
        ("log.cleanup.policy", "compact,delete"),
        ("num.partitions", "1000"),
        ("auto.create.topics.enable", "false"),
    ]));
    for (name, text) in [
        (
            "a.toml",
            "log.cleanup.policy = ['compact', 'delete']\nnum.partitions = 1_000\nauto.create.topics.enable = False",
        ),
        (
            "a.toml",
            "\"num.partitions\" = \"1000\"\r\n'auto.create.topics.enable' = 'FALSE'\r\n[log]\r\ncleanup.policy = 'Compact, delete'",
        ),
        (
            "a.properties",
            "log.cleanup.policy=compact,\\\n   delete\nnum.partitions=1\nnum.partitions : 1000\nauto.create.topics.enable False",
        ),
        (
            "a.properties",
            "# C:\\users\r\n  num.partitions = \"1000\"  \r\n! no\r\nlog.cleanup.policy=\\u0063ompact,delete\r\nauto.create.topics.enable=false\\",
        ),
        (
            "no-extension",
            "log.cleanup.policy=compact,delete\nnum.partitions=1000\nauto.create.topics.enable=false\n",
        ),
        (
            "no-extension",
            "num.partitions = 0x3e8\n[log.cleanup]\npolicy = 'compact,delete'\n[auto]\ncreate.topics.enable = false",
        ),
    ] {
        let config = from_text(name, text).unwrap();
        assert_eq!(config.warnings, [""; 0], "{text}");
        assert_eq!(values(&config), expected, "{text}");
    }
}

#[test]
fn text_is_decoded_from_what_editors_save() {
    let text = "broker.rack=Zürich";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    };
    let latin1 = text.chars().map(|it| it as u8).collect();
    let saved: [Vec<u8>; 4] = [
        format!("\u{feff}{text}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        latin1,
    ];
    for bytes in saved {
        let config = from_text("a.properties", &decode(&bytes)).unwrap();
        assert_eq!(config.node.rack.as_deref(), Some("Zürich"));
    }
}

#[test]
fn errors_name_the_file_and_line() {
    for (name, text, start) in [
        (
            "a.toml",
            "\n\nnum.partitions = -3",
            "a.toml:3: num.partitions cannot be \"-3\": it takes a whole number from 1",
        ),
        (
            "a.toml",
            "\nhttp.token = hunter2",
            "a.toml:2: this is not TOML",
        ),
        (
            "a.toml",
            "[[topics]]\nname = 'a'\nretention.ms = 'soon'",
            "a.toml:3: retention.ms cannot be",
        ),
        (
            "a.toml",
            "[[topics]]\nname = 'a'\ncleanup.polcy = 'compact'",
            "a.toml:3: a topic has no setting \"cleanup.polcy\"; the nearest is cleanup.policy",
        ),
        (
            "a.toml",
            "\n[[topics]]\npartitions = 1",
            "a.toml:2: declare each topic",
        ),
        (
            "a.properties",
            "a=\\\nb\nlisteners=nowhere",
            "a.properties:3: listeners: ",
        ),
        (
            "a.properties",
            "\nlog.dirs=C:\\users",
            "a.properties:2: \\u must be",
        ),
    ] {
        let error = from_text(name, text).unwrap_err();
        assert!(
            error.starts_with(start) && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn topics_are_declared_in_either_toml_form() {
    for text in [
        "[[topics]]\nname = 'app.users'\npartitions = '3'\ncleanup.policy = 'Compact'",
        "[topics.'app.users']\npartitions = 3\n'cleanup.policy' = ['compact']",
    ] {
        let config = from_text("a.toml", text).unwrap();
        let [topic] = &config.declared_topics[..] else {
            panic!("{text}")
        };
        assert_eq!(
            (topic.name.as_str(), topic.partitions),
            ("app.users", Some(3))
        );
        assert!(
            config
                .topic_config(&BrokerOverrides::default(), &topic.overrides)
                .compact
        );
    }
}

#[test]
fn variables_map_to_settings_by_each_images_rules() {
    for (variable, name) in [
        ("KAFKA_NUM_PARTITIONS", "num.partitions"),
        ("KAFKA_CFG_NUM_PARTITIONS", "num.partitions"),
        ("KAFKA_KRAFT_CLUSTER_ID", "cluster.id"),
        (
            "KAFKA_LISTENER_NAME_A__B_SCRAM___SHA___256_SASL_JAAS_CONFIG",
            "listener.name.a_b.scram-sha-256.sasl.jaas.config",
        ),
        (
            "KAFKA_CFG_LISTENER_NAME_SASL_SSL_SSL_CLIENT_AUTH",
            "listener.name.sasl_ssl.ssl.client.auth",
        ),
        (
            "KAFKA_LISTENER_NAME_SASL_SSL_CONNECTIONS_MAX_REAUTH_MS",
            "listener.name.sasl_ssl.connections.max.reauth.ms",
        ),
        (
            "KAFKA_LISTENER_NAME_SASL_SSL_SASL_ENABLED_MECHANISMS",
            "listener.name.sasl_ssl.sasl.enabled.mechanisms",
        ),
        (
            "KAFKA_LISTENER_NAME_SASL_SSL_CLIENT_AUTH",
            "listener.name.sasl.ssl.client.auth",
        ),
        (
            "KAFKA_LISTENER_NAME_SASL_PLAINTEXT_PLAIN_SASL_JAAS_CONFIG",
            "listener.name.sasl_plaintext.plain.sasl.jaas.config",
        ),
    ] {
        assert_eq!(
            sources_of(&[(variable, "7")]).unwrap().text_of(name),
            Some("7"),
            "{variable}"
        );
    }
}

#[test]
fn variables_that_are_not_for_us_pass_in_silence() {
    let config = from_variables(&[
        ("KAFKA_HEAP_OPTS", "-Xmx1G"),
        ("KAFKA_JMX_HOSTNAME", "localhost"),
        ("KAFKA_ZOOKEEPER_SET_ACL", "false"),
        ("KAFKA_CONFLUENT_SUPPORT_METRICS_ENABLE", "false"),
        ("KAFKA_PORT", "tcp://10.0.0.1:9092"),
        ("KAFKA_UI_SERVICE_HOST", "10.0.0.2"),
        ("KAFKA_NUM_PARTITIONS", ""),
    ]);
    assert_eq!(config.warnings, [""; 0]);
    assert_eq!(values(&config), values(&Config::default()));
}

#[test]
fn a_variable_that_only_advertises_also_listens() {
    let config = from_variables(&[
        (
            "KAFKA_ADVERTISED_LISTENERS",
            "PLAINTEXT://broker:29092, HOST://localhost:9092",
        ),
        ("KAFKA_LISTENER_SECURITY_PROTOCOL_MAP", "HOST:PLAINTEXT"),
    ]);
    let bound: Vec<_> = config
        .network
        .listeners
        .iter()
        .map(|it| (it.bind.to_string(), it.protocol))
        .collect();
    assert_eq!(
        bound,
        [
            (":29092".into(), Protocol::Plaintext),
            (":9092".into(), Protocol::Plaintext)
        ]
    );
}

#[test]
fn one_variable_does_not_discard_the_images_defaults() {
    let mut sources = sources_of(&[("KAFKA_NODE_ID", "0")]).unwrap();
    sources.add_image_defaults();
    let config = sources.into_config().unwrap();
    let listener = &config.network.listeners[0];
    assert!(listener.bind.is_wildcard());
    assert_eq!(listener.advertised_host.as_deref(), Some("localhost"));
    assert_eq!(config.storage.data_dir, Path::new("/var/lib/kafka/data"));
    assert_eq!(config.node.id, 0);
}

#[test]
fn create_topics_takes_any_separator() {
    for (text, separator) in [
        ("a:3:1, b:1:3:compact,delete", ""),
        ("a:3:1;b:1:1:compact,delete;", ";"),
        ("a:3:1\nb:1:1:compact,delete\n", "$'\\n'"),
    ] {
        let config = from_variables(&[
            ("KAFKA_CREATE_TOPICS", text),
            ("KAFKA_CREATE_TOPICS_SEPARATOR", separator),
        ]);
        let [a, b] = &config.declared_topics[..] else {
            panic!("{text}")
        };
        assert_eq!(
            (a.name.as_str(), a.partitions, a.overrides.len()),
            ("a", Some(3), 0)
        );
        assert_eq!(b.overrides["cleanup.policy"], "compact,delete");
    }
    assert!(
        sources_of(&[("KAFKA_CREATE_TOPICS", "a:1:compact")])
            .is_err_and(|it| it.contains("REPLICAS"))
    );
}

#[test]
fn users_and_passwords_come_from_variables_and_the_files_they_name() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "one,two\n").unwrap();
    let path = file.path().to_str().unwrap();
    let sources = sources_of(&[
        ("KAFKA_CLIENT_USERS", "Alice,bob"),
        ("KAFKA_CLIENT_PASSWORDS_FILE", path),
        ("KAFKA_SSL_KEYSTORE_FILENAME", "broker.p12"),
        ("KAFKA_SSL_KEYSTORE_CREDENTIALS", path),
        (
            "KAFKA_OPTS",
            "-Xmx1G -Djava.security.auth.login.config=/etc/jaas.conf",
        ),
    ])
    .unwrap();
    assert_eq!(sources.text_of("sasl.users.Alice"), Some("one"));
    assert_eq!(sources.text_of("sasl.users.bob"), Some("two"));
    assert_eq!(
        sources.text_of("ssl.keystore.location"),
        Some("/etc/kafka/secrets/broker.p12")
    );
    assert_eq!(sources.text_of("ssl.keystore.password"), Some("one,two\n"));
    assert_eq!(
        sources.text_of("java.security.auth.login.config"),
        Some("/etc/jaas.conf")
    );
    assert!(
        sources_of(&[("KAFKA_CLIENT_USERS", "alice")]).is_err_and(|it| it.contains("0 passwords"))
    );
}

#[test]
fn a_properties_file_is_read_as_java_reads_it() {
    for (text, value) in [
        (r"a=\ud83d\ude00\t\:\\", "😀\t:\\"),
        ("a\x0c=  = b", "= b"),
        ("a b\\\r\n   #c\\\\\nd", "b#c\\"),
        ("a=b\\\n\nc", "b"),
        ("# no\\\na=b", "b"),
        ("\\\n  \\a\\=x=1\n\\u0061", ""),
    ] {
        let mut sources = Sources::default();
        sources.add_text(Path::new("a.properties"), text).unwrap();
        assert_eq!(sources.text_of("a"), Some(value), "{text}");
    }
}

#[test]
fn a_variable_is_unescaped_where_a_backslash_can_mean_nothing_else() {
    for (name, text, value) in [
        (
            "sasl.jaas.config",
            "M required \\\n  a=\"1\" \\\r\n  b=\"2\";\\",
            r#"M required a="1" b="2";"#,
        ),
        (
            "sasl.jaas.config",
            r#"M required \ a="1";"#,
            r#"M required  a="1";"#,
        ),
        (
            "sasl.jaas.config",
            r#"M required a=\"\\\\\";"#,
            r#"M required a="\\";"#,
        ),
        (
            "sasl.jaas.config",
            r#"M required a="1"\nb=2;"#,
            "M required a=\"1\"\nb=2;",
        ),
        ("listeners", "A\\://\\:1,\\\n B://:2", "A://:1,B://:2"),
        ("ssl.keystore.key", "AB\\n\\\nCD\\n", "AB\nCD\n"),
        ("log.cleanup.policy", r"\u0063ompact", "compact"),
        ("num.partitions", "1\\\n 0", "10"),
        ("super.users", r"User\:CN\=a\\,b", r"User:CN=a\,b"),
        ("super.users", "User:a;\\\n User:b", "User:a;User:b"),
    ] {
        let variable = format!("KAFKA_{}", name.replace('.', "_").to_uppercase());
        let sources = sources_of(&[(&variable, text)]).unwrap();
        assert_eq!(sources.text_of(name), Some(value));
        assert_eq!(sources.warnings, [""; 0]);
    }
}

#[test]
fn other_backslashes_stay_with_a_warning() {
    for (name, text) in [
        ("sasl.jaas.config", r#"M required a="x\"y\\" b='\'' c=x\y;"#),
        ("ssl.keystore.password", r"a\tb\"),
        ("ssl.principal.mapping.rules", r"RULE:^CN=(\w+)$/$1/"),
        ("super.users", r"User:CN=a\,b"),
        ("log.dirs", r"C:\users"),
    ] {
        let variable = format!("KAFKA_{}", name.replace('.', "_").to_uppercase());
        let sources = sources_of(&[(&variable, text)]).unwrap();
        assert_eq!(sources.text_of(name), Some(text));
        assert!(sources.warnings[0].contains("backslashes"));
    }
}

#[test]
fn a_variable_that_asks_for_what_it_does_not_get_is_warned_of() {
    for (variable, text, advice) in [
        ("HOSTNAME_COMMAND", "hostname", "KAFKA_ADVERTISED_LISTENERS"),
        ("BROKER_ID_COMMAND", "echo 1", "KAFKA_NODE_ID"),
        ("CUSTOM_INIT_SCRIPT", "true", "no commands"),
        ("KAFKA_PORT", "9093", "KAFKA_LISTENERS"),
        ("KAFKA_JMX_PORT", "9101", "/metrics"),
        ("KAFKA_OPTS", "-javaagent:jmx.jar=7071", "/metrics"),
        (
            "EXTRA_ARGS",
            "-Djava.security.auth.login.config=a",
            "KAFKA_OPTS",
        ),
        ("KAFKA_INTER_BROKER_USER", "admin", "KAFKA_CLIENT_USERS"),
        ("KAFKA_CLIENT_PASSWORDS", "secret", "no default user"),
        ("KAFKA_CREATE_TOPICS", "a:1:3", "using 1"),
        ("KAFKA_TLS_CLIENT_AUTH", "required", "no TLS listener"),
        (
            "KAFKA_OPTS",
            "-Djava.security.auth.login.config=a",
            "no SASL listener",
        ),
        (
            "KAFKA_LISTENER_NAME_A_MAX_CONNECTIONS",
            "1",
            "no listener has",
        ),
        ("KAFKA_MAX_CONNECTION_CREATION_RATE", "5", "max.connections"),
        (
            "KAFKA_REMOTE_LOG_STORAGE_SYSTEM_ENABLE",
            "true",
            "bucket.url",
        ),
        (
            "KAFKA_GROUP_COORDINATOR_REBALANCE_PROTOCOLS",
            "classic",
            "consumer",
        ),
        (
            "KAFKA_CONFLUENT_AUTHORIZER_ACCESS_RULE_PROVIDERS",
            "x",
            "ACLs",
        ),
    ] {
        let warnings = from_variables(&[(variable, text)]).warnings;
        let [warning] = &warnings[..] else {
            panic!("{variable}: {warnings:?}")
        };
        assert!(
            warning.starts_with(&format!("${variable}")) && warning.contains(advice),
            "{warning}"
        );
    }
    let harmless = [
        ("KAFKA_PORT", "9092"),
        ("KAFKA_GROUP_SHARE_ENABLE", "false"),
    ];
    assert_eq!(from_variables(&harmless).warnings, [""; 0]);
    let unknown_host = [("KAFKA_ADVERTISED_LISTENERS", "A://_{HOSTNAME_COMMAND}:1")];
    assert!(sources_of(&unknown_host).is_err_and(|it| it.contains("runs no commands")));
}

#[test]
fn bitnamis_variables_may_be_in_files() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "required\n").unwrap();
    let variables = [
        ("KAFKA_TLS_CLIENT_AUTH", "none"),
        ("KAFKA_TLS_CLIENT_AUTH_FILE", file.path().to_str().unwrap()),
    ];
    let sources = sources_of(&variables).unwrap();
    assert_eq!(sources.text_of("ssl.client.auth"), Some("required"));
}

#[test]
fn no_settings_file_panics() {
    let pieces = [
        "listeners",
        "topics",
        "name",
        "num.partitions",
        "listener.name.",
        "sasl.users.",
        "=",
        " = ",
        ":",
        "://",
        ",",
        ".",
        "\n",
        "\r",
        "\\",
        "\\u",
        "[",
        "]",
        "[[",
        "]]",
        "{",
        "}",
        "\"",
        "'",
        "#",
        "-1",
        "1e999",
        "0x",
        "é",
        "\u{feff}",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..300 {
        let text: String = (0..random.usize(..12))
            .map(|_| random.choice(pieces).unwrap())
            .collect();
        for name in ["a.toml", "a.properties"] {
            match from_text(name, &text) {
                Ok(_) => accepted += 1,
                Err(error) => assert!(
                    error.starts_with(name) && !error.contains('\n'),
                    "{text:?}: {error}"
                ),
            }
        }
    }
    assert!(accepted > 0);
}
