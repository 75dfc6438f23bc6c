//! The running goroutine's stack as data.
#![allow(unsafe_code)]

use cowrt_runtime::Place;

const NAME_BYTES: usize = 1024;

/// `cowrt_source`.
#[repr(C)]
struct Source {
    function: [u8; NAME_BYTES],
    file: [u8; NAME_BYTES],
    line: u32,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_callers(skipped: usize, out: *mut Place, most: usize) -> usize {
    if most == 0 {
        return 0;
    }
    // SAFETY: the caller gives room for that many.
    cowrt_runtime::callers(skipped, unsafe { core::slice::from_raw_parts_mut(out, most) })
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_locate(place: Place, out: &mut Source) {
    fn copy(from: &[u8], to: &mut [u8; NAME_BYTES]) {
        let bytes = from.iter().take(NAME_BYTES - 1).chain(&[0]);
        to.iter_mut().zip(bytes).for_each(|(place, &byte)| *place = byte);
    }
    cowrt_runtime::locate(place, |source| {
        copy(source.function, &mut out.function);
        copy(source.file, &mut out.file);
        out.line = source.line;
    });
}
