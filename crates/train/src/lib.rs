//! The learner: parameters, objectives, metrics, histograms, splits, growing, boosting and folds.
//!
//! It knows nothing of files, sockets, Arrow or Python. It is handed a group of participants, and a single
//! machine is a group of one.

mod assemble;
mod assess;
mod booster;
mod editing;
mod ensemble;
mod error;
mod fingerprint;
mod grow;
mod interval;
mod job;
mod loss;
pub mod params;
mod plan;
mod prepare;
mod review;
mod scoring;
mod shared;
mod state;
mod stopping;
mod trainer;

pub use assess::{CrossValidation, Evaluation, Outcomes, cross_validate, evaluate, outcomes};
pub use error::TrainError;
pub use fingerprint::Fingerprint;
pub use interval::predict_interval;
pub use job::{
    CallerError, CustomMetric, CustomObjective, Event, Examples, Job, Observer, Roles, Score, Task, Trained,
};
pub use lodgepole_data::{Strategy, Workload};
pub use params::{ParamError, Params};
pub use plan::{Plan, Step, StoredGroup, plan};
pub use prepare::{Budget, expected_workload};
pub use review::{Concern, Note, Unlabelled, review};
pub use state::{Mark, State, Update};
pub use trainer::{Companion, Seat, Trainer, Wishes, fit, fit_at};
