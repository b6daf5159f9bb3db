//! `clients`.

use super::{identity, table};
use crate::inspect::report::{ClientReport, Clients};
use crate::inspect::text::{count, printable, size, span};

const HEADINGS: [&str; 11] = [
    "USER",
    "CLIENT ID",
    "SOFTWARE",
    "ADDRESS",
    "CONNS",
    "REQ/S",
    "ERR/S",
    "IN/S",
    "OUT/S",
    "THROTTLED/S",
    "LAST API",
];

pub fn clients(report: &Clients) -> String {
    let mut out = identity(&report.broker);
    out += &format!(
        "{} on {}\n\n",
        count((report.clients.len() + report.omitted) as u64, "client"),
        count(report.connections as u64, "connection"),
    );
    if !report.clients.is_empty() {
        let mut rows = vec![HEADINGS.map(String::from)];
        rows.extend(report.clients.iter().map(row));
        out += &table(&rows);
    }
    if report.omitted > 0 {
        out += &format!(
            "\nLeft out: {}. --limit lists up to {}.",
            count(report.omitted as u64, "less busy client"),
            Clients::LIMIT_MAX,
        );
    }
    out
}

fn row(client: &ClientReport) -> [String; HEADINGS.len()] {
    let text = |text: &Option<String>| match text.as_deref() {
        None | Some("") => "-".into(),
        Some(text) => printable(text),
    };
    let software = (client.software_name.as_ref())
        .zip(client.software_version.as_ref())
        .map(|(name, version)| format!("{name} {version}"));
    let rates = &client.per_second;
    [
        text(&client.user),
        text(&client.client_id),
        text(&software),
        client.address.clone(),
        client.connections.to_string(),
        format!("{:.1}", rates.requests),
        format!("{:.1}", rates.errors),
        size(rates.received_bytes.round() as u64),
        size(rates.sent_bytes.round() as u64),
        span(rates.throttled_ms.ceil() as i64),
        text(&client.last_api),
    ]
}
