use std::sync::Arc;

use lodgepole_model::*;

use crate::sample::{NAN, category, cells, input, strings};

fn bind(kind: InputKind, column: Column) -> Result<Vec<Option<f64>>, String> {
    let schema = Schema { origin: None, inputs: vec![input("c", kind)] };
    let bound = |column: Column| {
        let bound = schema.bind(&Table::new(vec![column.named("c")]).unwrap());
        bound.map(|bound| cells(&bound[0])).map_err(|error| error.to_string())
    };
    let whole = bound(column.clone())?;
    // Short and long columns take different paths, which must agree.
    let rows = column.rows();
    assert_eq!(bound(column.take((0..rows * 9).map(|row| row % rows).collect()))?, whole.repeat(9));
    (0..rows).for_each(|row| assert_eq!(bound(column.take([row].into())).unwrap(), [whole[row]]));
    Ok(whole)
}

fn text(cells: &[&'static str]) -> Column<'static> {
    Column::text(cells.iter().copied().map(Some))
}

#[test]
fn columns_match_by_name_or_else_by_position() {
    let schema = Schema { origin: None, inputs: vec![input("a", InputKind::Number), input("b", InputKind::Number)] };
    let [a, b, c] = [("a", 1.0), ("b", 2.0), ("c", 3.0)].map(|(name, cell)| Column::numbers([cell]).named(name));
    let bind = |columns| schema.bind(&Table::new(columns).unwrap()).map_err(|error| error.to_string());
    let bound = bind(vec![b.clone(), c.clone(), a.clone()]).unwrap();
    assert!(Arc::ptr_eq(&bound[0], &a.values) && Arc::ptr_eq(&bound[1], &b.values));
    assert!(bind(vec![a, c]).err().unwrap().contains("no column named \"b\""));
    assert_eq!(cells(&bind(vec![Column::numbers([5.0]), Column::numbers([6.0])]).unwrap()[1]), [Some(6.0)]);
    assert!(bind(vec![Column::numbers([5.0])]).err().unwrap().contains("has 1 columns but the model takes 2"));
}

#[test]
fn levels_match_by_value_and_never_by_neighbour() {
    let column =
        Column::new(Kind::Text(strings(&["c", "unused", "b", "a", "c"]).into()), vec![4.0, 2.0, NAN, 3.0, 0.0]);
    assert_eq!(bind(category(&["a", "c"]), column).unwrap(), [Some(1.0), None, None, Some(0.0), Some(1.0)]);
    let numbers = Column::numbers([-0.0, 10.0, 2.5, 3.0, NAN, 4.0]);
    let expected = [Some(0.0), Some(1.0), Some(2.0), None, None, Some(3.0)];
    assert_eq!(bind(category(&["0", "10", "2.5", "4.0", "x"]), numbers).unwrap(), expected);
}

#[test]
fn another_spelling_counts_only_when_it_is_unambiguous() {
    assert_eq!(bind(category(&["1", "3"]), text(&["3.0", "True", "2"])).unwrap(), [Some(1.0), Some(0.0), None]);
    assert_eq!(bind(category(&["3", "3.0"]), text(&["3.0", "3.00"])).unwrap(), [Some(1.0), None]);
    assert_eq!(bind(category(&["7", "A1"]), text(&["007"])).unwrap(), [None]);
    let flags = Column::new(Kind::Boolean, vec![1.0, 0.0]);
    assert_eq!(bind(category(&["False", "true"]), flags).unwrap(), [Some(1.0), Some(0.0)]);
    assert_eq!(bind(category(&["03", "3"]), Column::numbers([3.0])).unwrap(), [Some(1.0)]);
    assert!(bind(category(&["003", "03"]), Column::numbers([1.0, 3.0])).unwrap_err().contains("3 in row 1"));
}

#[test]
fn large_integers_stay_apart() {
    struct Large;
    impl Values for Large {
        fn rows(&self) -> usize {
            3
        }
        fn read(&self, start: usize, out: &mut [f64]) {
            out.iter_mut().zip(start..).for_each(|(cell, row)| *cell = self.integer(row).unwrap() as f64);
        }
        fn integer(&self, row: usize) -> Option<i128> {
            Some((1 << 53) + row as i128)
        }
    }
    let levels = category(&["9007199254740992", "9007199254740993"]);
    assert_eq!(bind(levels, Column::new(Kind::Code, Large)).unwrap(), [Some(0.0), Some(1.0), None]);
    assert_eq!([-0.0, 3.0, 0.1, 1e18].map(|value| level_text(value, None)), ["0", "3", "0.1", "1000000000000000000"]);
}

#[test]
fn text_is_parsed_where_it_is_used() {
    let column = Column::new(Kind::Text(strings(&["unused", "1.5", "TRUE", ""]).into()), vec![1.0, 2.0, 3.0]);
    assert_eq!(bind(InputKind::Number, column).unwrap(), [Some(1.5), Some(1.0), None]);
    assert!(bind(InputKind::Number, text(&["1", "n/a"])).unwrap_err().contains("\"c\" has \"n/a\" in row 1"));
    let dates = text(&["1970-01-02", "1970-01-01 00:01:00.5", "1970-01-01T00:00:00+01:00"]);
    assert_eq!(bind(InputKind::Instant { zone: None }, dates).unwrap(), [86400.0, 60.5, -3600.0].map(Some));
    assert!(bind(InputKind::Instant { zone: None }, text(&["01/02/2024"])).unwrap_err().contains("ISO 8601"));
}

#[test]
fn dates_and_numbers_do_not_mix_unless_all_are_missing() {
    let inputs = [InputKind::Number, category(&["1"]), InputKind::Instant { zone: None }];
    let dates = Kind::Instant { zone: None };
    for (input, kind) in inputs.into_iter().zip([dates.clone(), dates, Kind::Number]) {
        assert!(bind(input.clone(), Column::new(kind.clone(), vec![NAN, 1.0])).unwrap_err().contains("\"c\" holds"));
        assert_eq!(bind(input.clone(), Column::new(kind, vec![NAN])).unwrap(), [None]);
        assert_eq!(bind(input, Column::text([None])).unwrap(), [None]);
    }
}

#[test]
fn a_few_words_are_found_among_many_levels() {
    let levels: Vec<String> = (0..5000).map(|level| format!("w{:05}", 2 * level)).collect();
    let schema = Schema { origin: None, inputs: vec![Input { name: None, kind: InputKind::Category { levels } }] };
    for step in [13, 997, 4999, 9998, 20_000] {
        let numbers: Vec<usize> = (0..10_050).step_by(step).rev().collect();
        let words: Vec<String> = numbers.iter().map(|number| format!("w{number:05}")).collect();
        let table = Table::new(vec![Column::text(words.iter().map(|word| Some(word.as_str())))]).unwrap();
        let mut found = vec![0.0; words.len()];
        schema.bind(&table).unwrap()[0].read(0, &mut found);
        for (number, found) in numbers.into_iter().zip(found) {
            assert_eq!(
                (!found.is_nan()).then_some(found),
                (number % 2 == 0 && number < 10_000).then_some(number as f64 / 2.0)
            );
        }
    }
}
