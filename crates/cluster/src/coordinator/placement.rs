//! Who loads which rows and columns, and from whom.

use std::sync::Arc;

use lodgepole_model::TableError;

use crate::error::Result;
use crate::post::frame::COORDINATOR;
use crate::protocol::{Piece, SetPlan};
use crate::table::{Heading, PartKey, Use};
use crate::{Arrangement, ClusterError};

/// A worker keeps up to this many times its share of the rows that it has already, rather than send some away.
const SLACK: f64 = 1.2;

/// A part of a table.
#[derive(Clone)]
pub(super) struct Part {
    pub rows: u64,
    /// What workers know it by, and the size of its file.
    pub label: Option<(PartKey, u64)>,
    /// Those who have it, each with its position among their own. With none, it is the coordinator's.
    pub holders: Vec<(usize, usize)>,
}

/// A table's columns, and where its rows are.
#[derive(Clone)]
pub(super) struct Catalogue {
    pub headings: Arc<[Heading]>,
    pub offset_column: Option<String>,
    pub found: Option<usize>,
    pub parts: Vec<Part>,
}

impl Catalogue {
    pub fn rows(&self) -> u64 {
        self.parts.iter().map(|part| part.rows).sum()
    }

    pub fn features(&self) -> &[Heading] {
        &self.headings[..self.headings.partition_point(|heading| heading.usage == Use::Feature)]
    }

    /// Whether any worker can get any cell as cheaply as any other.
    pub fn is_anywhere(&self, workers: usize) -> bool {
        self.parts.iter().all(|part| part.holders.is_empty() || part.holders.len() == workers)
    }

    /// Each role's plan. `names` are those of the features that the job learns from, in its order.
    pub fn place(&self, layout: Arrangement, names: &[Option<String>]) -> Result<Vec<SetPlan>> {
        let workers = layout.workers();
        let is_staged = layout.column_groups > 1 && !self.is_anywhere(workers);
        let plan = SetPlan {
            headings: Arc::clone(&self.headings),
            offset_column: self.offset_column.clone(),
            found: self.found,
            features: self.deal(layout, names)?.into(),
            is_staged,
            pieces: Vec::new(),
            deliveries: Vec::new(),
            copies_out: Vec::new(),
            copies_in: Vec::new(),
        };
        let (mut plans, width) = (vec![plan; workers], if is_staged { 1 } else { layout.column_groups });
        for (taker, piece) in self.divide(workers / width, width) {
            let holders = &self.parts[piece.part].holders;
            for role in taker * width..(taker + 1) * width {
                let own = holders.iter().find(|(holder, _)| *holder == role);
                let source = own.or_else(|| holders.get(role % holders.len().max(1)));
                let (holder, part) = source.copied().unwrap_or((COORDINATOR, 0));
                let piece = Piece { holder, part, ..piece.clone() };
                if holder != role && holder != COORDINATOR {
                    plans[holder].deliveries.push((role, piece.clone()));
                }
                plans[role].pieces.push(piece);
            }
        }
        Ok(plans)
    }

    /// Cuts the rows among takers, each of `width` roles: first to those who have them, then to those with room.
    fn divide(&self, takers: usize, width: usize) -> Vec<(usize, Piece)> {
        let share = self.rows().div_ceil(takers as u64);
        let most = if self.is_anywhere(takers * width) { share } else { (share as f64 * SLACK) as u64 };
        let (mut taken, mut given, mut pieces) = (vec![0; takers], vec![0; self.parts.len()], Vec::new());
        for is_local in [true, false] {
            let mut first = 0;
            for (at, part) in self.parts.iter().enumerate() {
                let holders = part.holders.iter().map(|(role, _)| role / width);
                for taker in if is_local { holders.collect::<Vec<_>>() } else { (0..takers).collect() } {
                    let room = if is_local { most } else { share }.saturating_sub(taken[taker]);
                    let rows = given[at]..part.rows.min(given[at] + room);
                    (taken[taker], given[at]) = (taken[taker] + rows.end - rows.start, rows.end);
                    let piece = Piece { first: first + rows.start, holder: COORDINATOR, part: at, rows };
                    pieces.extend((!piece.rows.is_empty()).then_some((taker, piece)));
                }
                first += part.rows;
            }
        }
        pieces
    }

    /// Each column group's features. They are matched by name where both sides have names, as the learner does.
    fn deal(&self, layout: Arrangement, names: &[Option<String>]) -> Result<Vec<Vec<usize>>> {
        let features = self.features();
        if layout.column_groups == 1 {
            return Ok(vec![(0..features.len()).collect()]);
        }
        let named = features.iter().enumerate().filter_map(|(at, heading)| Some((heading.name.as_ref()?, at)));
        let named: std::collections::HashMap<_, _> = named.collect();
        let position = |feature: usize| match names[feature].as_ref().filter(|_| !named.is_empty()) {
            Some(name) => named.get(name).copied().ok_or_else(|| {
                TableError::Absent { name: name.clone(), known: format!("{} other features", features.len()) }.into()
            }),
            None if features.len() == names.len() => Ok(feature),
            None => Err(ClusterError::Input(format!(
                "a table has {} features where {} are expected: without names, give the same columns in the same order",
                features.len(),
                names.len()
            ))),
        };
        let of_group = |group| layout.features(group, names.len()).map(position).collect();
        (0..layout.column_groups).map(of_group).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn pieces_tile_the_table_and_nobody_has_too_many(
            parts in prop::collection::vec((0..1u64 << 34, prop::collection::btree_set(0..6usize, 1..4)), 1..9),
        ) {
            let part = |(rows, holders): (u64, std::collections::BTreeSet<_>)| {
                Part { rows, label: None, holders: holders.into_iter().map(|role| (role, 0)).collect() }
            };
            let parts = parts.into_iter().map(part).collect();
            let table = Catalogue { headings: [].into(), offset_column: None, found: None, parts };
            let (mut pieces, mut taken, mut end) = (table.divide(6, 1), [0; 6], 0);
            pieces.sort_by_key(|(_, piece)| piece.first);
            for (taker, Piece { first, rows, .. }) in pieces {
                prop_assert_eq!(first, end);
                end += rows.end - rows.start;
                taken[taker] += rows.end - rows.start;
            }
            prop_assert_eq!(end, table.rows());
            prop_assert!(taken.iter().all(|&rows| rows as f64 <= SLACK * end.div_ceil(6) as f64));
        }
    }
}
