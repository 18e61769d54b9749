//! From a feature's values to a column of its bins, which is what plans are made from and panels built from.

use bytes::Bytes;
use lodgepole_kernels::{Buffer, EdgeSearch};
use lodgepole_model::Entries;

use crate::codes::{MOST_LISTED_SHARE, bits_for};
use crate::{Codes, Context, Encoding, FeatureBins, Halt, Shard, Source, Store, TILE};

/// This many columns are binned at a time, so that few are ever larger than they need be. Of a row-major table's floats
/// that is four cache lines, or two where memory is short.
const COLUMNS: usize = 64;

/// Finds the bins of one feature's values.
struct Binner<'a> {
    source: &'a Source<'a>,
    search: Option<EdgeSearch>,
    count: usize,
    /// Whether the source already has these very bins.
    is_stored: bool,
}

impl<'a> Binner<'a> {
    fn new(source: &'a Source<'a>, bins: &FeatureBins, search: impl FnOnce(&[f64]) -> EdgeSearch) -> Self {
        let edges = if let FeatureBins::Edges(edges) = bins { Some(edges) } else { None };
        let is_stored = edges.is_some() && source.values.stored_bins().and_then(|bins| bins.edges()).as_ref() == edges;
        Self { source, search: edges.map(|edges| search(edges)), count: bins.count(), is_stored }
    }

    fn bins(&self, values: &[f64], bins: &mut [u32]) {
        match &self.search {
            Some(search) => search.bins(values, bins),
            // NaN converts to 0.
            None => bins.iter_mut().zip(values).for_each(|(bin, level)| *bin = (level + 1.0) as u32),
        }
    }

    /// The bytes of a dense code. Nibbles would make two threads share a byte.
    fn width(&self) -> usize {
        usize::from(bits_for(self.count)).div_ceil(8)
    }

    fn sparse(&self, Entries { fill, mut rows, cells }: Entries) -> Codes {
        let (mut common, mut bins) = ([0], vec![0; cells.len()]);
        self.bins(&[fill], &mut common);
        self.bins(&cells, &mut bins);
        let mut differs = bins.iter().map(|&bin| bin != common[0]);
        rows.retain(|_| differs.next() == Some(true));
        bins.retain(|&bin| bin != common[0]);
        Codes::exceptions(self.source.values.rows(), self.count, common[0], &rows, &bins)
    }

    fn write_tile(&self, start: usize, (values, bins): (&mut [f64], &mut [u32]), out: &mut [u8]) {
        match self.source.values.stored_bins().filter(|_| self.is_stored) {
            Some(stored) => stored.read_bins(start, bins),
            None => {
                self.source.values.read(start, values);
                self.bins(values, bins);
            }
        }
        fn write<const N: usize>(out: &mut [u8], bins: &[u32], bytes: fn(u32) -> [u8; N]) {
            out.as_chunks_mut().0.iter_mut().zip(bins).for_each(|(code, &bin)| *code = bytes(bin));
        }
        match self.width() {
            1 => write(out, bins, |bin| [bin as u8]),
            2 => write(out, bins, |bin| (bin as u16).to_le_bytes()),
            _ => write(out, bins, u32::to_le_bytes),
        }
    }
}

/// Fills columns tile by tile, so that neighbours in a row-major table share its cache lines.
fn dense(binners: &[Binner], shard: &Shard, context: Context) -> Result<Vec<Buffer<u8>>, Halt> {
    let mut columns: Vec<_> = binners.iter().map(|binner| Buffer::zeroed(shard.rows() * binner.width())).collect();
    let mut by_block: Vec<Vec<_>> = shard.blocks().iter().map(|_| Vec::new()).collect();
    for column in &mut columns {
        by_block.iter_mut().zip(shard.split(column)).for_each(|(block, (_, bytes))| block.push(bytes));
    }
    let written = context.team.map(shard.blocks().iter().zip(by_block), |(block, mut columns)| {
        let (mut values, mut bins) = ([0.0; TILE], [0; TILE]);
        (0..block.rows.len()).step_by(TILE).try_for_each(|first| {
            let height = TILE.min(block.rows.len() - first);
            for (binner, bytes) in binners.iter().zip(&mut columns) {
                let tile = (&mut values[..height], &mut bins[..height]);
                binner.write_tile(block.rows.start + first, tile, &mut bytes[first * binner.width()..]);
            }
            context.interrupt.check()
        })
    });
    written.into_iter().collect::<Result<(), _>>()?;
    Ok(columns)
}

/// The bin of all but a few rows, if there is one.
fn nearly_constant(bins: &[u8]) -> Option<u8> {
    let mut sample: [u8; 9] = std::array::from_fn(|at| bins.get(at * bins.len() / 9).copied().unwrap_or(0));
    let (common, room) = (*sample.select_nth_unstable(4).1, (bins.len() as f64 * MOST_LISTED_SHARE) as usize);
    let others = |bins: &[u8]| usize::from(bins.iter().map(|&bin| u8::from(bin != common)).sum::<u8>());
    bins.chunks(128).map(others).try_fold(room, usize::checked_sub).map(|_| common)
}

/// Each source's bins: as exceptions if it is sparse or nearly constant, and otherwise dense.
pub(crate) fn columns(
    sources: &[&Source],
    bins: &[FeatureBins],
    shard: &Shard,
    store: &Store,
    context: Context,
) -> Result<Vec<Codes>, Halt> {
    let sparse = context.team.map(sources.chunks(COLUMNS), |sources| {
        context.interrupt.check()?;
        let column = |&source: &&'_ Source| {
            let entries = source.values.entries()?;
            Some(store.keep_column(Binner::new(source, &bins[source.index()], EdgeSearch::new).sparse(entries)))
        };
        sources.iter().map(|source| column(source).transpose()).collect::<Result<Vec<_>, Halt>>()
    });
    let sparse: Vec<_> = sparse.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();

    let unlisted = sources.iter().zip(&sparse).filter(|(_, found)| found.is_none());
    let search = |edges: &[f64]| EdgeSearch::in_bulk(edges, context.backend);
    let binners: Vec<_> = unlisted.map(|(source, _)| Binner::new(source, &bins[source.index()], search)).collect();
    let fits = store.has_room(binners.iter().map(|binner| binner.width() * shard.rows()).sum());
    let mut filled = Vec::new();
    for binners in binners.chunks(if fits { COLUMNS } else { COLUMNS / 2 }) {
        let kept = context.team.map(binners.iter().zip(dense(binners, shard, context)?), |(binner, mut bytes)| {
            if let Some(common) = (binner.width() == 1).then(|| nearly_constant(&bytes)).flatten() {
                let codes = Codes::dense(Bytes::from_owner(bytes), 8, shard.rows(), binner.count);
                return store.keep_column(codes.recode(Encoding::Exceptions, common.into(), 4));
            }
            store.keep(bytes.len(), || bytes.spill())?;
            Ok(Codes::dense(Bytes::from_owner(bytes), 8 * binner.width() as u8, shard.rows(), binner.count))
        });
        filled.extend(kept.into_iter().collect::<Result<Vec<_>, Halt>>()?);
    }
    let mut filled = filled.into_iter();
    Ok(sparse.into_iter().filter_map(|found| found.or_else(|| filled.next())).collect())
}
