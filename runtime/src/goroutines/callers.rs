//! The running goroutine's stack as data.

use super::trace::is_hidden;
use crate::platform::intrinsics::{describe_frame, suspend};
use crate::state;
use cowrt_abi::frame::{FUNCTION_BITS, Header, NUMBERS_SHIFT};
use cowrt_attributes::never_suspends;
use cowrt_sched::Frames;

/// Room for the text of one frame, with all that was inlined there.
const TEXT_BYTES: usize = 8192;

/// Names a call in the source. It is the site of a frame, its function, and which of the frame's inlined calls it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Place(pub u64);

/// Where a call is.
pub struct Source<'a> {
    /// The function that makes it.
    pub function: &'a [u8],
    /// This is empty without debug information.
    pub file: &'a [u8],
    /// This is then 0.
    pub line: u32,
}

/// Fills `places` with the calls that have led here, innermost first, after leaving out `skipped`. Returns how many.
#[inline]
pub fn callers(skipped: usize, places: &mut [Place]) -> usize {
    #[never_suspends]
    fn list(mut skipped: usize, places: &mut [Place]) -> usize {
        state::with(|runtime| {
            let (mut count, mut text) = (0, [0; TEXT_BYTES]);
            for frame in runtime.scheduler.running().stack(Frames::NONE) {
                let calls = (0..1 << (32 - NUMBERS_SHIFT))
                    .zip(describe_frame(frame, &mut text).split(|&it| it == b'\n'));
                for (index, _) in calls.filter(|(_, call)| !is_hidden(call)) {
                    let Some(place) = places.get_mut(count) else { return count };
                    *place = Place(
                        u64::from(frame.site) << 32
                            | u64::from(index << NUMBERS_SHIFT | frame.function()),
                    );
                    count += usize::from(skipped == 0);
                    skipped = skipped.saturating_sub(1);
                }
            }
            count
        })
    }
    // Only this function's frame is resumed, so all others are then saved.
    suspend();
    list(skipped, places)
}

/// Gives `user` the source of a place that [`callers`] has given.
#[inline(always)]
pub fn locate(Place(place): Place, user: impl FnOnce(Source)) {
    let frame = Header {
        function_and_numbers: place as u32 & FUNCTION_BITS,
        site: (place >> 32) as u32,
        size_and_flags: 0,
    };
    let mut text = [0; TEXT_BYTES];
    let mut calls = describe_frame(frame, &mut text).split(|&it| it == b'\n');
    let call = calls.nth((place as u32 >> NUMBERS_SHIFT) as usize).unwrap_or_default();
    user(parse(call).unwrap_or(Source { function: call, file: &[], line: 0 }));
}

fn parse(call: &[u8]) -> Option<Source<'_>> {
    const AT: &[u8] = b" at ";
    let colon = call.iter().rposition(|&byte| byte == b':')?;
    let digit =
        |line: u32, &byte: &u8| line.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?);
    let (rest, line) = (call.get(..colon)?, call.get(colon + 1..)?.iter().try_fold(0, digit)?);
    let (function, file) =
        rest.split_at_checked(rest.windows(AT.len()).position(|it| it == AT)?)?;
    Some(Source { function, file: file.get(AT.len()..)?, line })
}
