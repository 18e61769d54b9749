//! From margins to predictions and classes.

use lodgepole_model::Link;

use super::{Expr, Program};

impl Program<'_> {
    pub(super) fn link(&mut self) {
        let margins: Vec<_> = self.margins.iter().copied().map(Expr::Slot).collect();
        let [zero, one] = [0.0, 1.0].map(Expr::Number);
        let negated = |margin: &Expr| &zero - margin;
        let sigmoid_of_negated = |margin: Expr| &one / (margin.exp() + 1.0);
        let mut labels: Vec<_> = margins.iter().map(|margin| Expr::if_greater([margin, &zero, &one, &zero])).collect();
        let predictions = match Link::of(self.model) {
            Link::Identity => margins,
            Link::Exp => margins.into_iter().map(Expr::exp).collect(),
            Link::Sigmoid => margins.iter().map(negated).map(sigmoid_of_negated).collect(),
            Link::Binary => [margins[0].clone(), negated(&margins[0])].map(sigmoid_of_negated).into(),
            Link::Sorted(run) => margins.chunks(run).flat_map(|run| self.sorted(run.to_vec())).collect(),
            Link::Softmax => {
                let [greatest, likeliest] = self.greatest(&margins, 0);
                labels = vec![likeliest];
                let powers: Vec<_> = margins.iter().map(|margin| self.keep((margin - &greatest).exp())).collect();
                let total = self.keep(sum(&powers));
                powers.iter().map(|power| power / &total).collect()
            }
        };
        self.predictions = predictions.into_iter().map(|value| self.compute(value)).collect();
        if self.model.classes().is_some() {
            self.labels = labels.into_iter().map(|label| self.compute(label)).collect();
        }
    }

    /// The greatest value, and the first position that has it, counting from `start`.
    fn greatest(&mut self, values: &[Expr], start: usize) -> [Expr; 2] {
        if let [only] = values {
            return [only.clone(), Expr::Number(start as f64)];
        }
        let (low, high) = values.split_at(values.len() / 2);
        let (first, second) = (self.greatest(low, start), self.greatest(high, start + low.len()));
        [0, 1].map(|part| self.keep(Expr::if_greater([&second[0], &first[0], &second[part], &first[part]])))
    }

    /// As many passes as there are values, each of which orders every other pair of neighbours.
    fn sorted(&mut self, mut values: Vec<Expr>) -> Vec<Expr> {
        for pass in 0..values.len() {
            for pair in values[pass % 2..].as_chunks_mut().0 {
                let [a, b] = &*pair;
                *pair = [[a, b, b, a], [a, b, a, b]].map(|operands| self.keep(Expr::if_greater(operands)));
            }
        }
        values
    }
}

/// A balanced sum, since a long chain would nest too deeply for SQLite.
fn sum(values: &[Expr]) -> Expr {
    match values.split_at(values.len() / 2) {
        ([], high) => high[0].clone(),
        (low, high) => sum(low) + sum(high),
    }
}
