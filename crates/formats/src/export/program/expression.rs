//! Arithmetic on slots.

use std::ops::{Add, Div, Mul, Sub};

use super::Slot;

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
}

/// A missing operand makes a missing result, except in [`Expr::Or`] and [`Expr::IfGreater`].
#[derive(Clone)]
pub enum Expr {
    Slot(Slot),
    Number(f64),
    Binary(Operator, Box<[Expr; 2]>),
    Floor(Box<Expr>),
    Exp(Box<Expr>),
    /// The value, or the number if that is missing.
    Or(Box<Expr>, f64),
    /// The third if the first is greater than the second, and otherwise the fourth.
    IfGreater(Box<[Expr; 4]>),
}

/// How a language writes an expression. Each `{0}`, `{1}`, ... stands for an operand.
pub struct Spelling {
    pub number: fn(f64) -> String,
    pub slot: &'static str,
    pub floor: &'static str,
    pub exp: &'static str,
    pub or: &'static str,
    pub if_greater: &'static str,
}

impl Expr {
    pub fn floor(self) -> Self {
        Self::Floor(Box::new(self))
    }

    pub fn exp(self) -> Self {
        Self::Exp(Box::new(self))
    }

    pub fn or(self, number: f64) -> Self {
        Self::Or(Box::new(self), number)
    }

    pub fn if_greater(operands: [&Self; 4]) -> Self {
        Self::IfGreater(Box::new(operands.map(Self::clone)))
    }

    pub fn operands(&self) -> &[Self] {
        match self {
            Self::Slot(_) | Self::Number(_) => &[],
            Self::Binary(_, operands) => &operands[..],
            Self::Floor(operand) | Self::Exp(operand) | Self::Or(operand, _) => std::slice::from_ref(operand),
            Self::IfGreater(operands) => &operands[..],
        }
    }

    pub fn slots(&self) -> Vec<Slot> {
        if let Self::Slot(slot) = self { vec![*slot] } else { self.operands().iter().flat_map(Self::slots).collect() }
    }

    pub fn spell(&self, spelling: &Spelling) -> String {
        let mut operands: Vec<_> = self.operands().iter().map(|operand| operand.spell(spelling)).collect();
        let pattern = match self {
            Self::Slot(slot) => return spelling.slot.replace("{0}", &slot.to_string()),
            Self::Number(number) => return (spelling.number)(*number),
            Self::Binary(Operator::Add, _) => "({0} + {1})",
            Self::Binary(Operator::Sub, _) => "({0} - {1})",
            Self::Binary(Operator::Mul, _) => "({0} * {1})",
            Self::Binary(Operator::Div, _) => "({0} / {1})",
            Self::Floor(_) => spelling.floor,
            Self::Exp(_) => spelling.exp,
            Self::IfGreater(_) => spelling.if_greater,
            Self::Or(_, number) => {
                operands.push((spelling.number)(*number));
                spelling.or
            }
        };
        operands
            .iter()
            .enumerate()
            .fold(pattern.into(), |text, (at, operand)| text.replace(&format!("{{{at}}}"), operand))
    }
}

impl From<f64> for Expr {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<T: Into<Expr>> $operator<T> for Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                Expr::Binary(Operator::$operator, Box::new([self, other.into()]))
            }
        }

        impl<T: Into<Expr>> $operator<T> for &Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.clone().$method(other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);
