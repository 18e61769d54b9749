//! Carrying out a plan: from columns of bins to panels, and to the cells that partitions read.

use std::sync::Arc;

use lodgepole_kernels::{Buffer, Code, CodeRows, ExceptionRows, Exceptions, SCAN_LANES, Strip};
use lodgepole_model::FeatureId;
use serde::Serialize;

use crate::cocoding::{self, Joint};
use crate::codes::MOST_LISTED_SHARE;
use crate::panel::{Cocoded, Fill};
use crate::plan::{Facts, Layout, MOST_CODES, lane_order};
use crate::router::{Cells, Holder};
use crate::{Codes, Context, Costs, Encoding, Halt, Panel, Shard, Store, TILE};

/// A table with fewer rows than this stays in the cache, and its histograms take as long to search as to fill.
const SMALL_TABLE_ROWS: usize = 1 << 14;

/// Features that are stored together.
#[derive(Clone, Debug, Serialize)]
pub struct GroupSummary {
    /// The features.
    pub features: Vec<FeatureId>,
    /// Their encoding, in words.
    pub encoding: String,
    /// The bytes that histograms read.
    pub bytes: usize,
    /// The bytes of the copy that partitions read, if they have one.
    pub copy_bytes: usize,
    /// The cycles that adding a row to their histograms is expected to take, and those for each node.
    pub cycles: [f64; 2],
}

/// What a plan made.
#[derive(Default)]
pub(crate) struct Built {
    pub panels: Vec<Panel>,
    pub cells: Vec<(FeatureId, Cells)>,
    pub groups: Vec<GroupSummary>,
}

/// Takes each column as its panel is made, so that the table is never in memory twice.
pub(crate) struct Builder<'a> {
    pub ids: Vec<FeatureId>,
    pub columns: Vec<Option<Codes>>,
    pub facts: &'a [Facts],
    pub copies: bool,
    pub shard: &'a Shard,
    pub store: &'a Store,
    pub context: Context<'a>,
    pub built: Built,
}

impl Builder<'_> {
    pub fn build(mut self, mut layout: Layout) -> Result<Built, Halt> {
        if let ([only], [], [], ..SMALL_TABLE_ROWS) =
            (&layout.exceptions[..], &*layout.dense, &*layout.cocoded, self.shard.rows())
        {
            // Its nodes are too small to share by rows, so each thread gets some of the strips.
            let threads = self.context.team.threads().min(only.len().div_ceil(2 * SCAN_LANES));
            let share = |thread| only.chunks(SCAN_LANES).skip(thread).step_by(threads).flatten().copied().collect();
            layout.exceptions = (0..threads).map(share).collect();
        }
        for panel in &layout.exceptions {
            self.exceptions(panel)?;
        }
        let groups: Vec<Vec<_>> =
            layout.cocoded.iter().map(|group| group.iter().copied().zip(self.take(group)).collect()).collect();
        let (mut groups, mut joints) = (groups.into_iter(), Vec::new());
        for size in self.panel_sizes(groups.len(), layout.exceptions.len()) {
            joints.extend(self.context.team.map(groups.by_ref().take(size), cocoding::join).into_iter().flatten());
            while joints.len() > 32 {
                self.cocoded(joints.drain(..32).collect())?;
            }
            self.cocoded(std::mem::take(&mut joints))?;
        }
        lane_order(self.facts, &mut layout.dense);
        let (narrow, tall): (Vec<usize>, Vec<usize>) =
            layout.dense.iter().partition(|&&at| self.facts[at].bins <= MOST_CODES);
        let mut rest = &narrow[..];
        for size in self.panel_sizes(narrow.len(), self.built.panels.len()) {
            self.dense(rest.split_off(..size).unwrap_or_default())?;
        }
        tall.chunks(SCAN_LANES).try_for_each(|lanes| self.tall(lanes))?;
        layout.alone.iter().try_for_each(|&(at, encoding)| self.alone(at, encoding))?;
        Ok(self.built)
    }

    /// Long rows use more of each cache line that a large table fetches. A small table is in the cache already, and
    /// does better with a panel for each thread.
    fn panel_sizes(&self, lanes: usize, other_panels: usize) -> Vec<usize> {
        let threads = if other_panels == 0 { self.context.team.threads() } else { 1 };
        let panels = match self.shard.rows() {
            ..SMALL_TABLE_ROWS => lanes.div_ceil(16).next_multiple_of(threads).min(lanes.div_ceil(SCAN_LANES)),
            _ => lanes.div_ceil(32),
        };
        (0..panels).map(|panel| (lanes + panel) / panels).rev().collect()
    }

    fn take(&mut self, features: &[usize]) -> Vec<Codes> {
        features.iter().filter_map(|&at| self.columns[at].take()).collect()
    }

    fn strips(&self, features: &[usize]) -> Vec<Strip> {
        Strip::layout(&features.iter().map(|&at| self.facts[at].bins).collect::<Vec<_>>())
    }

    fn commons(&self, features: &[usize], strips: &[Strip]) -> Vec<usize> {
        let cell = |(lane, &at): (usize, &usize)| Strip::cell(strips, lane, self.facts[at].common as usize);
        features.iter().enumerate().map(cell).collect()
    }

    fn add_panel(&mut self, features: &[usize], row_cost: f64, stored: Arc<dyn Fill>) {
        let strips = self.strips(features);
        let (cells, commons) = (Strip::cells(&strips), self.commons(features, &strips));
        let numbers = features.partition_point(|&at| !self.facts[at].is_category);
        let features = features.iter().map(|&at| self.ids[at]).collect();
        self.built.panels.push(Panel { features, numbers, strips, cells, row_cost, commons, stored });
    }

    /// Describes the latest panel, or one of its `parts`.
    fn describe(&mut self, features: &[usize], encoding: String, bytes: [usize; 2], (parts, codes): (usize, usize)) {
        let Some(panel) = self.built.panels.last() else { return };
        let cycles = [panel.row_cost, Costs::node(panel.cells, codes)].map(|cycles| cycles / parts as f64);
        let features = features.iter().map(|&at| self.ids[at]).collect();
        self.built.groups.push(GroupSummary { features, encoding, bytes: bytes[0], copy_bytes: bytes[1], cycles });
    }

    /// The column that partitions read for a feature that has no lane of bytes: bytes if they are worth their room
    /// or are needed, and otherwise the smallest.
    fn column(&self, at: usize, codes: Codes) -> Result<Codes, Halt> {
        let Facts { share, common, bins, .. } = self.facts[at];
        let encoding = match codes.sparsity() {
            Some(_) if share <= MOST_LISTED_SHARE => return self.store.keep_column(codes),
            None if share <= MOST_LISTED_SHARE => Encoding::Exceptions,
            None if self.copies || bins > 16 => return self.store.keep_column(codes),
            _ => Encoding::Dense,
        };
        self.store.keep_column(codes.recode(encoding, common, if self.copies { 8 } else { 4 }))
    }

    /// Gives these features their columns, and returns the bytes of those.
    fn add_columns(&mut self, features: &[usize], columns: Vec<Codes>) -> Result<usize, Halt> {
        let kept = self.context.team.map(features.iter().zip(columns), |(&at, codes)| self.column(at, codes));
        features.iter().zip(kept).try_fold(0, |bytes, (&at, codes)| {
            let codes = codes?;
            let bytes = bytes + codes.bytes();
            self.built.cells.push((self.ids[at], Cells::column(codes)));
            Ok(bytes)
        })
    }

    fn side_by_side<C: Code>(&self, columns: &[&Codes]) -> Result<Arc<CodeRows<C>>, Halt> {
        self.context.interrupt.check()?;
        let lanes = columns.len().next_power_of_two().max(SCAN_LANES);
        let mut codes = Buffer::<C>::zeroed(self.shard.rows() * lanes);
        self.context.team.map(self.shard.split(&mut codes), |(block, codes)| {
            let mut cells = [C::truncate(0); TILE];
            for (first, tile) in block.rows.clone().step_by(TILE).zip(codes.chunks_mut(TILE * lanes)) {
                for (lane, column) in columns.iter().enumerate() {
                    column.decode(first, &mut cells[..tile.len() / lanes]);
                    tile.chunks_exact_mut(lanes).zip(&cells).for_each(|(row, &code)| row[lane] = code);
                }
            }
        });
        let strips = Strip::layout(&columns.iter().map(|column| column.count()).collect::<Vec<_>>());
        let mut rows = CodeRows::new(codes, lanes, &strips);
        self.store.keep(size_of_val(rows.codes().0), || rows.spill())?;
        Ok(Arc::new(rows))
    }

    /// Where partitions read a lane of bytes, and the size of any copy.
    fn holder(&self, rows: &Arc<CodeRows<u8>>, lane: usize, codes: Codes) -> Result<(Holder, usize), Halt> {
        if !self.copies {
            return Ok((Holder::Lane(Arc::clone(rows), lane), 0));
        }
        let codes = if codes.encoding() == Encoding::Dense { codes } else { codes.recode(Encoding::Dense, 0, 8) };
        Ok((Holder::Column(self.store.keep_column(codes)?), self.shard.rows()))
    }

    fn dense(&mut self, features: &[usize]) -> Result<(), Halt> {
        let columns = self.take(features);
        let (rows, mut copied) = (self.side_by_side::<u8>(&Vec::from_iter(&columns))?, 0);
        let holders =
            self.context.team.map(columns.into_iter().enumerate(), |(lane, codes)| self.holder(&rows, lane, codes));
        for (&at, holder) in features.iter().zip(holders) {
            let (holder, bytes) = holder?;
            self.built.cells.push((self.ids[at], Cells::new(holder, None)));
            copied += bytes;
        }
        let bytes = [rows.codes().0.len(), copied];
        self.add_panel(features, Costs::dense_row(features.len() as f64), rows);
        self.describe(features, "dense, 8 bits".into(), bytes, (1, 0));
        Ok(())
    }

    fn tall(&mut self, features: &[usize]) -> Result<(), Halt> {
        let columns = self.take(features);
        let rows = self.side_by_side::<u16>(&Vec::from_iter(&columns))?;
        let bytes = [size_of_val(rows.codes().0), self.add_columns(features, columns)?];
        self.add_panel(features, Costs::dense_row(features.len() as f64), rows);
        self.describe(features, "dense, 16 bits".into(), bytes, (1, 0));
        Ok(())
    }

    fn cocoded(&mut self, mut joints: Vec<Joint>) -> Result<(), Halt> {
        joints.sort_by_key(|joint| std::cmp::Reverse(joint.codes.count()));
        let codes = self.side_by_side::<u8>(&joints.iter().map(|joint| &joint.codes).collect::<Vec<_>>())?;
        let mut features: Vec<usize> = joints.iter().flat_map(|joint| &joint.members).map(|(at, _)| *at).collect();
        lane_order(self.facts, &mut features);
        let (strips, cells) = (self.strips(&features), Strip::cells(codes.strips()));
        let list = |_, hear: Exceptions| {
            for (lane, joint) in joints.iter().enumerate() {
                for (at, bins) in &joint.members {
                    let first = Strip::cell(&strips, features.iter().position(|other| other == at).unwrap_or(0), 0);
                    let others = bins
                        .iter()
                        .map(|&bin| u32::from(bin))
                        .enumerate()
                        .filter(|(_, bin)| *bin != self.facts[*at].common);
                    others
                        .for_each(|(code, bin)| hear(first, &[Strip::cell(codes.strips(), lane, code) as u16], &[bin]));
                }
            }
        };
        let whole = 0..cells;
        let dictionary = ExceptionRows::new(&[whole], &self.commons(&features, &strips), self.context.team, list);
        let (lanes, all_codes) =
            (Vec::from_iter(0..joints.len()), joints.iter().map(|joint| joint.codes.count()).sum());
        let (count, row_cost) = (joints.len(), Costs::cocoded_row(joints.len()));
        self.add_panel(&features, row_cost, Arc::new(Cocoded { codes: Arc::clone(&codes), lanes, cells, dictionary }));
        for (lane, joint) in joints.into_iter().enumerate() {
            let members: Vec<usize> = joint.members.iter().map(|(at, _)| *at).collect();
            let name = if members.len() > 1 {
                format!("co-coded, {} codes", joint.codes.count())
            } else {
                "dense, 8 bits".into()
            };
            let (holder, copied) = self.holder(&codes, lane, joint.codes)?;
            self.describe(&members, name, [codes.codes().0.len() / count, copied], (count, all_codes));
            for (at, bins) in joint.members {
                self.built.cells.push((self.ids[at], Cells::new(holder.clone(), Some(bins))));
            }
        }
        Ok(())
    }

    fn exception_rows<C: Code>(&self, features: &[usize], columns: &[Codes]) -> Result<(Arc<dyn Fill>, usize), Halt> {
        let strips = self.strips(features);
        let blocks: Vec<_> = self.shard.blocks().iter().map(|block| block.rows.clone()).collect();
        let mut rows =
            ExceptionRows::<C>::new(&blocks, &self.commons(features, &strips), self.context.team, |rows, hear| {
                let mut found = ([0; TILE], [0; TILE]);
                for (lane, (&at, codes)) in features.iter().zip(columns).enumerate() {
                    let first = Strip::cell(&strips, lane, 0);
                    codes.each_other(rows.clone(), self.facts[at].common, &mut found, |rows, bins| {
                        hear(first, rows, bins)
                    });
                }
            });
        let bytes = rows.bytes();
        self.store.keep(bytes, || rows.spill())?;
        Ok((Arc::new(rows), bytes))
    }

    fn exceptions(&mut self, features: &[usize]) -> Result<(), Halt> {
        self.context.interrupt.check()?;
        let columns = self.take(features);
        let (rows, bytes) = match Strip::cells(&self.strips(features)) {
            ..=0x1_0000 => self.exception_rows::<u16>(features, &columns)?,
            _ => self.exception_rows::<u32>(features, &columns)?,
        };
        let bytes = [bytes, self.add_columns(features, columns)?];
        self.add_panel(features, Costs::exception_row(features.iter().map(|&at| self.facts[at].share).sum()), rows);
        self.describe(features, "exceptions".into(), bytes, (1, 0));
        Ok(())
    }

    /// One column serves both histograms and partitions.
    fn alone(&mut self, at: usize, forced: Option<Encoding>) -> Result<(), Halt> {
        let (Some(codes), Facts { common, bins, is_category, .. }) = (self.columns[at].take(), &self.facts[at]) else {
            return Ok(());
        };
        // A run must be long for the branch that ends it to cost less than reading each row's code.
        let chosen = forced.or((codes.sparsity().is_none() && codes.has_runs_of(256)).then_some(Encoding::Runs));
        let codes = match chosen {
            Some(encoding) => self.store.keep_column(codes.recode(encoding, *common, 4))?,
            None => self.column(at, codes)?,
        };
        self.add_panel(&[at], Costs::dense_row(1.0), Arc::new(codes.clone()));
        if let Some(panel) = self.built.panels.last_mut().filter(|_| *is_category) {
            (panel.strips, panel.cells) = (Vec::new(), *bins);
        }
        self.describe(&[at], codes.to_string(), [codes.bytes(), 0], (1, 0));
        self.built.cells.push((self.ids[at], Cells::column(codes)));
        Ok(())
    }
}
