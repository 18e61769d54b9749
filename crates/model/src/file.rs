//! The model file, as `docs/model-file.md` describes it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Model, Origin};

/// The high byte and the line ending do not survive a transfer in text mode.
const MAGIC: [u8; 8] = *b"\x89LPM\r\n\x1a\n";
/// Version 2 is version 1 followed by an imported model's origin. A model with none is still written as version 1.
const VERSION: u32 = 2;
const HEADER: usize = MAGIC.len() + size_of::<u32>() + size_of::<u64>();
const CHECKSUM: usize = size_of::<u64>();

/// A model that cannot be read, written or used.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum FileError {
    #[error(
        "this is not a Lodgepole model: give a file that `save` or `lodgepole train` wrote, or one that XGBoost \
         saved as JSON or UBJSON, or LightGBM as text"
    )]
    NotAModel,
    #[error("the model has format version {0}, and this Lodgepole reads up to {VERSION}: upgrade Lodgepole")]
    Newer(u32),
    #[error("the model has {found} bytes but needs {expected}, so it is cut short or damaged: copy or save it again")]
    Length { found: u64, expected: u64 },
    #[error("the model's checksum does not match its contents, so it is damaged: copy or save it again")]
    Checksum,
    #[error("the model is not valid: {0}")]
    Invalid(String),
    #[error("this {maker} model cannot be imported: {reason}")]
    Foreign { maker: &'static str, reason: String },
    #[error("cannot {action} the model {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("{}: {error}", path.display())]
    InFile { path: PathBuf, error: Box<FileError> },
}

impl FileError {
    fn in_file(self, path: &Path) -> Self {
        Self::InFile { path: path.to_owned(), error: Box::new(self) }
    }
}

impl Model {
    /// The model file's contents. Equal models give equal bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (version, body) = match &self.schema.origin {
            None => (1, postcard::to_vec(self)),
            Some(origin) => (VERSION, postcard::to_vec(&(self, origin))),
        };
        let body = body.expect("every sequence in a model has a known length");
        let mut bytes = [&MAGIC[..], &version.to_le_bytes(), &(body.len() as u64).to_le_bytes(), &body].concat();
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        bytes
    }

    /// Reads and validates a model file's contents.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FileError> {
        let (version, body) = unwrap_body(bytes)?;
        let with_origin = |((mut model, origin), rest): ((Self, Origin), _)| {
            model.schema.origin = Some(origin);
            (model, rest)
        };
        let decoded = match version {
            1 => postcard::take_from_bytes(body),
            VERSION => postcard::take_from_bytes(body).map(with_origin),
            0 => return Err(FileError::NotAModel),
            newer => return Err(FileError::Newer(newer)),
        };
        let (model, rest) =
            decoded.map_err(|error| FileError::Invalid(format!("its contents cannot be decoded ({error:?})")))?;
        if !rest.is_empty() {
            return Err(FileError::Invalid(format!("{} bytes follow its contents", rest.len())));
        }
        model.validate()?;
        Ok(model)
    }

    /// Writes the model, if it is valid. A reader of the path sees the old file or the new one, never a part.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        let path = path.as_ref();
        self.validate().map_err(|error| error.in_file(path))?;
        let write = || {
            let mut file = AtomicWriteFile::open(path)?;
            file.write_all(&self.to_bytes())?;
            file.commit()
        };
        write().map_err(|source| FileError::Io { action: "write", path: path.to_owned(), source })
    }

    /// Reads and validates a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Self::load_with(path.as_ref(), Self::from_bytes)
    }

    /// Reads a file and has `decode` make a model of it. Any error names the path.
    pub fn load_with(path: &Path, decode: fn(&[u8]) -> Result<Self, FileError>) -> Result<Self, FileError> {
        let unreadable = |source| FileError::Io { action: "read", path: path.to_owned(), source };
        decode(&std::fs::read(path).map_err(unreadable)?).map_err(|error| error.in_file(path))
    }
}

/// The version and the body of an intact file. Every version has this envelope, so damage to the version's
/// bytes is never mistaken for a newer format.
fn unwrap_body(bytes: &[u8]) -> Result<(u32, &[u8]), FileError> {
    let found = bytes.len() as u64;
    let too_short = || FileError::Length { found, expected: (HEADER + CHECKSUM) as u64 };
    let rest = bytes.strip_prefix(&MAGIC).ok_or(FileError::NotAModel)?;
    let (version, rest) = rest.split_first_chunk().ok_or_else(too_short)?;
    let (length, rest) = rest.split_first_chunk().ok_or_else(too_short)?;
    let expected = u64::from_le_bytes(*length).saturating_add((HEADER + CHECKSUM) as u64);
    let (body, checksum) =
        rest.split_last_chunk().filter(|_| found == expected).ok_or(FileError::Length { found, expected })?;
    if xxh3_64(&bytes[..HEADER + body.len()]) != u64::from_le_bytes(*checksum) {
        return Err(FileError::Checksum);
    }
    Ok((u32::from_le_bytes(*version), body))
}
