//! Logging in with SASL.

use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};

use super::{Connection, check, text};
use crate::auth::Login;

pub fn log_in(connection: &mut Connection, login: &Login) -> Result<(), String> {
    let mechanism = login.mechanism.name();
    let handshake = SaslHandshakeRequest::default().with_mechanism(text(mechanism));
    let answer = connection.call(1, &handshake)?;
    if answer.error_code != 0 {
        let offered = Vec::from_iter(answer.mechanisms.iter().map(|it| it.as_str()));
        return Err(match offered.is_empty() {
            true => "the listener has no SASL".to_owned(),
            false => format!("it offers {}, and not {mechanism}", offered.join(", ")),
        });
    }
    login.run(|message| {
        let request = SaslAuthenticateRequest::default().with_auth_bytes(message.into());
        let answer = connection.call(0, &request)?;
        check(answer.error_code, &answer.error_message)?;
        Ok(answer.auth_bytes.to_vec())
    })
}
