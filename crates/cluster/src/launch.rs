//! The two ways in which a user names workers.

use std::ffi::OsString;
use std::sync::Arc;

use crate::error::Result;
use crate::net::{Secret, Tcp};
use crate::{ClusterError, Coordinator, LocalWorkers, Options};

/// Workers on the real network.
#[derive(Clone, Debug)]
pub enum Workers {
    /// So many processes on this machine, which last as long as their coordinator.
    Local {
        /// How many.
        count: usize,
        /// The words that run the `lodgepole` command.
        program: Vec<OsString>,
        /// The threads of each, or else an equal share of the machine's.
        threads: Option<usize>,
    },
    /// Those that listen at these addresses and hold this secret.
    At(Vec<String>, Secret),
}

impl Workers {
    /// The number of workers, if the words give one and not addresses.
    pub fn number(words: &[String]) -> Result<Option<usize>> {
        const MOST: i64 = 1 << 20;
        match if let [word] = words { word.parse::<i64>().ok() } else { None } {
            Some(count @ 1..=MOST) => Ok(Some(count as usize)),
            Some(_) => {
                Err(ClusterError::Parameter(format!("a number of workers must be at least 1, and at most {MOST}")))
            }
            None => Ok(None),
        }
    }

    /// From one number, or from any addresses with their secret. `jobs` is the parameter `n_jobs`.
    pub fn parse(words: &[String], secret: Option<Secret>, program: Vec<OsString>, jobs: Option<i64>) -> Result<Self> {
        let threads = jobs.and_then(|jobs| usize::try_from(jobs).ok());
        let wrong = |problem: &str| Err(ClusterError::Parameter(problem.into()));
        match (Self::number(words)?, secret) {
            (Some(count), None) => Ok(Self::Local { count, program, threads }),
            (Some(_), Some(_)) => wrong("local workers make a secret of their own: give no token, or give addresses"),
            (None, Some(secret)) => Ok(Self::At(words.iter().map(|word| word.trim().into()).collect(), secret)),
            (None, None) => {
                wrong("workers at addresses need their secret: give the token file that they were started with")
            }
        }
    }

    /// Starts them if they are local, and acquires them.
    pub fn acquire(&self, mut options: Options) -> Result<Coordinator> {
        match self {
            Self::At(addresses, secret) => Coordinator::connect(Arc::new(Tcp::new(secret)?), addresses, options),
            Self::Local { count, program, threads } => {
                options.recovery.awaits_returns = false;
                let local = LocalWorkers::start(program, *count, *threads)?;
                let mut coordinator = Self::At(local.addresses.clone(), local.secret.clone()).acquire(options)?;
                coordinator._local = Some(local);
                Ok(coordinator)
            }
        }
    }
}
