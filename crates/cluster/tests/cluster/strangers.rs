//! Callers who do not belong, on real sockets.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use lodgepole_cluster::net::{Bell, MOST_FRAME_BYTES, Network, Secret};
use lodgepole_cluster::{Activity, Coordinator, Deadlines, Options, Refusal, Worker, WorkerOptions, ask_status};
use lodgepole_train::Event;

use crate::rig::{Rig, go_on, message, tcp};
use crate::tables::{job, train};

/// Sends bytes in the clear, and waits for the worker to hang up.
fn assert_hung_up_on(address: &str, bytes: &[u8]) {
    let mut socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    socket.write_all(bytes).unwrap();
    let ending = socket.read_to_end(&mut Vec::new());
    assert!(ending.map_or_else(|error| error.kind() == ErrorKind::ConnectionReset, |alert| alert < 50));
}

/// Sends a frame with the right secret, and returns the answer unless the worker hangs up.
fn answer(network: &dyn Network, address: &str, frame: &[u8]) -> Option<Vec<u8>> {
    let (mut link, bell) = (network.connect(address).unwrap(), Arc::<Bell>::default());
    link.watch(&bell).unwrap();
    link.send(frame).ok()?;
    for _ in 0..6000 {
        if let Some(answer) = link.flush().and_then(|_| link.receive()).ok()? {
            return Some(answer);
        }
        bell.wait(Duration::from_millis(10));
    }
    panic!("the worker neither answers nor hangs up");
}

fn pester(rig: &Rig) {
    let (address, network) = (&rig.addresses[0], &*rig.network);
    assert_hung_up_on(address, b"GET / HTTP/1.1\r\n\r\n");
    assert_hung_up_on(address, b"");
    assert!(
        message(Coordinator::connect(tcp("theirs"), &rig.addresses, Options::default())).contains("has another secret")
    );
    assert!(message(ask_status(&*tcp("theirs"), address, Deadlines::default())).contains("has another secret"));
    assert!(message(rig.connect("rows")).contains("is serving another job"));

    assert_eq!(answer(network, address, &[0xff; 9]), None);
    let hello = |padding: usize| postcard::to_vec(&(0u8, "0.0.1 (protocol 0)", vec![0u8; padding])).unwrap();
    let refusal = postcard::from_bytes::<(u8, Refusal)>(&answer(network, address, &hello(1)).unwrap()).unwrap();
    assert!(matches!(refusal, (1, Refusal::Version(version)) if version.starts_with(env!("CARGO_PKG_VERSION"))));
    assert_eq!(answer(network, address, &hello(MOST_FRAME_BYTES)), None);

    let status = ask_status(network, address, Deadlines::default()).unwrap();
    assert_eq!((status.activity, status.round, status.jobs_served), (Activity::Learning, 2, 1));
}

#[test]
fn strangers_are_refused_and_the_job_goes_on() {
    let (mut rig, job) = (Rig::on_loopback(2), job("log_loss", 500, "n_estimators=4"));
    // The observer outlasts this too, and the coordinator's heart must beat meanwhile.
    rig.options.deadlines = Deadlines::with_silence(Duration::from_millis(2500));
    let mut observer = |event: Event| {
        if matches!(event, Event::Round { round: 2, .. }) {
            pester(&rig);
        }
        go_on(event)
    };
    let (trained, summary) = rig.connect("rows").unwrap().fit(&job, &mut observer).unwrap();
    assert!(trained.model == train(&job));
    assert_eq!(summary.traffic().reconnections, 0);
}

#[test]
fn a_worker_has_its_ports_to_itself_and_is_one_worker_at_all_of_them() {
    let start = |listen: &[&str]| {
        Worker::start(
            tcp("ours"),
            WorkerOptions { listen: listen.iter().map(|&at| at.into()).collect(), ..WorkerOptions::default() },
        )
    };
    let mut rig = Rig::new(tcp("ours"), vec![start(&["127.0.0.1:0", "127.0.0.1:0"]).unwrap()]);
    assert!(message(start(&[&rig.addresses[0]])).starts_with("cannot listen on 127.0.0.1:"));
    rig.addresses = rig.workers[0].addresses().to_vec();
    assert!(message(rig.connect("rows")).contains("is listed twice"));
    rig.addresses.remove(0);
    rig.assert_same(&job("huber", 300, "n_estimators=2"), "auto");
    assert!(Rig::on_loopback(1).addresses[0].starts_with("127.0.0.1:"));
}

#[test]
fn a_secret_must_be_long_and_is_never_shown() {
    assert!(Secret::new(" password123456 \n\n").is_err());
    let secret = Secret::random().unwrap();
    assert_ne!(secret.reveal(), Secret::random().unwrap().reveal());
    assert_eq!(format!("{secret:?}"), "Secret(..)");
}
