//! A broker that enforces ACLs, and how Java clients log in to it.

use std::fs;
use std::path::PathBuf;

use crate::support::access::{self, PASSWORD, PLAIN_MODULE, acl};
use crate::support::{Broker, Client, Port};

pub struct Guarded {
    /// Its usual address is the super user's.
    pub broker: Broker,
    sasl: Port,
}

impl Guarded {
    /// Starts with these users, each with ACLs in the notation of [`acl`].
    pub fn start(users: &[(&str, &[&str])]) -> Guarded {
        let sasl = Port::reserve();
        let names = Vec::from_iter(users.iter().map(|(name, _)| *name));
        let broker = access::start_with_sasl(&sasl, &access::settings(&names));
        for (user, rules) in users {
            broker
                .client()
                .create_acls(rules.iter().map(|rule| acl(user, rule)));
        }
        Guarded { broker, sasl }
    }

    /// Where users log in.
    pub fn address(&self) -> String {
        self.sasl.address()
    }

    pub fn client(&self, user: &str) -> Client {
        Client::log_in(&self.address(), user)
    }

    /// A file with [`login`] in it.
    pub fn login_file(&self, user: &str) -> PathBuf {
        let path = self.broker.scratch().join(format!("{user}.properties"));
        fs::write(&path, login(user).join("\n")).unwrap();
        path
    }
}

/// The `KEY=VALUE` settings with which a Java client logs in.
pub fn login(user: &str) -> [String; 3] {
    [
        "security.protocol=SASL_PLAINTEXT".to_owned(),
        "sasl.mechanism=PLAIN".to_owned(),
        format!(
            r#"sasl.jaas.config={PLAIN_MODULE} required username="{user}" password="{PASSWORD}";"#
        ),
    ]
}
