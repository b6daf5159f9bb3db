//! From a listener's settings to its sockets.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;

use crate::config::HostPort;

/// How often to draw another port when the one drawn is free on only some of a host's addresses.
const FREE_PORT_ATTEMPTS: usize = 16;

/// Why a listener cannot start.
#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error(
        "cannot listen on {address}: the port is in use. Stop what holds it, or choose another with `--listen` or `listeners`"
    )]
    InUse { address: String },
    #[error("cannot listen on {address}: {cause}. Check `--listen` or `listeners`")]
    Socket { address: String, cause: io::Error },
    #[error("cannot secure the listener {listener}: {reason}")]
    Security { listener: String, reason: String },
    #[error("cannot find the host {host} of max.connections.per.ip.overrides: {cause}")]
    Host { host: String, cause: io::Error },
}

/// Listens on every address of the host, all on one port. Also returns the first.
pub(super) async fn sockets(
    address: &HostPort,
    backlog: i32,
) -> Result<(Vec<TcpListener>, SocketAddr), BindError> {
    let (host, port) = (address.host.as_str(), address.port);
    let bind = async {
        let addresses = resolve(host).await?;
        let is_taken = |error: &io::Error| port == 0 && error.kind() == ErrorKind::AddrInUse;
        let mut bound = bind_all(&addresses, port, backlog);
        for _ in 1..FREE_PORT_ATTEMPTS {
            if bound.as_ref().is_err_and(is_taken) {
                bound = bind_all(&addresses, port, backlog);
            }
        }
        bound
    };
    bind.await.map_err(|cause| {
        let address = address.to_string();
        match cause.kind() {
            ErrorKind::AddrInUse => BindError::InUse { address },
            _ => BindError::Socket { address, cause },
        }
    })
}

pub(super) async fn resolve(host: &str) -> io::Result<Vec<IpAddr>> {
    // Clients differ in which of the two they try for `localhost`.
    if host.eq_ignore_ascii_case("localhost") {
        return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    // As in Kafka, any spelling of "every interface" means both families.
    if host.is_empty() || host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified()) {
        return Ok(vec![
            Ipv4Addr::UNSPECIFIED.into(),
            Ipv6Addr::UNSPECIFIED.into(),
        ]);
    }
    let found = tokio::net::lookup_host((host, 0)).await?;
    let mut addresses: Vec<_> = found.map(|address| address.ip()).collect();
    addresses.sort();
    addresses.dedup();
    Ok(addresses)
}

/// Passes over addresses that this machine lacks, such as IPv6 ones in a container.
fn bind_all(
    addresses: &[IpAddr],
    mut port: u16,
    backlog: i32,
) -> io::Result<(Vec<TcpListener>, SocketAddr)> {
    let mut sockets = Vec::new();
    let mut first_error = None;
    for &ip in addresses {
        match bind_one(SocketAddr::new(ip, port), backlog) {
            Ok(socket) => {
                port = socket.local_addr()?.port();
                sockets.push(socket);
            }
            Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(error),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    let Some(first) = sockets.first() else {
        return Err(first_error.unwrap_or_else(|| ErrorKind::AddrNotAvailable.into()));
    };
    let first = first.local_addr()?;
    Ok((sockets, first))
}

fn bind_one(address: SocketAddr, backlog: i32) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(backlog)?;
    TcpListener::from_std(socket.into())
}
