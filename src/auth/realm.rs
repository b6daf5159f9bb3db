//! The mechanisms of one listener, and the users that the configuration gives it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ring::hmac;
use subtle::ConstantTimeEq;

use super::jaas::{self, Entry};
use super::{Credential, Hash, Mechanism, random_bytes};
use crate::config::{ListenerSecurity, Secret, SecurityConfig};

/// Keys what is derived from names and passwords. It never leaves the process.
static SECRET: LazyLock<hmac::Key> =
    LazyLock::new(|| hmac::Key::new(hmac::HMAC_SHA256, &random_bytes::<32>()));

/// Who may log in on a listener, apart from the users that `kafka-configs` adds.
#[derive(Default)]
pub struct Realm {
    pub mechanisms: Vec<Mechanism>,
    session_ms: BTreeMap<&'static str, i64>,
    password_digests: BTreeMap<String, hmac::Tag>,
    credentials: BTreeMap<(String, Hash), Credential>,
}

impl Realm {
    /// `jaas_file` is the text of that file. The error names the setting, and no secret.
    pub fn new(
        name: &str,
        listener: &ListenerSecurity,
        security: &SecurityConfig,
        jaas_file: Option<&str>,
    ) -> Result<Self, String> {
        let mut realm = Self::default();
        for text in &listener.mechanisms {
            let mechanism = Mechanism::named(&text.to_uppercase()).ok_or_else(|| {
                format!("sasl.enabled.mechanisms has {text}, and only PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512 are served")
            })?;
            let mut passwords: BTreeMap<_, _> = (security.users.iter())
                .map(|(user, password)| (user.clone(), password.expose().to_owned()))
                .collect();
            for entry in jaas_entries(name, listener, security, mechanism, jaas_file)? {
                passwords.extend(entry.users_of(mechanism)?);
            }
            realm.enable(mechanism, passwords)?;
            let own_ms = listener
                .reauthenticate_ms_by_mechanism
                .get(mechanism.name());
            let session_ms = *own_ms.unwrap_or(&listener.reauthenticate_ms);
            realm.session_ms.insert(mechanism.name(), session_ms);
        }
        if realm.mechanisms.is_empty() {
            return Err("sasl.enabled.mechanisms is empty".to_owned());
        }
        Ok(realm)
    }

    fn enable(
        &mut self,
        mechanism: Mechanism,
        passwords: BTreeMap<String, String>,
    ) -> Result<(), String> {
        self.mechanisms.push(mechanism);
        for (user, password) in passwords {
            if password.is_empty() {
                return Err(format!("the user {user:?} has an empty password"));
            }
            if password.starts_with("${") && password.ends_with('}') {
                tracing::warn!(
                    "the {} password of {user:?} looks like a placeholder, and is taken as it is \
                     written: only a JAAS file's are filled in",
                    mechanism.name()
                );
            }
            match mechanism {
                Mechanism::Plain => drop(self.password_digests.insert(user, digest(&password))),
                Mechanism::Scram(hash) => {
                    let credential = Credential::from_password(hash, &password, &salt(&user, hash));
                    self.credentials.insert((user, hash), credential);
                }
            }
        }
        Ok(())
    }

    /// How long a login lasts; 0 is for ever.
    pub fn session_ms(&self, mechanism: Mechanism) -> i64 {
        self.session_ms.get(mechanism.name()).copied().unwrap_or(0)
    }

    pub fn has_users(&self) -> bool {
        !(self.password_digests.is_empty() && self.credentials.is_empty())
    }

    /// Digests are compared, so the time taken shows neither a password's length nor its letters.
    pub(super) fn has_password(&self, user: &str, password: &str) -> bool {
        let given = digest(password);
        let known = self.password_digests.get(user);
        let is_same = given.as_ref().ct_eq(known.unwrap_or(&given).as_ref());
        bool::from(is_same) && known.is_some()
    }

    pub(super) fn credential_or_decoy(&self, user: &str, hash: Hash) -> Credential {
        let decoy = Credential::decoy(hash, &salt(user, hash));
        let known = self.credentials.get(&(user.to_owned(), hash));
        known.unwrap_or(&decoy).clone()
    }
}

/// As in Kafka, the setting for the mechanism replaces the file, and in the file the listener's own
/// section replaces the general one. A setting for no mechanism, which Kafka ignores, only adds.
fn jaas_entries(
    name: &str,
    listener: &ListenerSecurity,
    security: &SecurityConfig,
    mechanism: Mechanism,
    file: Option<&str>,
) -> Result<Vec<Entry>, String> {
    let own = listener.jaas.get(mechanism.name());
    let text = own.or(listener.jaas.get("")).map_or("", Secret::expose);
    let set = jaas::entries(text).map_err(|error| format!("sasl.jaas.config: {error}"))?;
    let (None, Some(file)) = (own, file) else {
        return Ok(set);
    };
    let in_file = |error| format!("the JAAS file: {error}");
    let mut sections = jaas::sections(file).map_err(in_file)?;
    let own = sections.remove(&format!("{}.KafkaServer", name.to_lowercase()));
    let entries = own.or_else(|| sections.remove("KafkaServer"));
    let expand = |entry: Entry| {
        entry
            .expand(|name| security.java_property(name))
            .map_err(in_file)
    };
    let of_file = entries.into_iter().flatten().map(expand);
    set.into_iter().map(Ok).chain(of_file).collect()
}

fn digest(password: &str) -> hmac::Tag {
    hmac::sign(&SECRET, format!("password {password}").as_bytes())
}

/// The same each time for a name, known or not, and shaped like the salts of `kafka-configs`.
fn salt(user: &str, hash: Hash) -> Vec<u8> {
    const DIGITS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyz";
    let tag = hmac::sign(&SECRET, format!("salt {hash:?} {user}").as_bytes());
    let digit = |byte: &u8| DIGITS[usize::from(*byte) % DIGITS.len()];
    tag.as_ref()[..25].iter().map(digit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    const FILE: &str = r#"
        KafkaServer { a.PlainLoginModule required user_general="1"; };
        inner.KafkaServer { a.PlainLoginModule required user_own="2"; };"#;

    fn realm(name: &str, settings: &[(&str, &str)]) -> Result<Realm, String> {
        let listeners = [
            ("listeners", "INNER://:1,OUTER://:2"),
            (
                "listener.security.protocol.map",
                "INNER:SASL_PLAINTEXT,OUTER:SASL_PLAINTEXT",
            ),
        ];
        let security = Config::with(&[&listeners, settings].concat()).security;
        Realm::new(name, &security.listeners[name], &security, Some(FILE))
    }

    #[test]
    fn the_nearest_jaas_text_wins_and_listed_users_are_added() {
        assert!(realm("OUTER", &[]).unwrap().has_password("general", "1"));
        let inner = realm("INNER", &[("sasl.users.Al", "3")]).unwrap();
        assert!(inner.has_password("own", "2") && inner.has_password("Al", "3"));
        assert!(!inner.has_password("general", "1") && !inner.has_password("own", "3"));

        let setting = (
            "listener.name.inner.plain.sasl.jaas.config",
            "a.PlainLoginModule required user_set=x;",
        );
        let inner = realm("INNER", &[setting]).unwrap();
        assert!(inner.has_password("set", "x") && !inner.has_password("own", "2"));
        assert!(!realm("OUTER", &[setting]).unwrap().has_password("set", "x"));
    }

    #[test]
    fn what_cannot_be_honoured_is_an_error() {
        let error = |setting| realm("INNER", &[setting]).err().unwrap();
        assert!(error(("sasl.enabled.mechanisms", "PLAIN,GSSAPI")).contains("GSSAPI"));
        assert!(
            error((
                "sasl.jaas.config",
                "a.PlainLoginModule required user_al=\"\";"
            ))
            .contains("empty")
        );
        assert!(error(("sasl.jaas.config", "a.LdapLoginModule required;")).contains("Ldap"));
    }
}
