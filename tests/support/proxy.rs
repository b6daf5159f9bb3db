//! Stands between a client and the broker, notes the requests that pass, and can spoil answers.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use kafka_protocol::messages::ApiKey;

use super::Port;

#[derive(Default)]
struct Shared {
    requests: Mutex<Vec<ApiKey>>,
    /// Bytes, and as many to put in their place.
    swap: Mutex<Option<[Vec<u8>; 2]>>,
    before_fetch: Mutex<Option<Box<dyn FnMut() + Send>>>,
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
                thread::spawn(move || relay(&client, &broker, &shared));
            }
        });
        proxy
    }

    pub fn address(&self) -> String {
        self.port.address()
    }

    pub fn fetches(&self) -> usize {
        self.requests()
            .iter()
            .filter(|it| **it == ApiKey::Fetch)
            .count()
    }

    pub fn requests(&self) -> Vec<ApiKey> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// From now on, each fetch waits for `act`.
    pub fn before_each_fetch(&self, act: impl FnMut() + Send + 'static) {
        *self.shared.before_fetch.lock().unwrap() = Some(Box::new(act));
    }

    /// From now on, in every answer.
    pub fn replace(&self, bytes: &[u8], with: &[u8]) {
        *self.shared.swap.lock().unwrap() = Some([bytes.to_vec(), with.to_vec()]);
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
fn relay(client: &TcpStream, broker: &TcpStream, shared: &Shared) {
    let _ = (client.set_nodelay(true), broker.set_nodelay(true));
    let spoil = |answer: &mut [u8]| {
        if let Some([bytes, with]) = &*shared.swap.lock().unwrap()
            && let Some(at) = answer.windows(bytes.len()).position(|it| it == bytes)
        {
            answer[at..][..with.len()].copy_from_slice(with);
        }
    };
    let note = |request: &mut [u8]| {
        let key = ApiKey::try_from(i16::from_be_bytes([request[0], request[1]]));
        shared.requests.lock().unwrap().extend(key);
        if key == Ok(ApiKey::Fetch) {
            (shared.before_fetch.lock().unwrap().iter_mut()).for_each(|act| act());
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            while relay_frame(broker, client, spoil).is_ok() {}
            let _ = client.shutdown(Shutdown::Both);
        });
        while relay_frame(client, broker, note).is_ok() {}
        let _ = broker.shutdown(Shutdown::Both);
    });
}

fn relay_frame(
    mut from: &TcpStream,
    mut to: &TcpStream,
    see: impl Fn(&mut [u8]),
) -> io::Result<()> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    from.read_exact(&mut frame)?;
    see(&mut frame);
    to.write_all(&[&length[..], &frame].concat())
}
