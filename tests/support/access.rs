//! Brokers that enforce ACLs. Users log in on a SASL listener, and whoever uses the broker's usual
//! listener is a super user.

use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::{
    AlterClientQuotasRequest, CreateAclsRequest, SaslAuthenticateRequest, SaslHandshakeRequest,
};

use super::{Broker, Client, Port, text};

/// Every user's password.
pub const PASSWORD: &str = "secret";
pub const PLAIN_MODULE: &str = "org.apache.kafka.common.security.plain.PlainLoginModule";

/// In these three lists the first has the code 2, the next 3, and so on.
const PERMISSIONS: [&str; 2] = ["Deny", "Allow"];
const RESOURCES: [&str; 6] = ["Topic", "Group", "Cluster", "Txn", "Token", "User"];
pub const OPERATIONS: [&str; 14] = [
    "All",
    "Read",
    "Write",
    "Create",
    "Delete",
    "Alter",
    "Describe",
    "ClusterAction",
    "DescribeConfigs",
    "AlterConfigs",
    "IdempotentWrite",
    "CreateTokens",
    "DescribeTokens",
    "TwoPhaseCommit",
];
pub const LITERAL: i8 = 3;
pub const PREFIXED: i8 = 4;

/// The `KEY=VALUE` settings, but for the listeners, that Kafka and lastword both take.
pub fn settings(users: &[&str]) -> Vec<String> {
    let users = String::from_iter(users.iter().map(|it| format!(" user_{it}=\"{PASSWORD}\"")));
    vec![
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer".to_owned(),
        "super.users=User:ANONYMOUS".to_owned(),
        "sasl.enabled.mechanisms=PLAIN".to_owned(),
        format!(
            "listener.name.sasl_plaintext.plain.sasl.jaas.config={PLAIN_MODULE} required{users};"
        ),
    ]
}

/// Starts lastword with these settings, and a SASL listener beside its usual one.
pub fn start_with_sasl(sasl: &Port, settings: &[String]) -> Broker {
    restart_with_sasl(Broker::builder().build(), sasl, settings)
}

/// Likewise, for a broker that has other settings already.
pub fn restart_with_sasl(mut broker: Broker, sasl: &Port, settings: &[String]) -> Broker {
    let (open, sasl) = (broker.address(), sasl.address());
    broker.set(
        "listeners",
        format!("PLAINTEXT://{open},SASL_PLAINTEXT://{sasl}"),
    );
    for setting in settings {
        let (key, value) = setting.split_once('=').unwrap();
        broker.set(key, value);
    }
    broker.restart();
    broker
}

/// An ACL from `PERMISSION OPERATION RESOURCE [NAME [HOST]]`, as in `Allow Read Topic orders`.
/// A name such as `orders*` is a prefix, and the cluster needs no name.
#[track_caller]
pub fn acl(user: &str, rule: &str) -> AclCreation {
    let mut words = rule.split(' ');
    let [permission, operation, resource] =
        [&PERMISSIONS[..], &OPERATIONS, &RESOURCES].map(|all| {
            let word = words.next();
            all.iter().position(|it| Some(*it) == word).expect(rule) as i8 + 2
        });
    let name = words.next().unwrap_or("kafka-cluster");
    let prefix = name.strip_suffix('*').filter(|it| !it.is_empty());
    AclCreation::default()
        .with_principal(text(&format!("User:{user}")))
        .with_permission_type(permission)
        .with_operation(operation)
        .with_resource_type(resource)
        .with_resource_name(text(prefix.unwrap_or(name)))
        .with_resource_pattern_type(prefix.map_or(LITERAL, |_| PREFIXED))
        .with_host(text(words.next().unwrap_or("*")))
}

impl Client {
    #[track_caller]
    pub fn log_in(address: &str, user: &str) -> Client {
        let mut client = Client::connect(address);
        let handshake = SaslHandshakeRequest::default().with_mechanism(text("PLAIN"));
        assert_eq!(client.call(1, &handshake).error_code, 0);
        let proof = format!("\0{user}\0{PASSWORD}").into();
        let response = client.call(
            2,
            &SaslAuthenticateRequest::default().with_auth_bytes(proof),
        );
        assert_eq!(response.error_code, 0, "{response:?}");
        client
    }

    /// The entity is a type, such as `user`, and a name.
    #[track_caller]
    pub fn set_quota(&mut self, (kind, name): (&str, &str), key: &str, limit: f64) {
        let entity = EntityData::default()
            .with_entity_type(text(kind))
            .with_entity_name(Some(text(name)));
        let entry = EntryData::default()
            .with_entity(vec![entity])
            .with_ops(vec![
                OpData::default().with_key(text(key)).with_value(limit),
            ]);
        let request = AlterClientQuotasRequest::default().with_entries(vec![entry]);
        assert_eq!(self.call(1, &request).entries[0].error_code, 0);
    }

    #[track_caller]
    pub fn create_acls(&mut self, acls: impl IntoIterator<Item = AclCreation>) {
        let request = CreateAclsRequest::default().with_creations(Vec::from_iter(acls));
        let results = self.call(3, &request).results;
        for (acl, result) in request.creations.iter().zip(results) {
            assert_eq!(result.error_code, 0, "{acl:?}: {result:?}");
        }
    }
}
