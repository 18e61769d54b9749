//! The inner loop: one tree, a few points of its rule, and a vector of rows.
//!
//! A player's z and o are complete only at its last edge on a path, and which that is depends on the leaf. So each
//! edge acts as if it were the last, and takes back what the player's earlier edge did for the leaves below.

use std::array::from_fn;

use super::plan::{Edge, TreePlan};
use super::rule::Point;

/// The rows that are walked together.
pub(super) const LANES: usize = 16;

/// A larger rule takes several walks, so that the stack grows with a tree's height and not with its square.
pub(super) const POINTS_AT_ONCE: usize = 8;

/// A bit for each lane.
pub(super) type Rows = u16;

/// A number for each row.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Lanes(pub [f64; LANES]);

/// One of three numbers, by how far a row got: through an edge and the player's earlier ones, through the earlier
/// ones only, or not through those. They are kept as differences of bits, so that choosing needs no branch.
#[derive(Clone, Copy)]
struct Choice([u64; 3]);

impl Choice {
    #[inline(always)]
    fn new(numbers: [f64; 3]) -> Self {
        let [through, until_here, lost] = numbers.map(f64::to_bits);
        Self([through ^ until_here, until_here ^ lost, lost])
    }

    #[inline(always)]
    fn of(self, masks: &Masks, lane: usize) -> f64 {
        // Nested, because the compiler reorders a flat sum of terms differently in each lane, and then has to shuffle.
        f64::from_bits((self.0[0] & masks.through[lane] ^ self.0[1]) & masks.earlier[lane] ^ self.0[2])
    }
}

/// All ones in the lanes whose o is 1, at an edge and at its earlier one.
struct Masks {
    through: [u64; LANES],
    earlier: [u64; LANES],
}

impl Masks {
    #[inline(always)]
    fn new(through: Rows, earlier: Rows) -> Self {
        let mut masks = Self { through: [0; LANES], earlier: [0; LANES] };
        for (rows, words) in [(through, &mut masks.through), (earlier, &mut masks.earlier)] {
            for (lane, word) in words.iter_mut().enumerate() {
                // The lane's bit becomes the sign, and the sign fills the word.
                *word = (i64::from(rows) << (63 - lane) >> 63) as u64;
            }
        }
        masks
    }
}

/// What an edge does at one point.
#[derive(Clone, Copy)]
struct Factors {
    /// Its f over that of the earlier edge, times the value if it ends in a leaf.
    product: Choice,
    /// Its (o - z) / f less that of the earlier edge, times the point's weight.
    credit: Choice,
}

impl Factors {
    #[inline(always)]
    fn new(edge: &Edge, earlier: &Edge, Point { at, weight }: Point) -> Self {
        let (rest, value) = (1.0 - at, edge.leaf.unwrap_or(1.0));
        let (now, over_before) = (edge.passing * rest + at, 1.0 / (earlier.passing * rest + at));
        let credit_before = (1.0 - earlier.passing) * over_before;
        let products = [now * over_before, edge.passing * rest * over_before, edge.share];
        // With o = 0, (o - z) / f is -1 / (1 - t) whatever z is, so a row that was lost earlier has nothing to add.
        let credits = [(1.0 - edge.passing) / now - credit_before, -1.0 / rest - credit_before, 0.0];
        Self {
            product: Choice::new(from_fn(|at| value * products[at])),
            credit: Choice::new(from_fn(|at| weight * credits[at])),
        }
    }
}

/// A thread's buffers. Each holds a run of `points` for every edge or depth.
#[derive(Default)]
pub(super) struct Walk {
    points: usize,
    factors: Vec<Factors>,
    /// The product of the factors from the root to the split at each depth.
    products: Vec<Lanes>,
    /// The sum, over the leaves seen below that split, of value times product.
    sums: Vec<Lanes>,
    /// The edges that lead to those splits.
    path: Vec<usize>,
}

impl Walk {
    #[inline(always)]
    pub fn prepare(&mut self, tree: &TreePlan, points: &[Point]) {
        self.points = points.len();
        self.factors.clear();
        for edge in &tree.edges {
            self.factors.extend(points.iter().map(|&point| Factors::new(edge, &tree.edges[edge.earlier], point)));
        }
        let stack = self.sums.len().max(tree.height * points.len());
        self.sums.resize(stack, Lanes::default());
        self.products.resize(stack, Lanes::default());
        self.products[..points.len()].fill(Lanes([1.0; LANES]));
    }

    /// Adds to each player's `credits`, given the rows whose o is 1 at each edge.
    #[inline(always)]
    pub fn run(&mut self, tree: &TreePlan, passed: &[Rows], credits: &mut [Lanes]) {
        self.sums[..self.points].fill(Lanes::default());
        for (at, edge) in tree.edges.iter().enumerate().skip(1) {
            let masks = Masks::new(passed[at], passed[edge.earlier]);
            if edge.leaf.is_none() {
                self.descend(at, edge.depth, &masks);
                continue;
            }
            self.add_leaf(at, edge.depth, &masks, &mut credits[edge.player]);
            let next_depth = tree.edges.get(at + 1).map_or(0, |next| next.depth);
            while self.path.len() > next_depth
                && let Some(done) = self.path.pop()
            {
                let edge = &tree.edges[done];
                let masks = Masks::new(passed[done], passed[edge.earlier]);
                self.ascend(done, edge.depth, &masks, &mut credits[edge.player]);
            }
        }
    }

    #[inline(always)]
    fn descend(&mut self, edge: usize, depth: usize, masks: &Masks) {
        let points = self.points;
        let (above, below) = self.products[depth * points..].split_at_mut(points);
        let stack = above.iter().zip(below).zip(&mut self.sums[(depth + 1) * points..]);
        for (((&above, below), sum), &factors) in stack.zip(&self.factors[edge * points..]) {
            let mut product = above;
            for (lane, value) in product.0.iter_mut().enumerate() {
                *value *= factors.product.of(masks, lane);
            }
            (*below, *sum) = (product, Lanes::default());
        }
        self.path.push(edge);
    }

    #[inline(always)]
    fn add_leaf(&mut self, edge: usize, depth: usize, masks: &Masks, credit: &mut Lanes) {
        let (points, mut total) = (self.points, *credit);
        let stack = self.products[depth * points..][..points].iter().zip(&mut self.sums[depth * points..]);
        for ((&product, sum), &factors) in stack.zip(&self.factors[edge * points..]) {
            let mut leaf = product;
            for (lane, value) in leaf.0.iter_mut().enumerate() {
                *value *= factors.product.of(masks, lane);
            }
            gather(leaf, factors, masks, sum, &mut total);
        }
        *credit = total;
    }

    #[inline(always)]
    fn ascend(&mut self, edge: usize, depth: usize, masks: &Masks, credit: &mut Lanes) {
        let (points, mut total) = (self.points, *credit);
        let (above, below) = self.sums[depth * points..].split_at_mut(points);
        for ((sum, &below), &factors) in above.iter_mut().zip(&*below).zip(&self.factors[edge * points..]) {
            gather(below, factors, masks, sum, &mut total);
        }
        *credit = total;
    }
}

/// Passes the sum of the leaves below an edge up to its split, and credits the edge's player with them.
#[inline(always)]
fn gather(below: Lanes, factors: Factors, masks: &Masks, sum: &mut Lanes, credit: &mut Lanes) {
    for lane in 0..LANES {
        credit.0[lane] += below.0[lane] * factors.credit.of(masks, lane);
        sum.0[lane] += below.0[lane];
    }
}
