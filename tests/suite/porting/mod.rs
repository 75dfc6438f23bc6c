//! Other people's programs, build systems and engines, used unchanged.

mod boehms_tests;
mod build_systems;
mod threaded;
mod wasmer;
