//! What carries frames: TLS over TCP, or memory with faults on demand.
//!
//! Nothing here blocks but [`Bell::wait`]. The thread that needs a message reads the socket itself, so an exchange
//! passes through no other thread, and a stranger who says nothing holds up nobody.

mod bell;
mod memory;
mod secret;
mod tcp;

use std::io;
use std::sync::Arc;

pub use bell::Bell;
pub use memory::{Faults, Memory};
pub use secret::{Secret, SecretError};
pub use tcp::Tcp;

/// The most bytes in a frame. A longer one ends the connection before anything is allocated for it.
pub const MOST_FRAME_BYTES: usize = 1 << 20;

/// A way to reach other participants, and only those who belong.
pub trait Network: Send + Sync {
    /// The addresses that a name stands for.
    fn resolve(&self, name: &str) -> io::Result<Vec<String>>;

    /// Takes an address for this participant alone.
    fn listen(&self, address: &str, bell: &Arc<Bell>) -> io::Result<Box<dyn Listener>>;

    /// Starts to connect to a resolved address. A failure may show only when the link is used.
    fn connect(&self, address: &str) -> io::Result<Box<dyn Link>>;
}

/// An address at which links arrive. It rings its bell for each.
pub trait Listener: Send {
    /// Where it listens, with the port that was chosen if none was given.
    fn address(&self) -> String;

    /// A link that is waiting, if there is one. An error is for good.
    fn accept(&mut self) -> io::Result<Option<Box<dyn Link>>>;
}

/// One connection. After any error it is of no more use, and `PermissionDenied` means that the secrets differ.
pub trait Link: Send {
    /// From now on, rings this bell whenever `flush` or `receive` could get further than when it last stopped.
    fn watch(&mut self, bell: &Arc<Bell>) -> io::Result<()>;

    /// Queues a frame, and sends what it can.
    fn send(&mut self, frame: &[u8]) -> io::Result<()>;

    /// Sends what it can, and says whether that was all.
    fn flush(&mut self) -> io::Result<bool>;

    /// The next frame, if all of it has arrived.
    fn receive(&mut self) -> io::Result<Option<Vec<u8>>>;
}
