//! Who may use the HTTP port. It reads values and deletes keys, so the default is no.
//!
//! - A request that a browser made for another site's page is always refused.
//! - With the token, everything else is served.
//! - With ACLs, a SASL user's password does as well, but gives only that user's rights.
//! - On loopback the Host must be a loopback name, or a page could reach us by pointing its own
//!   name at 127.0.0.1. A probe in HTTP/1.0 may send none, which no browser does.
//! - Health and metrics need nothing more.
//! - The rest is served without a token only on loopback, when none is set and no Kafka listener
//!   asks for authentication.
//!
//! What counts is the address that the port is bound to and not the peer's: a proxy on this machine
//! makes every peer look local.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use subtle::ConstantTimeEq;

const PUBLIC_PATHS: [&str; 3] = ["/health", "/health/ready", "/metrics"];

pub struct Guard {
    pub on_loopback: bool,
    pub kafka_authenticates: bool,
    pub token: Option<String>,
    /// Whether SASL users may log in.
    pub has_users: bool,
}

/// On what terms a request gets in.
pub enum Pass {
    Token,
    /// If the password turns out to be right.
    Password {
        user: String,
        password: String,
    },
    /// Nothing asks who it is.
    Open,
    /// To health and metrics alone.
    Public,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Denial {
    #[error("requests made by another site's page are refused")]
    CrossSite,
    #[error(
        "this port answers only to localhost, 127.0.0.1 and [::1], unless http.token is presented"
    )]
    ForeignHost,
    #[error(
        "this needs the broker's http.token: set LASTWORD_HTTP_TOKEN, or send it as a bearer token"
    )]
    TokenMissing,
    #[error("that is not the broker's http.token. A user can log in only where ACLs are on")]
    TokenWrong,
    #[error(
        "this needs a login: give --user and LASTWORD_HTTP_PASSWORD, or set LASTWORD_HTTP_TOKEN"
    )]
    LoginMissing,
    #[error("wrong user or password")]
    LoginWrong,
    #[error(
        "http.listen is not a loopback address, so only health and metrics are served until http.token is set"
    )]
    NotLoopback,
    #[error(
        "a Kafka listener asks for authentication, so only health and metrics are served until http.token is set"
    )]
    KafkaAuthenticates,
}

impl Denial {
    pub fn status(self) -> StatusCode {
        match self {
            Self::TokenMissing | Self::TokenWrong | Self::LoginMissing | Self::LoginWrong => {
                StatusCode::UNAUTHORIZED
            }
            _ => StatusCode::FORBIDDEN,
        }
    }
}

impl Guard {
    pub fn check(&self, method: &Method, path: &str, headers: &HeaderMap) -> Result<Pass, Denial> {
        let host = headers
            .get(HOST)
            .and_then(|host| host.to_str().ok())
            .unwrap_or("");
        let follows_a_link = method == Method::GET && path == "/";
        if has_foreign_origin(headers, host) || (is_cross_site(headers) && !follows_a_link) {
            return Err(Denial::CrossSite);
        }
        let (user, presented) = credentials(headers).unzip();
        if let (Some(token), Some(presented)) = (&self.token, &presented)
            && is_same_secret(token.as_bytes(), presented.as_bytes())
        {
            return Ok(Pass::Token);
        }
        if let (true, Some(user), Some(password)) = (self.has_users, user.flatten(), &presented) {
            let password = password.clone();
            return Ok(Pass::Password { user, password });
        }
        let is_probe = !headers.contains_key(HOST) && PUBLIC_PATHS.contains(&path);
        if self.on_loopback && !is_loopback_name(host) && !is_probe {
            return Err(Denial::ForeignHost);
        }
        match (&self.token, presented) {
            (None, _) if self.on_loopback && !self.kafka_authenticates => Ok(Pass::Open),
            _ if PUBLIC_PATHS.contains(&path) => Ok(Pass::Public),
            (Some(_), Some(_)) => Err(Denial::TokenWrong),
            _ if self.has_users => Err(Denial::LoginMissing),
            _ => Err(self.lockout().unwrap_or(Denial::TokenMissing)),
        }
    }

    /// Why nobody at all can get past health and metrics, if that is so.
    pub fn lockout(&self) -> Option<Denial> {
        match self.token {
            _ if self.has_users => None,
            None if !self.on_loopback => Some(Denial::NotLoopback),
            None if self.kafka_authenticates => Some(Denial::KafkaAuthenticates),
            _ => None,
        }
    }
}

fn has_foreign_origin(headers: &HeaderMap, host: &str) -> bool {
    headers.get_all(ORIGIN).iter().any(|origin| {
        let parts = origin
            .to_str()
            .ok()
            .and_then(|origin| origin.split_once("://"));
        !matches!(parts, Some(("http" | "https", site)) if site.eq_ignore_ascii_case(host))
    })
}

/// Browsers send no Origin when a page loads an image or a script, but they do send this.
fn is_cross_site(headers: &HeaderMap) -> bool {
    let site = headers.get("sec-fetch-site");
    site.is_some_and(|site| site != "same-origin" && site != "none")
}

fn is_loopback_name(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else {
        return false;
    };
    let name = authority.host().trim_matches(['[', ']']);
    let is_loopback = |address: IpAddr| address.to_canonical().is_loopback();
    !host.contains('@')
        && (name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(is_loopback))
}

/// A bearer token, or the user and the password that a browser asked for.
fn credentials(headers: &HeaderMap) -> Option<(Option<String>, String)> {
    let value = str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?;
    let (scheme, credentials) = value.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some((None, credentials.trim().into()));
    }
    let pair = BASE64_STANDARD.decode(credentials.trim()).ok()?;
    let pair = String::from_utf8_lossy(&pair);
    let (user, password) = pair.split_once(':')?;
    (scheme.eq_ignore_ascii_case("basic")).then(|| (Some(user.into()), password.into()))
}

/// Compares digests, so that the time taken gives away neither the contents nor the length.
fn is_same_secret(expected: &[u8], presented: &[u8]) -> bool {
    digest(&SHA256, expected)
        .as_ref()
        .ct_eq(digest(&SHA256, presented).as_ref())
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPEN: Guard = Guard {
        on_loopback: true,
        kafka_authenticates: false,
        token: None,
        has_users: false,
    };

    fn check(guard: &Guard, path: &str, pairs: &[(&'static str, &str)]) -> Result<(), Denial> {
        let mut headers = HeaderMap::new();
        headers.insert(HOST, "localhost:9192".parse().unwrap());
        for (name, value) in pairs {
            headers.insert(*name, value.parse().unwrap());
        }
        guard.check(&Method::GET, path, &headers).map(drop)
    }

    #[test]
    fn on_loopback_only_loopback_names_are_answered() {
        for host in ["LOCALHOST", "127.0.0.1:1", "127.9.9.9", "[::1]:9192"] {
            assert_eq!(
                check(&OPEN, "/api/status", &[("host", host)]),
                Ok(()),
                "{host}"
            );
        }
        for host in [
            "",
            "example.test",
            "localhost.example.test",
            "127.0.0.1.example.test",
            "a@localhost",
            "0.0.0.0",
        ] {
            assert_eq!(
                check(&OPEN, "/metrics", &[("host", host)]),
                Err(Denial::ForeignHost),
                "{host}"
            );
        }
    }

    #[test]
    fn a_probe_needs_no_host() {
        let check = |path| OPEN.check(&Method::GET, path, &HeaderMap::new()).map(drop);
        assert_eq!(check("/health/ready"), Ok(()));
        assert_eq!(check("/api/status"), Err(Denial::ForeignHost));
    }

    #[test]
    fn another_sites_page_is_refused_even_with_the_token() {
        let guard = Guard {
            token: Some("s3".into()),
            ..OPEN
        };
        let from = |header| {
            check(
                &guard,
                "/api/status",
                &[("authorization", "Bearer s3"), header],
            )
        };
        assert_eq!(from(("origin", "http://localhost:9192")), Ok(()));
        for origin in [
            "http://localhost:3000",
            "http://example.test",
            "null",
            "file://localhost:9192",
        ] {
            assert_eq!(from(("origin", origin)), Err(Denial::CrossSite), "{origin}");
        }
        assert_eq!(
            from(("sec-fetch-site", "same-site")),
            Err(Denial::CrossSite)
        );
        assert_eq!(
            check(&OPEN, "/", &[("sec-fetch-site", "cross-site")]),
            Ok(())
        );
    }

    #[test]
    fn a_token_that_is_set_is_needed_on_loopback_too() {
        let guard = Guard {
            token: Some("s:3".into()),
            ..OPEN
        };
        let with = |value: &str| check(&guard, "/", &[("authorization", value)]);
        assert_eq!(check(&guard, "/", &[]), Err(Denial::TokenMissing));
        assert_eq!(check(&guard, "/health", &[]), Ok(()));
        assert_eq!(with("bearer s:3"), Ok(()));
        assert_eq!(
            with(&format!("Basic {}", BASE64_STANDARD.encode("anyone:s:3"))),
            Ok(())
        );
        assert_eq!(with("Bearer s:"), Err(Denial::TokenWrong));
        assert_eq!(with("Basic !"), Err(Denial::TokenMissing));
    }

    #[test]
    fn without_a_token_an_exposed_or_secured_broker_serves_only_health_and_metrics() {
        let exposed = Guard {
            on_loopback: false,
            ..OPEN
        };
        let secured = Guard {
            kafka_authenticates: true,
            ..OPEN
        };
        assert_eq!(
            check(&exposed, "/metrics", &[("host", "broker:9192")]),
            Ok(())
        );
        assert_eq!(
            check(&exposed, "/", &[("authorization", "Bearer x")]),
            Err(Denial::NotLoopback)
        );
        assert_eq!(check(&secured, "/health", &[]), Ok(()));
        assert_eq!(
            check(&secured, "/api/status", &[]),
            Err(Denial::KafkaAuthenticates)
        );
    }
}
