//! A model as one HTML page, with no script and nothing to fetch.
//!
//! The modules here work out what to say, as plain values, and the templates say it. Users' text reaches the page
//! through the templates alone, which escape it.

mod axis;
mod chart;
mod classes;
mod curves;
pub(crate) mod describe;
mod influence;
mod metrics;
mod numbers;
mod quality;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context, escape_formatter};

use self::quality::Quality;
use crate::explain::{ExplainError, ScoreError};
use crate::text::printable;
use crate::{Examples, Model, PredictOptions, Predictor, TrainError};

const TEMPLATES: [(&str, &str); 5] = [
    ("page.html", include_str!("templates/page.html")),
    ("notebook.html", include_str!("templates/notebook.html")),
    ("parts.html", include_str!("templates/parts.html")),
    ("page.css", include_str!("templates/page.css")),
    ("parts.css", include_str!("templates/parts.css")),
];

const COLUMNS_ON_THE_PAGE: usize = 15;
const COLUMNS_IN_A_NOTEBOOK: usize = 8;

/// A report that cannot be made.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum ReportError {
    #[error(transparent)]
    Rows(#[from] ScoreError),
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("the page could not be laid out, which is a bug in Lodgepole: {0}")]
    Template(#[from] minijinja::Error),
}

impl From<TrainError> for ReportError {
    fn from(error: TrainError) -> Self {
        Self::Rows(error.into())
    }
}

impl From<ExplainError> for ReportError {
    fn from(error: ExplainError) -> Self {
        Self::Rows(error.into())
    }
}

/// The whole page. With no examples it says what the model alone knows, and with examples that have no targets it
/// explains their predictions but does not score them. The offsets are those of the examples, and not of the options.
pub fn page(
    predictor: &Predictor,
    examples: Option<&Examples>,
    title: Option<&str>,
    options: &PredictOptions,
) -> Result<String, ReportError> {
    let model = predictor.model();
    let offsets = examples.map_or(Vec::new(), |examples| examples.offsets.clone());
    let options = PredictOptions { offsets, ..options.clone() };
    let table = examples.map(|examples| &examples.features);
    let labelled = examples.filter(|examples| !examples.targets.is_empty());
    let effects = table.map(|table| influence::effects(predictor, table, &options)).transpose()?;
    // Gain overrates a column with many levels, so where there are rows their SHAP values choose what to feature.
    let importance = effects.clone().unwrap_or_else(|| model.importance());
    let values = context! {
        title => title.map_or_else(|| describe::title(model), String::from),
        version => env!("CARGO_PKG_VERSION"),
        model => Serde(describe::Overview::new(model, &importance)),
        has_rows => table.is_some(),
        quality => Serde(labelled.map(|examples| Quality::new(predictor, examples, &options)).transpose()?),
        held_out => Serde(curves::held_out(model)),
        held_out_errors => Serde(numbers::held_out_errors(model)),
        gain => Serde(influence::gain(model, COLUMNS_ON_THE_PAGE)),
        shap => Serde(effects.map(|effects| influence::effect_bars(model, &effects, COLUMNS_ON_THE_PAGE))),
        dependence => Serde(influence::dependence_charts(predictor, table, &importance, &options)?),
        curves => Serde(curves::charts(model)),
        columns => Serde(describe::columns(model)),
        boosters => Serde(describe::boosters(model)),
        parameters => Serde(describe::parameters(model)),
    };
    render("page.html", values)
}

/// A short form, as a fragment whose styles apply to itself alone.
pub fn notebook(model: &Model) -> Result<String, ReportError> {
    let values = context! {
        title => describe::title(model),
        model => Serde(describe::Overview::new(model, &model.importance())),
        held_out => Serde(curves::held_out(model)),
        gain => Serde(influence::gain(model, COLUMNS_IN_A_NOTEBOOK)),
    };
    render("notebook.html", values)
}

/// Writes a page. A file that is there already is replaced whole or not at all.
pub fn save(path: impl AsRef<Path>, page: &str) -> Result<(), ReportError> {
    let write = |mut file: AtomicWriteFile| file.write_all(page.as_bytes()).and_then(|()| file.commit());
    let path = path.as_ref();
    AtomicWriteFile::open(path).and_then(write).map_err(|source| ReportError::Write { path: path.into(), source })
}

fn render(template: &str, values: Value) -> Result<String, ReportError> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    // A browser would drop a control character from a name, or reverse the rest of the line for it.
    environment.set_formatter(|out, state, value| match value.as_str().filter(|_| !value.is_safe()) {
        Some(text) => escape_formatter(out, state, &printable(text).into()),
        None => escape_formatter(out, state, value),
    });
    TEMPLATES.iter().try_for_each(|(name, source)| environment.add_template(name, source))?;
    Ok(environment.get_template(template)?.render(values)?)
}
