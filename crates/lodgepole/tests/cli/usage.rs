use lodgepole::Params;

use crate::sandbox::{Sandbox, assert_has};

#[test]
fn help_and_version_go_to_standard_output() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.ok("--help").stdout, &["train", "predict", "eval", "inspect", "report"]);
    assert_eq!(sandbox.ok("--version").stdout, format!("lodgepole {}\n", env!("CARGO_PKG_VERSION")));
    sandbox.fails("", 2, &["command"]);
}

#[test]
fn every_parameter_has_a_flag_that_reaches_it() {
    let sandbox = Sandbox::new();
    let help = sandbox.ok("train --help").stdout;
    for spec in Params::specs() {
        let flag = format!("--{}", spec.name.replace('_', "-"));
        assert_has(&help, &[&format!("{flag} <")]);
        let outcome = sandbox.run(&format!("train n.csv --target y -o m.lpm {flag} nonsense"));
        assert_ne!(outcome.code, Some(0), "{flag}");
        assert_has(outcome.stderr.lines().last().unwrap(), &["nonsense"]);
    }
}

#[test]
fn the_reference_page_has_every_other_flag() {
    let sandbox = Sandbox::new();
    let page = include_str!("../../../../docs/command-line.md");
    for command in ["train", "predict", "eval", "inspect", "report"] {
        let help = sandbox.ok(&format!("{command} --help")).stdout;
        let words = help.split("Parameters:").next().unwrap().split_whitespace();
        assert_has(page, &words.filter(|word| word.starts_with("--")).collect::<Vec<_>>());
    }
}

#[test]
fn a_mistake_is_one_line_that_says_what_to_do() {
    let sandbox = Sandbox::new();
    for (flags, words) in [
        ("--num-leaves 8", &["num_leaves", "--max-leaves"][..]),
        ("--eta=0.1", &["eta", "--learning-rate"]),
        ("--max-dept 3", &["--max-depth"]),
        ("--wieght z", &["--weight"]),
        ("--subsample -1", &["subsample", "above 0", "-1"]),
        ("--threshold high", &["--threshold", "high"]),
        ("--delimiter ab", &["--delimiter", "one ASCII character"]),
        ("--day-first --month-first", &["--day-first", "--month-first"]),
        ("--weight y", &["\"y\"", "twice"]),
        ("--weight z --exclude z", &["--exclude", "\"z\""]),
    ] {
        let line = format!("train n.csv --target y -o m.lpm {flags}");
        sandbox.fails(&line, 2, words);
        assert_eq!(sandbox.run(&line).stderr.lines().count(), 1);
    }
    sandbox.fails("train n.csv", 2, &["--target", "--output"]);
    sandbox.fails("trian", 2, &["train"]);
}
