//! The shape of the source: modules depend on each other without cycles, and a type's name means one thing.
#![cfg(test)]

mod cycles;
mod modules;
mod source;
mod type_names;
