//! A job's settings as a tree of loops, with the counts that planners go by.

use lodgepole_data::{Operation, Shard, Workload};
use lodgepole_kernels::math;

use super::{Folds, Settings};
use crate::Job;
use crate::grow::{Shape, TreeRules};

/// Boosters that stop by validation tend to do so when their rounds times their learning rate come to about this.
const USUAL_DISTANCE: f64 = 25.0;
/// The share of a node's rows that its smaller child tends to have.
const SMALLER_CHILD: f64 = 0.3;
/// How much deeper than in a balanced tree a row tends to end in a best-first one.
const LOPSIDEDNESS: f64 = 1.3;

/// What the workload needs to know besides the settings.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub rows: u64,
    /// The margins of a row.
    pub outputs: usize,
    /// The folds, the one that learns from every row included.
    pub folds: usize,
    /// The share of the rows that a fold holds out, on average.
    pub held_out: f64,
    /// The rows of the evaluation sets, in whole tables.
    pub evaluated: f64,
    /// Whether each fold makes features of its own.
    pub derives: bool,
}

impl Extent {
    pub fn of(job: &Job, shard: &Shard, folds: &Folds, outputs: usize, derives: bool) -> Self {
        let evaluated: usize = job.eval_sets.iter().map(|set| set.features.rows()).sum();
        let (rows, evaluated) = (shard.total_rows(), evaluated as f64 / shard.rows().max(1) as f64);
        Self { rows, outputs, folds: folds.count(), held_out: folds.held_out(), evaluated, derives }
    }
}

impl Settings {
    /// Those of these parameters that have a value, with it.
    fn cite(&self, names: &[&str]) -> String {
        let cited = self.recorded.iter().filter(|(name, _)| names.contains(&name.as_str()));
        cited.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ")
    }

    fn tree(&self, rules: &TreeRules, extent: Extent) -> Vec<Workload> {
        let share = (1.0 - extent.held_out) * self.subsample;
        let by_rows = share * extent.rows as f64 / rules.min_child_samples as f64;
        let leaves = (rules.max_leaves.min(1 << rules.max_depth.min(30)) as f64).min(by_rows.floor()).max(2.0);
        let balanced = math::ln(leaves) / std::f64::consts::LN_2;
        let depth =
            (balanced * if rules.shape == Shape::BestFirst { LOPSIDEDNESS } else { 1.0 }).min(rules.max_depth as f64);
        let node = depth / (leaves - 1.0);
        let split = vec![
            Workload::once("partition", String::new(), Operation::Partition, node * (1.0 + extent.evaluated)),
            Workload::once("histogram", self.cite(&["max_bin"]), Operation::Histogram, node * share * SMALLER_CHILD),
            Workload::once("exchange", "workers".into(), Operation::Exchange, 0.0),
        ];
        vec![
            Workload::once("gradients", self.cite(&["objective"]), Operation::Gradients, 1.0),
            Workload::once(
                "root histogram",
                self.cite(&["subsample", "colsample_bytree"]),
                Operation::Histogram,
                share,
            ),
            Workload::repeat("splits", self.cite(&["max_leaves", "max_depth"]), leaves - 1.0, split),
        ]
    }

    fn booster(&self, rules: &TreeRules, extent: Extent) -> Workload {
        let most = self.stopping.most_rounds as f64;
        let rounds = if self.stopping.patience.is_some() {
            most.min((USUAL_DISTANCE / self.learning_rate).ceil())
        } else {
            most
        };
        let trees = self.tree(rules, extent);
        let mut round = vec![Workload::repeat(
            "trees, one for each margin",
            self.cite(&["objective"]),
            extent.outputs as f64,
            trees,
        )];
        if extent.held_out + extent.evaluated > 0.0 {
            let parameter = self.cite(&["eval_metric", "early_stopping_rounds"]);
            round.push(Workload::once("validate", parameter, Operation::Validate, extent.held_out + extent.evaluated));
        }
        let name = if rules.shape == Shape::BestFirst { "best-first rounds" } else { "symmetric rounds" };
        Workload::repeat(name, self.cite(&["n_estimators", "max_rounds", "learning_rate"]), rounds, round)
    }

    /// The whole job.
    pub fn workload(&self, extent: Extent) -> Workload {
        let derive = Workload::once("derive features", self.cite(&["derived_features"]), Operation::Derive, 1.0);
        let mut fold = Vec::from_iter(extent.derives.then_some(derive));
        fold.extend(self.shapes.iter().map(|rules| self.booster(rules, extent)));
        let steps = vec![
            Workload::once("bin", self.cite(&["max_bin"]), Operation::Bin, 1.0 + extent.evaluated),
            Workload::repeat("folds", self.cite(&["n_folds", "grow_policy"]), extent.folds as f64, fold),
        ];
        Workload::repeat("job", String::new(), 1.0, steps)
    }
}
