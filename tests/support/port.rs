//! TCP ports that stay a test's own while its server is down.
//!
//! A port that the kernel picked may go to any other socket between a kill and the restart. So we
//! choose below the ephemeral range, and claim a number by binding its UDP twin: that excludes
//! other threads and other test processes alike, and ends with the process.

use std::net::{Ipv4Addr, TcpStream, UdpSocket};
use std::ops::Range;

const CANDIDATES: Range<u16> = 15_000..32_000;

/// A loopback port that no other test takes until this is dropped.
#[derive(Debug)]
pub struct Port {
    number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Port {
        (0..1000)
            .find_map(|_| Port::claim(fastrand::u16(CANDIDATES)))
            .expect("no free port on the loopback interface")
    }

    fn claim(number: u16) -> Option<Port> {
        let address = (Ipv4Addr::LOCALHOST, number);
        let claim = UdpSocket::bind(address).ok()?;
        // A trial listener could be kept alive by a child that another thread is forking.
        let unused = TcpStream::connect(address).is_err();
        unused.then_some(Port {
            number,
            _claim: claim,
        })
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    /// `127.0.0.1:PORT`
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }
}
