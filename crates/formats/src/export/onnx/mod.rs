//! An ONNX graph in which every slot is a column of doubles. Only version 5 of the ML operators keeps trees in `f64`.

mod graph;
mod proto;
mod trees;

use lodgepole_model::Classes;
use prost::Message;

use self::graph::{Builder, ML};
use self::proto::{Attribute, BOOL, DOUBLE, FLOAT, INT64, Model, Node, OperatorSet, Port, STRING, Tensor};
use super::Exported;
use super::program::{Expr, Input, Operator, Program, Reading, Slot, Step};
use crate::features::distinct;

const OUTPUTS: [&str; 3] = ["prediction", "probabilities", "margins"];

pub(super) fn write(program: &Program) -> Exported<Vec<u8>> {
    let names = OUTPUTS.map(String::from).into_iter().chain(program.inputs.iter().map(|input| input.name.clone()));
    let names = distinct(names).split_off(OUTPUTS.len());
    let mut builder = Builder::new(&names);
    let mut slots = inputs(&mut builder, program, &names);
    for (_, step) in &program.steps {
        let values = match step {
            Step::Compute(expr) => vec![compute(&mut builder, expr, &slots)],
            Step::Trees { base, trees } => vec![trees::sum(&mut builder, *base, trees, &slots)],
            Step::Table { key, keys, numbers } => look_up(&mut builder, &slots[*key], keys, numbers),
        };
        slots.extend(values);
    }
    outputs(&mut builder, program, &slots)?;
    let opset_import =
        [("", 21), (ML, 5)].map(|(domain, version)| OperatorSet { domain: domain.into(), version }).into();
    let model = Model { ir_version: 10, producer_name: "lodgepole".into(), graph: builder.graph, opset_import };
    match model.encoded_len() <= i32::MAX as usize {
        true => Ok(model.encode_to_vec()),
        false => Err("it would take more than the 2 GB that a file may".into()),
    }
}

/// One matrix if the columns are numbers with no names, and otherwise a vector for each.
fn inputs(builder: &mut Builder, program: &Program, names: &[String]) -> Vec<String> {
    let is_unnamed = program.model.schema.inputs.iter().all(|input| input.name.is_none());
    if is_unnamed && program.inputs.iter().all(|input| matches!(input.reading, Reading::Number)) {
        builder.graph.input.push(Port::new("input", DOUBLE, Some(names.len())));
        let mut columns = vec![String::new(); names.len()];
        let needed = program.steps.iter().flat_map(|(_, step)| step.needs()).chain([0]);
        for slot in needed.filter(|&slot| slot < names.len()) {
            if columns[slot].is_empty() {
                let position = builder.constant(Tensor::integers([slot as i64]));
                columns[slot] = builder.node("Gather", &["input", &position], vec![Attribute::of_integer("axis", 1)]);
            }
        }
        return columns;
    }
    let column = |(Input { reading, .. }, name): (&Input, &String)| {
        let is_text = matches!(reading, Reading::Level(_));
        builder.graph.input.push(Port::new(name, if is_text { STRING } else { DOUBLE }, None));
        let Reading::Level(levels) = reading else { return builder.reshape("Unsqueeze", name) };
        let mut levels: Vec<_> = levels.iter().map(|(text, position)| (text.clone(), f64::from(*position))).collect();
        levels.resize(levels.len().max(1), (String::new(), f64::NAN));
        let (keys, positions): (_, Vec<_>) = levels.into_iter().unzip();
        let cells =
            builder.encode(name, Tensor::strings(keys), Tensor::doubles(positions), Tensor::doubles([f64::NAN]));
        builder.reshape("Unsqueeze", &cells)
    };
    program.inputs.iter().zip(names).map(column).collect()
}

fn compute(builder: &mut Builder, expr: &Expr, slots: &[String]) -> String {
    let operands: Vec<_> = expr.operands().iter().map(|operand| compute(builder, operand, slots)).collect();
    let operator = match expr {
        Expr::Slot(slot) => return slots[*slot].clone(),
        Expr::Number(number) => return builder.number(*number),
        Expr::Or(_, number) => return builder.or(&operands[0], *number),
        Expr::IfGreater(_) => {
            let is_greater = builder.apply("Greater", &operands[..2]);
            return builder.apply("Where", &[&is_greater, &operands[2], &operands[3]]);
        }
        Expr::Binary(Operator::Add, _) => "Add",
        Expr::Binary(Operator::Sub, _) => "Sub",
        Expr::Binary(Operator::Mul, _) => "Mul",
        Expr::Binary(Operator::Div, _) => "Div",
        Expr::Floor(_) => "Floor",
        Expr::Exp(_) => "Exp",
    };
    builder.apply(operator, &operands)
}

fn look_up(builder: &mut Builder, key: &str, keys: &[u64], numbers: &[Vec<f32>]) -> Vec<String> {
    let positions = builder.find(key, &keys.iter().map(|&key| key as f64).collect::<Vec<_>>());
    let column = |numbers: &Vec<f32>| {
        let found = builder.gather(Tensor::new(FLOAT, numbers.iter().map(|number| number.to_le_bytes())), &positions);
        builder.cast(&found, DOUBLE)
    };
    numbers.iter().map(column).collect()
}

/// The outputs have the shapes of the estimators' `predict`, `predict_proba` and margins.
fn outputs(builder: &mut Builder, program: &Program, slots: &[String]) -> Exported<()> {
    let named = |chosen: &[Slot]| chosen.iter().map(|&slot| slots[slot].clone()).collect::<Vec<_>>();
    let (mut labels, mut elements) = (Vec::new(), Vec::new());
    for (slot, classes) in program.labels.iter().zip(program.model.targets.iter().flat_map(|target| &target.classes)) {
        let classes = match classes {
            Classes::Boolean => Tensor::new(BOOL, [[0], [1]]),
            Classes::Integer(labels) => Tensor::integers(labels.iter().copied()),
            Classes::Text(labels) => Tensor::strings(labels.clone()),
        };
        elements.push(classes.data_type);
        let position = builder.cast(&slots[*slot], INT64);
        labels.push(builder.gather(classes, &position));
    }
    let [prediction, probabilities, margins] = OUTPUTS;
    match &elements[..] {
        [] => output(builder, prediction, DOUBLE, &named(&program.predictions)),
        [first, rest @ ..] if rest.iter().all(|element| element == first) => {
            output(builder, prediction, *first, &labels);
            output(builder, probabilities, DOUBLE, &named(&program.predictions));
        }
        _ => return Err("its targets' labels have different types, and a tensor has one: give them the same".into()),
    }
    output(builder, margins, DOUBLE, &named(&program.margins));
    Ok(())
}

fn output(builder: &mut Builder, name: &str, element: i32, columns: &[String]) {
    let value = if let [only] = columns { builder.reshape("Squeeze", only) } else { builder.concat(columns) };
    builder.graph.node.push(Node {
        input: vec![value],
        output: name.into(),
        op_type: "Identity".into(),
        ..Node::default()
    });
    builder.graph.output.push(Port::new(name, element, Some(columns.len()).filter(|&width| width > 1)));
}
