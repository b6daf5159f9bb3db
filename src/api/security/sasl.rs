//! SaslHandshake, 0 and 1, and SaslAuthenticate, 0 to 2.
//!
//! The handshake chooses a mechanism. After version 1 its messages travel in SaslAuthenticate,
//! whose version 1 tells the client when to log in again. After version 0 they travel bare.

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest, SaslHandshakeResponse,
};

use super::login::Stage;
use crate::api::{Context, Part, Refusal, Reply, text};
use crate::auth::{Exchange, Mechanism, Step};

pub(super) async fn handshake(
    context: &mut Context,
    request: SaslHandshakeRequest,
) -> Result<Reply, Refusal> {
    let mut response = SaslHandshakeResponse::default();
    let is_bare = context.version == 0;
    let realm = context.listener.realm.as_ref();
    // A session can be renewed, but not with bare messages.
    let Some(realm) = realm.filter(|_| !(is_bare && context.login.is_admitted())) else {
        return context.answer(response.with_error_code(ResponseError::IllegalSaslState.code()));
    };
    response.mechanisms = realm
        .mechanisms
        .iter()
        .map(|mechanism| text(mechanism.name()))
        .collect();
    let mechanism = Mechanism::named(&request.mechanism)
        .filter(|mechanism| realm.mechanisms.contains(mechanism))
        .filter(|&mechanism| {
            context
                .login
                .proved_by
                .is_none_or(|before| before == mechanism)
        });
    let Some(mechanism) = mechanism else {
        context.login.stage = Stage::Failed;
        context.broker.traffic.login_failed(&context.listener.name);
        response.error_code = ResponseError::UnsupportedSaslMechanism.code();
        let why = "it asked for a SASL mechanism that is not in sasl.enabled.mechanisms";
        return Ok(context.answer(response)?.then_close(why));
    };
    let exchange = Exchange::new(mechanism);
    context.login.stage = Stage::Exchanging {
        mechanism,
        exchange,
        is_bare,
    };
    context.answer(response)
}

pub(super) async fn authenticate(
    context: &mut Context,
    request: SaslAuthenticateRequest,
) -> Result<Reply, Refusal> {
    let response = SaslAuthenticateResponse::default();
    if context.login.is_admitted() {
        let message = "SaslAuthenticate request received after successful authentication";
        let response = response
            .with_error_code(ResponseError::IllegalSaslState.code())
            .with_error_message(Some(text(message)));
        return context.answer(response);
    }
    match step(context, &request.auth_bytes).await {
        Ok(message) => {
            let realm = context
                .listener
                .realm
                .as_ref()
                .filter(|_| context.login.is_admitted());
            let session = realm.zip(context.login.proved_by);
            let response = response
                .with_auth_bytes(message.into())
                .with_session_lifetime_ms(session.map_or(0, |(realm, by)| realm.session_ms(by)));
            context.answer(response)
        }
        Err(why) => {
            let response = response
                .with_error_code(ResponseError::SaslAuthenticationFailed.code())
                .with_error_message(Some(text(&why)));
            Ok(context.answer(response)?.then_close(&why))
        }
    }
}

pub(super) async fn decode_bare(
    _: &mut Context,
    message: Bytes,
) -> Result<SaslAuthenticateRequest, Refusal> {
    Ok(SaslAuthenticateRequest::default().with_auth_bytes(message))
}

pub(super) async fn bare_message(
    context: &mut Context,
    request: SaslAuthenticateRequest,
) -> Result<Reply, Refusal> {
    let message = step(context, &request.auth_bytes).await;
    let message = message.map_err(Refusal::Denied)?;
    let frame = [&(message.len() as u32).to_be_bytes()[..], &message].concat();
    Ok((context.envelope(None)).seal_parts(vec![Part::Bytes(frame.into())]))
}

/// The message to send back or, after a pause that slows down guessing, why the login failed.
async fn step(context: &mut Context, message: &[u8]) -> Result<Vec<u8>, String> {
    let result = advance(context, message);
    if result.is_err() {
        context.broker.traffic.login_failed(&context.listener.name);
        let delay_ms = context
            .broker
            .config
            .security
            .failed_authentication_delay_ms;
        tokio::time::sleep(Duration::from_millis(delay_ms.unsigned_abs())).await;
    }
    result
}

fn advance(context: &mut Context, message: &[u8]) -> Result<Vec<u8>, String> {
    let login = &mut context.login;
    let stage = std::mem::replace(&mut login.stage, Stage::Failed);
    let (
        Stage::Exchanging {
            mechanism,
            exchange,
            is_bare,
        },
        Some(realm),
    ) = (stage, &context.listener.realm)
    else {
        return Err("Authentication failed: there was no handshake".to_owned());
    };
    let step = exchange.step(message, realm, &context.broker.credentials);
    match step.map_err(|rejected| rejected.to_string())? {
        Step::Continue(exchange, message) => {
            login.stage = Stage::Exchanging {
                mechanism,
                exchange,
                is_bare,
            };
            Ok(message)
        }
        Step::Done { user, .. } if login.proved_by.is_some() && user != context.caller.user() => {
            Err("Authentication failed: a session cannot pass to another user".to_owned())
        }
        Step::Done { user, message } => {
            let ends_ms = context
                .broker
                .clock
                .liveness_ms()
                .saturating_add(realm.session_ms(mechanism));
            login.stage = Stage::Admitted {
                until_ms: (realm.session_ms(mechanism) > 0).then_some(ends_ms),
            };
            login.proved_by = Some(mechanism);
            tracing::debug!("{} logged in as {user:?} by {mechanism}", context.peer);
            context.set_user(&user);
            Ok(message)
        }
    }
}
