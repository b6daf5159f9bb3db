//! Getting lastword, and using it from the tests of other projects: `serve --temporary`, the
//! manual's recipes, and each form in which it is shipped.

#[path = "../support/mod.rs"]
mod support;

mod recipes;
mod shipping;
mod temporary;
