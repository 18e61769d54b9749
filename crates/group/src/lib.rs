//! Lodgepole.
