//! Files that are damaged, forged or old.

use std::io::{self, Write};
use std::slice::from_ref;

use lodgepole_kernels::Draw;
use lodgepole_model::{Interrupt, Kind, Table};
use lodgepole_pack::{PackError, Packed, Share, alone, pack};
use xxhash_rust::xxh3::xxh3_64;

use crate::tables::{assert_holds, from_bytes, mixed, options, solo, to_bytes};

const HEADER: usize = 12;

fn sample(rows: usize) -> (Table<'static>, Vec<u8>) {
    let table = mixed(7, rows);
    let bytes = to_bytes(&table, &options(&table, &["thin"], 8));
    (table, bytes)
}

fn read(bytes: Vec<u8>) -> Result<Table<'static>, PackError> {
    alone(1, &Interrupt::default(), |context| Packed::from_bytes(bytes)?.whole(context))
}

fn directory_start(bytes: &[u8]) -> usize {
    let end = bytes.len() - 16;
    end - u64::from_le_bytes(*bytes[end..].first_chunk().unwrap()) as usize
}

fn reseal_directory(bytes: &mut [u8], start: usize) {
    let end = bytes.len() - 8;
    let checksum = xxh3_64(&[&bytes[..HEADER], &bytes[start..end]].concat());
    bytes[end..].copy_from_slice(&checksum.to_le_bytes());
}

/// Where each group is, and its checksum in the directory, found with no help from the reader.
fn groups(bytes: &[u8]) -> Vec<(std::ops::Range<usize>, usize)> {
    let (directory, mut start, mut groups) = (directory_start(bytes), HEADER, Vec::new());
    let places: std::collections::HashMap<_, _> = bytes[directory..].windows(8).zip(directory..).collect();
    for end in HEADER + 1..=directory {
        if let Some(&place) = places.get(&xxh3_64(&bytes[start..end]).to_le_bytes()[..]) {
            groups.push((std::mem::replace(&mut start, end)..end, place));
        }
    }
    assert_eq!(start, directory);
    groups
}

#[test]
fn the_first_version_still_opens() {
    assert_holds(&from_bytes(include_bytes!("../version-1.lpd").to_vec()), &mixed(7, 1100));
}

#[test]
fn any_changed_byte_or_cut_is_an_error() {
    let (_, bytes) = sample(30);
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 1 << (at % 8);
        let is_refused = |bytes| matches!(read(bytes), Err(PackError::Damaged(_) | PackError::NotPacked));
        assert!(is_refused(changed) && is_refused(bytes[..at].to_vec()), "byte {at}");
    }
    assert!(read([&bytes[..], &[0]].concat()).is_err());
}

#[test]
fn damage_to_other_rows_or_columns_is_not_touched() {
    let (table, mut bytes) = sample(1100);
    bytes[HEADER + 30] ^= 1;
    let (packed, when) = (Packed::from_bytes(bytes).unwrap(), table.position("when").unwrap());
    assert!(solo(|context| packed.whole(context)).is_err());
    assert!(solo(|context| packed.table(from_ref(&(0..1100)), &[when], context)).is_ok());
    let later = solo(|context| packed.table(from_ref(&(1024..1100)), &Vec::from_iter(0..18), context)).unwrap();
    assert_holds(&later, &table.take((1024..1100).collect()));
}

#[test]
fn a_later_version_asks_for_an_upgrade() {
    let (_, mut bytes) = sample(30);
    let start = directory_start(&bytes);
    bytes[8] = 2;
    reseal_directory(&mut bytes, start);
    assert!(matches!(read(bytes), Err(PackError::Newer(2))));
}

#[test]
fn forgeries_with_good_checksums_are_refused_or_read_within_bounds() {
    let (_, bytes) = sample(130);
    let (directory, groups, mut accepted) = (directory_start(&bytes), groups(&bytes), 0);
    for draw in (0..4000).map(|case| Draw(1).with(case)) {
        let (mut forged, (group, place)) = (bytes.clone(), groups[draw.below(groups.len())].clone());
        // A group's first bytes say what the others are.
        let target = [group.start..group.end.min(group.start + 24), group.clone(), directory..bytes.len() - 16];
        let target = &target[draw.with(0).below(3)];
        for draw in (0..=draw.with(1).below(2)).map(|change| draw.with(2 + change as u64)) {
            let byte = &mut forged[target.start + draw.below(target.len())];
            *byte = [0, 255, byte.wrapping_add(1), byte.wrapping_sub(1), draw.0 as u8][draw.with(0).below(5)];
        }
        let checksum = xxh3_64(&forged[group]).to_le_bytes();
        forged[place..place + 8].copy_from_slice(&checksum);
        reseal_directory(&mut forged, directory);
        let Ok(table) = read(forged) else { continue };
        accepted += 1;
        for column in table.columns() {
            let (stored, mut bins, cells) =
                (column.values.stored_bins().unwrap(), vec![0; table.rows()], column.to_vec());
            stored.read_bins(0, &mut bins);
            if let Kind::Text(levels) = &column.kind {
                assert!(cells.iter().all(|cell| cell.is_nan() || (0.0..levels.len() as f64).contains(cell)));
            } else {
                assert!(bins.iter().all(|&bin| (bin as usize) < stored.edges().unwrap_or_default().len() + 2));
            }
            let listed = column.values.entries().unwrap_or_default().rows;
            assert!(listed.is_sorted_by(|a, b| a < b) && listed.iter().all(|&row| (row as usize) < table.rows()));
            column.values.integer(0);
        }
    }
    assert!(accepted > 500, "only {accepted} forgeries reached the decoder");
}

#[test]
fn a_full_disk_is_an_error_wherever_it_strikes() {
    struct Disk(usize);
    impl Write for Disk {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::StorageFull)?;
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let (table, bytes) = sample(5000);
    for room in [0, bytes.len() / 2, bytes.len() - 1] {
        let written =
            solo(|context| pack(&Share::whole(&table), &options(&table, &["thin"], 8), &mut Disk(room), context));
        assert!(matches!(written, Err(PackError::Io { .. })));
    }
}
