//! The declaration of imports that some builds lack.

/// Imports functions from a module where a condition holds. Elsewhere they stop the program, but for the safe ones with
/// neither arguments nor a result, which are marks and do nothing.
macro_rules! imports {
    ($module:literal if $condition:meta; $($safety:ident fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        #[cfg($condition)]
        #[link(wasm_import_module = $module)]
        unsafe extern "C" {
            $(pub $safety fn $name($($argument: $type),*) $(-> $result)?;)*
        }
        $(
            #[cfg(not($condition))]
            imports!(@absent $safety $name($($type),*) $(-> $result)?);
        )*
    };
    (@absent safe $name:ident()) => {
        pub fn $name() {}
    };
    (@absent safe $name:ident($($type:ty),*) $(-> $result:ty)?) => {
        pub fn $name($(_: $type),*) $(-> $result)? {
            $crate::platform::trap()
        }
    };
    (@absent unsafe $name:ident($($type:ty),*) $(-> $result:ty)?) => {
        pub unsafe fn $name($(_: $type),*) $(-> $result)? {
            $crate::platform::trap()
        }
    };
}
