//! From source text to a tree whose variables are resolved.

use std::iter::{Peekable, from_fn, once};
use std::str::Chars;

#[derive(Clone, Copy)]
pub enum Op {
    Add,
    Sub,
    Mod,
    Less,
    Cons,
    Map,
    Put,
    Cat,
    Len,
}

const OPS: [(&str, Op); 9] = [
    ("+", Op::Add),
    ("-", Op::Sub),
    ("%", Op::Mod),
    ("<", Op::Less),
    ("cons", Op::Cons),
    ("map", Op::Map),
    ("put", Op::Put),
    ("cat", Op::Cat),
    ("len", Op::Len),
];

/// A variable is a number of frames up, and a slot.
pub enum Node {
    Nil,
    Int(i64),
    Str(String),
    Var(usize, usize),
    Set(usize, usize, Box<Node>),
    If(Box<[Node; 3]>),
    While(Box<Node>, Vec<Node>),
    Do(Vec<Node>),
    Fun(usize),
    Call(Box<Node>, Vec<Node>),
    Op(Op, Vec<Node>),
}

pub struct Code {
    pub slots: usize,
    pub body: Node,
}

/// The last of its functions is the top level.
#[derive(Default)]
pub struct Program {
    pub codes: Vec<Code>,
    scopes: Vec<Vec<String>>,
}

enum Form {
    Atom(String),
    Str(String),
    List(Vec<Form>),
}

impl Form {
    fn read(text: &mut Peekable<Chars>) -> Option<Self> {
        while text.next_if(|letter| letter.is_whitespace()).is_some() {}
        Some(match text.next()? {
            ')' => return None,
            '(' => Self::List(from_fn(|| Self::read(text)).collect()),
            '"' => Self::Str(text.take_while(|&letter| letter != '"').collect()),
            first => {
                let rest = from_fn(|| text.next_if(|&it| !it.is_whitespace() && it != ')'));
                Self::Atom(once(first).chain(rest).collect())
            }
        })
    }

    fn name(&self) -> &str {
        if let Self::Atom(name) = self { name } else { "" }
    }
}

impl Program {
    pub fn of(source: &str) -> Self {
        let (mut program, mut text) = (Self::default(), source.chars().peekable());
        program.function(&[], &Vec::from_iter(from_fn(|| Form::read(&mut text))));
        program
    }

    fn function(&mut self, parameters: &[Form], body: &[Form]) -> usize {
        self.scopes.push(parameters.iter().map(|form| form.name().into()).collect());
        let body = Node::Do(self.all(body));
        self.codes.push(Code { slots: self.scopes.pop().unwrap().len(), body });
        self.codes.len() - 1
    }

    fn find(&self, name: &str) -> (usize, usize) {
        let mut scopes = self.scopes.iter().rev().enumerate();
        let place =
            scopes.find_map(|(up, scope)| Some((up, scope.iter().position(|it| it == name)?)));
        place.unwrap_or_else(|| panic!("{name} is not bound"))
    }

    fn all(&mut self, forms: &[Form]) -> Vec<Node> {
        forms.iter().map(|form| self.compile(form)).collect()
    }

    fn compile(&mut self, form: &Form) -> Node {
        let list = match form {
            Form::Str(text) => return Node::Str(text.clone()),
            Form::Atom(atom) if atom == "nil" => return Node::Nil,
            Form::Atom(atom) => {
                return atom.parse().map(Node::Int).unwrap_or_else(|_| {
                    let (up, slot) = self.find(atom);
                    Node::Var(up, slot)
                });
            }
            Form::List(list) => list,
        };
        match (list[0].name(), &list[1..]) {
            (word @ ("def" | "set"), [name, value]) => {
                self.scopes.last_mut().unwrap().extend((word == "def").then(|| name.name().into()));
                let (up, slot) = self.find(name.name());
                Node::Set(up, slot, Box::new(self.compile(value)))
            }
            ("if", [test, yes, no]) => {
                Node::If(Box::new([test, yes, no].map(|it| self.compile(it))))
            }
            ("while", [test, body @ ..]) => {
                Node::While(Box::new(self.compile(test)), self.all(body))
            }
            ("fn", [Form::List(parameters), body @ ..]) => {
                Node::Fun(self.function(parameters, body))
            }
            (word, arguments) => match OPS.iter().find(|(name, _)| *name == word) {
                Some(&(_, op)) => Node::Op(op, self.all(arguments)),
                None => Node::Call(Box::new(self.compile(&list[0])), self.all(arguments)),
            },
        }
    }
}
