//! What the target in `fuzz` needs in order to get behind the checksums.

use xxhash_rust::xxh3::xxh3_64;

use crate::directory::{Directory, header};

/// The file, with true checksums, of a directory that is followed by its cells.
pub fn sealed(bytes: &[u8]) -> Option<Vec<u8>> {
    let (mut directory, mut cells) = postcard::take_from_bytes::<Directory>(bytes).ok()?;
    let mut file = header();
    for group in directory.chunks.iter_mut().flat_map(|chunk| &mut chunk.groups) {
        let own = cells.split_off(..cells.len().min(group.length as usize))?;
        group.checksum = xxh3_64(own).to_le_bytes();
        file.extend(own);
    }
    Some([file, directory.to_bytes()].concat())
}
