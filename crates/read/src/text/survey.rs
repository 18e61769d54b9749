//! Finding each column's form from all of its cells.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use lodgepole_model::Kind;

use super::accord::Evidence;
use super::census::Census;
use super::dialect::Dialect;
use super::files::{Files, Piece};
use super::form::{Cells, Form, Parser, Signs};
use super::grid::{Cell, Grid, Placed};
use super::missing::Missing;
use super::numbers::Mark;
use super::words::Lexicon;
use super::{Meaning, Plan, dates};
use crate::options::{Reading, Wanted};
use crate::source::Context;
use crate::{ReadError, ReadOptions};

pub(super) struct Outcome {
    pub pieces: Vec<Piece>,
    pub plans: Vec<Plan>,
    /// Each column's cells in every piece, if the context keeps them and they are right as they are.
    pub kept: Vec<Vec<Cells>>,
}

pub(super) fn survey(
    files: &Files,
    wanted: &[Wanted],
    missing: &Missing,
    context: &Context,
) -> Result<Outcome, ReadError> {
    let survey = Survey { files, missing, context, first: files.first()? };
    let mut inquiries: Vec<_> = wanted.iter().map(|wanted| Inquiry::new(wanted, context.options)).collect();
    inquiries.iter_mut().try_for_each(|inquiry| inquiry.hear(&survey))?;
    let pieces = survey.pass(&mut inquiries)?;
    survey.settle(&mut inquiries)?;
    context.testify(|testimony| testimony.columns.extend(inquiries.iter().map(Inquiry::evidence)));
    let signs = inquiries.iter().map(|inquiry| (inquiry.parser.form, &inquiry.findings.signs, inquiry.wanted.required));
    let dialect = Dialect::of(signs, files.layout().delimiter);
    inquiries.iter_mut().try_for_each(|inquiry| inquiry.settle_mark(&dialect, &survey))?;
    survey.settle(&mut inquiries)?;
    let (plans, kept) = inquiries.into_iter().map(|inquiry| inquiry.plan(&dialect)).unzip();
    Ok(Outcome { pieces, plans, kept })
}

struct Survey<'a> {
    files: &'a Files,
    missing: &'a Missing,
    context: &'a Context<'a>,
    /// Forms are tried on this piece first, so that a pass is seldom spent on one that fails.
    first: Option<Grid>,
}

impl Survey<'_> {
    fn settle(&self, inquiries: &mut [Inquiry]) -> Result<(), ReadError> {
        while inquiries.iter().any(|inquiry| !inquiry.is_settled) {
            self.pass(inquiries)?;
        }
        Ok(())
    }

    /// Tries the present form of each column that is not settled, on every piece.
    fn pass(&self, inquiries: &mut [Inquiry]) -> Result<Vec<Piece>, ReadError> {
        let mut open: Vec<_> = inquiries.iter_mut().filter(|inquiry| !inquiry.is_settled).collect();
        self.context.team.map(&mut open, |inquiry| inquiry.audition(self)).into_iter().collect::<Result<(), _>>()?;
        let trials: Vec<_> = open.iter().map(|inquiry| (inquiry.trial(), AtomicBool::new(true))).collect();
        let (mut pieces, mut refusals) = (Vec::new(), vec![None; open.len()]);
        let work = |grid: &Grid| -> Vec<_> {
            trials.iter().map(|(trial, is_alive)| is_alive.load(Relaxed).then(|| trial.run(grid, self))).collect()
        };
        self.files.pass(self.context, work, |piece, results| {
            for (at, result) in results.into_iter().enumerate() {
                if let (Some(result), None) = (result, &refusals[at]) {
                    refusals[at] = result.and_then(|findings| open[at].findings.merge(findings)).err();
                    trials[at].1.store(refusals[at].is_none(), Relaxed);
                }
            }
            pieces.push(piece);
            ControlFlow::Continue(())
        })?;
        for (inquiry, refusal) in open.into_iter().zip(refusals) {
            match refusal {
                Some(cell) => inquiry.give_up(inquiry.parser.form, cell, self)?,
                None => inquiry.accept(self)?,
            }
        }
        Ok(pieces)
    }
}

/// What a form has made of some pieces.
#[derive(Default)]
struct Findings {
    signs: Signs<Placed>,
    census: Option<Box<Census>>,
    kept: Vec<Cells>,
}

impl Findings {
    fn merge(&mut self, later: Self) -> Result<(), Placed> {
        if let Some(census) = later.census {
            self.census.get_or_insert_default().merge(*census);
        }
        self.kept.extend(later.kept);
        self.signs.merge(later.signs)
    }
}

/// One form for one column.
struct Trial {
    position: usize,
    parser: Parser,
    /// The unit that the cell has which kept the column from being numbers.
    unit: Option<String>,
}

impl Trial {
    fn run(&self, grid: &Grid, survey: &Survey) -> Result<Findings, Placed> {
        let parsed = self.parser.parse(grid.column(self.position), survey.missing);
        let (cells, signs) = parsed.map_err(|cell| grid.place(cell))?;
        let mut findings = Findings { signs: signs.map(|cell| grid.place(cell)), ..Findings::default() };
        if let Cells::Words(words) = &cells {
            findings.signs.has_empty = words.levels().any(|(cell, _)| cell.text.is_empty());
            findings.census = Some(Box::new(Census::of(words, grid, self.unit.as_deref(), survey.missing)));
        }
        findings.kept.extend(survey.context.keeps.then_some(cells));
        Ok(findings)
    }
}

/// The search for one column's form.
struct Inquiry<'a> {
    wanted: &'a Wanted<'a>,
    parser: Parser,
    /// The forms to try if this one fails, the likeliest first.
    others: Vec<Form>,
    /// The form that gets furthest is the likely one, so the cell that stops it is the one to report.
    furthest: Option<Placed>,
    /// The forms that have failed, each with the cell that refused it.
    refusals: Vec<(Form, Placed)>,
    findings: Findings,
    is_settled: bool,
}

impl<'a> Inquiry<'a> {
    fn new(wanted: &'a Wanted<'a>, options: &ReadOptions) -> Self {
        let marks = [Mark::Point, Mark::Comma].into_iter();
        let numbers = marks.filter(|mark| options.decimal.is_none_or(|it| it == mark.symbol())).map(Form::Numbers);
        let orders = [true, false].into_iter().filter(|&order| options.day_first.is_none_or(|it| it == order));
        let instants = orders.map(|day_first| Form::Instants { day_first });
        let mut others: Vec<_> = match wanted.reading {
            Reading::Infer => numbers.chain([Form::Booleans]).chain(instants).chain([Form::Durations]).collect(),
            Reading::Number => numbers.chain([Form::Booleans, Form::Durations]).collect(),
            Reading::Instant => instants.collect(),
            Reading::Category(_) => vec![Form::Words],
        };
        let parser = Parser { form: others.remove(0), codes_are_text: wanted.reading == Reading::Infer };
        Self {
            wanted,
            parser,
            others,
            furthest: None,
            refusals: Vec::new(),
            findings: Findings::default(),
            is_settled: false,
        }
    }

    /// Takes up the search where all the readers of the table have left it.
    fn hear(&mut self, survey: &Survey) -> Result<(), ReadError> {
        let Some(accord) = &survey.context.options.accord else { return Ok(()) };
        let Some(evidence) = accord.of(&self.wanted.name) else { return Ok(()) };
        for (form, cell) in &evidence.refusals {
            self.others.splice(..0, (self.parser.form != Form::Words).then_some(self.parser.form));
            self.give_up(*form, cell.clone(), survey)?;
        }
        if accord.is_final() {
            self.parser.form = evidence.form;
            self.findings =
                Findings { signs: evidence.signs.clone(), census: evidence.census.clone(), kept: Vec::new() };
            self.accept(survey)?;
        }
        Ok(())
    }

    fn evidence(&self) -> (String, Evidence) {
        let (Findings { signs, census, .. }, refusals) = (&self.findings, self.refusals.clone());
        let evidence = Evidence { refusals, form: self.parser.form, signs: signs.clone(), census: census.clone() };
        (self.wanted.name.clone(), evidence)
    }

    fn trial(&self) -> Trial {
        let unit = self.furthest.as_ref().and_then(|cell| super::numbers::unit(&cell.text)).map(Into::into);
        Trial { position: self.wanted.position, parser: self.parser, unit }
    }

    fn begin(&mut self, form: Form) {
        (self.parser.form, self.findings, self.is_settled) = (form, Findings::default(), false);
    }

    /// Moves on to a form that fits the first piece.
    fn audition(&mut self, survey: &Survey) -> Result<(), ReadError> {
        while let Some(grid) = survey.first.as_ref().filter(|_| self.parser.form != Form::Words)
            && let Err(cell) = self.parser.parse(grid.column(self.wanted.position), survey.missing)
        {
            self.give_up(self.parser.form, grid.place(cell), survey)?;
        }
        Ok(())
    }

    /// Moves on from a form that `cell` refused. Other forms that it refuses could get no further.
    fn give_up(&mut self, refused: Form, cell: Placed, survey: &Survey) -> Result<(), ReadError> {
        let alone = || [Cell { row: 0, text: &cell.text }].into_iter();
        self.others
            .retain(|&form| form != refused && Parser { form, ..self.parser }.parse(alone(), survey.missing).is_ok());
        self.refusals.push((refused, cell.clone()));
        let furthest = self.furthest.take().into_iter().fold(cell, Ord::max);
        if self.others.is_empty() && self.wanted.reading != Reading::Infer {
            let expected = if self.wanted.reading == Reading::Number { "a number" } else { "a date like the others" };
            let problem = format!("is not {expected}, which the model needs: correct it or name it with --missing");
            return self.refuse(&furthest, &problem, survey);
        }
        self.furthest = Some(furthest);
        let next = if self.others.is_empty() { Form::Words } else { self.others.remove(0) };
        self.begin(next);
        Ok(())
    }

    /// Fails, unless prediction can do without the column, which then becomes words.
    fn refuse(&mut self, cell: &Placed, problem: &str, survey: &Survey) -> Result<(), ReadError> {
        if self.wanted.required {
            return Err(survey.files.refuse(&self.wanted.name, cell, problem));
        }
        self.begin(Form::Words);
        Ok(())
    }

    /// Refuses a column that is in doubt, unless other readers' rows may yet settle it.
    fn question(&mut self, cell: &Placed, problem: &str, survey: &Survey) -> Result<(), ReadError> {
        if survey.context.options.accord.as_ref().is_none_or(|accord| accord.is_final()) {
            return self.refuse(cell, problem, survey);
        }
        survey.context.testify(|testimony| testimony.has_doubts = true);
        Ok(())
    }

    /// Takes a form that no cell refused, unless the column is in doubt.
    fn accept(&mut self, survey: &Survey) -> Result<(), ReadError> {
        self.is_settled = true;
        let doubt = match (self.parser.form, &self.findings.census) {
            (Form::Instants { .. }, _) if survey.context.options.day_first.is_none() => {
                let problem = "may have its day or its month first: give --day-first or --month-first";
                let other = "may have its year first: write years with four digits, or give --day-first";
                let (signs, own) =
                    (&self.findings.signs, |problem: &str, cell: &Placed| (cell.clone(), problem.into()));
                signs.may_be_year_first().map(|cell| own(other, cell)).or(signs.doubt().map(|cell| own(problem, cell)))
            }
            (_, Some(census)) if self.wanted.required => census.flaw(self.furthest.as_ref()),
            _ => None,
        };
        doubt.map_or(Ok(()), |(cell, problem): (_, String)| self.question(&cell, &problem, survey))
    }

    /// Gives a column such as `1.234`, which reads with either decimal mark, the mark that the other columns show.
    fn settle_mark(&mut self, dialect: &Dialect, survey: &Survey) -> Result<(), ReadError> {
        let is_guess = self.parser.form == Form::Numbers(Mark::Point) && survey.context.options.decimal.is_none();
        let Some(cell) = self.findings.signs.doubt().filter(|_| is_guess).cloned() else { return Ok(()) };
        match dialect.mark(&cell.text) {
            Some(Mark::Point) => {}
            Some(Mark::Comma) => (self.parser.form, self.findings.kept) = (Form::Numbers(Mark::Comma), Vec::new()),
            None => {
                let problem = "may have a decimal mark or a thousands mark: give --decimal . or --decimal ,";
                self.question(&cell, problem, survey)?;
            }
        }
        Ok(())
    }

    fn plan(self, dialect: &Dialect) -> (Plan, Vec<Cells>) {
        let Findings { signs, census, kept } = self.findings;
        let meaning = match self.parser.form {
            Form::Numbers(_) | Form::Durations => Meaning::Values(Kind::Number),
            Form::Booleans => Meaning::Values(Kind::Boolean),
            Form::Instants { .. } => {
                let offset = signs.offset.and_then(|(_, offset)| offset);
                let zone = offset.map(|offset| dates::zone(if signs.offset_varies { 0 } else { offset }));
                Meaning::Values(Kind::Instant { zone })
            }
            Form::Words => Meaning::Words(Lexicon::new(self.wanted.reading, &census.unwrap_or_default(), dialect)),
        };
        (Plan { name: self.wanted.name.clone(), position: self.wanted.position, parser: self.parser, meaning }, kept)
    }
}
