//! A temporary folder in which to run the command, and tables to run it on.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use lodgepole::Model;
use tempfile::TempDir;

pub const LOANS: &str = include_str!("../../../../examples/loans.csv");

pub struct Sandbox(TempDir);

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// A folder with 300 of the example's rows in `loans.csv`, and [`numbers`] in `n.csv`.
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        sandbox.write("loans.csv", LOANS.split_inclusive('\n').take(301).collect::<String>());
        sandbox.write("n.csv", numbers());
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn model(&self, name: &str) -> Model {
        Model::load(self.path(name)).unwrap()
    }

    /// The command with these arguments, which spaces separate.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lodgepole"));
        command.current_dir(&self.0).args(line.split_whitespace()).env_remove("CLICOLOR_FORCE").stdin(Stdio::null());
        command
    }

    /// A shell script in which `$0` is the command.
    #[cfg(unix)]
    pub fn in_shell(&self, script: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.current_dir(&self.0).args(["-c", script, env!("CARGO_BIN_EXE_lodgepole")]).stdin(Stdio::null());
        shell
    }

    pub fn run(&self, line: &str) -> Outcome {
        let output = self.command(line).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Outcome {
        let outcome = self.run(line);
        assert_eq!(outcome.code, Some(0), "{line}: {}", outcome.stderr);
        outcome
    }

    /// Trains `m.lpm` with these arguments.
    #[track_caller]
    pub fn train(&self, arguments: &str) -> Model {
        self.ok(&format!("train {arguments} -o m.lpm"));
        self.model("m.lpm")
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(line).stdout).unwrap()
    }

    /// The header and the rows that a command prints.
    #[track_caller]
    pub fn csv(&self, line: &str) -> (String, Vec<Vec<String>>) {
        let printed = self.ok(line).stdout;
        let mut reader = csv::Reader::from_reader(printed.as_bytes());
        let rows = reader.records().map(|row| row.unwrap().iter().map(String::from).collect()).collect();
        (printed.lines().next().unwrap().into(), rows)
    }

    /// Checks that a command ends with this code, no result, and a last line of error that has all these words.
    #[track_caller]
    pub fn fails(&self, line: &str, code: i32, words: &[&str]) {
        let Outcome { code: found, stdout, stderr } = self.run(line);
        assert_eq!((found, stdout.as_str()), (Some(code), ""), "{line}: {stderr}");
        let error = stderr.lines().last().unwrap();
        assert!(error.starts_with("error: ") && !error.contains("a bug"), "{line}: {stderr}");
        assert_has(error, words);
    }
}

#[track_caller]
pub fn assert_has(text: &str, words: &[&str]) {
    words.iter().for_each(|word| assert!(text.contains(word), "{word:?} is not in:\n{text}"));
}

/// A table of 240 rows, each made from its number.
pub fn table(header: &str, row: impl Fn(usize) -> String) -> String {
    [header.to_owned()].into_iter().chain((0..240).map(row)).map(|line| line + "\n").collect()
}

/// A feature `x`, a target `y` that is about twice it, `z` for any other role, and twelve runs of rows in `part`.
pub fn numbers() -> String {
    table("x,z,part,y", |row| {
        let x = (row * 37 % 100) as f64 / 10.0;
        format!("{x},{},{},{}", 1 + row % 3, row / 20, 2.0 * x + (row * 7 % 11) as f64 / 8.0)
    })
}

/// One column of printed rows, as numbers.
pub fn column(rows: &[Vec<String>], at: usize) -> Vec<f64> {
    rows.iter().map(|row| row[at].parse().unwrap()).collect()
}
