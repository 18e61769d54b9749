//! One C99 file. The trees are data for a short walk, since nested branches would take minutes to compile.

use lodgepole_model::{Classes, Condition, Missing, Tree};

use super::program::{Program, Reading, Slot, Spelling, Step};
use super::{Exported, fill, join, wrapped};

const SPELLING: Spelling = Spelling {
    number,
    slot: "v[{0}]",
    floor: "floor({0})",
    exp: "exp({0})",
    or: "(isnan({0}) ? {1} : {0})",
    if_greater: "({0} > {1} ? {2} : {3})",
};

/// A row with more slots than this is kept on the heap, as a thread's stack may be small.
const MOST_ON_THE_STACK: usize = 8192;

pub(super) fn write(program: &Program) -> Exported<String> {
    let mut data = Data::default();
    let steps = join(program.steps.iter().map(|(slot, step)| data.statement(*slot, step)), "\n    ");
    let (mut levels, mut level_starts) = (Vec::new(), vec![0]);
    for input in &program.inputs {
        if let Reading::Level(spellings) = &input.reading {
            for (text, position) in spellings {
                levels.push(format!("{{{}, {position}}}", string(text)?));
            }
        }
        level_starts.push(levels.len());
    }
    let names = program.inputs.iter().map(|input| string(&input.name)).collect::<Exported<Vec<_>>>()?;
    let classes = program.model.targets.iter().filter_map(|target| target.classes.as_ref()).flat_map(Classes::names);
    let classes = classes.map(|class| string(&class)).collect::<Exported<Vec<_>>>()?;
    // C has no empty arrays, so each ends with an entry that is never read.
    let array = |items: Vec<String>, end: &str| wrapped(items.into_iter().chain([end.to_owned()]));
    let slots = |slots: &[Slot]| array(slots.iter().map(Slot::to_string).collect(), "-1");
    let parts = [
        ("COLUMNS", program.inputs.len().to_string()),
        ("MARGINS", program.margins.len().to_string()),
        ("OUTPUTS", program.predictions.len().to_string()),
        ("SLOTS", program.slots().to_string()),
        ("ON_THE_STACK", u8::from(program.slots() <= MOST_ON_THE_STACK).to_string()),
        ("NAMES", array(names, "NULL")),
        ("CLASSES", array(classes, "NULL")),
        ("LEVELS", array(levels, "{NULL, 0}")),
        ("LEVEL_STARTS", wrapped(level_starts.iter().map(usize::to_string))),
        ("NODES", array(data.nodes, "{0, 0, 0, 0, 0}")),
        ("ROOTS", array(data.roots, "0")),
        ("KEYS", array(data.keys, "0")),
        ("NUMBERS", array(data.numbers, "0")),
        ("MARGIN_SLOTS", slots(&program.margins)),
        ("OUTPUT_SLOTS", slots(&program.predictions)),
        ("STEPS", steps),
    ];
    Ok(fill(include_str!("model.c.in"), &parts))
}

/// The entries of the arrays that the steps read.
#[derive(Default)]
struct Data {
    nodes: Vec<String>,
    roots: Vec<String>,
    /// The members of sets, and the keys of tables.
    keys: Vec<String>,
    numbers: Vec<String>,
}

impl Data {
    fn statement(&mut self, slot: Slot, step: &Step) -> String {
        match step {
            Step::Compute(expr) => format!("v[{slot}] = {};", expr.spell(&SPELLING)),
            Step::Trees { base, trees } => {
                let first = self.roots.len();
                trees.iter().for_each(|tree| self.add_tree(tree));
                format!("v[{slot}] = add_leaves(v, {first}, {}, {});", trees.len(), number(*base))
            }
            Step::Table { key, keys, numbers } => {
                let starts = [self.keys.len(), self.numbers.len()];
                self.keys.extend(keys.iter().map(u64::to_string));
                self.numbers.extend(numbers.iter().flatten().map(|number| format!("{number:?}f")));
                let (count, width) = (keys.len(), numbers.len());
                format!("look_up(v + {slot}, {width}, {}, {count}, find(v[{key}], {}, {count}));", starts[1], starts[0])
            }
        }
    }

    fn add_tree(&mut self, tree: &Tree) {
        let root = self.nodes.len();
        self.roots.push(root.to_string());
        for node in &tree.nodes {
            let Some(split) = &node.split else {
                self.nodes.push(format!("{{{}, 0, 0, 0, 0}}", number(node.value)));
                continue;
            };
            let (value, members) = match &split.condition {
                Condition::AtMost(threshold) => (number(*threshold), -1),
                Condition::OneOf(set) => {
                    self.keys.extend(set.iter().map(u32::to_string));
                    ((self.keys.len() - set.len()).to_string(), set.len() as i64)
                }
            };
            let missing = match split.missing {
                Missing::Right => 0,
                Missing::Left => 1,
                Missing::RightWithZero => 2,
                Missing::LeftWithZero => 3,
            };
            let (slot, left) = (split.feature.0, root + split.left as usize);
            self.nodes.push(format!("{{{value}, {left}, {slot}, {members}, {missing}}}"));
        }
    }
}

fn number(number: f64) -> String {
    format!("{number:?}").replace("inf", "INFINITY").replace("NaN", "NAN")
}

/// A literal in which all but the plainest bytes are octal escapes, which also rules out trigraphs.
fn string(text: &str) -> Exported<String> {
    if text.contains('\0') {
        return Err(format!("{text:?} has a NUL character, which would end a C string"));
    }
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b" _-.:+".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    Ok(format!("\"{}\"", join(text.bytes().map(escape), "")))
}
