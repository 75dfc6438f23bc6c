//! Goroutines write, parse and count JSON with Zig's own library, and free nothing. The argument is
//! the number of documents.

const std = @import("std");
const cowrt = @import("cowrt.zig");

const Order = struct { customer: []const u8, prices: []const u32 };
const parsers = 4;

fn write(count: u32, texts: cowrt.Channel([]const u8)) !void {
    for (0..count) |id| {
        var prices: std.ArrayList(u32) = .empty;
        for (0..50) |item| try prices.append(cowrt.allocator, @intCast(id % 100 + item));
        const customer = try std.fmt.allocPrint(cowrt.noscan_allocator, "customer {}", .{id % 10});
        const order: Order = .{ .customer = customer, .prices = prices.items };
        texts.send(try std.json.Stringify.valueAlloc(cowrt.noscan_allocator, order, .{}));
    }
    texts.close();
}

fn parse(texts: cowrt.Channel([]const u8), orders: cowrt.Channel(Order)) !void {
    while (texts.receive()) |text| {
        orders.send(try std.json.parseFromSliceLeaky(Order, cowrt.allocator, text, .{}));
    }
}

pub fn main(init: std.process.Init) !void {
    const arguments = try init.minimal.args.toSlice(cowrt.allocator);
    const count = if (arguments.len > 1) try std.fmt.parseInt(u32, arguments[1], 10) else 30_000;

    const texts: cowrt.Channel([]const u8) = .init(8);
    const orders: cowrt.Channel(Order) = .init(0);
    cowrt.go(write, .{ count, texts });
    for (0..parsers) |_| cowrt.go(parse, .{ texts, orders });

    var spent: std.StringHashMap(u64) = .init(cowrt.allocator);
    for (0..count) |_| {
        const order = orders.receive().?;
        const entry = try spent.getOrPutValue(order.customer, 0);
        for (order.prices) |price| entry.value_ptr.* += price;
    }

    var total: u64 = 0;
    var sums = spent.valueIterator();
    while (sums.next()) |sum| total += sum.*;
    var stdout = std.Io.File.stdout().writerStreaming(init.io, &.{});
    try stdout.interface.print("customers {} total {}\n", .{ spent.count(), total });
}
