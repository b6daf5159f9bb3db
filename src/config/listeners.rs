//! Where the broker listens, and which address it gives to the clients of each listener.

use super::value::split_list;
use super::values::Values;
use super::{BrokerOverrides, Config, ConfigError, HostPort};

/// What a listener asks of a connection before it serves requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Plaintext,
    Ssl,
    SaslPlaintext,
    SaslSsl,
}

impl Protocol {
    pub fn has_tls(self) -> bool {
        matches!(self, Self::Ssl | Self::SaslSsl)
    }

    pub fn has_sasl(self) -> bool {
        matches!(self, Self::SaslPlaintext | Self::SaslSsl)
    }

    fn named(name: &str) -> Option<Self> {
        match name.trim().to_uppercase().as_str() {
            "PLAINTEXT" => Some(Self::Plaintext),
            "SSL" => Some(Self::Ssl),
            "SASL_PLAINTEXT" => Some(Self::SaslPlaintext),
            "SASL_SSL" => Some(Self::SaslSsl),
            _ => None,
        }
    }
}

/// One listener for clients.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    /// In upper case.
    pub name: String,
    pub protocol: Protocol,
    /// An empty host means every interface, and port 0 any free port.
    pub bind: HostPort,
    /// `None`: tell each client the local address of its own connection.
    pub advertised_host: Option<String>,
    /// `None`: the port that was bound.
    pub advertised_port: Option<u16>,
}

const LISTENERS: &str = "listeners";
pub(super) const ADVERTISED: &str = "advertised.listeners";
const PROTOCOL_MAP: &str = "listener.security.protocol.map";

/// The listeners to open. There is at least one.
pub(super) fn resolve(values: &Values) -> Result<Vec<Listener>, ConfigError> {
    let bound = client_endpoints(values, LISTENERS)?;
    let advertised = client_endpoints(values, ADVERTISED)?;
    if bound.is_empty() {
        return Err(values.error(LISTENERS, "it names no listener for clients"));
    }
    check_ports(values, &bound)?;
    for (name, address) in &advertised {
        if !bound.iter().any(|(bound_name, _)| bound_name == name) {
            return Err(values.error(ADVERTISED, format!("{name} is not named in {LISTENERS}")));
        }
        if address.is_wildcard() && !address.host.is_empty() {
            let reason = format!(
                "clients cannot connect to {address}; give a name or address that they can reach"
            );
            return Err(values.error(ADVERTISED, reason));
        }
    }
    let listener = |(name, bind): (String, HostPort)| {
        let told = advertised.iter().find(|(other, _)| *other == name);
        let told = told.map_or_else(
            || advertised_by_default(values, &bind),
            |(_, told)| told.clone(),
        );
        Ok(Listener {
            protocol: protocol_of(values, &name)?,
            advertised_port: Some(told.port).filter(|&port| port != 0),
            advertised_host: (!told.is_wildcard()).then_some(told.host),
            name,
            bind,
        })
    };
    bound.into_iter().map(listener).collect()
}

/// Kafka listens on every interface unless it is told otherwise, and we do not.
pub(super) fn check(values: &Values, warnings: &mut Vec<String>) {
    let origin = (values.origin(ADVERTISED)).or(values.origin("advertised.host.name"));
    let Some(origin) = origin.filter(|_| !values.is_set(LISTENERS)) else {
        return;
    };
    let is_elsewhere = |host: &String| match host.parse::<std::net::IpAddr>() {
        Ok(address) => !address.is_loopback(),
        Err(_) => !host.eq_ignore_ascii_case("localhost"),
    };
    for listener in resolve(values).unwrap_or_default() {
        if let Some(host) = listener.advertised_host.filter(is_elsewhere) {
            let Listener { name, bind, .. } = listener;
            warnings.push(format!(
                "{origin}: clients are sent to {host}, but the broker listens only on {bind}. To \
                 listen on every interface, as Kafka would, set {LISTENERS}={name}://:{}",
                bind.port
            ));
        }
    }
}

impl Config {
    /// Kafka lets a broker with ZooKeeper change its advertised addresses while it runs, and
    /// Testcontainers for Rust does. Brokers on one bucket would share the change, so they cannot.
    pub(super) fn can_readvertise(&self) -> bool {
        self.values.is_set("zookeeper.connect") && self.bucket.url.is_none()
    }

    /// The address that a change at run time has given the listener `name`.
    pub fn readvertised(&self, broker: &BrokerOverrides, name: &str) -> Option<HostPort> {
        let text = (broker.this_broker.get(ADVERTISED)).filter(|_| self.can_readvertise())?;
        let mut endpoints = self.parse_readvertised(text).ok()?.into_iter();
        endpoints.find_map(|(listener, address)| (listener == name).then_some(address))
    }

    pub(super) fn parse_readvertised(&self, text: &str) -> Result<Vec<(String, HostPort)>, String> {
        let endpoint = |text: &String| match parse_endpoint(text)? {
            (name, _) if !self.network.listeners.iter().any(|it| it.name == name) => {
                Err(format!("{name} is not named in {LISTENERS}"))
            }
            (_, address) if address.is_wildcard() || address.port == 0 => {
                Err(format!("clients cannot connect to {address}"))
            }
            endpoint => Ok(endpoint),
        };
        split_list(text).iter().map(endpoint).collect()
    }
}

fn advertised_by_default(values: &Values, bind: &HostPort) -> HostPort {
    let host: Option<String> = values.get("advertised.host.name");
    let port: Option<u32> = values.get("advertised.port");
    HostPort {
        host: host.unwrap_or_else(|| bind.host.clone()),
        port: port.and_then(|port| port.try_into().ok()).unwrap_or(0),
    }
}

/// Parses a list of `NAME://HOST:PORT` and leaves out the controller's, as there is no quorum.
fn client_endpoints(
    values: &Values,
    setting: &str,
) -> Result<Vec<(String, HostPort)>, ConfigError> {
    let controllers: Vec<String> = values.get("controller.listener.names");
    let mut endpoints: Vec<(String, HostPort)> = Vec::new();
    for text in values
        .get::<Option<Vec<String>>>(setting)
        .unwrap_or_default()
    {
        let (name, address) =
            parse_endpoint(&text).map_err(|reason| values.error(setting, reason))?;
        if endpoints.iter().any(|(other, _)| *other == name) {
            return Err(values.error(setting, format!("{name} is named twice")));
        }
        if !controllers
            .iter()
            .any(|other| other.eq_ignore_ascii_case(&name))
        {
            endpoints.push((name, address));
        }
    }
    Ok(endpoints)
}

pub(super) fn parse_endpoint(text: &str) -> Result<(String, HostPort), String> {
    let is_name = |name: &str| {
        !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    match text.split_once("://") {
        Some((name, address)) if is_name(name) => Ok((name.to_uppercase(), address.parse()?)),
        _ => Err(format!(
            "{text:?} is not NAME://HOST:PORT, such as PLAINTEXT://localhost:9092"
        )),
    }
}

fn check_ports(values: &Values, bound: &[(String, HostPort)]) -> Result<(), ConfigError> {
    for (index, (name, address)) in bound.iter().enumerate() {
        let clash = bound[..index]
            .iter()
            .find(|(_, other)| other == address && address.port != 0);
        if let Some((other, _)) = clash {
            return Err(values.error(LISTENERS, format!("{other} and {name} both use {address}")));
        }
    }
    Ok(())
}

fn protocol_of(values: &Values, listener: &str) -> Result<Protocol, ConfigError> {
    let map: String = values.get(PROTOCOL_MAP);
    let mut pairs = map.split(',').filter_map(|pair| pair.split_once(':'));
    let mapped = pairs.rfind(|(name, _)| name.trim().eq_ignore_ascii_case(listener));
    let reason = match mapped {
        Some((_, protocol)) => match Protocol::named(protocol) {
            Some(protocol) => return Ok(protocol),
            None => format!("{protocol:?} is not one of PLAINTEXT, SSL, SASL_PLAINTEXT, SASL_SSL"),
        },
        None => match Protocol::named(listener) {
            Some(protocol) => return Ok(protocol),
            None => format!(
                "it has no entry for the listener {listener}; add one such as {listener}:PLAINTEXT"
            ),
        },
    };
    Err(values.error(PROTOCOL_MAP, reason))
}
