//! Each collective against its definition, for groups of every shape and messages on both sides of the threshold.

use std::thread;

use lodgepole_kernels::Draw;

use super::*;
use crate::Deadlines;
use crate::net::{Memory, Network};
use crate::post::frame::Route;

fn mesh(network: Arc<dyn Network>, role: usize, size: usize) -> Mesh {
    let route = Route { job: 1, epoch: 1, origin: role, target: role };
    let post = Post::new(route, network, Arc::default(), Deadlines::default()).kept().unwrap();
    (role + 1..size).for_each(|peer| post.list(peer, vec![peer.to_string()]));
    Mesh { post, names: vec![String::new(); size], tally: Mutex::default(), lost: Mutex::default() }
}

/// Runs every member on a thread of its own.
fn in_group(size: usize, fan_out: usize, member: impl Fn(&dyn Group) + Sync) {
    let memory = Memory::default();
    let hosts: Vec<_> = (0..size).map(|role| memory.host(&role.to_string())).collect();
    let meshes: Vec<_> = (0..size).map(|role| mesh(Arc::clone(&hosts[role]), role, size)).collect();
    for (role, host) in hosts.iter().enumerate() {
        let mut door = host.listen(&role.to_string(), &Arc::default()).unwrap();
        for (lower, mesh) in meshes[..role].iter().enumerate() {
            mesh.post.poll(role).unwrap();
            meshes[role].post.attach(lower, door.accept().unwrap().unwrap());
        }
    }
    thread::scope(|scope| {
        for (rank, mesh) in meshes.iter().enumerate() {
            let member = &member;
            scope.spawn(move || member(&Collective::new(mesh, (0..size).collect(), rank, fan_out).unwrap()));
        }
    });
}

#[test]
fn collectives_match_their_definitions() {
    let word = |rank: usize, at: usize| Draw(rank as u64).with(at as u64).0 as i64 >> (at / 512 * 5 % 64);
    let message = |rank: usize| vec![rank as u8; [0, 9, 9 * RING_BYTES][rank % 3]];
    for (size, fan_out) in [(1, 4), (2, 4), (3, 1), (3, 4), (6, 2), (7, 3)] {
        in_group(size, fan_out, |group| {
            let rank = group.rank();
            assert!(group.gather_bytes(message(rank)).unwrap().into_iter().eq((0..size).map(message)));
            assert!((0..size).all(|root| group.broadcast(root, message(rank)).unwrap() == message(root)));
            for length in [0, 5, RING_BYTES + 1] {
                let total = |at| (0..size).map(|rank| word(rank, at)).fold(0, i64::wrapping_add);
                let [mut whole, mut sliced] = [(); 2].map(|()| Vec::from_iter((0..length).map(|at| word(rank, at))));
                let bounds: Vec<_> = (0..=size).map(|end| length * end.pow(3) / size.pow(3)).collect();
                group.sum(&mut whole).and_then(|()| group.sum_slices(&mut sliced, &bounds)).unwrap();
                assert!(whole.iter().copied().eq((0..length).map(total)));
                assert!((bounds[rank]..bounds[rank + 1]).all(|at| sliced[at] == whole[at]));
            }
        });
    }
}

#[test]
fn members_that_are_out_of_step_find_out() {
    in_group(2, 4, |group| {
        let outcome = if group.rank() == 0 { group.sum(&mut [1]) } else { group.gather(1).map(drop) };
        assert!(matches!(outcome, Err(GroupError::OutOfStep(_))));
    });
}
