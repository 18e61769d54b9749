//! A pandas frame of one row.
//!
//! Every public way to get at its cells takes many times as long as the prediction, so they are read from its
//! blocks. A pandas that keeps them otherwise merely makes this decline.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use lodgepole_model::Schema;
use numpy::{PyArray1, PyArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;

use super::cells::Block;
use super::{Declined, Direct, Row, lock, require, usual};

pub(super) struct Frame<'py> {
    manager: Bound<'py, PyAny>,
    /// The `Index` of the columns.
    labels: Bound<'py, PyAny>,
    blocks: Vec<Block<'py>>,
}

impl<'py> Frame<'py> {
    pub fn of_one_row(data: &Bound<'py, PyAny>) -> Direct<Self> {
        let py = data.py();
        let manager = data.getattr_opt(intern!(py, "_mgr"))?.ok_or(Declined::Unusual)?;
        let [labels, rows]: [Bound<'py, PyAny>; 2] = manager.getattr(intern!(py, "axes"))?.extract()?;
        require(rows.len()? == 1)?;
        let block = |block: PyResult<Bound<'py, PyAny>>| Block::new(block?.getattr(intern!(py, "values"))?, 0);
        let blocks = manager.getattr(intern!(py, "blocks"))?.try_iter()?.map(block).collect::<Direct<_>>()?;
        Ok(Self { manager, labels, blocks })
    }

    pub fn has_only_arrays(&self) -> bool {
        !self.blocks.iter().any(|block| matches!(block, Block::Column(_)))
    }

    /// Sets these inputs, each from the column at its entry of `positions`.
    pub fn load(&self, positions: &[usize], inputs: &[usize], row: &mut Row) -> Direct<()> {
        let py = self.manager.py();
        let numbers = |name| Ok::<_, Declined>(usual(self.manager.getattr(name)?.cast::<PyArray1<isize>>())?.to_vec());
        let places = usual(numbers(intern!(py, "blklocs"))?)?;
        if let [block] = &self.blocks[..] {
            return block.set_all(row, inputs, |input| places[positions[input]] as usize);
        }
        let owners = usual(numbers(intern!(py, "blknos"))?)?;
        inputs.iter().try_for_each(|&input| {
            let column = positions[input];
            self.blocks[owners[column] as usize].set(row, input, places[column] as usize)
        })
    }
}

/// Where each input was among the latest frame's columns. Rows of one frame share its `Index`, which cannot change.
#[derive(Default)]
pub(super) struct Positions(Mutex<Option<Arc<Known>>>);

pub(super) struct Known {
    labels: Py<PyAny>,
    pub positions: Vec<usize>,
}

impl Positions {
    pub fn of(&self, Frame { labels, .. }: &Frame<'_>, schema: &Schema) -> Direct<Arc<Known>> {
        let (py, latest) = (labels.py(), lock(&self.0).clone());
        if let Some(known) = latest
            && (labels.is(&known.labels) || labels.call_method1(intern!(py, "is_"), (&known.labels,))?.is_truthy()?)
        {
            return Ok(known);
        }
        let names: Vec<Option<String>> =
            py.import(intern!(py, "lodgepole._tables"))?.call_method1(intern!(py, "names_of"), (labels,))?.extract()?;
        let (names, mut seen) = (Vec::from_iter(names.iter().map(Option::as_deref)), HashSet::new());
        require(names.iter().flatten().all(|name| seen.insert(name)))?;
        let known = Arc::new(Known { labels: labels.clone().unbind(), positions: usual(schema.positions(&names))? });
        // The old `Index` may run Python as it goes, so it outlives the lock.
        let old = lock(&self.0).replace(Arc::clone(&known));
        drop(old);
        Ok(known)
    }
}
