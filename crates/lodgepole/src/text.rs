//! Text for people: safe to show on a terminal, and lined up.

use console::{Alignment, Style, measure_text_width, pad_str};

/// Whether a terminal would obey this character, or reorder the line for it, instead of showing it.
pub fn is_control(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text from a file or a user, with its control characters spelt out.
pub fn printable(text: &str) -> String {
    text.chars().fold(String::new(), |mut shown, letter| {
        if is_control(letter) {
            shown.extend(letter.escape_default())
        } else {
            shown.push(letter)
        }
        shown
    })
}

/// A count with its noun, as in `1 row` and `2,000 rows`.
pub fn count(number: usize, noun: &str) -> String {
    let number_text = grouped(number as u64);
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number_text} {stem}ies"),
        (_, None) => format!("{number_text} {noun}s"),
    }
}

/// A whole number with commas between its thousands.
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// A metric's value, to at least four significant digits.
pub fn figure(value: f64) -> String {
    match value.abs() {
        0.0 | 0.1..1e3 => format!("{value:.4}"),
        0.01..0.1 => format!("{value:.5}"),
        0.001..0.01 => format!("{value:.6}"),
        1e3..1e9 => format!("{value:.1}"),
        _ => format!("{value:.3e}"),
    }
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 8;
    match names.split_at_checked(SHOWN) {
        Some((first, rest)) if rest.len() > 1 => {
            format!("{} and {} more", first.join(", "), grouped(rest.len() as u64))
        }
        _ => names.join(", "),
    }
}

/// Breaks a list after its commas, into lines that fit `width` where its items do.
pub fn wrap(list: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in list.split_inclusive(", ") {
        match lines.last_mut() {
            Some(line) if measure_text_width(line) + measure_text_width(item) <= width => line.push_str(item),
            _ => lines.push(item.into()),
        }
    }
    lines
}

/// A title for a part of standard output.
pub fn heading(title: &str) -> String {
    format!("{}\n", Style::new().bold().apply_to(printable(title)))
}

/// Indented lines of cells, in columns. Those for which `is_right` holds are aligned to the right.
pub fn grid(rows: impl IntoIterator<Item = Vec<String>>, is_right: impl Fn(usize) -> bool) -> String {
    let rows: Vec<Vec<_>> = rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = measure_text_width(cell).max(*width));
    }
    let line = |row: &Vec<String>| {
        let alignment = |at| if is_right(at) { Alignment::Right } else { Alignment::Left };
        let cells: Vec<_> =
            row.iter().enumerate().map(|(at, cell)| pad_str(cell, widths[at], alignment(at), None)).collect();
        format!("  {}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// A number of bytes, as in `1.5 MB`.
pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}

/// A titled grid whose first column holds names, and whose others hold numbers.
pub fn table<const N: usize>(title: &str, titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    heading(title) + &grid([titles.map(String::from)].into_iter().chain(rows).map(Vec::from), |column| column > 0)
}

/// Metrics and their values, under a title.
pub fn metrics<'a>(title: &str, values: impl IntoIterator<Item = (&'a str, f64)>) -> String {
    heading(title) + &grid(values.into_iter().map(|(name, value)| vec![name.into(), figure(value)]), |_| false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_four_digits_at_any_scale() {
        let shown = [0.0, 0.41236, -0.012346, 12345.67, 1.5e-7, f64::NAN].map(figure);
        assert_eq!(shown, ["0.0000", "0.4124", "-0.01235", "12345.7", "1.500e-7", "NaN"]);
    }

    #[test]
    fn lists_wrap_between_items() {
        assert_eq!(
            wrap("age, home town, a name too long to fit, x", 16),
            ["age, home town, ", "a name too long to fit, ", "x"]
        );
    }

    #[test]
    fn columns_line_up_by_the_width_that_is_shown() {
        let rows = [["年齢", "1"], ["a\n", "200"]].map(|row| row.map(String::from).to_vec());
        assert_eq!(grid(rows, |at| at == 1), "  年齢    1\n  a\\n   200\n");
    }
}
