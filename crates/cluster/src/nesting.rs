//! Decoding a [`Workload`] to a fixed depth, so that loops within loops cannot overflow a worker's stack.

use lodgepole_data::Operation;
use lodgepole_train::Workload;
use serde::{Deserialize, Deserializer};

/// The fields of [`Workload`], in the same order, with steps of another type.
#[derive(Deserialize)]
struct Layer<T>(String, String, f64, Option<(Operation, f64)>, Vec<T>);

/// Has no variant, so decoding one always fails.
#[derive(Deserialize)]
enum TooDeep {}

type Three<T> = Layer<Layer<Layer<T>>>;

impl From<TooDeep> for Workload {
    fn from(never: TooDeep) -> Self {
        match never {}
    }
}

impl<T: Into<Self>> From<Layer<T>> for Workload {
    fn from(Layer(name, parameter, count, operation, body): Layer<T>) -> Self {
        Self { name, parameter, count, operation, body: body.into_iter().map(T::into).collect() }
    }
}

pub(crate) fn workload<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Workload, D::Error> {
    Three::<Three<Three<TooDeep>>>::deserialize(deserializer).map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nine_layers_are_decoded_and_no_more() {
        let decode = |bytes: &[u8]| workload(&mut postcard::Deserializer::from_bytes(bytes));
        let innermost = Workload::once("sum", "max_bin=9".into(), Operation::Histogram, 0.5);
        let nine = (1..9).fold(innermost, |body, count| Workload::repeat("", String::new(), count.into(), vec![body]));
        let bytes = postcard::to_vec(&nine).unwrap();
        assert_eq!(decode(&bytes), Ok(nine));
        let outermost = &bytes[..12];
        for more in [1, 1 << 20] {
            assert!(decode(&[outermost.repeat(more), bytes.clone()].concat()).is_err());
        }
    }
}
