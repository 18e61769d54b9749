//! Explanations of random models, against their definitions.

mod dependence;
mod importance;
mod random;
mod shap;
