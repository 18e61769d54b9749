//! Which indices are columns, and what they are called.

use crate::{ReadError, ReadOptions, limits};

/// The least and the greatest of two such pairs.
pub fn cover(one: Option<[u32; 2]>, other: Option<[u32; 2]>) -> Option<[u32; 2]> {
    one.into_iter().chain(other).reduce(|one, other| [one[0].min(other[0]), one[1].max(other[1])])
}

fn name(index: u32) -> String {
    format!("f{index}")
}

fn index(text: &str) -> Option<u32> {
    text.strip_prefix('f')?.parse().ok().filter(|&index| index <= limits::INDEX && name(index) == text)
}

/// The name and index of each feature, ascending. `found` is the file's least and greatest index.
pub fn named(found: Option<[u32; 2]>, options: &ReadOptions) -> Result<Vec<(String, u32)>, ReadError> {
    let has_zero = found.is_some_and(|[least, _]| least == 0);
    if let Some(first) = options.first_index.filter(|&first| first > u32::from(!has_zero)) {
        let problem = if first > 1 { "is neither 0 nor 1" } else { "is wrong, as the file has the index 0" };
        return Err(ReadError::Flag { flag: "--first-index", value: first.to_string(), problem: problem.into() });
    }
    let inputs = options.model.as_ref().map_or(&[][..], |model| &model.schema.inputs);
    let Some(known) = inputs.iter().map(|input| index(input.name.as_ref()?)).collect::<Option<Vec<_>>>() else {
        let indices = first_index(found, inputs.len(), options)?..;
        let names = inputs.iter().zip(indices);
        return Ok(names.map(|(input, index)| (input.name.clone().unwrap_or_else(|| name(index)), index)).collect());
    };
    let trained = known.iter().fold(None, |extremes, &index| cover(extremes, Some([index; 2])));
    if has_zero && options.first_index.is_none() && trained.is_some_and(|[least, _]| least == 1) {
        return Err(ReadError::Sparse(
            "it has the index 0, but the model's features begin at f1: add 1 to every index, or give --first-index 0 \
             if they do mean the same features as in training"
                .into(),
        ));
    }
    let Some([least, most]) = cover(found, trained) else { return Ok(Vec::new()) };
    Ok((least.min(options.first_index.unwrap_or(1))..=most).map(|index| (name(index), index)).collect())
}

/// The index of the first input of a model that was not trained on LibSVM, if the file or the user settles it.
fn first_index(found: Option<[u32; 2]>, inputs: usize, options: &ReadOptions) -> Result<u32, ReadError> {
    match (options.first_index, found) {
        (Some(first), _) => Ok(first),
        (_, None | Some([0, _])) => Ok(0),
        (_, Some([_, most])) if most as usize == inputs => Ok(1),
        _ => Err(ReadError::Sparse(format!(
            "its indices may count the model's {inputs} inputs from 0 or from 1: give --first-index 0 or --first-index 1"
        ))),
    }
}
