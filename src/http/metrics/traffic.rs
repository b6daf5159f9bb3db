//! Requests, connections, logins and quotas. No label here is text that a client chose.

use kafka_protocol::ResponseError;

use super::seconds;
use crate::inspect::Measurements;
use crate::metrics::{ApiTraffic, Exposition, Traffic};

pub fn requests(out: &mut Exposition, traffic: &Traffic) {
    let apis = traffic.apis();
    let mut add = |name: &str, help: &str, value: fn(&ApiTraffic) -> u64| {
        let mut family = out.family(name, help);
        for api in &apis {
            family.sample(&[("api", api.name)], value(api));
        }
    };
    add("lastword_requests_total", "Requests received.", |api| {
        api.requests.get()
    });
    add("lastword_request_bytes_total", "Their bytes.", |api| {
        api.received_bytes.get()
    });
    add(
        "lastword_response_bytes_total",
        "Bytes of responses.",
        |api| api.sent_bytes.get(),
    );
    let mut family = out.family(
        "lastword_request_errors_total",
        "Error codes in responses. One response may have several.",
    );
    for api in &apis {
        for (code, count) in api.errors() {
            family.sample(&[("api", api.name), ("error", &error_name(code))], count);
        }
    }
    let mut family = out.histograms(
        "lastword_request_duration_seconds",
        "The time from a request to its response, with any wait that it asked for.",
    );
    for api in &apis {
        family.latency(&[("api", api.name)], &api.latency);
    }
}

/// As Kafka's documentation and its clients' logs spell it.
fn error_name(code: i16) -> String {
    let mut name = String::new();
    match ResponseError::try_from_code(code) {
        None | Some(ResponseError::Unknown(_)) => return code.to_string(),
        Some(error) => {
            for letter in error.to_string().chars() {
                if letter.is_ascii_uppercase() && !name.is_empty() {
                    name.push('_');
                }
                name.push(letter.to_ascii_uppercase());
            }
        }
    }
    name
}

/// Each listener is there from the start, so that `increase` sees its first failed login.
pub fn listeners(out: &mut Exposition, measured: &Measurements) {
    let used = measured.traffic.listeners();
    let counts = |name: &str| used.get(name).copied().unwrap_or_default();
    let names = || measured.listeners.iter().map(String::as_str);
    let mut family = out.family("lastword_connections", "Open Kafka connections.");
    for name in names() {
        family.sample(&[("listener", name)], counts(name).open);
    }
    let mut family = out.family(
        "lastword_connections_opened_total",
        "Kafka connections accepted.",
    );
    for name in names() {
        family.sample(&[("listener", name)], counts(name).opened);
    }
    let mut family = out.family(
        "lastword_failed_logins_total",
        "Failed SASL logins and TLS handshakes, and wrong credentials on the HTTP port.",
    );
    for name in names().chain(["http"]) {
        family.sample(&[("listener", name)], counts(name).failed_logins);
    }
    let mut family = out.family(
        "lastword_certificate_expiry_timestamp_seconds",
        "When the first certificate of the listener's chain expires.",
    );
    for (name, at) in &measured.expiries {
        family.sample(&[("listener", name)], *at);
    }
}

pub fn refusals(out: &mut Exposition, traffic: &Traffic) {
    out.single(
        "lastword_authorization_denials_total",
        "Times that the authorizer refused something.",
        traffic.denials(),
    );
    let mut family = out.family(
        "lastword_throttled_requests_total",
        "Requests for which a quota delayed the client.",
    );
    for it in traffic.throttling() {
        family.sample(&[("quota", it.quota)], it.requests);
    }
    let mut family = out.family(
        "lastword_throttled_seconds_total",
        "The sum of those delays.",
    );
    for it in traffic.throttling() {
        family.sample(&[("quota", it.quota)], seconds(it.total_ms as i64));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_have_kafkas_names() {
        assert_eq!(
            [-1, 3, 58, 9999].map(error_name),
            [
                "UNKNOWN_SERVER_ERROR",
                "UNKNOWN_TOPIC_OR_PARTITION",
                "SASL_AUTHENTICATION_FAILED",
                "9999"
            ]
        );
    }
}
