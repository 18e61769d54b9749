//! A group whose participants are threads of one process.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, PoisonError};

use crate::{Group, GroupError};

/// One participant's end of a group in memory. Dropping it fails the others' calls, so none of them hangs.
pub struct InMemory {
    rank: usize,
    outgoing: Vec<Sender<Vec<u8>>>,
    incoming: Mutex<Vec<Receiver<Vec<u8>>>>,
}

impl InMemory {
    /// The ends of a new group, by rank.
    pub fn group(size: usize) -> Vec<Self> {
        let mut outgoing = vec![Vec::new(); size];
        let mut link = |sender: usize| {
            let (send, receive) = channel();
            outgoing[sender].push(send);
            receive
        };
        let incoming: Vec<Vec<_>> = (0..size).map(|_| (0..size).map(&mut link).collect()).collect();
        let ends = outgoing.into_iter().zip(incoming).enumerate();
        ends.map(|(rank, (outgoing, incoming))| Self { rank, outgoing, incoming: Mutex::new(incoming) }).collect()
    }
}

impl Group for InMemory {
    fn size(&self) -> usize {
        self.outgoing.len()
    }

    fn rank(&self) -> usize {
        self.rank
    }

    fn gather_bytes(&self, message: Vec<u8>) -> Result<Vec<Vec<u8>>, GroupError> {
        for (rank, link) in self.outgoing.iter().enumerate() {
            link.send(message.clone()).map_err(|_| GroupError::Left(rank))?;
        }
        let incoming = self.incoming.lock().unwrap_or_else(PoisonError::into_inner);
        incoming.iter().enumerate().map(|(rank, link)| link.recv().map_err(|_| GroupError::Left(rank))).collect()
    }

    fn sum(&self, words: &mut [i64]) -> Result<(), GroupError> {
        let messages = self.gather_bytes(bytemuck::cast_slice(words).to_vec())?;
        words.fill(0);
        for message in messages {
            if message.len() != size_of_val(words) {
                return Err(GroupError::OutOfStep("sums of different lengths".into()));
            }
            for (word, bytes) in words.iter_mut().zip(message.as_chunks().0) {
                *word = word.wrapping_add(i64::from_ne_bytes(*bytes));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everyone_gets_the_sum_and_every_value() {
        std::thread::scope(|scope| {
            for end in InMemory::group(4) {
                scope.spawn(move || {
                    let group: &dyn Group = &end;
                    let mut words = [group.rank() as i64, -1];
                    group.sum(&mut words).unwrap();
                    assert_eq!(words, [6, -4]);
                    assert_eq!(group.gather(group.rank()).unwrap(), [0, 1, 2, 3]);
                });
            }
        });
    }

    #[test]
    fn a_participant_that_leaves_fails_the_others() {
        let mut ends = InMemory::group(2);
        ends.pop();
        assert!(matches!(ends[0].sum(&mut [1]), Err(GroupError::Left(1))));
    }
}
