use std::sync::Arc;

use lodgepole_model::*;

use crate::sample::{self, NAN, cells, input};

fn parts(zone: Option<&str>, seconds: f64) -> [Option<f64>; 4] {
    let schema = Schema { origin: None, inputs: vec![input("t", InputKind::Instant { zone: zone.map(String::from) })] };
    [DatePart::Month, DatePart::Day, DatePart::Weekday, DatePart::Hour]
        .map(|part| cells(&Derived::Date(FeatureId(0), part).values(&[Arc::new(vec![seconds])], &schema)[0])[0])
}

#[test]
fn date_parts_are_read_in_the_columns_zone() {
    // Sunday 31 March 2024 at 01:30 UTC, half an hour after the clocks in Paris went forward.
    let instant = 1_711_848_600.0;
    assert_eq!(parts(None, instant), [3.0, 31.0, 6.0, 1.5].map(Some));
    assert_eq!(parts(Some("Europe/Paris"), instant), [3.0, 31.0, 6.0, 3.5].map(Some));
    assert_eq!(parts(Some("Europe/Paris"), instant - 3600.0), [3.0, 31.0, 6.0, 1.5].map(Some));
    assert_eq!(parts(Some("-05:30"), instant), [3.0, 30.0, 5.0, 20.0].map(Some));
    assert_eq!(parts(None, -0.5), [12.0, 31.0, 2.0, 86399.5 / 3600.0].map(Some));
    [NAN, f64::INFINITY, -1e18].iter().for_each(|&seconds| assert_eq!(parts(None, seconds), [None; 4]));
}

#[test]
fn zones_are_names_or_offsets() {
    assert!(["UTC", "America/New_York", "+01:00", "-0800"].iter().all(|zone| check_zone(zone).is_ok()));
    assert!(["", "Mars/Olympus", "+99:00", "Etc/Unknown"].iter().all(|zone| check_zone(zone).is_err()));
}

#[test]
fn importance_is_credited_to_input_columns() {
    assert_eq!(sample::model().importance(), [8.0, 5.0, 1.0, 2.0].map(|gain| gain / 16.0));
}

#[test]
fn names_and_parameters_print_plainly() {
    let mut model = sample::model();
    model.schema.inputs[1].name = None;
    assert_eq!(model.feature_names(), ["age", "x1", "plan", "joined"]);
    assert_eq!(model.parameters[0].1.to_string(), "{age: [-1, 1.0, auto, none]}");
}
