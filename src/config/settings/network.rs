//! Listeners, and the limits on what connections may ask for.

use std::collections::BTreeMap;

use crate::config::setting::{int, list, long, section, string};
use crate::config::value::{FromValue, split_list};
use crate::config::values::Values;
use crate::config::{ConfigError, Listener, listeners};

const MEMORY_BUDGET_BYTES: usize = 128 << 20;
const CONNECTIONS_MAX: &str = "max.connections";
const OVERRIDES: &str = "max.connections.per.ip.overrides";

section! {
    /// How clients reach the broker.
    pub struct NetworkConfig {
        /// The largest request.
        request_bytes_max: usize = int("socket.request.max.bytes").default("104857600").at_least(1),
        /// The most bytes of records in one answer to Fetch.
        fetch_bytes_max: usize = int("fetch.max.bytes").default("57671680").at_least(1024),
        /// The most fetch sessions. A consumer that gets none names all its partitions in every fetch.
        fetch_sessions_max: usize = int("max.incremental.fetch.session.cache.slots").default("1000").at_least(0),
        /// The most connections at once. A listener's own limit applies as well as the broker's.
        connections_max: usize = int(CONNECTIONS_MAX).default("10000").at_least(0).per_listener(),
        /// The most connections at once from one address.
        connections_per_ip_max: usize = int("max.connections.per.ip").default("2147483647").at_least(0),
        /// How long a connection may be silent before it is closed; -1 is for ever.
        idle_ms_max: i64 = long("connections.max.idle.ms").default("600000").at_least(-1),
        /// How long a client may stall in the middle of a request, or of reading an answer.
        stall_ms_max: i64 = long("connections.max.stall.ms").default("30000").at_least(1).ours(),
        /// The length of the queue of connections that are yet to be accepted.
        backlog: i32 = int("socket.listen.backlog.size").default("4096").at_least(1),
    }
    derived {
        /// The listeners for clients. There is at least one.
        listeners: Vec<Listener> = listeners::resolve,
        /// The memory for all requests and replies in flight.
        memory_budget_bytes: usize = memory_budget_bytes,
        /// The most connections at once to a listener, by its upper-case name.
        connections_max_by_listener: BTreeMap<String, usize> = connections_max_by_listener,
        /// Names or addresses, each with what replaces `connections_per_ip_max` for it.
        connections_max_by_host: Vec<(String, usize)> = connections_max_by_host,
    }
    rows {
        /// Other limits than `max.connections.per.ip` for some hosts, as `HOST:COUNT,HOST:COUNT`. Names are
        /// looked up at the start.
        _ = string(OVERRIDES).default(""),
        /// Where to listen, as `NAME://HOST:PORT`. An empty host is every interface; port 0 is any free port.
        _ = list("listeners").default("PLAINTEXT://localhost:9092"),
        /// The address that the clients of each listener are told to use. Unset, it is the listener's own.
        _ = list("advertised.listeners"),
        /// The protocol of each listener, as `NAME:PROTOCOL`. A listener named after a protocol needs no entry.
        _ = string("listener.security.protocol.map")
            .default("SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT"),
        /// Listeners to leave closed and unadvertised, as there is no quorum to serve.
        _ = list("controller.listener.names").default("CONTROLLER"),
        /// The host to advertise where `advertised.listeners` gives none, as in older Kafkas.
        _ = string("advertised.host.name").hidden(),
        /// The port to advertise where `advertised.listeners` gives none, as in older Kafkas.
        _ = int("advertised.port").between(1, 65535).hidden(),
        /// There is no ZooKeeper. As on Kafka 3, setting this lets `advertised.listeners` be changed at run time.
        _ = string("zookeeper.connect").hidden(),
        /// The memory for all requests and replies in flight. There is always a budget: -1 or 0 means 128 MiB.
        _ = long("queued.max.request.bytes").default("-1").at_least(-1),
        /// The kernel sizes socket buffers.
        _ = int("socket.send.buffer.bytes").default("102400").inert(),
        /// The kernel sizes socket buffers.
        _ = int("socket.receive.buffer.bytes").default("102400").inert(),
    }
}

fn memory_budget_bytes(values: &Values) -> Result<usize, ConfigError> {
    let bytes = usize::try_from(values.get::<i64>("queued.max.request.bytes")).unwrap_or(0);
    Ok(if bytes == 0 {
        MEMORY_BUDGET_BYTES
    } else {
        bytes
    })
}

fn connections_max_by_listener(values: &Values) -> Result<BTreeMap<String, usize>, ConfigError> {
    let limit = |Listener { name, .. }| {
        let limit = values.of_listener(&name, CONNECTIONS_MAX)?;
        Some((name, usize::from_value(limit.clone())?))
    };
    let listeners = listeners::resolve(values)?;
    Ok(listeners.into_iter().filter_map(limit).collect())
}

fn connections_max_by_host(values: &Values) -> Result<Vec<(String, usize)>, ConfigError> {
    let parse = |item: &str| {
        let (host, count) = item.rsplit_once(':')?;
        let host = host.trim().trim_matches(['[', ']']);
        Some((host.to_owned(), count.trim().parse().ok()?)).filter(|_| !host.is_empty())
    };
    let bad = |item| values.error(OVERRIDES, format!("{item:?} is not HOST:COUNT"));
    let items = split_list(&values.get::<String>(OVERRIDES));
    let items = items.iter().filter(|item| !item.is_empty());
    items.map(|it| parse(it).ok_or_else(|| bad(it))).collect()
}
