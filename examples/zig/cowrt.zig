//! Goroutines, channels and a collected `std.mem.Allocator`.

const std = @import("std");
const Alignment = std.mem.Alignment;

const RawChannel = opaque {};
extern fn cowrt_alloc_aligned(alignment: usize, size: usize) *anyopaque;
extern fn cowrt_try_alloc(size: usize) ?[*]u8;
extern fn cowrt_try_alloc_noscan(size: usize) ?[*]u8;
extern fn cowrt_base(address: [*]const u8) [*]u8;
extern fn cowrt_size(address: [*]const u8) usize;
extern fn cowrt_free(object: [*]u8) void;
extern fn cowrt_collect() void;
extern fn cowrt_live_bytes() usize;
extern fn cowrt_go(body: *const fn (*anyopaque) callconv(.c) void, arg: *anyopaque) void;
extern fn cowrt_yield() void;
extern fn cowrt_poll() void;
extern fn cowrt_sleep(nanoseconds: i64) void;
extern fn cowrt_chan_new(element_size: usize, capacity: usize) *RawChannel;
extern fn cowrt_chan_send(channel: *RawChannel, value: *const anyopaque) void;
extern fn cowrt_chan_recv(channel: *RawChannel, out: *anyopaque) bool;
extern fn cowrt_chan_close(channel: *RawChannel) void;

pub const collect = cowrt_collect;
pub const liveBytes = cowrt_live_bytes;
pub const yield = cowrt_yield;
pub const poll = cowrt_poll;
pub const sleep = cowrt_sleep;

/// Its memory is freed when nothing points into it. `free` is optional, and frees at once.
pub const allocator = Collected(cowrt_try_alloc).interface;

/// The same, for memory that holds no pointers and so is never scanned.
pub const noscan_allocator = Collected(cowrt_try_alloc_noscan).interface;

fn Collected(comptime tryAlloc: anytype) type {
    return struct {
        const interface: std.mem.Allocator = .{
            .ptr = undefined,
            .vtable = &.{ .alloc = alloc, .resize = resize, .remap = remap, .free = free },
        };

        /// Objects are aligned to 8 bytes. A pointer into one keeps it, so a larger alignment is
        /// found inside a larger object.
        fn alloc(_: *anyopaque, len: usize, alignment: Alignment, _: usize) ?[*]u8 {
            const object = tryAlloc(len +| (alignment.toByteUnits() -| 8)) orelse return null;
            return @ptrFromInt(alignment.forward(@intFromPtr(object)));
        }

        fn resize(_: *anyopaque, memory: []u8, _: Alignment, len: usize, _: usize) bool {
            const offset = memory.ptr - cowrt_base(memory.ptr);
            return len <= cowrt_size(memory.ptr) - offset;
        }

        fn remap(self: *anyopaque, memory: []u8, to: Alignment, len: usize, caller: usize) ?[*]u8 {
            return if (resize(self, memory, to, len, caller)) memory.ptr else null;
        }

        fn free(_: *anyopaque, memory: []u8, _: Alignment, _: usize) void {
            cowrt_free(cowrt_base(memory.ptr));
        }
    };
}

/// Calls `function` with `arguments` in a new goroutine. If it returns an error, the program ends.
pub fn go(comptime function: anytype, arguments: std.meta.ArgsTuple(@TypeOf(function))) void {
    const Arguments = @TypeOf(arguments);
    const start = struct {
        fn start(box: *anyopaque) callconv(.c) void {
            const unboxed: *Arguments = @ptrCast(@alignCast(box));
            @as(anyerror!void, @call(.auto, function, unboxed.*)) catch |cause| {
                std.process.fatal("a goroutine failed: {t}", .{cause});
            };
        }
    }.start;
    const box = cowrt_alloc_aligned(@alignOf(Arguments), @sizeOf(Arguments));
    @as(*Arguments, @ptrCast(@alignCast(box))).* = arguments;
    cowrt_go(start, box);
}

/// A channel with Go's meaning. It is collected, and keeps what it holds alive.
pub fn Channel(comptime T: type) type {
    return struct {
        raw: *RawChannel,

        pub fn init(capacity: usize) @This() {
            return .{ .raw = cowrt_chan_new(@sizeOf(T), capacity) };
        }

        pub fn send(self: @This(), value: T) void {
            cowrt_chan_send(self.raw, @ptrCast(&value));
        }

        /// Null once the channel is closed and drained.
        pub fn receive(self: @This()) ?T {
            var value: T = undefined;
            return if (cowrt_chan_recv(self.raw, @ptrCast(&value))) value else null;
        }

        pub fn close(self: @This()) void {
            cowrt_chan_close(self.raw);
        }
    };
}
