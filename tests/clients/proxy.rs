//! Stands between a client and the broker, and counts the Fetch requests that pass.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use kafka_protocol::messages::ApiKey;

use crate::support::Port;

#[derive(Default)]
struct Shared {
    fetches: AtomicUsize,
    stopped: AtomicBool,
}

pub struct Proxy {
    port: Port,
    shared: Arc<Shared>,
}

impl Proxy {
    /// The broker must advertise `port`.
    pub fn start(port: Port, broker: String) -> Proxy {
        let listener = TcpListener::bind(port.address()).unwrap();
        let proxy = Proxy {
            port,
            shared: Arc::default(),
        };
        let shared = proxy.shared.clone();
        thread::spawn(move || {
            for client in listener
                .incoming()
                .take_while(|_| !shared.stopped.load(SeqCst))
            {
                let (client, broker) = (client.unwrap(), TcpStream::connect(&broker).unwrap());
                let shared = shared.clone();
                thread::spawn(move || relay(&client, &broker, &shared.fetches));
            }
        });
        proxy
    }

    pub fn address(&self) -> String {
        self.port.address()
    }

    pub fn fetches(&self) -> usize {
        self.shared.fetches.load(SeqCst)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address());
    }
}

/// Ends when either side hangs up, and passes that on to the other.
fn relay(client: &TcpStream, broker: &TcpStream, fetches: &AtomicUsize) {
    let _ = (client.set_nodelay(true), broker.set_nodelay(true));
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut { broker }, &mut { client });
            let _ = client.shutdown(Shutdown::Both);
        });
        while relay_request(client, broker, fetches).is_ok() {}
        let _ = broker.shutdown(Shutdown::Both);
    });
}

fn relay_request(
    mut client: &TcpStream,
    mut broker: &TcpStream,
    fetches: &AtomicUsize,
) -> io::Result<()> {
    let mut length = [0; 4];
    client.read_exact(&mut length)?;
    let mut request = vec![0; u32::from_be_bytes(length) as usize];
    client.read_exact(&mut request)?;
    if request.starts_with(&(ApiKey::Fetch as i16).to_be_bytes()) {
        fetches.fetch_add(1, SeqCst);
    }
    broker.write_all(&[&length[..], &request].concat())
}
