//! What an object file says about itself.
//!
//! Its custom section [`SECTION`] holds words, each followed by a space. The linker joins the
//! sections of all objects, so a module linked elsewhere may carry one for itself as a whole.

/// The custom section's name.
pub const SECTION: &str = "cowrt.object";

/// The object asks for inserted polls. A promise overrides this.
pub const WANTS_POLLS: &str = "polls";

/// The object promises that at every safepoint each collected object that it still needs is
/// reachable from the root chain, writable data, a pin or a registered range.
pub const PROMISES_ROOTS: &str = "roots";

/// The object was compiled with `--polls=all`, which the link then follows too.
pub const WANTS_ALL_POLLS: &str = "all-polls";

/// The annotation that keeps inserted polls out of a function. LLVM lists the functions that have
/// it in a custom section, whose name is this after `llvm.func_attr.annotate.`.
pub const NO_SPLIT_ANNOTATION: &str = "cowrt_nosplit";

/// The object promises to call the [write barrier](crate::barrier) for each pointer that it stores.
pub const PROMISES_BARRIERS: &str = "barriers";

/// The version of all that an object's own code may depend on: the C functions, the root chain,
/// layouts, these words and the inline fast paths. Additions do not change it.
/// [`crate::VERSION`] is another matter: it binds the runtime to the pass.
pub const VERSION: u32 = 1;

/// This and a number make the word by which an object names its [`VERSION`]. One that names none
/// is linked unchecked.
pub const VERSION_PREFIX: &str = "abi=";

/// A version that is not [`VERSION`]. It prints as the reason why its code cannot be used.
#[derive(Debug)]
pub struct OtherVersion<'a>(&'a str);

/// Finds one among the words of a [`SECTION`].
pub fn other_version(words: &str) -> Option<OtherVersion<'_>> {
    let mut versions =
        words.split_whitespace().filter_map(|word| word.strip_prefix(VERSION_PREFIX));
    versions.find(|version| version.parse() != Ok(VERSION)).map(OtherVersion)
}

impl core::fmt::Display for OtherVersion<'_> {
    fn fmt(&self, formatter: &mut core::fmt::Formatter) -> core::fmt::Result {
        write!(
            formatter,
            "its code was compiled for version {} of cowrt's ABI, but this cowrt has version \
             {VERSION}: compile it again, or use the cowrt that it was made for",
            self.0
        )
    }
}
