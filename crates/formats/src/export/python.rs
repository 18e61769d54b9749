//! One Python file. Its data is JSON in a string, which loads many times faster than literals compile.

use lodgepole_model::{Classes, Condition, Node};

use super::program::{Program, Reading, Slot, Spelling, Step};
use super::{Exported, fill, join, wrapped};

const SPELLING: Spelling = Spelling {
    number: |number| format!("{number:?}"),
    slot: "v[{0}]",
    floor: "_floor({0})",
    exp: "_exp({0})",
    or: "({1} if math.isnan({0}) else {0})",
    if_greater: "({2} if {0} > {1} else {3})",
};

pub(super) fn write(program: &Program) -> Exported<String> {
    let (mut steps, mut forests, mut tables) = (Vec::new(), Vec::new(), Vec::new());
    for (slot, step) in &program.steps {
        steps.push(match step {
            Step::Compute(expr) => format!("v[{slot}] = {}", expr.spell(&SPELLING)),
            Step::Trees { base, trees } => {
                forests.push(list(trees.iter().map(|tree| list(tree.nodes.iter().map(node)))));
                format!("v[{slot}] = _add_leaves(v, _FORESTS[{}], {base:?})", forests.len() - 1)
            }
            Step::Table { key, keys, numbers } => {
                let columns = numbers.iter().map(|column| list(column.iter().map(|&cell| number(cell.into()))));
                tables.push(list(std::iter::once(list(keys.iter().map(u64::to_string))).chain(columns)));
                format!("v[{slot}:{}] = _look_up(v[{key}], *_TABLES[{}])", slot + numbers.len(), tables.len() - 1)
            }
        });
    }
    let readings = program.inputs.iter().map(|input| match &input.reading {
        Reading::Number => string("number"),
        Reading::Instant => string("date"),
        Reading::Level(levels) => {
            format!("{{{}}}", wrapped(levels.iter().map(|(text, position)| format!("{}: {position}", string(text)))))
        }
    });
    let classes = program.model.targets.iter().filter_map(|target| target.classes.as_ref()).map(|classes| {
        let is_text = matches!(classes, Classes::Text(_));
        list(classes.names().into_iter().map(|name| if is_text { string(&name) } else { name }))
    });
    let slots = |slots: &[Slot]| list(slots.iter().map(Slot::to_string));
    let parts = [
        ("SLOTS", (program.slots() - program.inputs.len()).to_string()),
        ("STEPS", join(steps, "\n    ")),
        ("MARGINS", slots(&program.margins)),
        ("PREDICTIONS", slots(&program.predictions)),
        ("LABELS", slots(&program.labels)),
        ("COLUMNS", list(program.inputs.iter().map(|input| string(&input.name)))),
        ("CLASSES", list(classes)),
        ("MISSING", list(super::missing_words().map(|word| string(&word)))),
        ("READINGS", list(readings)),
        ("TABLES", list(tables)),
        ("FORESTS", list(forests)),
    ];
    Ok(fill(include_str!("model.py.in"), &parts))
}

fn node(node: &Node) -> String {
    let Some(split) = &node.split else { return number(node.value) };
    let test = match &split.condition {
        Condition::AtMost(threshold) => number(*threshold),
        Condition::OneOf(set) => list(set.iter().map(u32::to_string)),
    };
    let zero_is_missing = u8::from(split.missing.takes_zero());
    format!("[{}, {test}, {}, {}, {zero_is_missing}]", split.feature.0, split.left, u8::from(split.goes_left(f64::NAN)))
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", wrapped(items))
}

/// Python's JSON has words for the numbers that are not finite.
fn number(number: f64) -> String {
    format!("{number:?}").replace("inf", "Infinity")
}

/// A JSON string with no quote, line end or other special character in it, so it cannot end the literal that holds it.
fn string(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_alphanumeric() || b" _-.:+".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    format!("\"{}\"", join(text.encode_utf16().map(escape), ""))
}
