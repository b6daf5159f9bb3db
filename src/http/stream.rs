//! A connection's bytes. Its TLS handshake runs when it is first used, and so in its own task.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::tls::Acceptor;

/// It has no length, so the close ends it.
const NOT_TLS: &str = "HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n\
    {\"error\":\"this port speaks only TLS: put https:// before its address\"}\n";

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub enum Stream {
    Opening(BoxFuture<'static, io::Result<Box<dyn Io>>>),
    Open(Box<dyn Io>),
    Failed,
}

impl Stream {
    pub fn new(socket: TcpStream, tls: Option<Arc<Acceptor>>) -> Self {
        match tls {
            Some(tls) => Self::Opening(Box::pin(handshake(socket, tls))),
            None => Self::Open(Box::new(socket)),
        }
    }

    pub fn poll_open(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Pin<&mut dyn Io>>> {
        if let Self::Opening(handshake) = self {
            *self = ready!(handshake.as_mut().poll(context)).map_or_else(
                |error| {
                    tracing::debug!("a TLS handshake on the HTTP port failed: {error}");
                    Self::Failed
                },
                Self::Open,
            );
        }
        Poll::Ready(match self {
            Self::Open(stream) => Ok(Pin::new(stream.as_mut())),
            _ => Err(io::ErrorKind::NotConnected.into()),
        })
    }
}

async fn handshake(mut socket: TcpStream, tls: Arc<Acceptor>) -> io::Result<Box<dyn Io>> {
    let mut first = [0];
    socket.peek(&mut first).await?;
    // An HTTP method starts with a letter, and a TLS record does not.
    if first[0].is_ascii_alphabetic() {
        socket.write_all(NOT_TLS.as_bytes()).await?;
        socket.shutdown().await?;
        // Closing with bytes unread would reset the connection, and lose the answer.
        tokio::io::copy(&mut socket, &mut tokio::io::sink()).await?;
        return Err(io::Error::other("the client speaks plain HTTP"));
    }
    Ok(Box::new(tls.accept(socket).await?))
}
