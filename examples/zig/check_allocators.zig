//! Puts both allocators through the checks that Zig's library has for any.

const std = @import("std");
const cowrt = @import("cowrt.zig");

pub fn main() !void {
    // The first check keeps its pointers in what it allocates, so that must be scanned.
    try std.heap.testAllocator(cowrt.allocator);
    for ([_]std.mem.Allocator{ cowrt.allocator, cowrt.noscan_allocator }) |allocator| {
        try std.heap.testAllocatorAligned(allocator);
        try std.heap.testAllocatorLargeAlignment(allocator);
        const huge = allocator.alloc(u8, std.math.maxInt(usize));
        if (huge != error.OutOfMemory) return error.HugeRequestWasMet;
    }
}
