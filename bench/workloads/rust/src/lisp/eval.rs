//! Values, and the walk of a program's tree.
// An `Rc` is not `Copy`, and a pair is only ever made.
#![allow(clippy::clone_on_copy, dead_code)]

use super::compile::{Node, Op, Program};
use crate::{Cell, Shared, Slots, Text, poll, text};
use std::collections::HashMap;
use std::fmt;

traced! {
    #[derive(Clone)]
    pub enum Value {
        Nil,
        Int(i64),
        Str(Text),
        Pair(Shared<Pair>),
        Map(Shared<Cell<HashMap<String, Value>>>),
        Fun(Shared<Closure>),
    }

    pub struct Pair(Value, Value);

    pub struct Closure {
        code: usize,
        env: Shared<Frame>,
    }

    pub struct Frame {
        slots: Slots,
        parent: Option<Shared<Frame>>,
    }
}

impl Frame {
    fn up(&self, count: usize) -> &Frame {
        if count == 0 { self } else { self.parent.as_ref().unwrap().up(count - 1) }
    }
}

impl Value {
    fn show(&self) -> String {
        match self {
            Value::Nil => "nil".into(),
            Value::Int(number) => number.to_string(),
            Value::Str(text) => text.to_string(),
            _ => "<object>".into(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.show())
    }
}

impl Program {
    /// The top level's frame is not dropped, as in a program that exits.
    pub fn run(&self) -> Value {
        let main = self.codes.last().unwrap();
        let top = Box::new(Shared::new(Frame { slots: Slots::new(main.slots), parent: None }));
        self.eval(&main.body, Box::leak(top))
    }

    fn eval(&self, node: &Node, env: &Shared<Frame>) -> Value {
        let holds = |node| !matches!(self.eval(node, env), Value::Nil);
        match node {
            Node::Nil => Value::Nil,
            Node::Int(number) => Value::Int(*number),
            Node::Str(string) => Value::Str(text(string.clone())),
            Node::Var(up, slot) => env.up(*up).slots.get(*slot),
            Node::Set(up, slot, value) => {
                let value = self.eval(value, env);
                env.up(*up).slots.set(*slot, value);
                Value::Nil
            }
            Node::If(parts) => self.eval(&parts[if holds(&parts[0]) { 1 } else { 2 }], env),
            Node::While(test, body) => {
                while holds(test) {
                    poll();
                    body.iter().for_each(|node| _ = self.eval(node, env));
                }
                Value::Nil
            }
            Node::Do(body) => body.iter().fold(Value::Nil, |_, node| self.eval(node, env)),
            Node::Fun(code) => Value::Fun(Shared::new(Closure { code: *code, env: env.clone() })),
            Node::Call(callee, arguments) => {
                poll();
                let Value::Fun(callee) = self.eval(callee, env) else { panic!("not a function") };
                let code = &self.codes[callee.code];
                let (slots, parent) = (Slots::new(code.slots), Some(callee.env.clone()));
                let frame = Shared::new(Frame { slots, parent });
                for (slot, argument) in arguments.iter().enumerate() {
                    frame.slots.set(slot, self.eval(argument, env));
                }
                self.eval(&code.body, &frame)
            }
            Node::Op(op, operands) => {
                let x = operands.first().map_or(Value::Nil, |node| self.eval(node, env));
                let y = operands.get(1).map_or(Value::Nil, |node| self.eval(node, env));
                match (op, x, y) {
                    (Op::Add, Value::Int(x), Value::Int(y)) => Value::Int(x + y),
                    (Op::Sub, Value::Int(x), Value::Int(y)) => Value::Int(x - y),
                    (Op::Mod, Value::Int(x), Value::Int(y)) => Value::Int(x % y),
                    (Op::Less, Value::Int(x), Value::Int(y)) if x < y => Value::Int(1),
                    (Op::Less, Value::Int(_), Value::Int(_)) => Value::Nil,
                    (Op::Cons, x, y) => Value::Pair(Shared::new(Pair(x, y))),
                    (Op::Put, Value::Map(map), Value::Str(key)) => {
                        let value = self.eval(&operands[2], env);
                        map.borrow_mut().insert(key.to_string(), value);
                        Value::Nil
                    }
                    (op, x, y) => rare(*op, x, y),
                }
            }
        }
    }
}

#[inline(never)]
fn rare(op: Op, x: Value, y: Value) -> Value {
    match (op, x, y) {
        (Op::Map, ..) => Value::Map(Shared::new(Cell::new(HashMap::new()))),
        (Op::Cat, x, y) => Value::Str(text(x.show() + &y.show())),
        (Op::Len, Value::Map(map), _) => Value::Int(map.borrow().len() as i64),
        (_, x, y) => panic!("bad operands: {x} and {y}"),
    }
}
