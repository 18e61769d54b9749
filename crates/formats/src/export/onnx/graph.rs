//! Adding nodes to a graph. Each method returns the name of the tensor that it makes.

use super::proto::{Attribute, Graph, Node, Tensor};

/// The operators for trees and tables are in a set of their own.
pub(super) const ML: &str = "ai.onnx.ml";

pub(super) struct Builder {
    pub graph: Graph,
    /// What the name of every inner tensor starts with, and that of no input does.
    prefix: String,
}

impl Builder {
    pub fn new(inputs: &[String]) -> Self {
        let mut prefix = "t".to_owned();
        while inputs.iter().any(|name| name.starts_with(&prefix)) {
            prefix.push('_');
        }
        Self { graph: Graph { name: "lodgepole".into(), ..Graph::default() }, prefix }
    }

    fn next_name(&self) -> String {
        format!("{}{}", self.prefix, self.graph.node.len() + self.graph.initializer.len())
    }

    pub fn constant(&mut self, mut tensor: Tensor) -> String {
        let name = self.next_name();
        tensor.name = name.clone();
        self.graph.initializer.push(tensor);
        name
    }

    pub fn number(&mut self, number: f64) -> String {
        self.constant(Tensor::doubles([number]).shaped(&[]))
    }

    pub fn node(&mut self, operator: &str, inputs: &[impl AsRef<str>], attribute: Vec<Attribute>) -> String {
        let (input, output) = (inputs.iter().map(|name| name.as_ref().to_owned()).collect(), self.next_name());
        let domain = if matches!(operator, "LabelEncoder" | "TreeEnsemble") { ML } else { "" }.to_owned();
        self.graph.node.push(Node { input, output: output.clone(), op_type: operator.into(), attribute, domain });
        output
    }

    pub fn apply(&mut self, operator: &str, inputs: &[impl AsRef<str>]) -> String {
        self.node(operator, inputs, Vec::new())
    }

    pub fn cast(&mut self, value: &str, element: i32) -> String {
        self.node("Cast", &[value], vec![Attribute::of_integer("to", element.into())])
    }

    /// Matrices side by side.
    pub fn concat(&mut self, parts: &[String]) -> String {
        self.node("Concat", parts, vec![Attribute::of_integer("axis", 1)])
    }

    /// The value, or the number where that is NaN.
    pub fn or(&mut self, value: &str, number: f64) -> String {
        let (is_missing, number) = (self.apply("IsNaN", &[value]), self.number(number));
        self.apply("Where", &[&is_missing, &number, value])
    }

    /// The value that goes with each cell's key, or `other`. There must be a key.
    pub fn encode(&mut self, cells: &str, keys: Tensor, values: Tensor, other: Tensor) -> String {
        let tensors = [("keys_tensor", keys), ("values_tensor", values), ("default_tensor", other)];
        self.node("LabelEncoder", &[cells], tensors.map(|(name, tensor)| Attribute::of_tensor(name, tensor)).into())
    }

    /// The position of each cell among the keys, or their count.
    pub fn find(&mut self, cells: &str, keys: &[f64]) -> String {
        let count = keys.len() as i64;
        // One more key, which leads where other cells do, keeps the table from being empty.
        let keys = Tensor::doubles(keys.iter().copied().chain([f64::MIN]));
        self.encode(cells, keys, Tensor::integers(0..=count), Tensor::integers([count]))
    }

    /// The entries of a table at these positions.
    pub fn gather(&mut self, table: Tensor, positions: &str) -> String {
        let table = self.constant(table);
        self.apply("Gather", &[&table, positions])
    }

    /// Adds or removes the second axis of a column.
    pub fn reshape(&mut self, operator: &str, column: &str) -> String {
        let axis = self.constant(Tensor::integers([1]));
        self.apply(operator, &[column, &axis])
    }
}
