//! The private decoders, for the target in `fuzz`. Nothing here dials an address or opens a path that it has read.

use std::sync::Arc;

use lodgepole_data::Operation;
use lodgepole_model::Column;
use lodgepole_train::{State, Update};

use crate::net::{Link, Memory};
use crate::post::Post;
use crate::post::frame::{Frame, Purpose};
use crate::protocol::{Assignment, Order, Report, read_model};
use crate::table::{Arrived, Heading, Type, Use, join};
use crate::{ClusterError, Deadlines};

/// The messages that arrive on a link whose first frame was this one.
pub fn messages(first: &[u8], link: Box<dyn Link>) -> Option<Vec<Vec<u8>>> {
    let (route, deadlines) = match Frame::read(first).ok()? {
        Frame::Hello { purpose, .. } => match postcard::from_bytes(&purpose).ok()? {
            Purpose::Join { route, deadlines, .. } => (route, deadlines),
            Purpose::Status => return None,
        },
        Frame::Mail(mail) => (mail.route, Deadlines::default()),
        Frame::Refusal(_) | Frame::Status(_) => return None,
    };
    let post = Post::new(route.back(), Memory::default().host("nowhere"), Arc::default(), deadlines);
    post.send(route.origin, b"to be acknowledged".to_vec());
    post.attach(route.origin, link);
    Some(std::iter::from_fn(|| post.poll(route.origin).ok()?).collect())
}

/// Takes in an order as far as a worker can with no peers, and returns its slab if it is one.
pub fn order(message: &[u8]) -> Option<Vec<u8>> {
    match postcard::from_bytes::<(u32, Order)>(message).ok()?.1 {
        Order::Slab(slab) => return Some(slab),
        Order::Configure(assignment) => {
            assignment.check().ok()?;
            let Assignment { role, layout, task, sets, .. } = *assignment;
            task.job().ok()?;
            task.workload.total(Operation::Histogram);
            for (plan, role) in sets.iter().flat_map(|plan| [(plan, role), (plan, layout.workers() - 1)]) {
                let columns = [plan.loaded(layout, role), plan.held(layout, role)].concat();
                assert!(columns.iter().all(|&at| at < plan.headings.len()));
            }
        }
        _ => {}
    }
    None
}

/// Takes in a report as the coordinator does.
pub fn report(message: &[u8]) {
    match postcard::from_bytes::<(u32, Report)>(message) {
        Ok((_, Report::Started { news, .. } | Report::Round { news, .. })) => {
            let (mut state, bytes) = (State::default(), postcard::to_vec(&news).unwrap());
            // News begins with its update, and a second one extends the first.
            (0..2).for_each(|_| state.apply(postcard::from_bytes::<Update>(&bytes).unwrap()));
        }
        Ok((_, Report::Done(outcome))) => drop(outcome.model.map(|(bytes, _)| read_model(&bytes))),
        _ => {}
    }
}

/// The columns that one slab carries.
pub fn columns(slab: &[u8]) -> Vec<Column<'static>> {
    let mut slab = Some(slab.to_vec());
    let Ok(arrived) = Arrived::receive(8, || slab.take().ok_or(ClusterError::Interrupted)) else { return Vec::new() };
    let heading = Heading { usage: Use::Feature, name: None, kind: Type::Number, is_blank: false };
    let joined = arrived.columns.iter().map(|runs| join(&heading, runs));
    joined.chain(arrived.columns.iter().flatten().cloned()).collect()
}
