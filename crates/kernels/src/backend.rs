//! The choice of instruction set, made at run time.

use fearless_simd::Level;

/// An instruction set that this CPU is known to have.
#[derive(Clone, Copy, Debug)]
pub struct Backend {
    name: &'static str,
    pub(crate) level: Level,
}

/// `LODGEPOLE_BACKEND` names no back end that this CPU has.
#[derive(Debug, thiserror::Error)]
#[error("LODGEPOLE_BACKEND is {asked:?}, which this CPU cannot run: unset it, or use one of {available}")]
pub struct BackendError {
    asked: String,
    available: String,
}

impl Backend {
    /// Every back end that this CPU can run, fastest first.
    pub fn available() -> Vec<Self> {
        let mut found = Vec::new();
        #[cfg(target_arch = "x86_64")]
        {
            found.extend(Level::new().as_avx512().map(|token| Self { name: "avx512", level: Level::Avx512(token) }));
            found.extend(Level::new().as_avx2().map(|token| Self { name: "avx2", level: Level::Avx2(token) }));
        }
        found.push(Self { name: "portable", level: Level::baseline() });
        found
    }

    /// The back end that `LODGEPOLE_BACKEND` names, or else the fastest.
    pub fn from_env() -> Result<Self, BackendError> {
        let asked = std::env::var("LODGEPOLE_BACKEND").unwrap_or_default();
        let available = Self::available();
        available.iter().copied().find(|backend| asked.is_empty() || backend.name == asked).ok_or_else(|| {
            let names: Vec<_> = available.iter().map(|backend| backend.name).collect();
            BackendError { asked, available: names.join(", ") }
        })
    }

    /// `avx512`, `avx2` or `portable`.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Whether one instruction can look a vector of positions up in a table of 128 bytes.
    pub(crate) fn has_permutes(self) -> bool {
        self.name == "avx512"
    }

    /// Whether there are no kernels for this CPU's own instructions. It may be slow to turn a comparison into bits.
    pub(crate) fn is_portable(self) -> bool {
        self.name == "portable"
    }

    /// Runs plain code compiled for this instruction set, so that the compiler can vectorise it.
    ///
    /// The closure, and whatever it calls in its loop, must be `#[inline(always)]` to gain anything.
    #[inline(always)]
    pub fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        fearless_simd::dispatch!(self.level, _ => work())
    }
}
