//! The user that a client's certificate makes it.

use super::Secured;
use super::certificates::{Authority, client_config, connect};
use super::stores::mutual;
use super::tools::{Files, listeners};
use super::{PASSWORD, USER, login};
use crate::answers;
use crate::support::{Broker, wait_for};

const RULES: &str = "ssl.principal.mapping.rules";

/// The name as the log quotes it, or `None` if the client is turned away.
fn user(broker: &Broker, address: &str, ours: &Authority, identity: &str) -> Option<String> {
    let earlier = broker.log().len();
    let mut client = connect(
        address,
        &client_config(&ours.path("ca.pem"), Some(identity)),
    );
    let before = format!(
        "{} logged in as ",
        client.stream().sock.local_addr().unwrap()
    );
    answers(&mut client).then(|| {
        wait_for("the login's line", || {
            let log = broker.log();
            let rest = log[earlier..].split_once(&before)?.1;
            Some(rest.split_once(" by its certificate")?.0.to_owned())
        })
    })
}

#[test]
fn each_listener_has_its_own_rules_and_one_of_them_must_match() {
    let ours = Authority::new("ours");
    let builder = mutual(&ours).set("ssl.truststore.location", ours.path("ca.pem"));
    let each = ["DEFAULT", "RULE:O=.*/x/,RULE:CN=(.*)/$1/U", "RULE:O=.*/x/"];
    let each = each.map(|rules| vec![(RULES, rules.to_owned())]);
    let (mut broker, ports) = listeners(builder.set("logging.level", "debug"), &each);
    let user = |index: usize| {
        user(
            &broker,
            &ports[index].address(),
            &ours,
            &ours.path("client.pem"),
        )
    };
    assert_eq!(user(0).unwrap(), "\"CN=client\"");
    assert_eq!(user(1).unwrap(), "\"CLIENT\"");
    assert_eq!(user(2), None);
    broker.wait_for_log(
        "none of ssl.principal.mapping.rules matches the certificate of \"CN=client\"",
    );
}

#[test]
fn rules_do_not_apply_where_sasl_names_the_user() {
    let ours = Authority::new("ours");
    let builder = mutual(&ours).set("ssl.truststore.location", ours.path("ca.pem"));
    let secured = Secured::start("SASL_SSL", builder.set(RULES, "RULE:O=.*/x/"));
    let mut client = ours.connect(&secured.port.address(), Some(&ours));
    assert_eq!(login::plain(&mut client, USER, PASSWORD).error_code, 0);
}

#[test]
#[ignore = "needs openssl and Kafka's libraries"]
fn subjects_and_rules_give_the_names_that_kafka_gives() {
    let files = Files::make(
        r##"n=0
        subject() { root $n P-256 -utf8 -subj "$@"; n=$((n + 1)); }
        subject '/C=US/ST=New York/L=Albany/O=Acme, Inc./OU=Service/CN=Ann'
        subject '/DC=com/DC=example/UID=u1/street=1 Main St/CN=a\/b<c>'
        subject '/CN=ann/emailAddress=ann@example.com/serialNumber=12/title=Dr/SN=Lee/GN=Ann/postalCode=1'
        subject '/O=a\+b=c;d"e\\f/OU=#g#/CN=  both ends  '
        subject '/O=x/CN=zed+OU=a+UID=many' -multivalue-rdn
        subject '/O=Müller Straße/CN=İ 日本語 😀'
        subject $'/O= /CN=\rline\nbreak\ttab\r'
        subject "/CN=long/emailAddress=$(printf 'a%.0s' {1..116})@example.com"
        printf '%s\n' oid_section=o [o] uuid=2.25.329800735698586629295641978511506172918 far=2.999.1 \
          [req] distinguished_name=d string_mask=default [d] >own.cnf
        subject /uuid=x/far=y/CN=a_b -config own.cnf
        cat ?.crt >all.crt"##,
    );
    let rules = [
        "DEFAULT",
        r"RULE:^CN=(.*?),OU=Service,.*$/$1/L, RULE:^.*[Cc][Nn]=([a-zA-Z0-9.]*).*$/$1/U ,DEFAULT",
        r"RULE:CN=(.*?),O=(.*)/$2\/$1/U,RULE:.*/anyone/",
        r"RULE:CN=(?<name>[^,]+).*/${name}\$$10$0$7/L",
        r"RULE:CN=(.*?)/<$1>/",
        r"RULE:CN=a\/b\\\<c\\\>,(x)?.*/[$1]/,,RULE:(?i).*\Qacme\, inc.\E.*/acme/",
    ];
    let ours = Authority::new("ours");
    let builder = mutual(&ours).set("ssl.truststore.location", files.path("all.crt"));
    let each = rules.map(|rules| vec![(RULES, rules.to_owned())]);
    let (broker, ports) = listeners(builder.set("logging.level", "debug"), &each);
    let (mut questions, mut names) = (Vec::new(), Vec::new());
    for (rules, port) in rules.iter().zip(&ports) {
        for file in (0..9).map(|n| format!("{n}.pem")) {
            questions.push(format!("name\t{rules}\t{file}"));
            names.push(user(&broker, &port.address(), &ours, &files.path(&file)));
        }
    }
    assert_eq!(
        names[0].as_deref(),
        Some(r#""CN=Ann,OU=Service,O=Acme\\, Inc.,L=Albany,ST=New York,C=US""#)
    );
    let javas = files.ask_java(questions.clone());
    for ((question, name), java) in questions.iter().zip(names).zip(javas) {
        let kafkas = (!java.contains("NoMatchingRule")).then(|| {
            format!(
                "{:?}",
                String::from_utf8(hex::decode(java).unwrap()).unwrap()
            )
        });
        assert_eq!(name, kafkas, "{question}");
    }
}
