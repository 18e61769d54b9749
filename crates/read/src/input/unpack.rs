//! What a file's first bytes say it is, and the removal of its compression and encoding.

use std::io::{self, Read};

use encoding_rs::{DecoderResult, Encoding, UTF_8};
use flate2::bufread::MultiGzDecoder;
use zip::ZipArchive;

use super::store::{Spool, Stored};
use super::{Format, sheet};
use crate::{ReadError, ReadOptions, limits};

/// Few enough bytes to handle between two looks at the interrupt.
const STEP: usize = 1 << 20;

/// Formats that are not read, by their first bytes, with what to do about each.
const FOREIGN: [(&[u8], &str, &str); 9] = [
    (b"\x89LPD\r\n", "a packed file", "give it by its own path, alone and not compressed"),
    (b"\xfd7zXZ", "xz", "decompress it first"),
    (b"BZh91AY", "bzip2", "decompress it first"),
    (b"\x04\x22\x4d\x18", "LZ4", "decompress it first"),
    (b"\xd0\xcf\x11\xe0", "xls or a locked workbook", "save it as xlsx with no password, or as CSV"),
    (b"FEA1\0", "Feather version 1", "save it as Parquet or Feather version 2"),
    (b"SQLite format 3\0", "a SQLite database", "export a table as CSV"),
    (b"{\"", "JSON", "save the table as CSV or Parquet"),
    (b"[{\"", "JSON", "save the table as CSV or Parquet"),
];

/// Writes what a file holds to a spool, where the file's own bytes will not do.
pub struct Unpacker<'a> {
    pub spool: Spool,
    pub options: &'a ReadOptions,
}

impl Unpacker<'_> {
    /// The table in a file. Text comes back as UTF-8, unchecked if it was that already.
    pub fn unpack(&self, bytes: Stored) -> Result<(Format, Stored), ReadError> {
        let reader = || bytes.reader(0, STEP / 8);
        let bytes = match bytes.read(0, 4)?[..] {
            [0x1f, 0x8b, ..] => self.expand(MultiGzDecoder::new(reader()), bytes.len, "gzip")?,
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                self.expand(zstd::Decoder::with_buffer(reader())?, bytes.len, "zstd")?
            }
            [b'P', b'K', 3, 4] => match self.unzip(&bytes)? {
                Some(member) => member,
                None => return Ok((Format::Sheet, sheet::as_text(&bytes, &self.spool, self.options)?)),
            },
            _ => bytes,
        };
        let head = bytes.read(0, 16)?;
        if let Some(&(_, format, advice)) = FOREIGN.iter().find(|(magic, ..)| head.starts_with(magic)) {
            return Err(ReadError::Format { format, advice });
        }
        if matches!(&bytes.read(257, 6)?[..], b"ustar\0" | b"ustar ") && bytes.read(99, 1)? == [0] {
            return Err(ReadError::Format { format: "a tar archive", advice: "unpack it and name the table" });
        }
        // A header may begin with these four letters, but a page header's first byte is never printable.
        if head.starts_with(b"PAR1") && (head.get(4) == Some(&0x15) || bytes.read(bytes.len - 4, 4)? == b"PAR1") {
            Ok((Format::Parquet, bytes))
        } else if head.starts_with(b"ARROW1\0") || head.starts_with(b"\xff\xff\xff\xff") {
            Ok((Format::Arrow, bytes))
        } else {
            Ok((Format::Text, self.with_line_feeds(self.decode(bytes, &head)?)?))
        }
    }

    /// All that a pipe gives.
    pub fn copy(&self, source: impl Read) -> Result<Stored, ReadError> {
        self.pour(source, u64::MAX, ReadError::Io)
    }

    fn expand(&self, source: impl Read, compressed: u64, format: &'static str) -> Result<Stored, ReadError> {
        self.pour(source, compressed, |error| ReadError::damaged(format, error))
    }

    fn pour(
        &self,
        mut source: impl Read,
        size: u64,
        blame: impl Fn(io::Error) -> ReadError,
    ) -> Result<Stored, ReadError> {
        let (mut out, mut buffer) = (self.spool.begin()?, Vec::new());
        while source.by_ref().take(STEP as u64).read_to_end(&mut buffer).map_err(&blame)? > 0 {
            self.options.interrupt.check()?;
            limits::check_expansion(size, out.len + buffer.len() as u64)?;
            out.push(&buffer)?;
            buffer.clear();
        }
        Ok(out.finish())
    }

    /// The one file in an archive, or nothing if the archive is a workbook.
    fn unzip(&self, bytes: &Stored) -> Result<Option<Stored>, ReadError> {
        let damaged = |error| ReadError::damaged("xlsx or zip", error);
        let mut archive = ZipArchive::new(bytes.reader(0, 1 << 16)).map_err(damaged)?;
        let stated = archive.decompressed_size().map_or(0, |size| size.try_into().unwrap_or(u64::MAX));
        limits::check_expansion(bytes.len, stated)?;
        if archive.index_for_name("[Content_Types].xml").is_some() {
            return Ok(None);
        }
        let is_data = |name: &str| !name.ends_with('/') && !name.starts_with("__MACOSX/");
        let has_data =
            |&index: &usize| archive.name_for_index(index).is_some_and(|name| name.is_ok_and(|it| is_data(&it)));
        let members: Vec<_> = (0..archive.len()).filter(has_data).collect();
        let [member] = members[..] else {
            let advice = "unpack it and name the table, or save it as xlsx or CSV";
            return Err(ReadError::Format { format: "a zip archive of several files", advice });
        };
        self.expand(archive.by_index(member).map_err(damaged)?, bytes.len, "zip").map(Some)
    }

    fn decode(&self, bytes: Stored, head: &[u8]) -> Result<Stored, ReadError> {
        let named = self.options.encoding.as_ref().map(|label| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| ReadError::Flag {
                flag: "--encoding",
                value: label.clone(),
                problem: "is not a known encoding: give one such as utf-8, utf-16le, latin1 or windows-1252".into(),
            })
        });
        let (encoding, mark) = Encoding::for_bom(head).unwrap_or((named.unwrap_or(Ok(UTF_8))?, 0));
        let bytes = bytes.skip(mark as u64);
        if encoding == UTF_8 && head.iter().filter(|&&byte| byte == 0).count() >= 4 {
            // Zeros are valid UTF-8, but no table begins with them.
            return Err(ReadError::Encoding { line: 1, encoding: encoding.name() });
        } else if encoding == UTF_8 {
            return Ok(bytes);
        }
        let (mut decoder, mut line) = (encoding.new_decoder_without_bom_handling(), 1);
        self.rewrite(&bytes, |part, is_last| {
            let room = decoder.max_utf8_buffer_length_without_replacement(part.len());
            let mut text = String::with_capacity(room.unwrap_or_default());
            let (result, _) = decoder.decode_to_string_without_replacement(&part, &mut text, is_last);
            line += crate::pieces::newlines(text.as_bytes());
            match result {
                DecoderResult::InputEmpty => Ok(text.into_bytes()),
                _ => Err(ReadError::Encoding { line, encoding: encoding.name() }),
            }
        })
    }

    /// Lines are found by their line feeds, which a file from an old Macintosh program lacks.
    fn with_line_feeds(&self, text: Stored) -> Result<Stored, ReadError> {
        let lacks_feeds = |head: Vec<u8>| !head.contains(&b'\n') && head.contains(&b'\r');
        if text.read(0, 1 << 12)?.contains(&b'\n') || !lacks_feeds(text.read(0, 4 * STEP)?) {
            return Ok(text);
        }
        self.rewrite(&text, |part, _| Ok(part.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect()))
    }

    /// `change` is given each part, and whether it is the last.
    fn rewrite(
        &self,
        bytes: &Stored,
        mut change: impl FnMut(Vec<u8>, bool) -> Result<Vec<u8>, ReadError>,
    ) -> Result<Stored, ReadError> {
        let mut out = self.spool.begin()?;
        for offset in (0..bytes.len).step_by(STEP) {
            self.options.interrupt.check()?;
            out.push(&change(bytes.read(offset, STEP)?, offset + STEP as u64 >= bytes.len)?)?;
        }
        Ok(out.finish())
    }
}
