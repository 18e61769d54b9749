//! Opening a model, whichever library wrote it.
//!
//! Each importer turns its maker's file into a [`draft::Draft`], whose splits already follow the maker's rules for
//! comparisons and missing values. Every length and index in a file is checked before it is used.

mod categories;
mod draft;
mod lightgbm;
mod xgboost;

use std::path::Path;

use lodgepole_model::{FileError, Maker, Model};

/// Fails with the reason that a model cannot be imported, in words.
type Imported<T> = Result<T, String>;

/// Reads a model file: ours, XGBoost's JSON or UBJSON, or LightGBM's text. Its contents say which, not its name.
pub fn load(path: impl AsRef<Path>) -> Result<Model, FileError> {
    Model::load_with(path.as_ref(), from_bytes)
}

/// Reads the contents of any file that [`load`] does.
pub fn from_bytes(bytes: &[u8]) -> Result<Model, FileError> {
    let text = bytes.trim_ascii_start();
    let (maker, draft) = if text.starts_with(b"tree\n") || text.starts_with(b"tree\r\n") {
        (Maker::LightGBM, lightgbm::read(text))
    } else if text.starts_with(b"{") && text.windows(7).any(|word| word == b"learner") {
        (Maker::XGBoost, xgboost::read(text))
    } else if text.starts_with(b"binf") {
        (Maker::XGBoost, Err("it is in the old binary format: have XGBoost save it as .json or .ubj".into()))
    } else {
        return Model::from_bytes(bytes);
    };
    let model = draft.and_then(|draft| draft.finish(maker));
    model.map_err(|reason| FileError::Foreign { maker: maker.name(), reason })
}

/// How much more a model may hold of what a file describes briefly, such as a threshold that becomes a set of levels.
/// It keeps a small file from asking for a great deal of memory.
struct Allowance(usize);

impl Allowance {
    /// The words that one node takes, with its share of a tree.
    const NODE: usize = 24;

    fn for_file(bytes: &[u8]) -> Self {
        Self(bytes.len().saturating_mul(32).saturating_add(1 << 22))
    }

    /// Takes room for this many 32-bit words.
    fn spend(&mut self, words: usize) -> Imported<()> {
        self.0 = self.0.checked_sub(words).ok_or("it describes far more than a file of its size can hold")?;
        Ok(())
    }
}

/// An entry of one of a tree's parallel arrays.
fn entry<T: Copy>(name: &str, items: &[T], at: usize) -> Imported<T> {
    items.get(at).copied().ok_or_else(|| format!("{name} has no entry {at}, so the file is damaged"))
}
