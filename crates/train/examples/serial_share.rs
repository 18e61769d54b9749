//! Prints the share of a fit that runs on one thread, which is what limits it on many cores.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use lodgepole_kernels::Draw;
use lodgepole_model::{Column, DenseMatrix, SparseMatrix, Table, Value};
use lodgepole_train::{Examples, Job, Params, Seat, Task, Trainer};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A table, and a score for each row that depends on its first columns.
type Scored = (Table<'static>, Vec<f64>);

fn dense(rows: usize, columns: usize) -> Result<Scored> {
    let cells: Vec<f32> = (0..rows * columns).map(|at| Draw(1).with(at as u64).normal() as f32).collect();
    let score = |row: &[f32]| row[..20].chunks(2).map(|pair| f64::from(pair[0] + pair[0] * pair[1].tanh()) / 3.0).sum();
    let scores = cells.chunks(columns).map(score).collect();
    Ok((DenseMatrix::from_f32(columns, cells)?.into(), scores))
}

/// Rows of about 40 words, of which a few are common and most are rare.
fn sparse(rows: usize, columns: usize) -> Result<Scored> {
    let (mut starts, mut indices, mut scores) = (vec![0], Vec::new(), Vec::new());
    for row in (0..rows as u64).map(|row| Draw(2).with(row)) {
        let mut words: Vec<u32> = (0..50).map(|at| (columns as f64).powf(row.with(at).unit()) as u32 - 1).collect();
        words.sort_unstable();
        words.dedup();
        scores.push(words.iter().map(|&word| Draw(3).with(word.into()).normal() / 4.0).sum());
        indices.extend(words);
        starts.push(indices.len() as u32);
    }
    let cells = Arc::new(vec![1.0; indices.len()]);
    Ok((SparseMatrix::from_rows(columns, starts, indices, cells)?.into(), scores))
}

fn measure(name: &str, (table, scores): Scored, task: Task, [rounds, leaves]: [usize; 2]) -> Result<()> {
    let rows = table.rows();
    let noisy = scores.iter().zip(0..).map(|(score, row)| score + Draw(4).with(row).normal());
    let labels = noisy.map(|score| match task {
        Task::Classification => f64::from(score > 0.0),
        Task::Regression => score,
        Task::Ranking => score.floor().clamp(0.0, 4.0),
    });
    let mut examples = Examples::new(table, vec![Column::numbers(labels)]);
    examples.query = (task == Task::Ranking).then(|| Column::numbers((0..rows).map(|row| (row / 100) as f64)));
    let mut params = Params::default();
    params.set("n_estimators", &Value::Text(rounds.to_string()))?;
    params.set("max_leaves", &Value::Text(leaves.to_string()))?;
    let job = Job { task: Some(task), ..Job::new(examples, params) };

    let started = Instant::now();
    let mut trainer = Trainer::new(&job, Seat::alone(&job)?)?;
    let before_rounds = started.elapsed() - trainer.time_shared();
    trainer.run(started, &mut |_| ControlFlow::Continue(()))?;
    let shared = trainer.time_shared();
    trainer.finish()?;
    let whole = started.elapsed();
    let [all, early] = [whole - shared, before_rounds].map(|alone| 100.0 * alone.div_duration_f64(whole));
    println!("{name:8} {whole:.2?}, {all:.1}% on one thread, of which {early:.1}% before the first round");
    Ok(())
}

fn main() -> Result<()> {
    measure("tall", dense(1_000_000, 28)?, Task::Classification, [100, 31])?;
    measure("deep", dense(1_000_000, 28)?, Task::Regression, [50, 255])?;
    measure("wide", dense(100_000, 500)?, Task::Classification, [40, 31])?;
    measure("sparse", sparse(200_000, 20_000)?, Task::Classification, [50, 63])?;
    measure("ranking", dense(200_000, 100)?, Task::Ranking, [50, 63])
}
