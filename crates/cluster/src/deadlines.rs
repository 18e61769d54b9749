//! How long anyone waits for anything.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

/// The limits on a job's waits. The coordinator's hold for every participant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deadlines {
    /// A link that has carried nothing for this long carries a heartbeat, however busy its owner is.
    #[serde(deserialize_with = "bounded")]
    pub heartbeat: Duration,
    /// Whoever is silent for this long is lost. A worker's lease ends when its coordinator is.
    #[serde(deserialize_with = "bounded")]
    pub silence: Duration,
    /// For a new connection to introduce itself, and for the one that dialled a broken connection to dial again.
    #[serde(deserialize_with = "bounded")]
    pub handshake: Duration,
    /// For a worker to start listening.
    #[serde(deserialize_with = "bounded")]
    pub start: Duration,
    /// For the next message from a participant whose heart still beats.
    #[serde(deserialize_with = "bounded")]
    pub stall: Duration,
}

/// At most a century or so, which can be added to any instant.
fn bounded<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Ok(Duration::deserialize(deserializer)?.min(Duration::from_secs(u32::MAX.into())))
}

impl Default for Deadlines {
    fn default() -> Self {
        let [heartbeat, silence, handshake, start, stall] = [1, 15, 3, 10, 6 * 3600].map(Duration::from_secs);
        Self { heartbeat, silence, handshake, start, stall }
    }
}

impl Deadlines {
    /// The defaults, with another limit on silence and heartbeats to suit it.
    pub fn with_silence(silence: Duration) -> Self {
        let usual = Self::default();
        Self { silence, heartbeat: usual.heartbeat.min(silence / 10), start: usual.start.max(silence), ..usual }
    }

    /// The longest that a thread sleeps before it looks at its links, its clocks and its interrupt.
    pub(crate) fn tick(&self) -> Duration {
        (self.heartbeat / 2).clamp(Duration::from_millis(1), Duration::from_millis(50))
    }
}
