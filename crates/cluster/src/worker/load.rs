//! How a worker comes by its rows and columns: from its own store, from peers and from the coordinator.

use std::ops::Range;
use std::sync::Arc;

use lodgepole_data::{Context, FeatureBins, Shard, find_edges};
use lodgepole_group::{Grid, Group};
use lodgepole_model::Column;
use lodgepole_train::Job;
use lodgepole_train::params::ColumnRef;

use super::learn::Learner;
use super::queries;
use super::share::{Block, Share};
use crate::error::Result;
use crate::post::WINDOW_BYTES;
use crate::post::frame::COORDINATOR;
use crate::protocol::{Order, Piece, SetPlan};
use crate::table::{Arrived, Binning, Heading, Partition, Prebinned, Slabs, Type, Use};
use crate::{ClusterError, WorkerSummary};

type Runs = Vec<Vec<Column<'static>>>;

pub(super) struct Loader<'a> {
    pub learner: &'a Learner,
    pub everyone: &'a dyn Group,
    pub context: Context<'a>,
    pub summary: &'a mut WorkerSummary,
}

/// Whether the learner needs nothing of a column but its bins.
fn needs_only_bins(job: &Job, position: usize, heading: &Heading) -> bool {
    let is_named = |column: &ColumnRef| match column {
        ColumnRef::Name(name) => Some(name) == heading.name.as_ref() || name.parse() == Ok(position),
        ColumnRef::Position(at) => *at == position,
    };
    let is_category = job.params.categorical_features.iter().flatten().any(is_named);
    heading.usage == Use::Feature && heading.kind == Type::Number && !is_category && job.init.is_none()
}

impl Loader<'_> {
    /// This role's share of a table. `training` is the job, if these are the rows that it learns from.
    pub fn load(&mut self, plan: &SetPlan, training: Option<&Job>) -> Result<Share> {
        let (role, layout) = (self.learner.assignment.role, self.learner.assignment.layout);
        let mut share =
            Share { headings: Arc::clone(&plan.headings), columns: plan.loaded(layout, role), blocks: Vec::new() };
        self.copy(&share, plan)?;
        // Peers take in what arrives even while they send, so all can send first.
        for (peer, piece) in &plan.deliveries {
            let columns = plan.loaded(layout, *peer);
            self.send(*peer, share.joined(&columns, &self.read(plan, piece, &columns)?))?;
        }
        for piece in &plan.pieces {
            let runs = self.obtain(plan, piece, &share.columns)?;
            share.add(piece.first..piece.first + (piece.rows.end - piece.rows.start), &runs);
        }
        if plan.is_staged {
            training.map(|job| self.bin(&mut share, job, self.everyone)).transpose()?;
            share = self.deal(&share, plan)?;
        } else if layout.mirror {
            training.map(|job| self.bin(&mut share, job, self.context.grid.across_rows)).transpose()?;
            self.mirror(&mut share, plan)?;
        }
        queries::align(&mut share, self.context.grid.across_rows)?;
        Ok(share)
    }

    /// Sends the parts that only this worker has to their keepers, and keeps those of others.
    fn copy(&mut self, share: &Share, plan: &SetPlan) -> Result<()> {
        let (all, mesh) = (Vec::from_iter(0..plan.headings.len()), &self.learner.mesh);
        for &(keeper, part, rows) in &plan.copies_out {
            let whole = Piece { first: 0, holder: self.learner.assignment.role, part, rows: 0..rows };
            self.send(keeper, share.joined(&all, &self.read(plan, &whole, &all)?))?;
        }
        for ((holder, key, size), table) in plan.copies_in.iter().zip(plan.found.into_iter().cycle()) {
            let arrived = Arrived::receive(all.len(), || Ok(mesh.receive(*holder)?))?;
            let (headings, offset_column) = (plan.headings.to_vec(), plan.offset_column.clone());
            let copy = Partition { headings, offset_column, columns: share.joined(&all, &arrived.columns) };
            self.learner.stock.keep_copy(table, key.clone(), *size, copy);
            self.summary.cells_copied += arrived.cells;
        }
        Ok(())
    }

    fn read(&self, plan: &SetPlan, piece: &Piece, columns: &[usize]) -> Result<Runs> {
        let store = plan.found.and_then(|number| self.learner.stores.get(&number));
        let unknown = || ClusterError::Local("it was told to read a table that it was not asked to find".into());
        store.ok_or_else(unknown)?.read(piece.part, piece.rows.clone(), columns)
    }

    fn obtain(&mut self, plan: &SetPlan, piece: &Piece, columns: &[usize]) -> Result<Runs> {
        if piece.holder == self.learner.assignment.role {
            self.summary.cells_read += (piece.rows.end - piece.rows.start) * columns.len() as u64;
            return self.read(plan, piece, columns);
        } else if piece.holder != COORDINATOR {
            return self.fetch(piece.holder, columns.len());
        }
        let slab = || match self.learner.next_order()? {
            Order::Slab(slab) => Ok(slab),
            _ => Err(ClusterError::Local("it was sent a verdict before its rows".into())),
        };
        Ok(Arrived::receive(columns.len(), slab)?.columns)
    }

    fn send(&self, peer: usize, columns: Vec<Column>) -> Result<()> {
        let mesh = &self.learner.mesh;
        for slab in Slabs::new(columns) {
            mesh.post.send(peer, slab?);
            mesh.make_room(peer, WINDOW_BYTES)?;
        }
        Ok(())
    }

    fn fetch(&mut self, peer: usize, columns: usize) -> Result<Runs> {
        let arrived = Arrived::receive(columns, || Ok(self.learner.mesh.receive(peer)?))?;
        Ok(self.count(arrived))
    }

    fn count(&mut self, arrived: Arrived) -> Runs {
        self.summary.cells_fetched += arrived.cells;
        self.summary.bins_fetched += arrived.bins;
        arrived.columns
    }

    /// Adds the features of the other column groups, each of which broadcasts its own in turn.
    fn mirror(&mut self, share: &mut Share, plan: &SetPlan) -> Result<()> {
        let (group, mut mirrored) = (self.context.grid.across_columns, vec![Vec::new(); share.blocks.len()]);
        for (root, features) in plan.features.iter().enumerate() {
            for (block, mirrored) in share.blocks.iter().zip(&mut mirrored) {
                if root == group.rank() {
                    for slab in Slabs::new(block.columns[..features.len()].to_vec()) {
                        group.broadcast(root, slab?)?;
                    }
                } else {
                    let arrived = Arrived::receive(features.len(), || Ok(group.broadcast(root, Vec::new())?))?;
                    mirrored.extend(share.joined(features, &self.count(arrived)));
                }
            }
        }
        let own = plan.features[group.rank()].len();
        share.blocks.iter_mut().zip(mirrored).for_each(|(block, more)| drop(block.columns.splice(own..own, more)));
        share.columns = plan.held(self.learner.assignment.layout, self.learner.assignment.role);
        Ok(())
    }

    /// Agrees on the bins of plain numbers with the holders of their other rows, so that a cell moves as a byte.
    fn bin(&self, share: &mut Share, job: &Job, holders: &dyn Group) -> Result<()> {
        let context = Context { grid: Grid { across_rows: holders, ..Grid::SOLO }, ..self.context };
        let is_plain = |&own: &usize| needs_only_bins(job, share.columns[own], &share.headings[share.columns[own]]);
        let plain: Vec<usize> = (0..share.columns.len()).filter(is_plain).collect();
        let columns: Vec<_> = plain.iter().map(|&own| share.whole(own)).collect();
        let values: Vec<_> = columns.iter().map(|column| &*column.values).collect();
        let max_bin = job.params.max_bin.unwrap_or(lodgepole_data::DEFAULT_MAX_BIN) as usize;
        let found = find_edges(&values, &Shard::new(&share.ranges(), context)?, max_bin, context)?;
        for (own, bins) in plain.into_iter().zip(found) {
            let edges = if let FeatureBins::Edges(edges) = bins { Some(edges) } else { None };
            let binning = Binning { max_bin, edges, is_exact: false };
            let columns = share.blocks.iter_mut().map(|block| &mut block.columns[own]);
            for column in columns.filter(|column| column.values.stored_bins().is_none()) {
                column.values = Arc::new(Prebinned::new(Arc::clone(&column.values), binning.clone()));
            }
        }
        Ok(())
    }

    /// Turns a row group's shares of rows, with every column, into its shares of columns, with every row.
    fn deal(&mut self, staged: &Share, plan: &SetPlan) -> Result<Share> {
        let (role, layout) = (self.learner.assignment.role, self.learner.assignment.layout);
        let select = |block: &Block, role: usize| -> Vec<_> {
            plan.held(layout, role).into_iter().map(|at| block.columns[at].clone()).collect()
        };
        let ranges: Vec<Range<u64>> = staged.blocks.iter().map(|block| block.rows.clone()).collect();
        let peers = layout.row_group(layout.place(role).0).zip(self.context.grid.across_columns.gather(ranges)?);
        let mut peers: Vec<_> = peers.filter(|(peer, _)| *peer != role).collect();
        // Each starts with another peer, so that no link has everyone's at once.
        let turn = peers.partition_point(|(peer, _)| *peer < role);
        peers.rotate_left(turn);
        for (peer, _) in &peers {
            staged.blocks.iter().try_for_each(|block| self.send(*peer, select(block, *peer)))?;
        }
        let blocks = staged.blocks.iter().map(|block| Block { rows: block.rows.clone(), columns: select(block, role) });
        let columns = plan.held(layout, role);
        let mut share = Share { headings: Arc::clone(&plan.headings), columns, blocks: blocks.collect() };
        for (peer, rows) in peers.into_iter().flat_map(|(peer, all)| all.into_iter().map(move |rows| (peer, rows))) {
            share.add(rows, &self.fetch(peer, share.columns.len())?);
        }
        Ok(share)
    }
}
