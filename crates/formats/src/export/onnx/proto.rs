//! The few parts of ONNX's schema that are written, with its field numbers.

use prost::Message;

/// The types of a tensor's elements.
pub(super) const FLOAT: i32 = 1;
pub(super) const UINT8: i32 = 2;
pub(super) const INT64: i32 = 7;
pub(super) const STRING: i32 = 8;
pub(super) const BOOL: i32 = 9;
pub(super) const DOUBLE: i32 = 11;

#[derive(Message)]
pub(super) struct Model {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(string, tag = "2")]
    pub producer_name: String,
    #[prost(message, required, tag = "7")]
    pub graph: Graph,
    #[prost(message, repeated, tag = "8")]
    pub opset_import: Vec<OperatorSet>,
}

#[derive(Message)]
pub(super) struct OperatorSet {
    #[prost(string, required, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Message)]
pub(super) struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub node: Vec<Node>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "5")]
    pub initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub input: Vec<Port>,
    #[prost(message, repeated, tag = "12")]
    pub output: Vec<Port>,
}

#[derive(Message)]
pub(super) struct Node {
    #[prost(string, repeated, tag = "1")]
    pub input: Vec<String>,
    #[prost(string, tag = "2")]
    pub output: String,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attribute: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
}

#[derive(Message)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(int64, optional, tag = "3")]
    integer: Option<i64>,
    #[prost(message, optional, tag = "5")]
    tensor: Option<Tensor>,
    #[prost(int64, repeated, tag = "8")]
    integers: Vec<i64>,
    #[prost(int32, tag = "20")]
    kind: i32,
}

impl Attribute {
    pub fn of_integer(name: &str, integer: i64) -> Self {
        Self { name: name.into(), kind: 2, integer: Some(integer), ..Self::default() }
    }

    pub fn of_tensor(name: &str, tensor: Tensor) -> Self {
        Self { name: name.into(), kind: 4, tensor: Some(tensor), ..Self::default() }
    }

    pub fn of_integers(name: &str, integers: impl IntoIterator<Item = i64>) -> Self {
        Self { name: name.into(), kind: 7, integers: integers.into_iter().collect(), ..Self::default() }
    }
}

#[derive(Message)]
pub(super) struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(string, repeated, tag = "6")]
    string_data: Vec<String>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes, tag = "9")]
    raw_data: Vec<u8>,
}

impl Tensor {
    /// A vector of elements, each given as its little-endian bytes.
    pub fn new<const N: usize>(data_type: i32, elements: impl IntoIterator<Item = [u8; N]>) -> Self {
        let raw_data: Vec<u8> = elements.into_iter().flatten().collect();
        Self { dims: vec![(raw_data.len() / N) as i64], data_type, raw_data, ..Self::default() }
    }

    pub fn doubles(numbers: impl IntoIterator<Item = f64>) -> Self {
        Self::new(DOUBLE, numbers.into_iter().map(f64::to_le_bytes))
    }

    pub fn integers(integers: impl IntoIterator<Item = i64>) -> Self {
        Self::new(INT64, integers.into_iter().map(i64::to_le_bytes))
    }

    pub fn strings(string_data: Vec<String>) -> Self {
        Self { dims: vec![string_data.len() as i64], data_type: STRING, string_data, ..Self::default() }
    }

    pub fn shaped(self, dims: &[usize]) -> Self {
        Self { dims: dims.iter().map(|&size| size as i64).collect(), ..self }
    }
}

/// An input or output of the graph.
#[derive(Message)]
pub(super) struct Port {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "2")]
    kind: Type,
}

impl Port {
    /// A tensor with any number of rows, which is a matrix if it has a width.
    pub fn new(name: &str, element: i32, width: Option<usize>) -> Self {
        let rows = Dimension { size: None, name: Some("rows".into()) };
        let width = width.map(|width| Dimension { size: Some(width as i64), name: None });
        let shape = Shape { dimensions: std::iter::once(rows).chain(width).collect() };
        Self { name: name.into(), kind: Type { tensor: TensorType { element, shape } } }
    }
}

#[derive(Message)]
struct Type {
    #[prost(message, required, tag = "1")]
    tensor: TensorType,
}

#[derive(Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    element: i32,
    #[prost(message, required, tag = "2")]
    shape: Shape,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dimensions: Vec<Dimension>,
}

#[derive(Message)]
struct Dimension {
    #[prost(int64, optional, tag = "1")]
    size: Option<i64>,
    #[prost(string, optional, tag = "2")]
    name: Option<String>,
}
