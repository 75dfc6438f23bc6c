//! When this is optimised, the pointer in bytes 4 to 7 is cut at byte 6, where `Text` ends, and the
//! halves lie in separate slots of the linear stack.

use cowrt::Gc;
use std::hint::black_box;

#[derive(Clone, Copy)]
enum Value {
    Number(f64),
    Text([u8; 5]),
    Object(Gc<[u32; 12]>),
}

#[inline(never)]
fn churn() {
    for _ in 0..500_000 {
        black_box(Gc::new([9_u32; 12]));
    }
}

#[inline(never)]
fn shift(from: &mut Vec<Value>, to: &mut Vec<Value>) {
    let value = from[0];
    *from = Vec::new();
    churn();
    to.push(match value {
        Value::Text(_) => Value::Text(black_box(*b"hello")),
        other => other,
    });
}

#[inline(never)]
fn make() -> Vec<Value> {
    vec![Value::Object(Gc::new([7; 12]))]
}

fn main() {
    black_box([Value::Number(0.0), Value::Text([0; 5])]);
    let (mut from, mut to) = (make(), Vec::new());
    black_box(shift as fn(&mut _, &mut _))(&mut from, &mut to);
    if let Value::Object(object) = to[0] {
        println!("{}", object[3]);
    }
}
