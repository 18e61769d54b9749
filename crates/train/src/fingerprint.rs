//! What makes two jobs the same job, so that one may go on from where the other stopped.

use std::collections::HashMap;

use lodgepole_kernels::Draw;
use serde::{Deserialize, Serialize};

use crate::prepare::Digest;
use crate::{Job, Params};

/// The parameters that never change a round's trees.
const INCIDENTAL: [&str; 3] = ["time_limit", "memory_limit", "n_jobs"];
/// A message names at most this many differences.
const MOST_NAMED: usize = 5;

/// A job's settings, and digests of its columns. It does not depend on what holds the table or on how it is divided.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Only those that are set, so that a release with more parameters finds the same.
    settings: Vec<(String, String)>,
    columns: Vec<Digest>,
}

fn settings(job: &Job) -> Vec<(String, String)> {
    let pairs = job.params.values().into_iter().zip(Params::default().values());
    let set = pairs.filter(|(given, default)| given != default && !INCIDENTAL.contains(&given.0));
    let digest = |bytes: Vec<u8>| bytes.into_iter().fold(Draw(0), |all, byte| all.with(byte.into())).0;
    let others = [
        ("positive_class", job.positive_class.clone()),
        ("threshold", job.threshold.map(|threshold| threshold.to_string())),
        (
            "init_model",
            job.init.as_ref().map(|init| format!("a model with the digest {:016x}", digest(init.to_bytes()))),
        ),
        ("the custom objective", job.custom_objective.as_ref().map(|_| "given".into())),
        ("the custom metric", job.custom_metric.as_ref().map(|metric| metric.name())),
    ];
    let all = set.map(|((name, value), _)| (name, Some(value.to_string()))).chain(others);
    all.filter_map(|(name, value)| Some((name.into(), value?))).collect()
}

/// Each name whose values differ, with the earlier and the later.
fn changes<'a, T: PartialEq>(
    earlier: &'a [(String, T)],
    later: &'a [(String, T)],
) -> Vec<(&'a str, [Option<&'a T>; 2])> {
    let [was, is] =
        [earlier, later].map(|list| list.iter().map(|(name, value)| (name, value)).collect::<HashMap<_, _>>());
    let names = earlier.iter().chain(later.iter().filter(|(name, _)| !was.contains_key(name))).map(|(name, _)| name);
    names
        .map(|name| (&name[..], [&was, &is].map(|side| side.get(name).copied())))
        .filter(|(_, [was, is])| was != is)
        .collect()
}

fn listed(mut differences: Vec<String>) -> Option<String> {
    if differences.len() > MOST_NAMED {
        let more = differences.drain(MOST_NAMED..).count();
        differences.push(format!("and {more} more"));
    }
    (!differences.is_empty()).then(|| differences.join(", "))
}

impl Fingerprint {
    pub(crate) fn new(job: &Job, columns: Vec<Digest>) -> Self {
        Self { settings: settings(job), columns }
    }

    /// How a later job's settings differ from this one's, in words, if they do. It needs none of that job's rows.
    pub fn other_settings(&self, later: &Job) -> Option<String> {
        self.other_than(&settings(later))
    }

    fn other_than(&self, later: &[(String, String)]) -> Option<String> {
        let said = |(name, values): (&str, [Option<&String>; 2])| {
            let [was, is] = values.map(|value| value.map_or("unset", String::as_str));
            format!("{name} was {was} and is now {is}")
        };
        listed(changes(&self.settings, later).into_iter().map(said).collect())
    }

    /// How a later job differs from this one, in words, if it does.
    pub fn difference(&self, later: &Self) -> Option<String> {
        let said = |(name, digests): (&str, [Option<&u64>; 2])| match digests {
            [None, _] => format!("{name} is new"),
            [_, None] => format!("{name} is gone"),
            _ => format!("{name} changed"),
        };
        // Settings such as `max_bin` change the digests too.
        self.other_than(&later.settings)
            .or_else(|| listed(changes(&self.columns, &later.columns).into_iter().map(said).collect()))
    }
}
