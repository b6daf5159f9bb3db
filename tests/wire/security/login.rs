//! The client's side of PLAIN and SCRAM-SHA-256.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use kafka_protocol::messages::{
    SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest,
};
use ring::{digest, hmac, pbkdf2};

use crate::support::{Client, text};

pub fn handshake(mechanism: &str) -> SaslHandshakeRequest {
    SaslHandshakeRequest::default().with_mechanism(text(mechanism))
}

fn send<S: Read + Write>(client: &mut Client<S>, message: String) -> SaslAuthenticateResponse {
    client.call(
        2,
        &SaslAuthenticateRequest::default().with_auth_bytes(message.into()),
    )
}

pub fn plain<S: Read + Write>(
    client: &mut Client<S>,
    user: &str,
    password: &str,
) -> SaslAuthenticateResponse {
    assert_eq!(client.call(1, &handshake("PLAIN")).error_code, 0);
    send(client, format!("\0{user}\0{password}"))
}

pub fn salted(password: &str, salt: &[u8], iterations: u32) -> [u8; 32] {
    let mut salted = [0; 32];
    let iterations = iterations.try_into().unwrap();
    pbkdf2::derive(
        pbkdf2::PBKDF2_HMAC_SHA256,
        iterations,
        salt,
        password.as_bytes(),
        &mut salted,
    );
    salted
}

/// The broker's answer to the proof, and the salt that it gave.
pub fn scram(
    client: &mut Client,
    user: &str,
    password: &str,
) -> (SaslAuthenticateResponse, Vec<u8>) {
    let sign = |key: &[u8], message: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message.as_bytes())
    };
    assert_eq!(client.call(1, &handshake("SCRAM-SHA-256")).error_code, 0);
    let first = format!("n={user},r=nonce");
    let challenge =
        String::from_utf8(send(client, format!("n,,{first}")).auth_bytes.into()).unwrap();
    let fields: Vec<_> = challenge.split(',').map(|field| &field[2..]).collect();
    let salt = BASE64.decode(fields[1]).unwrap();

    let client_key = sign(
        &salted(password, &salt, fields[2].parse().unwrap()),
        "Client Key",
    );
    let stored_key = digest::digest(&digest::SHA256, client_key.as_ref());
    let unproved = format!("c=biws,r={}", fields[0]);
    let signature = sign(
        stored_key.as_ref(),
        &format!("{first},{challenge},{unproved}"),
    );
    let proof: Vec<_> = client_key
        .as_ref()
        .iter()
        .zip(signature.as_ref())
        .map(|(a, b)| a ^ b)
        .collect();
    (
        send(client, format!("{unproved},p={}", BASE64.encode(proof))),
        salt,
    )
}
