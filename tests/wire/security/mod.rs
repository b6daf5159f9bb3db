//! TLS and SASL.

mod admission;
mod certificates;
mod clients;
mod credentials;
mod https;
mod login;
mod names;
mod reload;
mod sasl;
mod stores;
mod tls;
mod tools;

use crate::support::{Broker, BrokerBuilder, Client, Port};

const USER: &str = "alice";
const PASSWORD: &str = "correct-horse";

/// A broker with one listener of this protocol, which has the user above.
struct Secured {
    broker: Broker,
    port: Port,
}

impl Secured {
    fn start(protocol: &str, builder: BrokerBuilder) -> Self {
        let port = Port::reserve();
        let broker = builder
            .set("listeners", format!("{protocol}://{}", port.address()))
            .set(&format!("sasl.users.{USER}"), PASSWORD)
            .start();
        Self { broker, port }
    }

    fn client(&self) -> Client {
        Client::connect(&self.port.address())
    }
}
