//! A flag for each of the learner's parameters, made from its own list of them.

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::{Failure, Result};
use crate::params::{Shape, Spec};
use crate::{ParamError, Params, Value};

/// The parameters that were given, as they were typed.
pub struct ParamFlags(Vec<(&'static str, String)>);

impl ParamFlags {
    pub fn parse(&self) -> Result<Params> {
        parse(self.0.iter().cloned())
    }
}

/// The parameters with these names and these values, as they were typed.
pub fn parse(given: impl Iterator<Item = (&'static str, String)>) -> Result<Params> {
    let mut params = Params::default();
    for (name, text) in given {
        params.set(name, &Value::Text(text)).map_err(|error| Failure::Usage(error.to_string()))?;
    }
    Ok(params)
}

fn flag(spec: Spec) -> Arg {
    let mut help = spec.description;
    if let Shape::Words(words) = spec.shape {
        help += &format!(" [values: {}]", words.join(", "));
    }
    if spec.default != Value::None {
        help += &format!(" [default: {}]", spec.default);
    }
    let value_name = match spec.shape {
        Shape::Integer => "N",
        Shape::Number => "X",
        Shape::Words(_) => "NAME",
        _ => "VALUE",
    };
    let long = spec.name.replace('_', "-");
    let as_in_python = (long != spec.name).then_some(spec.name);
    let arg = Arg::new(spec.name).long(long).aliases(as_in_python).value_name(value_name).allow_hyphen_values(true);
    arg.help(help).help_heading("Parameters")
}

impl Args for ParamFlags {
    fn augment_args(command: Command) -> Command {
        command.args(Params::specs().into_iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for ParamFlags {
    fn from_arg_matches(matches: &ArgMatches) -> std::result::Result<Self, clap::Error> {
        let given = |spec: Spec| Some((spec.name, matches.get_one::<String>(spec.name)?.clone()));
        Ok(Self(Params::specs().into_iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> std::result::Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| self.0.extend(given.0))
    }
}

/// The learner's advice on an unknown flag, if it knows which parameter is meant.
pub fn foreign_flag(error: &clap::Error) -> Option<Failure> {
    let flag = error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument)?.to_string();
    let unknown = Params::default().set(&flag.strip_prefix("--")?.replace('-', "_"), &Value::None).err()?;
    let ParamError::Unknown { advice, .. } = &unknown else { return None };
    let ours = advice.strip_prefix("use ")?.replace('_', "-");
    Some(Failure::Usage(format!("{unknown} (--{ours})")))
}
