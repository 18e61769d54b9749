//! The flags for checkpoints and lost workers, and what is said of them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use console::Term;

use super::progress::say;
use crate::cluster::{Checkpoints, Notice, Notify, Options, Recovery};

#[derive(clap::Args)]
#[command(next_help_heading = "Recovery (none of these changes the model)")]
pub struct RecoveryFlags {
    /// Keep the work in this directory, so that the same command goes on from it
    #[arg(long, value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// The time between checkpoints; by default 5, or more if they are slow to write
    #[arg(long, value_name = "SECONDS", requires = "checkpoint", value_parser = seconds)]
    checkpoint_every: Option<Duration>,
    /// Workers that only stand in for lost ones, and need not be running yet
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', requires = "token_file")]
    spares: Vec<String>,
    /// Workers that need not be running yet, and join the job when they are
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', requires = "token_file")]
    joiners: Vec<String>,
    /// How often in a row to start again without finishing a round; by default 5, and 0 turns recovery off
    #[arg(long, value_name = "N", requires = "workers")]
    retries: Option<u32>,
    /// How long to wait for a worker that the job cannot do without; by default, 30
    #[arg(long, value_name = "SECONDS", requires = "token_file", value_parser = seconds)]
    patience: Option<Duration>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("give a number of seconds, from 0")
}

/// The first of `NAME.word.lpm`, `NAME.word-2.lpm`, ... beside the model that nothing has, with or without the extension.
pub fn beside(model: &Path, word: &str, extension: Option<&OsStr>) -> PathBuf {
    let named = |count: u32| {
        let word = if count == 1 { word.into() } else { format!("{word}-{count}") };
        model.with_extension(word).with_added_extension(extension.unwrap_or_default())
    };
    (1..u32::MAX).map(named).find(|path| path.symlink_metadata().is_err()).unwrap_or_else(|| named(u32::MAX))
}

fn tell(notice: &Notice) {
    let label = match notice {
        Notice::Resumed { .. } => "Resumed",
        Notice::Lost { .. } => "Lost",
        Notice::Joined { .. } => "Joined",
        Notice::Continued { .. } => "Recovered",
        _ => "Warning",
    };
    // The bar draws itself again below.
    let _ = Some(Term::stderr()).filter(Term::is_term).map(|terminal| terminal.clear_line());
    say(label, &notice.to_string());
}

impl RecoveryFlags {
    pub fn checkpoints(&self) -> Option<Checkpoints> {
        self.checkpoint.clone().map(|directory| Checkpoints { directory, every: self.checkpoint_every })
    }

    pub fn notify(is_quiet: bool) -> Notify {
        Notify::new(move |notice| {
            if notice.is_warning() || !is_quiet {
                tell(&notice);
            }
        })
    }

    /// The coordinator's options, as far as these flags decide them.
    pub fn options(&self, model: &Path, is_quiet: bool) -> Options {
        let usual = Recovery::default();
        self.joiners.iter().for_each(|address| usual.joiners.add(address));
        let recovery = Recovery {
            retries: self.retries.unwrap_or(usual.retries),
            patience: self.patience.unwrap_or(usual.patience),
            spares: self.spares.clone(),
            rescue: Some(beside(model, "checkpoint", None)),
            ..usual
        };
        Options { recovery, checkpoints: self.checkpoints(), notify: Self::notify(is_quiet), ..Options::default() }
    }
}
