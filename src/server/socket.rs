//! A client's socket.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Poll, ready};
use std::time::Duration;

use bytes::{BufMut, BytesMut};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

use super::closed::Closed;
use crate::api::Budget;
use crate::fs::File;

/// How much of a file is copied at a time where `sendfile` cannot be used.
const COPY_BYTES: usize = 64 * 1024;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// Every read and write here may be cancelled, and has then moved nothing.
pub(super) enum Socket {
    Plain(TcpStream),
    Tls(Box<TlsStream<TcpStream>>),
}

impl Socket {
    fn stream(&mut self) -> &mut dyn Stream {
        match self {
            Self::Plain(stream) => stream,
            Self::Tls(stream) => stream.as_mut(),
        }
    }

    /// Tops `buffer` up towards [`Budget::FREE_BYTES`]. It reads through the stack, so that no
    /// memory is held while waiting, and no more is allocated than arrived.
    pub async fn read_small(&mut self, buffer: &mut BytesMut) -> Result<(), Closed> {
        poll_fn(|task| {
            let mut scratch = [MaybeUninit::uninit(); Budget::FREE_BYTES];
            let mut scratch = ReadBuf::uninit(&mut scratch[buffer.len()..]);
            ready!(Pin::new(self.stream()).poll_read(task, &mut scratch))?;
            buffer.extend_from_slice(scratch.filled());
            Poll::Ready(at_least_one(scratch.filled().len()).map(drop))
        })
        .await
    }

    /// Appends up to `limit` bytes, straight into the spare capacity of `buffer`.
    pub async fn read_large(
        &mut self,
        buffer: &mut BytesMut,
        limit: usize,
    ) -> Result<usize, Closed> {
        at_least_one(self.stream().read_buf(&mut buffer.limit(limit)).await?)
    }

    /// Writes some of `slices`. With `file_follows`, they may wait to share a packet with it.
    pub async fn write(
        &mut self,
        slices: &[IoSlice<'_>],
        file_follows: bool,
    ) -> Result<usize, Closed> {
        #[cfg(target_os = "linux")]
        if let (Self::Plain(stream), true) = (&*self, file_follows) {
            return at_least_one(linux::send_more(stream, slices).await?);
        }
        let _only_linux_can_wait = file_follows;
        at_least_one(self.stream().write_vectored(slices).await?)
    }

    /// Writes some of a range that is in the page cache.
    pub async fn write_file(
        &mut self,
        file: &dyn File,
        position: u64,
        size: usize,
    ) -> Result<usize, Closed> {
        #[cfg(target_os = "linux")]
        if let (Self::Plain(stream), Some(descriptor)) = (&*self, file.descriptor()) {
            match linux::send_file(stream, descriptor, position, size).await {
                Err(error) if linux::cannot_send_files(&error) => {}
                sent => return at_least_one(sent?),
            }
        }
        self.copy_file(file, position, size).await
    }

    async fn copy_file(
        &mut self,
        file: &dyn File,
        position: u64,
        size: usize,
    ) -> Result<usize, Closed> {
        let mut buffer = vec![0; size.min(COPY_BYTES)];
        file.read_at(&mut buffer, position)?;
        at_least_one(self.stream().write(&buffer).await?)
    }

    /// Sends what TLS has buffered.
    pub async fn flush(&mut self) -> Result<(), Closed> {
        Ok(self.stream().flush().await?)
    }

    /// Makes the close discard what the client has not read, and the file pages behind it.
    pub fn reset_on_close(&self) -> io::Result<()> {
        let stream = match self {
            Self::Plain(stream) => stream,
            Self::Tls(stream) => stream.get_ref().0,
        };
        SockRef::from(stream).set_linger(Some(Duration::ZERO))
    }
}

fn at_least_one(bytes: usize) -> Result<usize, Closed> {
    match bytes {
        0 => Err(Closed::HungUp),
        _ => Ok(bytes),
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::{self, IoSlice};
    use std::os::fd::BorrowedFd;

    use rustix::io::Errno;
    use rustix::net::{SendAncillaryBuffer, SendFlags, sendmsg};
    use tokio::io::Interest;
    use tokio::net::TcpStream;

    pub async fn send_more(stream: &TcpStream, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        let flags = SendFlags::MORE | SendFlags::NOSIGNAL;
        let send = || {
            Ok(sendmsg(
                stream,
                slices,
                &mut SendAncillaryBuffer::default(),
                flags,
            )?)
        };
        stream.async_io(Interest::WRITABLE, send).await
    }

    /// Some file systems and sandboxes have no `sendfile`, and say so in one of these ways.
    pub fn cannot_send_files(error: &io::Error) -> bool {
        matches!(
            Errno::from_io_error(error),
            Some(Errno::INVAL | Errno::NOSYS | Errno::OPNOTSUPP | Errno::PERM)
        )
    }

    pub async fn send_file(
        stream: &TcpStream,
        file: BorrowedFd<'_>,
        mut position: u64,
        size: usize,
    ) -> io::Result<usize> {
        let send = || {
            Ok(rustix::fs::sendfile(
                stream,
                file,
                Some(&mut position),
                size,
            )?)
        };
        stream.async_io(Interest::WRITABLE, send).await
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use rustix::fs::{OFlags, fcntl_setfl};
    use tokio::net::TcpListener;

    use super::*;
    use crate::fs::{Fs, RealFs};

    #[tokio::test]
    async fn sendfile_and_its_portable_twin_send_the_same_bytes() {
        let directory = tempfile::tempdir().unwrap();
        let file = RealFs.create(&directory.path().join("file")).unwrap();
        file.write_at(&[b"0123456789"], 0).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        let stream = listener.accept().await.unwrap().0;
        let twin = stream.as_fd().try_clone_to_owned().unwrap();
        let mut socket = Socket::Plain(stream);

        assert_eq!(socket.write_file(&*file, 2, 4).await.unwrap(), 4);
        assert_eq!(socket.copy_file(&*file, 2, 4).await.unwrap(), 4);
        // With this flag on its output, `sendfile` fails as on a file system that lacks it.
        fcntl_setfl(&twin, OFlags::APPEND | OFlags::NONBLOCK).unwrap();
        assert_eq!(socket.write_file(&*file, 6, 4).await.unwrap(), 4);
        drop((socket, twin));

        let mut received = String::new();
        client.read_to_string(&mut received).await.unwrap();
        assert_eq!(received, "234523456789");
    }
}
