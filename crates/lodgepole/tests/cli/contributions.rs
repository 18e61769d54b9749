use crate::sandbox::{Sandbox, column, table};

fn sums(rows: &[Vec<String>], columns: std::ops::Range<usize>) -> Vec<f64> {
    rows.iter().map(|row| row[columns.clone()].iter().map(|cell| cell.parse::<f64>().unwrap()).sum()).collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12));
}

#[test]
fn contributions_add_up_to_the_margin_with_its_offset() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --offset z --n-estimators 5");
    let (header, rows) = sandbox.csv("predict m.lpm n.csv --contributions");
    assert_eq!(header, "contribution_x,contribution_part,base");
    assert_close(&sums(&rows, 0..3), &column(&sandbox.csv("predict m.lpm n.csv --margins").1, 0));

    sandbox.write("lacking.csv", "x,z\n1,2\n");
    sandbox.fails("predict m.lpm lacking.csv --contributions", 1, &["lacking.csv", "\"part\""]);
    sandbox.fails("predict m.lpm n.csv --contributions --margins", 2, &["--contributions", "--margins"]);
}

#[test]
fn each_class_has_its_columns_and_no_name_is_a_formula() {
    let sandbox = Sandbox::new();
    sandbox.write("c.csv", table("\"=x,1\",y", |row| format!("{},{}", row % 3, ["=a", "b", "c"][row % 3])));
    sandbox.train("c.csv --target y --n-estimators 3");
    let (header, rows) = sandbox.csv("predict m.lpm c.csv --contributions");
    assert!(header.starts_with("\"contribution_=a_=x,1\",base_=a,\"contribution_b_"), "{header}");
    assert_close(&sums(&rows, 4..6), &column(&sandbox.csv("predict m.lpm c.csv --margins").1, 2));
}
