//! A loopback proxy for an S3 server, which notes each request and does to it what a rule says.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::{Port, wait_for};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    None,
    /// Closes the connection.
    Outage,
    /// Neither forwards nor answers.
    BlackHole,
    /// Keeps the request until another rule lets it go on, even if its sender has given up.
    Hold,
    Delay(Duration),
    /// Answers with this status and S3 error code, such as 503 and `SlowDown`.
    Error(u16, &'static str),
    /// The server carries the request out, and the connection closes in place of its answer.
    LoseResponse,
    /// Drops `If-Match` and `If-None-Match`, and the signature that covers them: see
    /// `S3::allow_anonymous`.
    StripConditions,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    connection: usize,
}

type Rule = Box<dyn FnMut(&Request) -> Fault + Send>;

/// Dropping it closes its port.
pub struct Proxy {
    port: Port,
    shared: Arc<Shared>,
}

struct Shared {
    server: String,
    rule: Mutex<Rule>,
    has_new_rule: Condvar,
    requests: Mutex<Vec<Request>>,
    is_dropped: AtomicBool,
}

impl Proxy {
    pub fn to(server: &str) -> Proxy {
        let port = Port::reserve();
        let listener = TcpListener::bind(port.address()).unwrap();
        let shared = Arc::new(Shared {
            server: server.to_owned(),
            rule: Mutex::new(Box::new(|_| Fault::None)),
            has_new_rule: Condvar::new(),
            requests: Mutex::default(),
            is_dropped: AtomicBool::new(false),
        });
        let proxy = Proxy {
            port,
            shared: shared.clone(),
        };
        thread::spawn(move || {
            let clients = listener.incoming().flatten();
            let clients = clients.take_while(|_| !shared.is_dropped.load(SeqCst));
            for (connection, client) in clients.enumerate() {
                let shared = shared.clone();
                thread::spawn(move || shared.serve(connection, &client));
            }
        });
        proxy
    }

    /// `127.0.0.1:PORT`
    pub fn address(&self) -> String {
        self.port.address()
    }

    /// Does this to every request from now on.
    pub fn set(&self, fault: Fault) {
        self.set_rule(move |_| fault);
    }

    pub fn set_rule(&self, rule: impl FnMut(&Request) -> Fault + Send + 'static) {
        *self.shared.rule.lock() = Box::new(rule);
        self.shared.has_new_rule.notify_all();
    }

    /// Ends the faults, but not for what a killed client has left in the sockets.
    pub fn restore_for_new_connections(&self) {
        // Connections are accepted in order, so the client's all come before this one.
        let mut marker = TcpStream::connect(self.address()).unwrap();
        marker.write_all(b"MARK /\r\n\r\n").unwrap();
        let first = wait_for("the proxy to accept", || {
            let requests = self.take_requests();
            Some(requests.iter().find(|it| it.method == "MARK")?.connection)
        });
        self.set_rule(move |request| match request.connection > first {
            true => Fault::None,
            false => Fault::Outage,
        });
    }

    /// The requests that have come since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.requests.lock())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.set(Fault::Outage);
        self.shared.is_dropped.store(true, SeqCst);
        let _wakes_the_listener = TcpStream::connect(self.address());
    }
}

impl Shared {
    fn serve(&self, connection: usize, client: &TcpStream) -> io::Result<()> {
        let server = &TcpStream::connect(&self.server)?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let loses_response = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                let _either_way = relay_responses(server, client, &loses_response);
                client.shutdown(Shutdown::Both)
            });
            let _either_way = self.relay_requests(connection, client, server, &loses_response);
            server.shutdown(Shutdown::Both)
        })
    }

    fn relay_requests(
        &self,
        connection: usize,
        mut client: &TcpStream,
        mut server: &TcpStream,
        loses_response: &AtomicBool,
    ) -> io::Result<()> {
        let mut reader = BufReader::new(client);
        loop {
            let (mut head, body) = read_request(&mut reader)?;
            let mut words = head[0].split(' ').map(str::to_owned);
            let request = Request {
                method: words.next().unwrap_or_default(),
                target: words.next().unwrap_or_default(),
                connection,
            };
            self.requests.lock().push(request.clone());
            let (fault, was_held) = self.fault_for(&request);
            match fault {
                Fault::None | Fault::Hold => {}
                Fault::Outage => return Ok(()),
                Fault::BlackHole => continue,
                Fault::Delay(delay) => thread::sleep(delay),
                Fault::Error(status, code) => {
                    let body = format!("<Error><Code>{code}</Code></Error>");
                    let head = format!("HTTP/1.1 {status} Error\r\ncontent-length: {}", body.len());
                    client.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
                    continue;
                }
                Fault::LoseResponse => loses_response.store(true, SeqCst),
                Fault::StripConditions if head.iter().any(|it| it.starts_with("if-")) => {
                    head.retain(|it| !it.starts_with("if-") && !it.starts_with("authorization:"));
                }
                Fault::StripConditions => {}
            }
            server.write_all((head.join("\r\n") + "\r\n\r\n").as_bytes())?;
            server.write_all(&body)?;
            // The server abandons a request whose connection closes, so let it answer first.
            if was_held && reader.fill_buf().map_or(true, <[u8]>::is_empty) {
                thread::sleep(LINGER);
            }
        }
    }

    /// Also says whether the request was held.
    fn fault_for(&self, request: &Request) -> (Fault, bool) {
        let (mut rule, mut was_held) = (self.rule.lock(), false);
        loop {
            match rule(request) {
                Fault::Hold => self.has_new_rule.wait(&mut rule),
                fault => return (fault, was_held),
            }
            was_held = true;
        }
    }
}

const LINGER: Duration = Duration::from_secs(10);

/// The lines of the head, and the body. The client writes header names in lower case.
fn read_request(reader: &mut impl BufRead) -> io::Result<(Vec<String>, Vec<u8>)> {
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    if head.is_empty() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let length = (head.iter()).find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok((head, body))
}

fn relay_responses(
    mut server: &TcpStream,
    mut client: &TcpStream,
    loses_response: &AtomicBool,
) -> io::Result<()> {
    let mut buffer = vec![0; 256 * 1024];
    loop {
        let length = server.read(&mut buffer)?;
        if length == 0 || loses_response.load(SeqCst) {
            return Ok(());
        }
        client.write_all(&buffer[..length])?;
    }
}
