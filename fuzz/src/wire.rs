//! An input is tried as the frames of one link, and as each thing that frames carry: an order, a report, a slab of
//! columns and the words of a histogram. This is what lies behind TLS, and no socket is opened.

use std::collections::VecDeque;
use std::io;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use lodgepole_cluster::net::{Bell, Link, Listener, Memory, Network};
use lodgepole_cluster::{Coordinator, Layout, Options, Worker, WorkerOptions, fuzzing, narrow};

use crate::uses::{job, split, use_column};

use lodgepole_model::{Column, Interrupt};
use lodgepole_pack::{Packed, alone};
use lodgepole_train::{Examples, Job};

const BETWEEN: &[u8] = b"<frame>";

type Frames = Arc<Mutex<VecDeque<Vec<u8>>>>;

/// Notes the frames that a real link sends and receives. With no real link, it plays the second list back.
struct Tape(Option<Box<dyn Link>>, [Frames; 2]);

impl Link for Tape {
    fn watch(&mut self, bell: &Arc<Bell>) -> io::Result<()> {
        self.0.as_mut().map_or(Ok(()), |link| link.watch(bell))
    }

    fn send(&mut self, frame: &[u8]) -> io::Result<()> {
        self.1[0].lock().unwrap().push_back(frame.into());
        self.0.as_mut().map_or(Ok(()), |link| link.send(frame))
    }

    fn flush(&mut self) -> io::Result<bool> {
        self.0.as_mut().map_or(Ok(true), |link| link.flush())
    }

    fn receive(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut frames = self.1[1].lock().unwrap();
        let Some(link) = &mut self.0 else { return Ok(frames.pop_front()) };
        link.receive().inspect(|frame| frames.extend(frame.clone()))
    }
}

/// A network that tapes each link that it dials.
struct Taped(Arc<dyn Network>, Arc<Mutex<Vec<Frames>>>);

impl Network for Taped {
    fn resolve(&self, name: &str) -> io::Result<Vec<String>> {
        self.0.resolve(name)
    }

    fn listen(&self, address: &str, bell: &Arc<Bell>) -> io::Result<Box<dyn Listener>> {
        self.0.listen(address, bell)
    }

    fn connect(&self, address: &str) -> io::Result<Box<dyn Link>> {
        let tape = Tape(Some(self.0.connect(address)?), Default::default());
        self.1.lock().unwrap().extend(tape.1.clone());
        Ok(Box::new(tape))
    }
}

/// The frames on each link of a job with two workers in memory.
fn conversations(job: &Job, layout: Layout) -> Vec<Vec<u8>> {
    let (memory, tapes, names) = (Memory::default(), Arc::default(), ["a", "b"].map(String::from));
    let host = |name: &str| Arc::new(Taped(memory.host(name), Arc::clone(&tapes)));
    let options = |name: &String| WorkerOptions { listen: vec![name.clone()], threads: Some(1), ..Default::default() };
    let _workers = names.each_ref().map(|name| Worker::start(host(name), options(name)).unwrap());
    let mut coordinator = Coordinator::connect(host("c"), &names, Options { layout, ..Default::default() }).unwrap();
    coordinator.fit(job, &mut |_| ControlFlow::Continue(())).unwrap();
    let tapes = tapes.lock().unwrap();
    tapes.iter().map(|frames| frames.lock().unwrap().make_contiguous().join(BETWEEN)).collect()
}

pub fn seeds() -> Vec<Vec<u8>> {
    // The packed sample has columns of every form: sparse, binned, of text and of large integers.
    let packed = Packed::from_bytes(&include_bytes!("../../crates/pack/tests/version-1.lpd")[..]).unwrap();
    let features = alone(1, &Interrupt::default(), |context| {
        packed.table(std::slice::from_ref(&(0..60)), &[0, 2, 6, 8, 12, 13], context).unwrap()
    });
    let mixed = Job::new(Examples::new(features, vec![Column::numbers((0..60).map(f64::from))]), job().params);
    let links = [conversations(&job(), Layout::Rows), conversations(&mixed, Layout::Columns)].concat();
    let messages: Vec<_> = links.iter().flat_map(|link| messages(link)).collect();
    let slabs: Vec<_> = messages.iter().filter_map(|message| fuzzing::order(message)).collect();
    assert!(slabs.iter().any(|slab| !fuzzing::columns(slab).is_empty()));
    let words = narrow::encode(&Vec::from_iter((0..600).map(|at| (at % 3 - 1) << (at % 50))));
    [links, messages, slabs, vec![words]].concat()
}

fn messages(link: &[u8]) -> Vec<Vec<u8>> {
    let frames = split(link, BETWEEN);
    let recorded = Mutex::new(frames.iter().map(|frame| frame.to_vec()).collect());
    fuzzing::messages(frames[0], Box::new(Tape(None, [Frames::default(), recorded.into()]))).unwrap_or_default()
}

fn take_in(message: &[u8]) {
    fuzzing::report(message);
    let slab = fuzzing::order(message);
    fuzzing::columns(slab.as_deref().unwrap_or(message)).iter().for_each(use_column);
    for words in [1, 70, 600] {
        narrow::add(message, &mut [i64::MAX; 600][..words]);
    }
}

pub fn check(bytes: &[u8]) {
    take_in(bytes);
    messages(bytes).iter().for_each(|message| take_in(message));
}
