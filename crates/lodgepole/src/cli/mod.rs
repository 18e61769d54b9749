//! The command line. Results go to standard output, and everything else to standard error.

mod cluster;
mod eval;
mod export;
mod failure;
mod input;
mod inspect;
mod inspect_packed;
mod job;
mod levels;
mod output;
mod pack;
mod params;
mod plan;
mod predict;
mod progress;
mod recovery;
mod report;
mod signals;
mod train;
mod worker;

use std::ffi::OsString;
use std::panic::{self, AssertUnwindSafe};

use clap::Parser;
use clap::error::ErrorKind;
use failure::{Failure, Result};

/// Gradient-boosted trees for tables.
#[derive(Parser)]
#[command(name = "lodgepole", bin_name = "lodgepole", version, max_term_width = 110)]
#[command(after_help = "Example:\n  lodgepole train loans.csv --target default -o loans.lpm\n  \
                        lodgepole predict loans.lpm applicants.csv")]
enum Command {
    Train(Box<train::Train>),
    Predict(predict::Predict),
    Eval(eval::Eval),
    Inspect(inspect::Inspect),
    Pack(pack::Pack),
    Plan(Box<plan::Plan>),
    Export(export::Export),
    Report(report::Report),
    Worker(worker::Worker),
    Status(worker::Status),
}

/// Runs a command line, whose first argument is the program's name, and returns the exit code: 0 for success, 1 for
/// a failure, 2 for a command line that cannot be followed, and 128 plus its number for a signal that stops training.
///
/// The process's panic hook is replaced until this returns, so that even a bug is reported as one line.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    run_as(std::env::current_exe().into_iter().map(Into::into).collect(), args)
}

/// [`run`] within another program, such as Python. Local workers are started with the words of `program`.
pub fn run_as(program: Vec<OsString>, args: impl IntoIterator<Item = OsString>) -> u8 {
    let previous_hook = panic::take_hook();
    panic::set_hook(Box::new(|panic| {
        if !lodgepole_read::expects_panic() {
            Failure::Bug(panic.to_string()).report();
        }
    }));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| dispatch(program, args.into_iter().collect())));
    panic::set_hook(previous_hook);
    match outcome {
        Ok(Ok(())) => 0,
        Ok(Err(failure)) => {
            failure.report();
            failure.exit_code()
        }
        Err(_) => 1,
    }
}

fn dispatch(program: Vec<OsString>, args: Vec<OsString>) -> Result<()> {
    match Command::try_parse_from(&args) {
        Ok(Command::Train(command)) => command.run(program),
        Ok(Command::Predict(command)) => command.run(),
        Ok(Command::Eval(command)) => command.run(),
        Ok(Command::Inspect(command)) => command.run(),
        Ok(Command::Pack(command)) => command.run(),
        Ok(Command::Plan(command)) => command.run(),
        Ok(Command::Export(command)) => command.run(),
        Ok(Command::Report(command)) => command.run(),
        Ok(Command::Worker(command)) => command.run(),
        Ok(Command::Status(command)) => command.run(),
        Err(request) if !request.use_stderr() => output::unless_closed(request.print()),
        Err(error) if error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            output::unless_closed(error.print())?;
            Err(Failure::Usage("name a command".into()))
        }
        Err(error) => {
            let training = args.get(1).is_some_and(|command| command == "train" || command == "plan");
            Err(params::foreign_flag(&error).filter(|_| training).unwrap_or_else(|| error.into()))
        }
    }
}
