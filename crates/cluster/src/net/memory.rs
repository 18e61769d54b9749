//! A network within one process, which can be made to fail as real ones do, and worse.

use std::collections::{HashMap, VecDeque};
use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use lodgepole_kernels::Draw;

use super::{Bell, Link, Listener, Network};
use crate::lock;

/// The chance of each thing that can befall a frame.
///
/// The fate of a connection's nth frame follows from the seed and the two hosts' names. Which frame is the nth
/// depends on how threads are scheduled too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// Chooses the frames.
    pub seed: u64,
    /// It never arrives.
    pub drop: f64,
    /// It arrives twice.
    pub repeat: f64,
    /// It is held back for up to `longest_delay`, and later ones overtake it.
    pub delay: f64,
    /// The longest that a frame is held back.
    pub longest_delay: Duration,
    /// Its connection breaks, with the loss of all that was on the way.
    pub cut: f64,
}

/// Named hosts and the links between them. A host listens at its name.
#[derive(Clone, Default)]
pub struct Memory {
    faults: Faults,
    hosts: Arc<Mutex<HashMap<String, Arc<Life>>>>,
}

/// A host, from when it starts until it is killed.
#[derive(Default)]
struct Life {
    /// The frames that it may yet send. It is dead at zero.
    frames: AtomicI64,
    isolated: AtomicBool,
    door: Mutex<Weak<Queue<End>>>,
    /// How often it has dialled each address.
    dialled: Mutex<HashMap<String, u64>>,
}

impl Life {
    fn is_over(&self) -> bool {
        self.frames.load(Relaxed) <= 0
    }
}

impl Memory {
    /// A network with no hosts yet.
    pub fn new(faults: Faults) -> Self {
        Self { faults, hosts: Arc::default() }
    }

    /// Starts a host, in place of any that had this name.
    pub fn host(&self, name: &str) -> Arc<dyn Network> {
        self.kill(name);
        let life = Arc::new(Life { frames: i64::MAX.into(), ..Life::default() });
        lock(&self.hosts).insert(name.into(), Arc::clone(&life));
        Arc::new(Host { memory: self.clone(), name: name.into(), life })
    }

    /// Closes a host's links and its door for good, as the end of a process does.
    pub fn kill(&self, name: &str) {
        self.kill_after(name, 0);
    }

    /// Kills a host once it has sent this many more frames.
    pub fn kill_after(&self, name: &str, frames: u32) {
        lock(&self.hosts).get(name).inspect(|life| _ = life.frames.fetch_min(frames.into(), Relaxed));
    }

    /// Whether a host has been killed, or never started.
    pub fn is_dead(&self, name: &str) -> bool {
        lock(&self.hosts).get(name).is_none_or(|life| life.is_over())
    }

    /// Makes every frame to and from a host vanish, or ends that. To others it looks frozen.
    pub fn isolate(&self, name: &str, isolated: bool) {
        lock(&self.hosts).get(name).inspect(|life| life.isolated.store(isolated, Relaxed));
    }
}

struct Queue<T> {
    items: Mutex<VecDeque<T>>,
    bell: Mutex<Arc<Bell>>,
}

impl<T> Queue<T> {
    fn new(bell: Arc<Bell>) -> Arc<Self> {
        Arc::new(Self { items: Mutex::default(), bell: bell.into() })
    }

    fn push(&self, item: T) {
        lock(&self.items).push_back(item);
        lock(&self.bell).ring();
    }
}

struct Host {
    memory: Memory,
    name: String,
    life: Arc<Life>,
}

impl Network for Host {
    fn resolve(&self, name: &str) -> io::Result<Vec<String>> {
        Ok(vec![name.into()])
    }

    fn listen(&self, address: &str, bell: &Arc<Bell>) -> io::Result<Box<dyn Listener>> {
        let mut door = lock(&self.life.door);
        if address != self.name || door.strong_count() > 0 {
            return Err(ErrorKind::AddrNotAvailable.into());
        }
        let arrivals = Queue::new(Arc::clone(bell));
        *door = Arc::downgrade(&arrivals);
        Ok(Box::new(Door { name: self.name.clone(), life: Arc::clone(&self.life), arrivals }))
    }

    fn connect(&self, address: &str) -> io::Result<Box<dyn Link>> {
        let other = lock(&self.memory.hosts).get(address).filter(|life| !life.is_over()).cloned();
        let other = other.filter(|_| !self.life.is_over()).ok_or(ErrorKind::ConnectionRefused)?;
        let door = lock(&other.door).upgrade().ok_or(ErrorKind::ConnectionRefused)?;
        let attempt = *lock(&self.life.dialled).entry(address.into()).and_modify(|count| *count += 1).or_default();
        let draw = Draw(self.memory.faults.seed).named(&self.name).named(address).with(attempt);
        let wire = Arc::new(Wire {
            faults: self.memory.faults,
            hosts: [Arc::clone(&self.life), other],
            frames: [Queue::new(Arc::default()), Queue::new(Arc::default())],
            closed: false.into(),
        });
        let end = |side: usize| End { wire: Arc::clone(&wire), side, draw: draw.with(side as u64) };
        door.push(end(1));
        Ok(Box::new(end(0)))
    }
}

struct Door {
    name: String,
    life: Arc<Life>,
    arrivals: Arc<Queue<End>>,
}

impl Listener for Door {
    fn address(&self) -> String {
        self.name.clone()
    }

    fn accept(&mut self) -> io::Result<Option<Box<dyn Link>>> {
        if self.life.is_over() {
            return Err(ErrorKind::NetworkDown.into());
        }
        Ok(lock(&self.arrivals.items).pop_front().map(|end| Box::new(end) as _))
    }
}

/// The frames on their way to one side, with when they are due.
type Frames = Queue<(Instant, Vec<u8>)>;

struct Wire {
    faults: Faults,
    hosts: [Arc<Life>; 2],
    frames: [Arc<Frames>; 2],
    closed: AtomicBool,
}

impl Wire {
    fn close(&self) {
        self.closed.store(true, Relaxed);
        self.frames.iter().for_each(|queue| lock(&queue.bell).ring());
    }

    fn check(&self) -> io::Result<()> {
        let is_over = self.closed.load(Relaxed) || self.hosts.iter().any(|life| life.is_over());
        if is_over { Err(ErrorKind::ConnectionReset.into()) } else { Ok(()) }
    }
}

struct End {
    wire: Arc<Wire>,
    side: usize,
    draw: Draw,
}

impl Drop for End {
    fn drop(&mut self) {
        self.wire.close();
    }
}

impl Link for End {
    fn watch(&mut self, bell: &Arc<Bell>) -> io::Result<()> {
        *lock(&self.wire.frames[self.side].bell) = Arc::clone(bell);
        bell.ring();
        Ok(())
    }

    fn send(&mut self, frame: &[u8]) -> io::Result<()> {
        let Wire { faults, hosts, frames, .. } = &*self.wire;
        self.wire.check()?;
        hosts[self.side].frames.fetch_sub(1, Relaxed);
        self.draw = self.draw.with(0);
        let befalls = |fault: &str, chance: f64| self.draw.named(fault).unit() < chance;
        if befalls("cut", faults.cut) {
            frames.iter().for_each(|queue| lock(&queue.items).clear());
            self.wire.close();
        } else if !befalls("drop", faults.drop) && !hosts.iter().any(|life| life.isolated.load(Relaxed)) {
            let delay = if befalls("delay", faults.delay) { self.draw.unit() } else { 0.0 };
            let due = Instant::now() + faults.longest_delay.mul_f64(delay);
            for _ in 0..=u8::from(befalls("repeat", faults.repeat)) {
                frames[1 - self.side].push((due, frame.to_vec()));
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<bool> {
        Ok(true)
    }

    fn receive(&mut self) -> io::Result<Option<Vec<u8>>> {
        // What was sent before the link closed still arrives.
        let open = self.wire.check();
        let (mut frames, now) = (lock(&self.wire.frames[self.side].items), Instant::now());
        match frames.iter().position(|(due, _)| *due <= now).and_then(|at| frames.remove(at)) {
            Some((_, frame)) => Ok(Some(frame)),
            None => open.map(|()| None),
        }
    }
}
