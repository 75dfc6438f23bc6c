// The interp workload on the JavaScript engine's own collector.
class Value {
  constructor(number, body, env) {
    this.number = number;
    this.body = body;
    this.env = env;
  }
}

class Env {
  constructor(value, outer) {
    this.value = value;
    this.outer = outer;
  }
}

const box = (n) => new Value(n, null, null);
const number = (n) => () => box(n);
const global = () => fib;
const variable = (n) => (env) => {
  for (let i = n; i; i--) env = env.outer;
  return env.value;
};
const add = (a, b) => (env) => box(a(env).number + b(env).number);
const less = (a, b) => (env) => box(a(env).number < b(env).number ? 1 : 0);
const choose = (a, b, c) => (env) => (a(env).number ? b(env) : c(env));
const lambda = (body) => (env) => new Value(0, body, env);
const apply = (a, b) => (env) => {
  const callee = a(env);
  return callee.body(new Env(b(env), callee.env));
};

const plus = lambda(lambda(add(variable(1), variable(0))));
const fibOf = (step) => apply(global, add(variable(0), number(step)));
const rest = apply(apply(plus, fibOf(-1)), fibOf(-2));
const fib = lambda(choose(less(variable(0), number(2)), variable(0), rest))(null);

const start = performance.now();
const check = apply(global, number(31))(null).number;
console.log(`interp check ${check} us ${((performance.now() - start) * 1000).toFixed(0)}`);
