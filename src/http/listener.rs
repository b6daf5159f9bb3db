//! Bounds what HTTP clients can hold: so many connections, each for only as long as it is used.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::extract::connect_info::Connected;
use axum::serve::{IncomingStream, Listener};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use super::stream::{Io, Stream};
use crate::tls::Acceptor;

/// Further clients wait in the kernel's queue, where they cost none of our descriptors.
const CONNECTIONS_MAX: usize = 64;
/// A connection that is sent nothing for this long, with no request being worked on, is closed.
const QUIET_MAX: Duration = Duration::from_secs(10);

pub struct BoundedListener {
    listener: TcpListener,
    tls: Option<Arc<Acceptor>>,
    slots: Arc<Semaphore>,
    running: watch::Receiver<()>,
}

impl BoundedListener {
    /// Every connection is closed when the sender of `running` is dropped.
    pub fn new(
        listener: TcpListener,
        tls: Option<Arc<Acceptor>>,
        running: watch::Receiver<()>,
    ) -> Self {
        Self {
            listener,
            tls,
            slots: Arc::new(Semaphore::new(CONNECTIONS_MAX)),
            running,
        }
    }
}

impl Listener for BoundedListener {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        let slot = self.slots.clone().acquire_owned().await.ok();
        let (stream, peer) = Listener::accept(&mut self.listener).await;
        let _only_slower_without = stream.set_nodelay(true);
        let activity = Activity(Arc::default(), peer);
        let ending = Some(Box::pin(activity.clone().until_over(self.running.clone())) as _);
        (
            Connection {
                stream: Stream::new(stream, self.tls.clone()),
                activity,
                ending,
                _slot: slot,
            },
            peer,
        )
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

/// Whether a connection is in use. Reading does not count, or a byte at a time would keep it.
#[derive(Clone)]
pub struct Activity(Arc<Flags>, SocketAddr);

#[derive(Default)]
struct Flags {
    working: AtomicBool,
    wrote: AtomicBool,
}

impl Activity {
    /// The client's IP address.
    pub fn peer(&self) -> std::net::IpAddr {
        self.1.ip().to_canonical()
    }

    /// Keeps the connection for as long as `work` takes.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.working.store(true, Ordering::Relaxed);
        let output = work.await;
        self.note_write();
        self.0.working.store(false, Ordering::Relaxed);
        output
    }

    fn note_write(&self) {
        self.0.wrote.store(true, Ordering::Relaxed);
    }

    async fn until_over(self, mut running: watch::Receiver<()>) {
        while tokio::time::timeout(QUIET_MAX, running.changed())
            .await
            .is_err()
        {
            if !self.0.working.load(Ordering::Relaxed)
                && !self.0.wrote.swap(false, Ordering::Relaxed)
            {
                return;
            }
        }
    }
}

impl Connected<IncomingStream<'_, BoundedListener>> for Activity {
    fn connect_info(stream: IncomingStream<'_, BoundedListener>) -> Self {
        stream.io().activity.clone()
    }
}

pub struct Connection {
    stream: Stream,
    activity: Activity,
    /// `None` once it has ended.
    ending: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    _slot: Option<OwnedSemaphorePermit>,
}

impl Connection {
    /// The stream, once its handshake is done and unless its time is over.
    fn poll_open(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Pin<&mut dyn Io>>> {
        self.ending
            .take_if(|ending| ending.as_mut().poll(context).is_ready());
        match self.ending {
            Some(_) => self.stream.poll_open(context),
            None => Poll::Ready(Err(io::ErrorKind::TimedOut.into())),
        }
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_open(context))?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(ready!(self.poll_open(context))?.poll_write(context, bytes));
        self.activity.note_write();
        Poll::Ready(written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_open(context))?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_open(context))?.poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;
    use tokio::net::TcpStream;

    use super::*;

    #[tokio::test]
    async fn clients_past_the_limit_wait_and_a_stop_closes_the_rest() {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = socket.local_addr().unwrap();
        let (run, running) = watch::channel(());
        let mut listener = BoundedListener::new(socket, None, running);
        let (mut clients, mut accepted) = (Vec::new(), Vec::new());
        for _ in 0..CONNECTIONS_MAX {
            clients.push(TcpStream::connect(address).await.unwrap());
            accepted.push(listener.accept().await.0);
        }
        clients.push(TcpStream::connect(address).await.unwrap());
        assert!(
            tokio::time::timeout(Duration::from_millis(50), listener.accept())
                .await
                .is_err()
        );
        accepted.pop();
        let (mut last, _) = listener.accept().await;
        drop(run);
        assert!(last.read_u8().await.is_err());
    }
}
