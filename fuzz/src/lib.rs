//! A module for each parser. Its `seeds` are valid inputs, and its `check` must return whatever it is given.

pub mod checkpoint;
pub mod libsvm;
pub mod lightgbm;
pub mod model;
pub mod packed;
mod uses;
pub mod wire;
pub mod xgboost;

use std::path::PathBuf;

use xxhash_rust::xxh3::xxh3_64;

/// Makes a program of a module: a fuzzer under `cargo fuzz`, and otherwise one that checks the files it is given.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(init: $crate::sow($crate::$name::seeds), |bytes: &[u8]| $crate::$name::check(bytes));

        #[cfg(not(fuzzing))]
        fn main() {
            std::env::args_os().skip(1).for_each(|path| $crate::$name::check(&std::fs::read(path).unwrap()));
        }
    };
}

/// Adds inputs to the corpus, which is the first folder among libFuzzer's arguments. A replay of one file has none.
pub fn sow(seeds: fn() -> Vec<Vec<u8>>) {
    let Some(corpus) = std::env::args_os().skip(1).map(PathBuf::from).find(|path| path.is_dir()) else { return };
    for seed in seeds() {
        std::fs::write(corpus.join(format!("seed-{:016x}", xxh3_64(&seed))), seed).unwrap();
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    macro_rules! seeds_and_findings {
        ($($name:ident),*) => {$(
            #[test]
            fn $name() {
                let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("findings").join(stringify!($name));
                let findings = fs::read_dir(folder).into_iter().flatten().map(|it| fs::read(it.unwrap().path()).unwrap());
                findings.chain(crate::$name::seeds()).for_each(|bytes| crate::$name::check(&bytes));
            }
        )*};
    }

    seeds_and_findings!(checkpoint, libsvm, lightgbm, model, packed, wire, xgboost);
}
