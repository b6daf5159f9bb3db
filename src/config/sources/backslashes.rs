//! Backslashes in the value of a variable.
//!
//! Kafka's images paste each value into a properties file, where a backslash joins lines or begins
//! an escape. We read it so wherever it can mean nothing else. Where it can, as in a password, a
//! path or a pattern, the value stays as it was written.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::{Sources, properties};
use crate::config::setting::{Range, Setting};
use crate::config::value::Kind;
use crate::config::{ConfigError, Origin, settings};

const JAAS: &str = "sasl.jaas.config";

/// Text that has no use for a backslash.
const PLAIN_TEXT: &[&str] = &[
    "advertised.host.name",
    "advertised.listeners",
    "controller.listener.names",
    "controller.quorum.bootstrap.servers",
    "controller.quorum.voters",
    "http.listen",
    "listener.security.protocol.map",
    "listeners",
    "max.connections.per.ip.overrides",
    "sasl.enabled.mechanisms",
    "ssl.cipher.suites",
    "ssl.enabled.protocols",
    "ssl.keystore.certificate.chain",
    "ssl.keystore.key",
    "ssl.truststore.certificates",
];

/// The value that a variable gives the setting `name`.
pub(super) fn read(
    sources: &mut Sources,
    name: &str,
    text: &str,
    origin: &Origin,
) -> Result<String, ConfigError> {
    let Some(setting) = settings::on_broker(name).filter(|_| text.contains('\\')) else {
        return Ok(text.to_owned());
    };
    let joined = properties::join_lines(text);
    if is_escaped(setting, text) {
        return properties::unescape(&joined).map_err(|reason| ConfigError::at(origin, reason));
    }
    // In free text, a backslash that comes last is no sign of a next line.
    let is_one_line = setting.kind == Kind::Password || !text.contains('\n');
    let text = if is_one_line { text.to_owned() } else { joined };
    if text.contains('\\') && !setting.ours {
        sources.warnings.push(format!(
            "{origin}: its backslashes are taken as they are written, where Kafka's images read \
             them as escapes. If this value was written for those, halve them"
        ));
    }
    Ok(text)
}

fn is_escaped(setting: &Setting, text: &str) -> bool {
    // A JAAS option's value, in quotes or bare, which may have backslashes of its own.
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"=\s*(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[^\s;="']*[^\s;="'\\])"#)
            .expect("it is sound")
    });
    match setting.kind {
        _ if setting.name == JAAS => VALUE.split(text).any(|it| it.contains('\\')),
        Kind::String | Kind::List | Kind::Password => {
            PLAIN_TEXT.contains(&setting.name)
                || matches!(setting.range, Range::OneOf(_))
                || (setting.name == "super.users" && text.contains("User\\:"))
        }
        _ => true,
    }
}
