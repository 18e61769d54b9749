//! The files that a folder or a pattern stands for.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::{ReadError, libsvm};

/// Every file that reading `path` may read, which an output must therefore not replace.
pub fn files_of(path: &Path) -> Result<Vec<PathBuf>, ReadError> {
    let mut files = tables_of(path)?;
    files.extend(files.iter().flat_map(|file| libsvm::side_files(file)).filter(|it| it.is_file()).collect::<Vec<_>>());
    Ok(files)
}

/// The files of the table at `path`, in order: itself, those in and below a folder, or those that a pattern
/// with `*`, `**`, `?` or `[]` matches.
///
/// The order is that of the paths' bytes, a folder at a time, as in Polars and Spark. Names that begin with `.` or `_`
/// are writers' markers and checksums, and are passed over, as are LibSVM's side files.
pub fn tables_of(path: &Path) -> Result<Vec<PathBuf>, ReadError> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    let root = root(path);
    match pattern(&root, path) {
        Some(pattern) => {
            let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
            let found = glob::glob_with(&pattern, options).map_err(|error| ReadError::Pattern(error.to_string()))?;
            for found in found {
                let found = found.map_err(|error| ReadError::Io(error.into()))?;
                if !below(&root, &found).iter().any(|name| is_marker(name.as_ref())) {
                    add(found, &mut files, &mut seen)?;
                }
            }
        }
        None if path.is_dir() && !super::is_standard_stream(path) => add(path.to_owned(), &mut files, &mut seen)?,
        None => return Ok(vec![path.to_owned()]),
    }
    files.sort();
    files.dedup();
    let beside: HashSet<_> = files.iter().flat_map(|file| libsvm::side_files(file)).collect();
    files.retain(|file| !beside.contains(file));
    if files.is_empty() { Err(ReadError::NoFiles) } else { Ok(files) }
}

/// The part of a path that exists as it is written, and so is no pattern, even if it has a name like `sales [2024]`.
pub fn root(path: &Path) -> PathBuf {
    path.ancestors().find(|above| above.exists()).map(Path::to_owned).unwrap_or_default()
}

/// The path as a pattern, if it has wildcards after its [`root`].
fn pattern(root: &Path, path: &Path) -> Option<String> {
    let wild = path.strip_prefix(root).ok()?.to_str().filter(|rest| rest.contains(['*', '?', '[']))?;
    // The `?` in a prefix such as `\\?\C:`, which Windows gives to a canonical path, is no wildcard.
    let literal = |part: Component| match part {
        Component::Normal(name) => Some(Pattern::escape(name.to_str()?).into()),
        other => Some(other.as_os_str().to_owned()),
    };
    root.components().map(literal).collect::<Option<PathBuf>>()?.join(wild).into_os_string().into_string().ok()
}

/// The rest of a path that was found under `root`. Matching a pattern may drop a leading `./`.
pub fn below<'a>(root: &Path, found: &'a Path) -> &'a Path {
    let found = found.strip_prefix(".").unwrap_or(found);
    found.strip_prefix(root.strip_prefix(".").unwrap_or(root)).unwrap_or(Path::new(""))
}

fn is_marker(name: &Path) -> bool {
    let name = name.to_string_lossy();
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

/// `seen` holds the folders so far, which a link may lead back to.
fn add(path: PathBuf, files: &mut Vec<PathBuf>, seen: &mut HashSet<PathBuf>) -> Result<(), ReadError> {
    if !path.is_dir() {
        files.push(path);
        return Ok(());
    }
    // These formats keep deleted rows' files beside the live ones, and only their logs tell which is which.
    if ["_delta_log", ".hoodie"].iter().any(|log| path.join(log).is_dir()) {
        return Err(ReadError::Format { format: "a Delta or Hudi table", advice: "export it as Parquet" });
    }
    if seen.insert(path.canonicalize()?) {
        let mut names =
            fs::read_dir(&path)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>, ReadError>>()?;
        names.sort();
        for name in names.iter().filter(|name| !is_marker(name.as_ref())) {
            add(path.join(name), files, seen)?;
        }
    }
    Ok(())
}
