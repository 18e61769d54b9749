//! The threads of one job.
//!
//! A tree's step can be ten microseconds of work, less than it takes to wake a sleeping thread, so helpers spin
//! briefly, then yield, and only then sleep. A step ends when its tasks are done, not when every thread has
//! turned up, so a helper that has lost its core to another process delays nobody.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const SPINS: u32 = 128;
const YIELDS: u32 = 512;

/// A flag that asks a job to stop. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

/// The job was asked to stop.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

impl Interrupt {
    /// Asks the job to stop, from any thread.
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    /// Fails once the flag is raised.
    pub fn check(&self) -> Result<(), Interrupted> {
        if self.0.load(Relaxed) { Err(Interrupted) } else { Ok(()) }
    }
}

/// A value alone on its cache line.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

struct Step<'a> {
    tasks: usize,
    work: &'a (dyn Fn(usize) + Sync),
}

#[derive(Default)]
struct Shared {
    /// The open step, or null, and the number of steps so far.
    posted: Padded<(AtomicPtr<Step<'static>>, AtomicUsize)>,
    /// How many helpers may be looking at the step.
    inside: Padded<AtomicUsize>,
    /// How many tasks have been claimed from each thread's share.
    claimed: Vec<Padded<AtomicUsize>>,
    busy: Padded<AtomicBool>,
    disbanded: AtomicBool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Shared {
    /// Works through a thread's own share and then the others'. Equal steps thus put the same task on the
    /// same thread, whose cache still holds its data.
    fn work(&self, step: &Step, thread: usize) {
        let threads = self.claimed.len();
        let run = || {
            for owner in (thread..threads).chain(0..thread) {
                let [start, end] = [owner, owner + 1].map(|share| (step.tasks * share).div_ceil(threads));
                while let task = start + self.claimed[owner].0.fetch_add(1, Relaxed)
                    && task < end
                {
                    (step.work)(task);
                }
            }
        };
        if let Err(panic) = catch_unwind(AssertUnwindSafe(run)) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
    }

    fn help(&self, thread: usize) {
        let (step, steps) = &self.posted.0;
        let mut seen = 0;
        while !self.disbanded.load(SeqCst) {
            wait(|| steps.load(SeqCst) != seen || self.disbanded.load(SeqCst), thread::park);
            seen = steps.load(SeqCst);
            self.inside.0.fetch_add(1, SeqCst);
            // SAFETY: `Team::run` withdraws the pointer and then waits for `inside` to be zero before its step
            // goes out of scope. We raised `inside` before reading the pointer, so a step that we see is alive.
            if let Some(step) = unsafe { step.load(SeqCst).as_ref() } {
                self.work(step, thread);
            }
            self.inside.0.fetch_sub(1, SeqCst);
        }
    }
}

fn wait(ready: impl Fn() -> bool, rest: fn()) {
    let mut tries = 0u32;
    while !ready() {
        match tries {
            ..SPINS => std::hint::spin_loop(),
            SPINS..YIELDS => thread::yield_now(),
            _ => rest(),
        }
        tries = tries.saturating_add(1);
    }
}

/// The calling thread and its helpers, which live until the team is dropped.
pub struct Team {
    shared: Arc<Shared>,
    helpers: Vec<JoinHandle<()>>,
    shared_nanoseconds: AtomicU64,
}

impl Team {
    /// The threads that this process may use, allowing for its affinity and its container's quota.
    pub fn available_threads() -> usize {
        thread::available_parallelism().map_or(1, usize::from)
    }

    /// A team of `threads`, the caller included. If the system refuses a thread, the others take its share.
    pub fn new(threads: usize) -> Self {
        let claimed = (0..threads.max(1)).map(|_| Padded::default()).collect();
        let shared = Arc::new(Shared { claimed, ..Shared::default() });
        let spawn = |thread| {
            let shared = Arc::clone(&shared);
            thread::Builder::new().name("lodgepole".into()).spawn(move || shared.help(thread)).ok()
        };
        Self { helpers: (1..threads).map_while(spawn).collect(), shared, shared_nanoseconds: AtomicU64::new(0) }
    }

    /// How many threads share the work.
    pub fn threads(&self) -> usize {
        self.helpers.len() + 1
    }

    /// How long the helpers have had tasks to take. The rest of a job's time is what more threads cannot shorten.
    pub fn time_shared(&self) -> Duration {
        Duration::from_nanos(self.shared_nanoseconds.load(Relaxed))
    }

    /// Calls `work` once for each task below `tasks`. A call from inside a task runs on that task's thread.
    pub fn run(&self, tasks: usize, work: impl Fn(usize) + Sync) {
        let shared = &*self.shared;
        if tasks <= 1 || self.helpers.is_empty() || shared.busy.0.swap(true, SeqCst) {
            return (0..tasks).for_each(work);
        }
        let step = Step { tasks, work: &work };
        let (posted, steps) = &shared.posted.0;
        shared.claimed.iter().for_each(|claimed| claimed.0.store(0, Relaxed));
        posted.store((&raw const step).cast_mut().cast(), SeqCst);
        steps.fetch_add(1, SeqCst);
        self.helpers.iter().for_each(|helper| helper.thread().unpark());
        let began = Instant::now();
        shared.work(&step, 0);
        posted.store(std::ptr::null_mut(), SeqCst);
        wait(|| shared.inside.0.load(SeqCst) == 0, thread::yield_now);
        self.shared_nanoseconds.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
        let panic = shared.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
        shared.busy.0.store(false, SeqCst);
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
    }

    /// Calls `work` on each item, and returns the results in the items' order.
    pub fn map<T: Send, R: Send>(&self, items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
        if self.helpers.is_empty() {
            return items.into_iter().map(work).collect();
        }
        // Each slot is locked by one task alone, so the locks are never contended or poisoned when read.
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        self.run(slots.len(), |task| {
            let mut slot = slots[task].lock().unwrap_or_else(PoisonError::into_inner);
            slot.1 = slot.0.take().map(&work);
        });
        slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        self.shared.disbanded.store(true, SeqCst);
        for helper in self.helpers.drain(..) {
            helper.thread().unpark();
            // Helpers catch their tasks' panics, so there is no error to pass on.
            let _ = helper.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_even_when_nested() {
        for threads in [1, 2, 3, 8] {
            let team = Team::new(threads);
            for tasks in (0..2000).map(|step| step % 19) {
                let sums = team.map(0..tasks, |task| team.map(0..task, |inner| inner).into_iter().sum::<usize>());
                assert_eq!(sums, (0..tasks).map(|task| (0..task).sum()).collect::<Vec<usize>>());
            }
        }
    }

    #[test]
    fn a_panic_reaches_the_caller_and_the_team_lives_on() {
        let team = Team::new(3);
        assert!(catch_unwind(AssertUnwindSafe(|| team.run(9, |task| assert_ne!(task, 7)))).is_err());
        assert_eq!(team.map(0..3, |task| task * 2), [0, 2, 4]);
    }
}
