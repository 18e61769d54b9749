//! `lodgepole worker`, `status`, `train --workers` and `plan --workers`.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;

use crate::sandbox::{Sandbox, assert_has};

const TOKEN: &str = "5f0c9e1b7a3d48c2a6e4";
const LOANS: &str = "--target default --max-rounds 2 --n-folds 2";

/// A process that ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// Starts a worker with each of these flags, and returns the flags that name them all.
fn workers<const N: usize>(sandbox: &Sandbox, flags: [&str; N]) -> ([Running; N], String) {
    sandbox.write("token", format!("{TOKEN}\n"));
    let start = |flags| sandbox.command(&format!("worker --listen 127.0.0.1:0 --token-file token --n-jobs 1 {flags}"));
    let mut running =
        flags.map(|flags| Running(start(flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()));
    let address =
        |worker: &mut Running| BufReader::new(worker.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let addresses = running.each_mut().map(address).join(",");
    (running, format!("--workers {addresses} --token-file token"))
}

#[test]
fn a_number_of_workers_needs_no_other_command() {
    let sandbox = Sandbox::new();
    let expected = sandbox.train(&format!("loans.csv {LOANS}"));
    let said = sandbox.ok(&format!("train loans.csv {LOANS} -o m.lpm --workers 2 --layout rows")).stderr;
    assert_has(&said, &["2 workers in the layout rows", "Computing", "Waiting", "Sent", "Exchanges"]);
    assert!(sandbox.model("m.lpm") == expected);

    let json = sandbox.json(&format!("train loans.csv {LOANS} -o m.lpm --workers 4 --layout 2x2 --mirror true --json"));
    let last = &json["cluster"]["workers"][3];
    assert!(last["rows"] == 150 && last["traffic"]["exchanges"].as_u64() > Some(0) && last["mirrored_columns"] != 0);
    assert!(json["scores"][0]["value"].is_f64() && sandbox.model("m.lpm") == expected);
}

#[test]
fn workers_say_who_they_are_and_serve_job_after_job() {
    let sandbox = Sandbox::new();
    let (mut running, named) = workers(&sandbox, ["", ""]);
    let job = "n.csv --target y --n-estimators 3 --eval-set n.csv";
    for layout in ["rows", "columns"] {
        assert!(sandbox.train(&format!("{job} {named} --layout {layout}")) == sandbox.train(job));
    }
    let status = &sandbox.json(&format!("status {named} --json"))[1]["status"];
    assert!(status["activity"] == "idle" && status["jobs_served"] == 2 && status["identity"]["threads"] == 1);
    assert_has(&sandbox.ok(&format!("status {named}")).stdout, &["idle", env!("CARGO_PKG_VERSION")]);

    sandbox.write("bad.csv", crate::sandbox::table("x,y", |row| format!("{row},{}", if row == 200 { -1 } else { 1 })));
    let bad = "train bad.csv --target y --objective poisson -o m.lpm -q";
    assert_eq!(sandbox.run(&format!("{bad} {named} --layout rows")).stderr, sandbox.run(bad).stderr);
    sandbox.fails(&format!("train {job} -o token {named}"), 1, &["token"]);
    sandbox.write("token", "a different secret altogether");
    sandbox.fails(&format!("train {job} -o m.lpm {named}"), 1, &["worker 127.0.0.1:", "another secret"]);

    let mut log = String::new();
    running[0].0.kill().unwrap();
    running[0].0.stderr.take().unwrap().read_to_string(&mut log).unwrap();
    assert!(log.matches("ended: released").count() == 3 && !log.contains(TOKEN), "{log}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_worker_with_little_memory_hangs_up_on_a_larger_frame_and_serves_on() {
    use lodgepole::cluster::net::{Bell, Network, Secret, Tcp};

    let sandbox = Sandbox::new();
    sandbox.write("token", TOKEN);
    let script = "ulimit -d 65536; ulimit -t 20; exec \"$0\" worker --listen 127.0.0.1:0 --token-file token --n-jobs 1";
    let mut worker = Running(sandbox.in_shell(script).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let address = BufReader::new(worker.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let network = Tcp::new(&Secret::new(TOKEN).unwrap()).unwrap();
    let (mut link, bell) = (network.connect(&address).unwrap(), Arc::<Bell>::default());
    link.watch(&bell).unwrap();
    let mut outcome = link.send(&vec![0; 65 << 20]);
    while outcome.is_ok() {
        bell.wait(std::time::Duration::from_millis(10));
        outcome = link.flush().and_then(|_| link.receive()).map(|answer| assert_eq!(answer, None));
    }
    assert_has(&sandbox.ok(&format!("status --workers {address} --token-file token")).stdout, &["idle"]);
}

#[test]
fn a_killed_worker_is_named() {
    let sandbox = Sandbox::new();
    let ([_first, second], named) = workers(&sandbox, ["", ""]);
    let mut command =
        sandbox.command(&format!("train n.csv --target y --n-estimators 9999999 -o m.lpm --retries 0 {named}"));
    let mut training = Running(command.stderr(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(training.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.contains("round 1")).unwrap();
    drop(second);
    let address = named.split([',', ' ']).nth(2).unwrap();
    let named = format!("error: worker {address} closed its connection and did not come back");
    assert_has(&lines.last().unwrap(), &[&named, "m.checkpoint as its checkpoint"]);
    assert!(training.0.wait().unwrap().code() == Some(1) && !sandbox.path("m.lpm").exists());
}

/// Writes one of a table's four files into a folder.
fn write_part(sandbox: &Sandbox, folder: &str, part: i64) {
    let rows = || [0, 130, 131, 300, 500][part as usize]..[130, 131, 300, 500][part as usize];
    let columns: [(&str, ArrayRef); 5] = [
        ("id", Arc::new(Int64Array::from_iter_values(rows()))),
        ("x", Arc::new(Float64Array::from_iter_values(rows().map(|row| (row * 7919 % 1009) as f64 / 7.0)))),
        ("c", Arc::new(StringArray::from_iter_values(rows().map(|row| format!("c{}", row * 31 % (part + 3)))))),
        ("q", Arc::new(Int64Array::from_iter_values(rows().map(|row| row / 12)))),
        ("y", Arc::new(Int64Array::from_iter_values(rows().map(|row| row * 7919 % 1009 / 400 + row % 2)))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    fs::create_dir_all(sandbox.path(folder)).unwrap();
    let file = fs::File::create(sandbox.path(&format!("{folder}/part-{part}.parquet"))).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), None).unwrap();
    writer.write(&batch).and_then(|()| writer.close()).unwrap();
}

#[test]
fn workers_read_only_their_own_share_from_shared_files_or_fetch_it_from_each_others_disks() {
    let sandbox = Sandbox::new();
    for part in 0..4 {
        write_part(&sandbox, "all/parts", part);
        write_part(&sandbox, ["a/parts", "b/parts"][part as usize % 2], part);
    }
    sandbox.ok("pack all/parts -o all/table.lpd");
    let job = "--target y --query q --exclude id --n-estimators 3 --min-child-samples 5";
    let expected = sandbox.train(&format!("all/parts {job}"));
    let run = |data: &str, named: &str, layout: &str| {
        let json = sandbox.json(&format!("train {data} {job} -o m.lpm {named} --layout {layout} --json"));
        assert!(sandbox.model("m.lpm") == expected, "{data} differs in {layout}");
        let count = |name: &str| json["cluster"]["workers"][1][name].as_u64().unwrap();
        (count("cells_read"), count("cells_fetched"), json["cluster"]["coordinator"]["bytes_sent"].as_u64().unwrap())
    };

    let (_running, shared) = workers(&sandbox, ["--data-dir all"; 2]);
    for data in ["parts", "parts/*.parquet", "table.lpd"].map(|path| format!("{path} --data-on-workers")) {
        assert!(matches!(run(&data, &shared, "rows"), (1000, 0, ..3000)));
        assert!(matches!(run(&data, &shared, "columns"), (1500, 0, ..3000)));
    }
    assert!(matches!(run("all/table.lpd", &shared, "columns --mirror true"), (0, 500, 3000..)));

    let (_running, apart) = workers(&sandbox, ["--data-dir a", "--data-dir b", ""]);
    for layout in ["rows", "columns", "columns --mirror true"] {
        assert!(run("parts --data-on-workers", &apart, layout).0 > 0);
    }
    fs::copy(sandbox.path("all/parts/part-2.parquet"), sandbox.path("b/parts/part-0.parquet")).unwrap();
    sandbox.fails(
        &format!("train parts --data-on-workers {job} -o m.lpm {apart}"),
        1,
        &["copies of", "part-0.parquet"],
    );
}

#[test]
fn files_on_separate_disks_are_read_as_one_machine_reads_them_all() {
    let sandbox = Sandbox::new();
    let file = |header: &str, cells: [&str; 2]| {
        let is_turned = header.starts_with('y');
        let row = |at: usize| match (cells[at % 2], at % 2 * 5 + at % 3) {
            (cell, y) if is_turned => format!("{y};{cell}\n"),
            (cell, y) => format!("{cell};{y}\n"),
        };
        format!("{header}\n{}", (0..40).map(row).collect::<String>())
    };
    let plain = |cells| file("x;y", cells);
    let cases = [
        ("blank", plain(["", ""]), plain(["red", "blue"]), None),
        ("header", "x;y\n".into(), plain(["2024-01-05", "2024-06-01"]), None),
        ("codes", plain(["10115", "20095"]), plain(["01067", "10115"]), None),
        ("order", plain(["a", "b"]), file("y;X", ["b", "c"]), None),
        ("days", plain(["01/02/2024", "03/02/2024"]), plain(["13/02/2024", "01/03/2024"]), None),
        ("months", plain(["01/02/2024", "03/02/2024"]), plain(["02/13/2024", "01/03/2024"]), None),
        ("marks", plain(["1.234", "2.500"]), plain(["0,5", "3.000,5"]), None),
        ("zones", plain(["2024-01-01 10:00+01:00"; 2]), plain(["2024-06-01 10:00+02:00"; 2]), None),
        ("places", plain(["NA", "NA"]), plain(["FR", "DE"]), None),
        ("clash", plain(["13/02/2024"; 2]), plain(["02/13/2024"; 2]), Some("02/13/2024")),
        ("naive", plain(["2024-01-01 10:00Z"; 2]), plain(["2024-01-01 10:00"; 2]), Some("1.csv")),
        ("doubt", plain(["01/02/2024"; 2]), plain(["03/02/2024"; 2]), Some("--day-first")),
    ];
    let write = |disk: &str, name: String, text: &str| {
        for path in [disk, "all"].map(|folder| sandbox.path(folder).join(&name)) {
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, text)).unwrap();
        }
    };
    for (case, first, second, _) in &cases {
        write("a", format!("{case}/k=1/0.csv"), first);
        write("b", format!("{case}/k={}/1.csv", if *case == "codes" { "02" } else { "2" }), second);
    }
    let (_running, named) = workers(&sandbox, ["--data-dir b", "--data-dir a"]);
    let job = "--target y --objective squared_error --n-estimators 2 --min-child-samples 2";
    for (case, .., refusal) in cases {
        let remote = format!("train {case} --data-on-workers {job} -o remote.lpm {named}");
        if let Some(cause) = refusal {
            sandbox.fails(&format!("train all/{case} {job} -o local.lpm"), 1, &[cause]);
            sandbox.fails(&remote, 1, &[cause]);
        } else {
            sandbox.ok(&remote);
            assert!(sandbox.model("remote.lpm") == sandbox.train(&format!("all/{case} {job}")), "{case}");
        }
    }
}

#[cfg(unix)]
#[test]
fn nothing_outside_the_data_directory_is_read() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("data/folder")).unwrap();
    std::os::unix::fs::symlink(sandbox.path("n.csv"), sandbox.path("data/folder/link.csv")).unwrap();
    let train = |path: &str, named: &str| format!("train {path} --data-on-workers --target y -o m.lpm {named}");
    let (_running, named) = workers(&sandbox, ["--data-dir data"]);
    for path in
        ["../n.csv", sandbox.path("n.csv").to_str().unwrap(), "*/../../n.csv", "folder/link.csv", "folder", "**/*.csv"]
    {
        sandbox.fails(&train(path, &named), 1, &["outside the worker's data directory"]);
    }
    let (_running, named) = workers(&sandbox, [""]);
    sandbox.fails(&train("n.csv", &named), 1, &["no worker has n.csv", "--data-dir"]);
}

#[test]
fn flags_that_do_not_fit_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("short", "password");
    for (flags, code, word) in [
        ("--layout rows", 2, "--workers"),
        ("--workers 0", 2, "at least 1"),
        ("--workers 2 --layout 3x1", 2, "does not have 2 workers"),
        ("--workers 2 --layout diagonal", 2, "auto, rows, columns"),
        ("--workers 127.0.0.1:1", 2, "need their secret"),
        ("--workers 127.0.0.1:1 --token-file short", 1, "fewer than 16"),
    ] {
        sandbox.fails(&format!("train n.csv --target y -o m.lpm {flags}"), code, &[word]);
    }
    sandbox.fails("worker", 2, &["--token-file"]);
    assert!(!sandbox.run(&format!("worker --token-file {TOKEN}")).stderr.contains(TOKEN));
}
