//! A run of cells in the narrowest form that loses nothing that the learner uses. It is read as it arrived.

use std::sync::Arc;

use lodgepole_kernels::EdgeSearch;
use lodgepole_model::{Entries, StoredBins, Values, is_coarse};
use serde::{Deserialize, Deserializer, Serialize};
use serde_bytes::ByteBuf;

/// The bins that a column has been given already.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Binning {
    pub max_bin: usize,
    pub edges: Option<Arc<[f64]>>,
    pub is_exact: bool,
}

impl Binning {
    pub fn of(stored: &dyn StoredBins) -> Self {
        Self { max_bin: stored.max_bin(), edges: stored.edges(), is_exact: stored.is_exact() }
    }

    pub fn is_sound(&self) -> bool {
        self.edges.as_ref().is_none_or(|edges| edges.len() < self.max_bin && edges.is_sorted_by(|a, b| a < b))
    }
}

/// Whole numbers of one or two bytes each.
#[derive(Serialize, Deserialize)]
pub(super) struct Codes {
    is_wide: bool,
    bytes: ByteBuf,
}

impl Codes {
    fn new(codes: &[u32]) -> Self {
        let is_wide = codes.iter().fold(0, |all, code| all | code) > 255;
        let bytes: Vec<u8> = if is_wide {
            codes.iter().flat_map(|&code| (code as u16).to_le_bytes()).collect()
        } else {
            codes.iter().map(|&code| code as u8).collect()
        };
        Self { is_wide, bytes: bytes.into() }
    }

    fn greatest(&self) -> usize {
        let wide = || self.bytes.as_chunks().0.iter().map(|&bytes| u16::from_le_bytes(bytes)).fold(0, u16::max);
        if self.is_wide { wide().into() } else { self.bytes.iter().copied().fold(0, u8::max).into() }
    }

    fn read<T>(&self, start: usize, out: &mut [T], meaning: impl Fn(u16) -> T) {
        if self.is_wide {
            read(&self.bytes, start, out, |bytes| meaning(u16::from_le_bytes(bytes)));
        } else {
            read(&self.bytes, start, out, |[byte]| meaning(byte.into()));
        }
    }
}

fn read<const N: usize, T>(bytes: &[u8], start: usize, out: &mut [T], meaning: impl Fn([u8; N]) -> T) {
    out.iter_mut().zip(&bytes.as_chunks().0[start..]).for_each(|(cell, bytes)| *cell = meaning(*bytes));
}

#[derive(Serialize, Deserialize)]
pub(super) enum Numbers {
    /// One more than each cell, and 0 for a missing one.
    Small(Codes),
    Singles(ByteBuf),
    /// With the exact integers of the rows for which they are too coarse.
    Doubles(ByteBuf, Vec<(usize, i128)>),
    Sparse {
        rows: usize,
        fill: f64,
        at: Vec<u32>,
        #[serde(deserialize_with = "dense")]
        cells: Box<Numbers>,
    },
    /// Each cell is read as the upper edge of its bin.
    Bins(Codes, Binning),
}

/// Decodes only the forms that hold no others, so that no depth of nesting can overflow the stack.
fn dense<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<Numbers>, D::Error> {
    #[derive(Deserialize)]
    enum Dense {
        Small(Codes),
        Singles(ByteBuf),
        Doubles(ByteBuf, Vec<(usize, i128)>),
    }
    Ok(Box::new(match Dense::deserialize(deserializer)? {
        Dense::Small(codes) => Numbers::Small(codes),
        Dense::Singles(bytes) => Numbers::Singles(bytes),
        Dense::Doubles(bytes, integers) => Numbers::Doubles(bytes, integers),
    }))
}

impl Numbers {
    /// Whether cells that have arrived keep the promises of [`Values`], as text if there are `levels`.
    pub fn is_sound(&self, levels: usize) -> bool {
        match self {
            Self::Small(codes) => levels == 0 || codes.greatest() <= levels,
            Self::Sparse { rows, at, cells, .. } => {
                let is_within = u32::try_from(*rows).is_ok_and(|rows| at.last().is_none_or(|&last| last < rows));
                levels == 0 && is_within && at.is_sorted_by(|a, b| a < b) && cells.rows() == at.len()
            }
            Self::Bins(codes, binning) => {
                let is_within = binning.edges.as_ref().is_some_and(|edges| codes.greatest() <= edges.len() + 1);
                levels == 0 && is_within && binning.is_sound()
            }
            // A run has few enough levels for small codes.
            Self::Singles(_) | Self::Doubles(..) => levels == 0,
        }
    }

    /// `integer` gives a cell's exact value, by its position.
    pub fn exact(cells: &[f64], integer: impl Fn(usize) -> Option<i128>) -> Self {
        let is_small =
            |cell: &f64| cell.is_nan() || (f64::from(*cell as u16).to_bits() == cell.to_bits() && *cell < 65_535.0);
        if cells.iter().all(is_small) {
            // NaN converts to 0.
            return Self::Small(Codes::new(&cells.iter().map(|cell| (cell + 1.0) as u32).collect::<Vec<_>>()));
        }
        if cells.iter().all(|&cell| cell.is_nan() || (f64::from(cell as f32) == cell && !is_coarse(cell))) {
            let singles: Vec<_> = cells.iter().map(|&cell| (cell as f32).to_le_bytes()).collect();
            return Self::Singles(singles.into_flattened().into());
        }
        let integers = (0..cells.len()).filter(|&at| is_coarse(cells[at])).filter_map(|at| Some((at, integer(at)?)));
        let doubles: Vec<_> = cells.iter().map(|cell| cell.to_le_bytes()).collect();
        Self::Doubles(doubles.into_flattened().into(), integers.collect())
    }

    pub fn sparse(values: &dyn Values, Entries { fill, rows, cells }: Entries) -> Self {
        let cells = Box::new(Self::exact(&cells, |at| values.integer(rows[at] as usize)));
        Self::Sparse { rows: values.rows(), fill, at: rows, cells }
    }

    pub fn bins(stored: &dyn StoredBins, start: usize, rows: usize) -> Self {
        let mut bins = vec![0; rows];
        stored.read_bins(start, &mut bins);
        Self::Bins(Codes::new(&bins), Binning::of(stored))
    }
}

impl Values for Numbers {
    fn rows(&self) -> usize {
        match self {
            Self::Small(codes) | Self::Bins(codes, _) => codes.bytes.len() >> u8::from(codes.is_wide),
            Self::Singles(bytes) => bytes.len() / 4,
            Self::Doubles(bytes, _) => bytes.len() / 8,
            Self::Sparse { rows, .. } => *rows,
        }
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        match self {
            Self::Small(codes) => codes.read(start, out, |code| code.checked_sub(1).map_or(f64::NAN, f64::from)),
            Self::Singles(bytes) => read(bytes, start, out, |bytes| f32::from_le_bytes(bytes).into()),
            Self::Doubles(bytes, _) => read(bytes, start, out, f64::from_le_bytes),
            Self::Sparse { fill, at, cells, .. } => {
                out.fill(*fill);
                let [from, to] = [start, start + out.len()].map(|end| at.partition_point(|&row| (row as usize) < end));
                (from..to).for_each(|entry| cells.read(entry, &mut out[at[entry] as usize - start..][..1]));
            }
            Self::Bins(codes, Binning { edges, .. }) => {
                let edge = |below: u16| edges.as_ref().and_then(|edges| edges.get(usize::from(below)).copied());
                codes.read(start, out, |bin| {
                    bin.checked_sub(1).map_or(f64::NAN, |below| edge(below).unwrap_or(f64::INFINITY))
                });
            }
        }
    }

    fn integer(&self, row: usize) -> Option<i128> {
        match self {
            Self::Doubles(_, integers) => Some(integers[integers.binary_search_by_key(&row, |entry| entry.0).ok()?].1),
            Self::Sparse { at, cells, .. } => cells.integer(at.binary_search(&u32::try_from(row).ok()?).ok()?),
            _ => None,
        }
    }

    fn entries(&self) -> Option<Entries> {
        let Self::Sparse { fill, at, cells: stored, .. } = self else { return None };
        let mut cells = vec![0.0; at.len()];
        stored.read(0, &mut cells);
        Some(Entries { fill: *fill, rows: at.clone(), cells })
    }
}

/// Cells whose bins are decided.
pub(crate) struct Prebinned {
    values: Arc<dyn Values>,
    binning: Binning,
    bins: Bins,
}

enum Bins {
    Sent(Arc<Numbers>),
    Searched(EdgeSearch),
}

impl Prebinned {
    pub fn new(values: Arc<dyn Values>, binning: Binning) -> Self {
        Self { values, bins: Bins::Searched(EdgeSearch::new(binning.edges.as_deref().unwrap_or_default())), binning }
    }

    pub(super) fn arrived(numbers: Numbers, binning: Option<Binning>) -> Arc<dyn Values> {
        let numbers = Arc::new(numbers);
        match (&*numbers, binning) {
            (Numbers::Bins(_, binning), _) => Arc::new(Self {
                binning: binning.clone(),
                values: Arc::clone(&numbers) as _,
                bins: Bins::Sent(numbers),
            }),
            (_, Some(binning)) => Arc::new(Self::new(numbers, binning)),
            (_, None) => numbers,
        }
    }
}

impl Values for Prebinned {
    fn rows(&self) -> usize {
        self.values.rows()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.values.read(start, out);
    }

    fn integer(&self, row: usize) -> Option<i128> {
        self.values.integer(row)
    }

    fn entries(&self) -> Option<Entries> {
        self.values.entries()
    }

    fn stored_bins(&self) -> Option<&dyn StoredBins> {
        Some(self)
    }
}

impl StoredBins for Prebinned {
    fn max_bin(&self) -> usize {
        self.binning.max_bin
    }

    fn edges(&self) -> Option<Arc<[f64]>> {
        self.binning.edges.clone()
    }

    fn is_exact(&self) -> bool {
        self.binning.is_exact
    }

    fn read_bins(&self, start: usize, out: &mut [u32]) {
        match &self.bins {
            Bins::Sent(numbers) => {
                if let Numbers::Bins(codes, _) = &**numbers {
                    codes.read(start, out, u32::from);
                }
            }
            Bins::Searched(search) => {
                let mut tile = [0.0; 512];
                for (out, start) in out.chunks_mut(512).zip((start..).step_by(512)) {
                    self.values.read(start, &mut tile[..out.len()]);
                    search.bins(&tile[..out.len()], out);
                }
            }
        }
    }
}
