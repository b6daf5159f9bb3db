//! Limits on the number of connections.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

use super::bind::{BindError, resolve};
use super::closed::Closed;
use crate::config::NetworkConfig;

/// Counts the open connections.
pub(super) struct Admission {
    total_max: usize,
    per_address_max: usize,
    /// What replaces `per_address_max`.
    overrides: HashMap<IpAddr, usize>,
    /// In the order of the `listeners` setting.
    listener_max: Vec<usize>,
    /// What connections may use of the process's descriptors.
    descriptors_max: usize,
    open: Mutex<Open>,
}

struct Open {
    total: usize,
    by_listener: Vec<usize>,
    by_address: HashMap<IpAddr, usize>,
}

/// One connection's place, given back on drop.
pub(super) struct Seat {
    admission: Arc<Admission>,
    listener: usize,
    address: IpAddr,
}

impl Admission {
    pub async fn new(network: &NetworkConfig) -> Result<Self, BindError> {
        let mut overrides = HashMap::new();
        for (host, limit) in &network.connections_max_by_host {
            let addresses = resolve(host).await.map_err(|cause| BindError::Host {
                host: host.clone(),
                cause,
            })?;
            overrides.extend(addresses.iter().map(|it| (it.to_canonical(), *limit)));
        }
        let own_max = |name| network.connections_max_by_listener.get(name).copied();
        let listeners = network.listeners.iter();
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        Ok(Self {
            total_max: network.connections_max,
            per_address_max: network.connections_per_ip_max,
            overrides,
            listener_max: Vec::from_iter(
                listeners.map(|it| own_max(&it.name).unwrap_or(usize::MAX)),
            ),
            descriptors_max: share_of_descriptors(descriptors.try_into().unwrap_or(usize::MAX)),
            open: Mutex::new(Open {
                total: 0,
                by_listener: vec![0; network.listeners.len()],
                by_address: HashMap::new(),
            }),
        })
    }

    /// `listener` is its place in the `listeners` setting.
    pub fn admit(self: &Arc<Self>, listener: usize, address: IpAddr) -> Result<Seat, Closed> {
        let mut open = self.open.lock();
        let from_address = open.by_address.get(&address).copied().unwrap_or(0);
        let limits = [
            ("max.connections", self.total_max, open.total),
            (
                "listener.name.NAME.max.connections",
                self.listener_max[listener],
                open.by_listener[listener],
            ),
            match self.overrides.get(&address) {
                Some(&limit) => ("max.connections.per.ip.overrides", limit, from_address),
                None => ("max.connections.per.ip", self.per_address_max, from_address),
            },
            ("ulimit -n", self.descriptors_max, open.total),
        ];
        if let Some(&(setting, limit, _)) = limits.iter().find(|(_, limit, used)| used >= limit) {
            return Err(Closed::TooManyConnections { setting, limit });
        }
        open.total += 1;
        open.by_listener[listener] += 1;
        open.by_address.insert(address, from_address + 1);
        Ok(Seat {
            admission: Arc::clone(self),
            listener,
            address,
        })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut open = self.admission.open.lock();
        open.total -= 1;
        open.by_listener[self.listener] -= 1;
        if let Some(count @ 2..) = open.by_address.remove(&self.address) {
            open.by_address.insert(self.address, count - 1);
        }
    }
}

/// Leaves the logs their descriptors, so that a flood of connections cannot fail a write.
fn share_of_descriptors(limit: usize) -> usize {
    (limit - limit / 4).saturating_sub(32).max(1)
}
