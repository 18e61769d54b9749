//! Making queries whole. One that straddles blocks moves to the holder of its first row.

use std::ops::Range;

use lodgepole_group::Group;
use lodgepole_model::{Column, Kind, is_coarse, level_text};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::share::{Block, Share};
use crate::ClusterError;
use crate::error::Result;
use crate::table::{Arrived, Slabs, Use, window};

/// A row's query, as the learner tells them apart.
fn query(column: &Column, row: usize) -> Option<String> {
    let mut cell = [0.0];
    column.values.read(row, &mut cell);
    (!cell[0].is_nan()).then(|| match &column.kind {
        Kind::Text(levels) => levels[cell[0] as usize].clone(),
        _ => level_text(cell[0], is_coarse(cell[0]).then(|| column.values.integer(row)).flatten()),
    })
}

/// How a block begins and ends.
#[derive(Serialize, Deserialize)]
struct Ends {
    holder: usize,
    rows: Range<u64>,
    first: Option<String>,
    last: Option<String>,
    /// The rows of its first query.
    head: u64,
}

impl Ends {
    fn of(block: &Block, column: usize, holder: usize) -> Self {
        let (column, rows) = (&block.columns[column], block.rows.clone());
        let (first, last) = (query(column, 0), query(column, column.rows() - 1));
        let head = (0..column.rows()).take_while(|&row| query(column, row) == first).count() as u64;
        Self { holder, rows, first, last, head }
    }
}

/// The heads that must move, with the ranks that they move from and to.
fn moves(mut all: Vec<Ends>) -> Vec<(Range<u64>, usize, usize)> {
    all.sort_by_key(|ends| ends.rows.start);
    // The query that the blocks so far end in, and who has its first row.
    let (mut open, mut owner, mut moves) = (None, 0, Vec::new());
    for Ends { holder, rows, first, last, head } in all {
        let continues = first.is_some() && first == open;
        if continues && holder != owner {
            moves.push((rows.start..rows.start + head, holder, owner));
        }
        if !continues || rows.start + head < rows.end {
            owner = holder;
        }
        open = last;
    }
    moves
}

pub(super) fn align(share: &mut Share, group: &dyn Group) -> Result<()> {
    let Some(column) = share.columns.iter().position(|&at| share.headings[at].usage == Use::Query) else {
        return Ok(());
    };
    let ends: Vec<_> = share.blocks.iter().map(|block| Ends::of(block, column, group.rank())).collect();
    let (moves, mut leaving) = (moves(group.gather(ends)?.into_iter().flatten().collect()), Vec::new());
    for block in &mut share.blocks {
        if let Some((head, _, to)) = moves.iter().find(|(head, ..)| head.start == block.rows.start) {
            let cut = (head.end - head.start) as usize;
            let slabs = Slabs::new(block.columns.iter().map(|column| window(column, 0..cut)).collect());
            leaving.push((head.clone(), *to, slabs.map(|slab| slab.map(ByteBuf::from)).collect::<Result<Vec<_>>>()?));
            block.columns.iter_mut().for_each(|column| *column = window(column, cut..column.rows()));
            block.rows.start = head.end;
        }
    }
    share.blocks.retain(|block| !block.rows.is_empty());
    for (rows, _, slabs) in group.gather(leaving)?.into_iter().flatten().filter(|(_, to, _)| *to == group.rank()) {
        let (mut slabs, cut_short) = (slabs.into_iter(), || ClusterError::Local("a query arrived cut short".into()));
        let arrived =
            Arrived::receive(share.columns.len(), || slabs.next().map(ByteBuf::into_vec).ok_or_else(cut_short))?;
        share.add(rows, &arrived.columns);
    }
    Ok(())
}
