//! The learner: parameters, objectives, metrics, histograms, splits, growing, boosting and folds.
//!
//! It knows nothing of files, sockets, Arrow or Python. It is handed a group of participants, and a single
//! machine is a group of one.

mod error;
mod job;
pub mod params;

pub use error::TrainError;
pub use job::{CallerError, CustomMetric, CustomObjective, Event, Examples, Job, Observer, Roles, Score, Task, Trained};
pub use params::{ParamError, Params};
