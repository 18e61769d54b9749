//! Networks that fail, and participants that die, freeze or are merely slow.

use std::ops::ControlFlow;
use std::thread::sleep;
use std::time::Duration;

use lodgepole_cluster::net::{Faults, Memory};
use lodgepole_cluster::{ClusterError, Deadlines, Loss, Traffic};
use lodgepole_model::{Column, Kind, Values};
use lodgepole_train::Event;

use crate::held::fit_held;
use crate::rig::{Rig, go_on, worker_in};
use crate::tables::{job, train};

const ENDLESS: &str = "n_estimators=1000000 max_leaves=4";

#[test]
fn dropped_repeated_delayed_and_cut_frames_change_nothing() {
    let (job, mut total) = (job("log_loss", 600, "n_estimators=2 max_leaves=6"), Traffic::default());
    for (seed, layout) in (0..).zip(["rows", "columns", "2x2", "2x2+"].repeat(2)) {
        let longest_delay = Duration::from_millis(5);
        let mut rig =
            Rig::on(&Memory::new(Faults { seed, drop: 0.03, repeat: 0.03, delay: 0.03, longest_delay, cut: 0.01 }), 4);
        rig.options.deadlines.heartbeat = Duration::from_millis(4);
        total = total + rig.assert_same(&job, layout).traffic();
    }
    assert!(total.resent > 0 && total.repeats > 0 && total.reconnections > 0, "{total:?}");
}

#[test]
fn a_worker_that_dies_at_any_step_is_named_and_the_rest_serve_on() {
    for frames in [1, 2, 3, 4, 6, 10, 20, 40, 80] {
        let memory = Memory::new(Faults::default());
        let mut rig = Rig::on(&memory, 3);
        rig.options.recovery.retries = 0;
        rig.options.deadlines.start = Duration::from_millis(500);
        memory.kill_after("w1", frames);
        let error = rig.fit(&job("log_loss", 300, ENDLESS), "rows").map(drop).unwrap_err();
        assert!(matches!(&error, ClusterError::Worker { address, .. } if address == "w1"), "after {frames}: {error}");
        rig.workers[1] = worker_in(&memory, "w1");
        rig.options.deadlines.start = Duration::from_secs(60);
        rig.assert_same(&job("log_loss", 300, "n_estimators=1"), "rows");
    }
}

/// Trains for ever with no retries, but does something after the second round.
fn disturbed(rig: &mut Rig, disturb: impl Fn()) -> ClusterError {
    rig.options.recovery.retries = 0;
    let mut observer = |event: Event| {
        if matches!(event, Event::Round { round: 2, .. }) {
            disturb();
        }
        ControlFlow::Continue(())
    };
    rig.connect("rows").unwrap().fit(&job("log_loss", 300, ENDLESS), &mut observer).map(drop).unwrap_err()
}

#[test]
fn a_frozen_worker_is_lost_at_the_deadline_and_its_lease_runs_out() {
    let memory = Memory::new(Faults::default());
    let mut rig = Rig::on(&memory, 2);
    rig.options.deadlines = Deadlines::with_silence(Duration::from_secs(2));
    let error = disturbed(&mut rig, || memory.isolate("w1", true));
    assert!(error.to_string().contains("w1 was silent for 2s"), "{error}");
    memory.isolate("w1", false);
    rig.await_idle(1);
}

#[test]
fn workers_whose_coordinator_dies_become_idle() {
    let memory = Memory::new(Faults::default());
    let mut rig = Rig::on(&memory, 2);
    assert!(matches!(
        disturbed(&mut rig, || memory.kill("coordinator")),
        ClusterError::Worker { loss: Loss::Closed, .. }
    ));
    rig.network = memory.host("coordinator");
    rig.assert_same(&job("log_loss", 300, "n_estimators=1"), "columns");
}

#[test]
fn an_interrupt_ends_the_job_and_releases_the_workers() {
    let (rig, job) = (Rig::in_memory(2), job("log_loss", 300, ENDLESS));
    let mut observer = |event: Event| {
        job.interrupt.raise();
        go_on(event)
    };
    assert!(matches!(rig.connect("rows").unwrap().fit(&job, &mut observer), Err(ClusterError::Interrupted)));
    (0..2).for_each(|worker| rig.await_idle(worker));
}

/// Cells whose first full reading takes longer than the limit on silence.
struct Slow(Vec<f64>, std::sync::Once);

impl Values for Slow {
    fn rows(&self) -> usize {
        self.0.len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        if start + out.len() == self.0.len() {
            self.1.call_once(|| sleep(Duration::from_secs(3)));
        }
        self.0.read(start, out);
    }
}

#[test]
fn a_busy_worker_is_not_a_dead_one() {
    let (mut rig, job) = (Rig::in_memory(2), job("squared_error", 400, "n_estimators=2"));
    rig.options.deadlines = Deadlines::with_silence(Duration::from_secs(2));
    rig.options.recovery.retries = 0;
    let [first, mut second] = [0..200, 200..400].map(|rows| job.examples.take(rows.collect()));
    second.targets[0] = Column::new(Kind::Number, Slow(second.targets[0].to_vec(), std::sync::Once::new()));
    rig.workers[0].hold("rows", 0, &first).unwrap();
    rig.workers[1].hold("rows", 1, &second).unwrap();
    let (trained, summary) = fit_held(&rig, &job, 2, "rows").unwrap();
    assert!(trained.model == train(&job) && summary.workers[0].waiting_seconds > 2.0);
}
