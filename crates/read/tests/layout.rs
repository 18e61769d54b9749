//! Ordinary files read like clean ones, and broken ones are refused at the right line.

mod common;

use common::*;
use lodgepole_read::{ReadError, ReadOptions, matches};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const CLEAN: &str = "a=1.5 2 3 | b='x, y' 'z' 'w' | c=7 _ 9";

#[test]
fn ordinary_files_read_like_the_clean_one() {
    let body = "1.5,\"x, y\",7\n2,z,\n3,w,9\n";
    let heads = ["", "\u{feff}", "Sales\n", "Sales, north\n\n", "Sales,,\n,,\n", "# a, b, c\n# note\n", "sep=,\n"];
    for head in heads.map(String::from).into_iter().chain(["# note\n".repeat(500)]) {
        reads(format!("{head}a,b,c\n{body}"), &ReadOptions::default(), CLEAN);
    }
    for file in [
        "a;b;c\r\n1,5;x, y;7\r\n2;z;\r\n3;w;9",
        "a\tb\tc\r1.5\tx, y\t7\r2\tz\tNA\r3\tw\t9\r",
        "a|b|c\n1.5|x, y|7\n\n2|z|?\n||\n3|w|9\n\n",
        "  a    b   c\n1.5 \"x, y\" 7 \n  2  z  NA\n3 w 9\n",
        " a , b , c\n1.5, \"x, y\" , 7\n2, z, \n3, w, 9\n",
        "a,b,c,,\n1.5,\"x, y\",7,,\n2,z,,,\n3,w,9,,\n",
        "a,b,c\n1.5,\"x, y\",7,\n2,z,,\n3,w,9,\n",
        ",a,b,c\n0,1.5,\"x, y\",7\n1,2,z,\n2,3,w,9\n",
        "# a,b,c\n1.5,\"x, y\",7\n2,z,\n# note\n3,w,9\n",
    ] {
        reads(file, &ReadOptions::default(), CLEAN);
    }
    let utf16: Vec<_> = format!("\u{feff}a,b,c\n{body}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    reads(utf16, &ReadOptions::default(), CLEAN);
}

#[test]
fn the_header_is_found_or_asked_about() {
    let plain = ReadOptions::default();
    reads("5,a,\n6,b,\n", &plain, "x0=5 6 | x1='a' 'b'");
    reads("a,u\nb,u\na,v\n", &plain, "x0='a' 'b' 'a' | x1='u' 'u' 'v'");
    reads("city\nNew York\nLos Angeles\n", &plain, "city='New York' 'Los Angeles'");
    reads("0,1,2\n0.5,1.5,4\n", &plain, "0=0.5 | 1=1.5 | 2=4");
    reads(",0\n0,7\n1,8\n", &plain, "0=7 8");
    reads("land,2020,2021,2022\nfr,5,6,7\n", &plain, "land='fr' | 2020=5 | 2021=6 | 2022=7");
    reads("#,a\n1,5\n2,6\n", &plain, "#=1 2 | a=5 6");
    reads("a,b\n#f00,1\n#0f0,2\n", &plain, "a='#f00' '#0f0' | b=1 2");
    for unsure in ["0,1,2\n3,4,5\n", "oops,5,7\n1,2,3\n4,5,6\n"] {
        refuses(unsure, &plain, &["line 1", "--no-header"]);
    }
    reads("0,1,2\n3,4,5\n", &with(|options| options.header = Some(true)), "0=3 | 1=4 | 2=5");
    reads("a,b\nc,d\n", &with(|options| options.header = Some(false)), "x0='a' 'c' | x1='b' 'd'");
}

#[test]
fn broken_files_are_refused_at_the_line() {
    for (file, parts) in [
        (&b"a,b\r\n1,\"x\r\ny\"\r\n\r\n2,z,3\r\n4,w\r\n"[..], &["line 5", "3 cells"][..]),
        (b"a,b,c\n1,2\n3,4\n5,6\n", &["line 2", "2 cells"]),
        (b"a,b\n1,2,3\n4,5,6\n", &["line 2", "3 cells"]),
        (b"price\n1,5\n2,5\n", &["line 2", "--delimiter"]),
        (b"a,b\n1,x\n2,\"y\n3,z\n", &["line 3", "never closed"]),
        (b"a,b\n1,\"x\n2,y\n3,\"z\n4,w\n", &["line 2", "quote"]),
        (b"a,b\n1,x\na,b\n2,y\n", &["line 3", "repeats the header"]),
        (b"a,b;c\nd,e;f\n", &["line 1", "--delimiter"]),
        (b"Report,,\n1,2,3\n4,5,6\n", &["line 1", "title"]),
        (b"p,q,\nr,s,1\nt,u,2\n", &["line 1", "--no-header"]),
        (b"a,a\n1,2\n", &["two columns", "\"a\""]),
        (b"a,b\n1,caf\xe9\n", &["line 2", "--encoding"]),
        (b"a\0,\0b\0", &["line 1", "--encoding"]),
        (b"\n\n", &["no table"]),
        (b"\x1f\x8b\x08", &["gzip", "damaged"]),
        (b"PK\x03\x04", &["xlsx", "damaged"]),
    ] {
        refuses(file, &ReadOptions::default(), parts);
    }
}

#[test]
fn flags_are_obeyed_and_checked() {
    reads(b"a,b\n1,caf\xe9\n", &with(|options| options.encoding = Some("latin1".into())), "a=1 | b='café'");
    refuses("a\n1\n", &with(|options| options.encoding = Some("morse".into())), &["--encoding", "morse"]);
    refuses("a\n1\n", &with(|options| options.decimal = Some(';')), &["--decimal"]);
    reads("a:b\n1:2\n", &with(|options| options.delimiter = Some(b':')), "a=1 | b=2");
    let file = "a,id_1,id_2\n1,1,01/02/2024\n2,2,\n3,oops,\n";
    reads(file, &with(|options| options.skip = vec!["id_*".into()]), "a=1 2 3");
    refuses(file, &with(|options| options.skip = vec!["b?".into()]), &["--exclude", "b?"]);
    assert!(matches("*a?c*", "xxabxaéc") && matches("*", "") && !matches("a*b", "abc") && !matches("?", ""));
    let stopped = with(|options| options.interrupt.raise());
    assert!(matches!(read_bytes(file, &stopped), Err(ReadError::Interrupted(_))));
}

#[test]
fn quoted_newlines_survive_being_split_among_threads() {
    let cell = "7,x\n".repeat(500) + "end";
    let file: String = (0..2000).map(|row| format!("{row},\"{cell}\"\n")).collect();
    for threads in [1, 3] {
        let options = with(|options| (options.threads, options.delimiter) = (Some(threads), Some(b',')));
        let table = read_bytes(format!("a,b\n{file}"), &options).unwrap();
        assert_eq!(table.columns()[0].to_vec(), (0..2000).map(f64::from).collect::<Vec<_>>());
        assert_eq!(table.columns()[1].kind, lodgepole_model::Kind::Text([cell.clone()].into()));
        refuses(format!("a,b\n{file}oops,z\n"), &options, &["line 1002002,", "oops"]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_a_table_or_a_message(text in "([-,;|\t \"\r\n#.:/é0-2aT]|\n|,|2024-01-31|NA|sep=){0,40}") {
        match read_bytes(&text, &with(|options| options.threads = Some(1))) {
            Ok(table) => prop_assert!(table.rows() <= text.split(['\r', '\n']).count()),
            Err(error) => prop_assert!(matches!(error, ReadError::File { .. }), "{error}"),
        }
    }
}
