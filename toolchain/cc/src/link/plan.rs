//! Gives each function its role, from the marks of the object that it came from.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use cowrt_instrument::{Plan, Role, ThreadLocals};

use super::inputs::{Input, Inputs, Origin};
use super::{Files, Mode, Polls, RUNTIME_OBJECT, map};

/// `linked` is the application's objects that the linker took, and `offsets` are
/// [those in its relocations](super::relocations::offsets).
pub fn plan(
    inputs: &Inputs,
    linked: &[&Input],
    map: &str,
    offsets: &[(u64, i64)],
    thread_locals: ThreadLocals,
    mode: &Mode,
) -> Result<Plan> {
    let unpromised = linked.iter().find(|input| !input.object.marks.promises_roots);
    if let (true, Some(input)) = (mode.no_pass, unpromised) {
        bail!(
            "--no-pass needs every object to promise its roots, and {} does not: see \
             COWRT_PROMISE_ROOTS in cowrt.h, and --promise=roots",
            input.name
        );
    }
    let polls = match mode.polls.given(linked.iter().map(|input| &input.object)) {
        // Emscripten's objects have no marks.
        Polls::AsMarked if mode.pass.for_emscripten => Polls::All,
        polls => polls,
    };
    let merged = merged_role(linked, polls, &mode.files)?;
    let roles = map::functions(map).map(|function| {
        match map::possible_labels(function).find_map(|label| inputs.origin(label)) {
            Some(Origin::Library) => Ok(Role::Library),
            Some(Origin::Application(input)) => Ok(role(input, polls, &mode.files)),
            // The only objects that we did not hand to the linker are those that it made by LTO.
            None => {
                merged.with_context(|| format!("the link map has an unknown object: {function}"))
            }
        }
    });
    let is_runtime = |function| {
        map::possible_labels(function).any(|label| {
            label.ends_with(RUNTIME_OBJECT) && matches!(inputs.origin(label), Some(Origin::Library))
        })
    };
    let runtime = (0..).zip(map::functions(map)).filter(|it| is_runtime(it.1)).map(|it| it.0);
    let barriers = linked.iter().all(|input| input.object.marks.promises_barriers);
    let mut variables = BTreeMap::from_iter(map::extents(map));
    for &(symbol, offset) in offsets {
        // The pass would not see that an address outside a scalar may lead into it.
        if let Ok(symbol) = u32::try_from(symbol)
            && let Some((&start, &bytes)) = variables.range(..=symbol).next_back()
            && symbol - start < bytes
            && bytes <= Plan::MOST_SCALAR_BYTES
            && !(0..i64::from(bytes)).contains(&(i64::from(symbol - start) + offset))
        {
            variables.remove(&start);
        }
    }
    Ok(Plan {
        roots_published: unpromised.is_none(),
        barriers,
        roles: roles.collect::<Result<_>>()?,
        runtime: runtime.collect(),
        variables: variables.into_iter().collect(),
        thread_locals,
    })
}

fn role(input: &Input, polls: Polls, files: &Files) -> Role {
    let marks = input.object.marks;
    let asked = polls == Polls::All || polls == Polls::AsMarked && marks.wants_polls;
    if marks.promises() {
        Role::Promised
    } else if files.choice(input).unwrap_or(asked) {
        Role::Preemptible
    } else {
        Role::Application
    }
}

/// The one role of all bitcode, whose functions LTO inlines into each other.
fn merged_role(linked: &[&Input], polls: Polls, files: &Files) -> Result<Option<Role>> {
    let with_role = |wanted| {
        linked.iter().find(|input| input.object.is_bitcode() && role(input, polls, files) == wanted)
    };
    // A promise comes first: nothing may put polls in code that holds some of a promiser's.
    let unpolled = with_role(Role::Promised).or(with_role(Role::Application));
    match (with_role(Role::Preemptible), unpolled) {
        (Some(with), Some(without)) => {
            let (why, cure) = if without.object.marks.promises() {
                ("promises roots or barriers, so it must get none", "make both promise")
            } else if files.choice(without) == Some(false) {
                ("is excluded", "choose by function with --no-polls-in")
            } else {
                ("does not ask for them", "link with --polls=all")
            };
            bail!(
                "LTO merges {} and {1}, but the first gets inserted polls and {1} {why}: {cure}, \
                 link with --polls=explicit, or compile one of them without -flto",
                with.name,
                without.name
            )
        }
        (with, without) => Ok(with.or(without).map(|input| role(input, polls, files))),
    }
}
