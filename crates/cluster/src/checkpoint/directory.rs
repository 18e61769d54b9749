//! Checkpoints on a disk. Nothing here touches a file whose name it could not have made.

use std::fs::{self, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::{CheckpointError, File, Name, Result};
use crate::fresh_id;

/// It is locked while a job runs.
const LOCK: &str = "lodgepole.lock";
/// It holds that job's token, which the lock cannot: on Windows nobody else can read a locked file.
const TOKEN: &str = "lodgepole.id";

/// Where a participant's files go: a folder, or the coordinator.
pub(crate) trait Shelf {
    /// Returns once the file would outlast a loss of power.
    fn write(&self, name: Name, file: File, bytes: Vec<u8>) -> Result<()>;

    /// The file, if it is there.
    fn read(&self, name: Name, file: File) -> Result<Option<Vec<u8>>>;
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> CheckpointError {
    move |source| CheckpointError::Io { action, path: path.into(), source }
}

/// Makes a folder's entries outlast a loss of power, where the platform and the file system can.
fn sync_folder(path: &Path) {
    let _ = fs::File::open(path).and_then(|folder| folder.sync_all());
}

/// A directory of checkpoints, as any participant sees it.
pub(crate) struct Folder(PathBuf);

impl Folder {
    /// The directory at this absolute path, if it is within `allowed` and is the very one that holds the token.
    pub fn shared(path: &Path, token: u64, allowed: &Path) -> Option<Self> {
        let real = path.canonicalize().ok().filter(|real| real.starts_with(allowed))?;
        (fs::read(real.join(TOKEN)).ok()? == token.to_le_bytes()).then_some(Self(real))
    }

    fn of(&self, name: Name) -> PathBuf {
        self.0.join(name.to_string())
    }

    fn path(&self, name: Name, file: File) -> PathBuf {
        self.of(name).join(file.to_string())
    }
}

impl Shelf for Folder {
    fn write(&self, name: Name, file: File, bytes: Vec<u8>) -> Result<()> {
        let path = self.path(name, file);
        let write = || {
            fs::create_dir_all(self.of(name))?;
            let mut file = fs::File::create_new(&path)?;
            file.write_all(&bytes)?;
            file.sync_all()
        };
        write().map_err(failed("write", &path))
    }

    fn read(&self, name: Name, file: File) -> Result<Option<Vec<u8>>> {
        let path = self.path(name, file);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(failed("read", &path)),
        }
    }
}

/// A directory of checkpoints that this process alone publishes in.
pub(super) struct Directory {
    pub folder: Folder,
    /// As the user gave it.
    pub given: PathBuf,
    pub token: u64,
    lock: fs::File,
}

impl Directory {
    pub fn open(given: &Path) -> Result<Self> {
        let real = fs::create_dir_all(given).and_then(|()| given.canonicalize()).map_err(failed("make", given))?;
        let (path, token) = (real.join(LOCK), fresh_id());
        let lock =
            fs::File::options().write(true).create(true).truncate(false).open(&path).map_err(failed("write", &path))?;
        // Some shared file systems have no locks, which is no reason to refuse them.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(CheckpointError::Locked(given.into()));
        }
        let path = real.join(TOKEN);
        fs::write(&path, token.to_le_bytes()).map_err(failed("write", &path))?;
        Ok(Self { folder: Folder(real), given: given.into(), token, lock })
    }

    pub fn real(&self) -> &Path {
        &self.folder.0
    }

    /// The checkpoints, published or not, latest round first.
    pub fn names(&self) -> Result<Vec<Name>> {
        let name = |entry: fs::DirEntry| {
            Name::parse(entry.file_name().to_str()?).filter(|_| entry.file_type().is_ok_and(|it| it.is_dir()))
        };
        let entries = fs::read_dir(self.real()).map_err(failed("read", &self.given))?;
        let mut names: Vec<_> = entries.flatten().filter_map(name).collect();
        names.sort_by(|a, b| b.cmp(a));
        Ok(names)
    }

    /// Gives a checkpoint its head, in one step.
    pub fn publish(&self, name: Name, head: Vec<u8>) -> Result<()> {
        let path = self.folder.path(name, File::Head);
        self.folder.write(name, File::Draft, head)?;
        fs::rename(self.folder.path(name, File::Draft), &path).map_err(failed("write", &path))?;
        sync_folder(&self.folder.of(name));
        sync_folder(self.real());
        Ok(())
    }

    /// Removes a checkpoint, head first, as far as it can. A folder that holds anything else stays.
    pub fn remove(&self, name: Name) {
        let entries = fs::read_dir(self.folder.of(name)).into_iter().flatten().flatten();
        let files = entries.filter_map(|entry| File::parse(entry.file_name().to_str()?));
        [File::Head].into_iter().chain(files).for_each(|file| _ = fs::remove_file(self.folder.path(name, file)));
        let _ = fs::remove_dir(self.folder.of(name));
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        // Closing is not enough while a process that was forked meanwhile has the same file.
        let _ = self.lock.unlock();
    }
}
