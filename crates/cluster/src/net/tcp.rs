//! Frames over TLS over TCP. Each is its length in four bytes, little-endian, and then its contents.

use std::io::{self, BufReader, ErrorKind, IoSlice, Read, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use mio::Interest;
use mio::net::{TcpListener, TcpStream};
use rustls::{AlertDescription, ClientConfig, ClientConnection, Connection, ServerConfig, ServerConnection};

use super::{Bell, Link, Listener, MOST_FRAME_BYTES, Network, Secret, SecretError};

/// The real network, closed to all who lack a secret.
#[derive(Clone)]
pub struct Tcp {
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
}

impl Tcp {
    /// The network of those who hold this secret.
    pub fn new(secret: &Secret) -> Result<Self, SecretError> {
        let (client, server) = secret.configs()?;
        Ok(Self { client: client.into(), server: server.into() })
    }
}

impl Network for Tcp {
    fn resolve(&self, name: &str) -> io::Result<Vec<String>> {
        Ok(name.to_socket_addrs()?.map(|address| address.to_string()).collect())
    }

    fn listen(&self, address: &str, bell: &Arc<Bell>) -> io::Result<Box<dyn Listener>> {
        let socket = std::net::TcpListener::bind(address)?;
        socket.set_nonblocking(true)?;
        let (address, mut socket) = (socket.local_addr()?, TcpListener::from_std(socket));
        bell.watch(&mut socket, Interest::READABLE)?;
        Ok(Box::new(Port { socket, address, server: Arc::clone(&self.server) }))
    }

    fn connect(&self, address: &str) -> io::Result<Box<dyn Link>> {
        let address: SocketAddr = address.parse().map_err(io::Error::other)?;
        let tls = ClientConnection::new(Arc::clone(&self.client), address.ip().into()).map_err(io::Error::other)?;
        Ok(Stream::start(TcpStream::connect(address)?, tls.into()))
    }
}

struct Port {
    socket: TcpListener,
    address: SocketAddr,
    server: Arc<ServerConfig>,
}

impl Listener for Port {
    fn address(&self) -> String {
        self.address.to_string()
    }

    fn accept(&mut self) -> io::Result<Option<Box<dyn Link>>> {
        // A caller that has hung up, or a lack of descriptors, is no reason to stop listening.
        let Ok((socket, _)) = self.socket.accept() else { return Ok(None) };
        let tls = ServerConnection::new(Arc::clone(&self.server)).map_err(io::Error::other)?;
        Ok(Some(Stream::start(socket, tls.into())))
    }
}

struct Stream {
    /// rustls asks for 4 KiB at a time, which would be a system call each.
    socket: BufReader<TcpStream>,
    tls: Connection,
    /// Whether anything has arrived, which proves that the connection is made.
    is_connected: bool,
    bell: Option<Arc<Bell>>,
    length: [u8; 4],
    /// The frame that is arriving, once its length has been checked.
    frame: Option<Vec<u8>>,
    /// How much has arrived of that frame, or else of its length.
    filled: usize,
}

/// Nothing, where the socket is not ready.
fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::NotConnected) => Ok(None),
        other => other.map(Some),
    }
}

impl Stream {
    fn start(socket: TcpStream, mut tls: Connection) -> Box<dyn Link> {
        tls.set_buffer_limit(None);
        let socket = BufReader::with_capacity(1 << 16, socket);
        Box::new(Self { socket, tls, is_connected: false, bell: None, length: [0; 4], frame: None, filled: 0 })
    }

    /// Reads and decrypts what has arrived, and says whether anything had.
    fn pull(&mut self) -> io::Result<bool> {
        match unless_blocked(self.tls.read_tls(&mut self.socket))? {
            None if self.is_connected => return Ok(false),
            // On Windows, a socket that was refused reads as one that is still connecting.
            None => return self.socket.get_ref().take_error()?.map_or(Ok(false), Err),
            Some(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Some(_) => {}
        }
        // Windows takes this option only from a socket that is connected.
        if !std::mem::replace(&mut self.is_connected, true) {
            self.socket.get_ref().set_nodelay(true)?;
        }
        let outcome = self.tls.process_new_packets().map_err(|error| match error {
            rustls::Error::InvalidCertificate(_) | rustls::Error::AlertReceived(AlertDescription::AccessDenied) => {
                io::Error::new(ErrorKind::PermissionDenied, error)
            }
            _ => io::Error::new(ErrorKind::InvalidData, error),
        });
        // The handshake's next step, or the alert that ends it.
        let flushed = self.flush();
        outcome.and(flushed).map(|_| true)
    }
}

impl Link for Stream {
    fn watch(&mut self, bell: &Arc<Bell>) -> io::Result<()> {
        if let Some(earlier) = self.bell.replace(Arc::clone(bell)) {
            earlier.forget(self.socket.get_mut())?;
        }
        bell.watch(self.socket.get_mut(), Interest::READABLE | Interest::WRITABLE)
    }

    fn send(&mut self, frame: &[u8]) -> io::Result<()> {
        let length = (frame.len() as u32).to_le_bytes();
        let taken = self.tls.writer().write_vectored(&[IoSlice::new(&length), IoSlice::new(frame)])?;
        if taken < length.len() + frame.len() { Err(ErrorKind::WriteZero.into()) } else { self.flush().map(drop) }
    }

    fn flush(&mut self) -> io::Result<bool> {
        while self.tls.wants_write() {
            if unless_blocked(self.tls.write_tls(self.socket.get_mut()))?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn receive(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            let wanted = &mut self.frame.as_deref_mut().unwrap_or(&mut self.length)[self.filled..];
            if wanted.is_empty() {
                self.filled = 0;
                if self.frame.is_some() {
                    return Ok(self.frame.take());
                }
                let length = u32::from_le_bytes(self.length) as usize;
                if length > MOST_FRAME_BYTES {
                    return Err(io::Error::new(ErrorKind::InvalidData, format!("a frame of {length} bytes")));
                }
                self.frame = Some(vec![0; length]);
                continue;
            }
            match unless_blocked(self.tls.reader().read(wanted))? {
                Some(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Some(bytes) => self.filled += bytes,
                None if self.pull()? => {}
                None => return Ok(None),
            }
        }
    }
}
