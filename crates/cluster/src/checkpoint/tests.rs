use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;

use super::format::{Chunk, Manifest, digest};
use super::*;
use crate::topology::Node;

const NAME: Name = Name { round: 1, writer: 0 };

/// Files in memory, with a count of the manifest entries that pass in and out.
#[derive(Default)]
struct Counted {
    files: RefCell<HashMap<File, Vec<u8>>>,
    entries: Cell<usize>,
}

impl Counted {
    fn count(&self, bytes: &[u8]) {
        self.entries.update(|count| count + postcard::from_bytes::<Manifest>(bytes).unwrap().children.len());
    }
}

impl Shelf for Counted {
    fn write(&self, _: Name, file: File, bytes: Vec<u8>) -> Result<()> {
        self.count(&bytes);
        self.files.borrow_mut().insert(file, bytes);
        Ok(())
    }

    fn read(&self, _: Name, file: File) -> Result<Option<Vec<u8>>> {
        Ok(self.files.borrow().get(&file).cloned().inspect(|bytes| self.count(bytes)))
    }
}

/// Has every role below a node write its manifest, and then that node.
fn seal(shelf: &Counted, node: &Node, fan_out: usize, shard: &dyn Fn(u64) -> Range<u64>) -> Result<Entry> {
    let children = node.children().map(|child| seal(shelf, &child, fan_out, shard)).collect::<Result<_>>()?;
    let rows = shard(node.role() as u64);
    let chunks = vec![Chunk { set: 0, digest: digest(&rows.start.to_le_bytes()), rows }];
    shelf.entries.set(0);
    let entry = Manifest { chunks, children }.seal(shelf, NAME, node.role(), 1)?;
    assert!(shelf.entries.get() <= fan_out && entry.rows[0].len() <= 2);
    Ok(entry)
}

/// More rows than 32 bits can number.
fn even(role: u64) -> Range<u64> {
    role * 1_000_000..(role + 1) * 1_000_000
}

#[test]
fn none_of_ten_thousand_roles_reads_or_writes_more_than_fan_out_times_height_entries() {
    for fan_out in [2, 4, 16] {
        let (shelf, top) = (Counted::default(), Node::new(fan_out, 10_000, 0).unwrap());
        let root = seal(&shelf, &top, fan_out, &even).unwrap();
        root.check_whole(&[even(9_999).end]).unwrap();
        for role in 0..10_000 {
            shelf.entries.set(0);
            let found = root.find(&shelf, NAME, &vec![vec![even(role as u64)]]).unwrap();
            assert!(
                matches!(&found[..], [(file, chunk)] if *file == File::Scores(role, 0) && chunk.rows == even(role as u64))
            );
            assert!(shelf.entries.get() <= fan_out * top.height());
        }
    }
}

#[test]
fn a_gap_or_an_overlap_among_ten_thousand_shards_blocks_publication() {
    let (top, total) = (Node::new(4, 10_000, 0).unwrap(), even(9_999).end);
    for (odd, rows, fault) in [
        (0, 1..1_000_000, "leave a gap at row 0"),
        (777, 777_000_000..777_999_999, "leave a gap at row 777999999"),
        (9_999, 9_999_000_000..total - 1, "leave a gap at row 9999999999"),
        (777, 777_000_000..778_000_001, "overlap at row 778000000"),
        (2_500, 2_500_000_000..2_501_000_001, "overlap at row 2501000000"),
    ] {
        let shard = |role| if role == odd { rows.clone() } else { even(role) };
        let outcome = seal(&Counted::default(), &top, 4, &shard).and_then(|root| root.check_whole(&[total]));
        assert_eq!(outcome.unwrap_err().to_string(), format!("its shards {fault} of the training rows"));
    }
}

#[test]
fn a_reader_depends_on_its_ancestors_and_on_nobody_else() {
    let (shelf, top) = (Counted::default(), Node::new(3, 40, 0).unwrap());
    let root = seal(&shelf, &top, 3, &even).unwrap();
    let above: Vec<_> = Node::new(3, 40, 21).unwrap().ancestors().map(|node| node.role()).chain([21]).collect();
    for role in 0..40 {
        shelf.files.borrow_mut().get_mut(&File::Manifest(role)).unwrap().push(0);
        assert_eq!(root.find(&shelf, NAME, &vec![vec![even(21)]]).is_err(), above.contains(&role));
        shelf.files.borrow_mut().get_mut(&File::Manifest(role)).unwrap().pop();
    }
}

#[test]
fn only_the_very_names_that_are_written_are_recognised() {
    assert_eq!(Name::parse(&NAME.to_string()), Some(NAME));
    assert_eq!(File::parse("scores-3-12"), Some(File::Scores(3, 12)));
    assert!(
        ["round-1-0", "round-00000001-0000000000000000.bak", "round"].iter().all(|text| Name::parse(text).is_none())
    );
    assert!(["scores-03-1", "scores-3", "manifest-", "head~", "notes"].iter().all(|text| File::parse(text).is_none()));
}
