//! What crosses the network, by the counters, beside what the cost model expects.

use lodgepole_cluster::{Arrangement, Layout, Problem, Summary};
use lodgepole_kernels::Draw;
use lodgepole_model::Table;
use lodgepole_train::{Examples, Job};

use crate::rig::Rig;
use crate::tables::{drawn, params};

/// Normal features, and a noisy label that depends on twenty of them.
fn normal(rows: usize, features: u64, settings: &str) -> Job<'static> {
    let columns: Vec<_> =
        (0..features).map(|at| drawn(rows, Draw(at), |_, draw| f64::from(draw.normal() as f32))).collect();
    let cells: Vec<_> = columns.iter().step_by((features as usize / 20).max(1)).map(|column| column.to_vec()).collect();
    let score = |row: usize| cells.iter().zip(1..).map(|(cells, at)| cells[row] / f64::from(at).sqrt()).sum::<f64>();
    let label = drawn(rows, Draw(999), |row, draw| f64::from(score(row) + draw.normal() > 0.0));
    Job::new(
        Examples::new(Table::new(columns).unwrap(), vec![label]),
        params(&format!("objective=log_loss {settings}")),
    )
}

/// The bytes of all workers, and the exchanges of one.
fn a_tree(summary: &Summary) -> (f64, f64) {
    let bytes: u64 = summary.workers.iter().map(|worker| worker.in_rounds.bytes_sent).sum();
    (bytes as f64 / summary.rounds as f64, summary.workers[0].in_rounds.exchanges as f64 / summary.rounds as f64)
}

#[test]
fn a_large_tree_takes_little_traffic_and_few_exchanges() {
    let (rig, job) = (Rig::on_loopback(2), normal(50_000, 100, "n_estimators=4 max_leaves=255"));
    for (layout, most_bytes) in [("rows", 30e6), ("auto", 2e6)] {
        let (bytes, exchanges) = a_tree(&rig.assert_same(&job, layout));
        println!("{layout}: {bytes} bytes and {exchanges} exchanges");
        assert!(bytes <= most_bytes && exchanges <= 60.0, "{layout}: {bytes} bytes and {exchanges} exchanges");
    }
}

#[test]
fn the_cost_model_is_within_a_factor_of_two() {
    let job = normal(50_000, 100, "n_estimators=2 max_leaves=255");
    let ratios = [(2, "rows"), (2, "columns"), (2, "columns+"), (8, "rows"), (8, "columns"), (8, "4x2")].map(
        |(workers, layout)| {
            let summary = Rig::in_memory(workers).fit(&job, layout).unwrap().1;
            let (expected, (bytes, exchanges)) =
                (Problem::new(&job, 50_000, 100).estimate(summary.layout), a_tree(&summary));
            println!("measured {bytes:.0} bytes and {exchanges} exchanges beside {expected:.0?}");
            [bytes / expected.bytes_a_tree, exchanges / expected.exchanges_a_tree]
        },
    );
    assert!(ratios.as_flattened().iter().all(|ratio| (0.5..2.0).contains(ratio)), "{ratios:?}");
}

/// With `--nocapture`, this prints the table in `docs/cluster.md`.
#[test]
fn more_workers_are_expected_to_be_faster_on_a_large_table() {
    let problem =
        Problem { threads: 16, ..Problem::new(&normal(10, 2, "n_estimators=500 max_leaves=255"), 1_000_000_000, 200) };
    let seconds = [4, 16, 64, 256, 1024].map(|workers| {
        let best = |layout: Layout| problem.rank(&layout.candidates(workers, None).unwrap())[0];
        let [rows, columns, auto] = [Layout::Rows, Layout::Columns, Layout::Auto].map(best);
        let cells = [rows, columns, auto]
            .map(|each| format!("{:.0} MB, {:.0}", each.bytes_a_tree / 1e6 / workers as f64, each.exchanges_a_tree));
        println!("| {workers} | {} | {} |", cells.join(" | "), auto.layout);
        auto.seconds
    });
    assert!(seconds.is_sorted_by(|a, b| a > b), "{seconds:?}");
}

#[test]
fn auto_cuts_a_tall_table_by_rows_and_a_wide_one_by_columns() {
    let job = normal(10, 2, "n_estimators=100");
    let choice = |rows, features, workers| {
        let Arrangement { row_groups, column_groups, .. } =
            Problem::new(&job, rows, features).rank(&Layout::Auto.candidates(workers, None).unwrap())[0].layout;
        (row_groups, column_groups)
    };
    assert_eq!([choice(2_000_000, 50, 2), choice(20_000, 2000, 4)], [(2, 1), (1, 4)]);
    let (down, across) = choice(10_000_000_000, 1000, 1024);
    assert!(down > across && down * across == 1024);
}

#[test]
fn small_messages_take_the_tree_and_large_ones_the_ring() {
    let job = normal(3000, 30, "n_estimators=2");
    for worker in Rig::in_memory(7).assert_same(&job, "rows").workers {
        assert!(worker.in_rounds.by_tree > 0 && worker.in_rounds.by_ring > 0, "{worker:?}");
    }
    let pair = Rig::in_memory(2).assert_same(&job, "rows").traffic();
    assert!(pair.exchanges > 0 && pair.by_tree + pair.by_ring + pair.resent == 0);
}

#[test]
fn a_column_worker_holds_its_share_and_mirrors_are_fetched_as_bins_and_save_exchanges() {
    let (rig, job) = (Rig::in_memory(4), normal(8000, 128, "n_estimators=2"));
    let whole = Rig::in_memory(1).assert_same(&job, "columns").workers[0].bin_bytes as f64;
    let [plain, mirrored] = ["columns", "columns+"].map(|layout| rig.assert_same(&job, layout));
    for (plain, mirrored) in plain.workers.iter().zip(&mirrored.workers) {
        assert!((0.2..0.3).contains(&(plain.bin_bytes as f64 / whole)), "{plain:?}");
        assert_eq!((plain.rows, plain.columns, plain.mirrored_columns, plain.cells_fetched), (8000, 32, 0, 0));
        assert_eq!((mirrored.columns, mirrored.mirrored_columns, mirrored.bins_fetched), (32, 96, 96 * 8000));
        assert!(3 * mirrored.in_rounds.exchanges < 2 * plain.in_rounds.exchanges);
    }
}

#[test]
fn unlike_shards_get_unlike_plans_from_one_workload() {
    let mut job = normal(20_000, 2, "n_estimators=30 max_leaves=4");
    let cell = |row: usize, draw: Draw| if row < 10_000 || draw.unit() < 0.01 { draw.with(0).normal() } else { 0.0 };
    job.examples.features = Table::new((0..64).map(|at| drawn(20_000, Draw(at), cell)).collect()).unwrap();
    let workers = Rig::in_memory(2).assert_same(&job, "rows").workers;
    assert!(workers[0].encodings != workers[1].encodings && workers[1].bin_bytes < workers[0].bin_bytes, "{workers:?}");
}
