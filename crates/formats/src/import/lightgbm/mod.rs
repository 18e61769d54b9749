//! LightGBM's text models: a header, the trees, the parameters, and a last line with pandas' category names.

mod names;
mod tree;

use std::str::FromStr;

use lodgepole_model::Objective;
use memchr::{memchr_iter, memmem};

use super::draft::{Draft, Outcome};
use super::{Allowance, Imported};

/// Some lines of `key=value`.
struct Fields<'a>(Vec<(&'a str, &'a str)>);

/// What `str::split` gives, found with vector instructions.
fn split<'a>(text: &'a str, separator: &'static str) -> impl Iterator<Item = &'a str> {
    let mut next = 0;
    let ends = memmem::find_iter(text.as_bytes(), separator).chain([text.len()]);
    ends.map(move |end| &text[std::mem::replace(&mut next, end + separator.len())..end])
}

impl<'a> Fields<'a> {
    fn new(text: &'a str) -> Self {
        let lines = split(text, "\n").map(|line| line.strip_suffix('\r').unwrap_or(line));
        Self(lines.filter(|line| !line.is_empty()).map(|line| line.split_once('=').unwrap_or((line, ""))).collect())
    }

    fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(name, _)| *name == key).map(|(_, value)| *value)
    }

    /// The words of a field, of which an absent one has none.
    fn words(&self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.get(key).unwrap_or_default().split(' ').filter(|word| !word.is_empty())
    }

    fn list<T: FromStr>(&self, key: &str) -> Imported<Vec<T>> {
        let text = self.get(key).unwrap_or_default();
        let mut list = Vec::with_capacity(memchr_iter(b' ', text.as_bytes()).count() + usize::from(!text.is_empty()));
        for word in text.split_ascii_whitespace() {
            list.push(word.parse().map_err(|_| format!("{key} has the value {word:?}"))?);
        }
        Ok(list)
    }

    fn count(&self, key: &str) -> Imported<usize> {
        self.list(key)?.first().copied().ok_or_else(|| format!("{key} is absent, so the file is damaged"))
    }
}

pub(super) fn read(bytes: &[u8]) -> Imported<Draft> {
    let text = str::from_utf8(bytes).map_err(|error| format!("it is not text ({error})"))?;
    let end = memmem::find(bytes, b"\nend of trees").ok_or("it is cut short: copy or save it again")?;
    let (body, trailer) = text.split_at(end);
    let sections: Vec<_> = split(body, "\nTree=").collect();
    let mut sections = sections.into_iter().map(Fields::new);
    let header = sections.next().ok_or("it has no header")?;
    let (margins, mut allowance) = (header.count("num_tree_per_iteration")?, Allowance::for_file(bytes));
    allowance.spend(margins.saturating_mul(4 * Allowance::NODE))?;
    let (outcome, mut scale) = objective(&header, trailer)?;
    let count = sections.len();
    if header.get("tree_sizes").is_some() && header.words("tree_sizes").count() != count {
        return Err("it does not have the trees that its header lists, so the file is damaged".into());
    }
    if header.get("average_output").is_some() {
        scale *= margins as f64 / count as f64;
    }
    let convert = |(at, fields)| tree::convert(&fields, scale, &mut allowance).map_err(|e| format!("tree {at}: {e}"));
    let trees = sections.enumerate().map(convert).collect::<Imported<_>>()?;
    Ok(Draft {
        names: names::of_columns(&header)?,
        categories: names::of_levels(&header, trailer)?,
        outcome,
        classes: None,
        objective: header.words("objective").next().unwrap_or("custom").to_owned(),
        base: vec![0.0; margins],
        trees,
        round_size: if header.get("average_output").is_some() { count / margins.max(1) } else { 1 },
        allowance,
    })
}

/// A training parameter, from the lines of `[name: value]` after the trees.
fn parameter<'a>(trailer: &'a str, name: &str) -> Option<&'a str> {
    trailer.lines().find_map(|line| line.strip_prefix('[')?.strip_prefix(name)?.strip_prefix(": ")?.strip_suffix(']'))
}

/// The outcome, and the factor by which its link multiplies a margin. A loss that we lack becomes one of ours with
/// the same link, since only the link matters to prediction.
fn objective(header: &Fields, trailer: &str) -> Imported<(Outcome, f64)> {
    let setting = |name| parameter(trailer, name).and_then(|text| text.parse::<f64>().ok());
    if header.words("objective").any(|word| word == "sqrt") {
        return Err("it has reg_sqrt, and Lodgepole has no link that squares a margin".into());
    }
    let objective = match header.words("objective").next().unwrap_or("custom") {
        "binary" => {
            let slope = header.words("objective").find_map(|word| word.strip_prefix("sigmoid:")?.parse().ok());
            return Ok((Outcome::Binary, slope.ok_or("its objective lacks the sigmoid's slope")?));
        }
        "multiclass" => return Ok((Outcome::Softmax, 1.0)),
        "regression" => Objective::SquaredError,
        "regression_l1" => Objective::AbsoluteError,
        "huber" => setting("alpha").map_or(Objective::Custom, |delta| Objective::Huber { delta }),
        "quantile" => setting("alpha").map_or(Objective::Custom, |alpha| Objective::Quantile(vec![alpha])),
        "fair" | "mape" | "custom" => Objective::Custom,
        "poisson" => Objective::Poisson,
        "gamma" => Objective::Gamma,
        "tweedie" => Objective::Tweedie { power: setting("tweedie_variance_power").unwrap_or(1.5) },
        "cross_entropy" | "xentropy" => Objective::LogLoss,
        "lambdarank" | "rank_xendcg" => Objective::LambdaRank,
        name => return Err(format!("Lodgepole cannot reproduce the predictions of its objective, {name:?}")),
    };
    Ok((Outcome::Numbers(objective), 1.0))
}
