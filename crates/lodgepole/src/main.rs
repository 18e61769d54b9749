//! The `lodgepole` command.

fn main() -> std::process::ExitCode {
    lodgepole::cli::run(std::env::args_os()).into()
}
