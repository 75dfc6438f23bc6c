/* A tree of closures that interprets a lambda calculus with boxed integers and heap environments:
 * fib = n => n < 2 ? n : (a => b => a + b)(fib(n - 1))(fib(n - 2)) */
#include "allocator.h"

typedef struct expr expr;

typedef struct env {
  struct value *value;
  struct env *outer;
} env;

typedef struct value {
  int number;
  const expr *body;
  env *env;
} value;

struct expr {
  value *(*run)(const expr *, env *);
  const expr *a, *b, *c;
  int n;
};

static value *fib;
#define RUN(e) (e)->run(e, in)

static inline value *box(int n) {
  value *v = NEW(sizeof *v);
  *v = (value){n, 0, 0};
  return v;
}

static value *number(const expr *e, env *in) { return box(e->n); }

static value *variable(const expr *e, env *in) {
  for (int i = e->n; i; i--) in = in->outer;
  return in->value;
}

static value *global(const expr *e, env *in) { return fib; }

static value *add(const expr *e, env *in) {
  value *a = RUN(e->a), *b = RUN(e->b);
  return box(a->number + b->number);
}

static value *less(const expr *e, env *in) {
  value *a = RUN(e->a), *b = RUN(e->b);
  return box(a->number < b->number);
}

static value *choose(const expr *e, env *in) { return RUN(e->a)->number ? RUN(e->b) : RUN(e->c); }

static value *lambda(const expr *e, env *in) {
  value *v = NEW(sizeof *v);
  *v = (value){0, e->a, in};
  return v;
}

static value *apply(const expr *e, env *in) {
  value *f = RUN(e->a), *x = RUN(e->b);
  in = NEW(sizeof *in);
  *in = (env){x, f->env};
  return RUN(f->body);
}

static NOINLINE const expr *node(value *(*run)(const expr *, env *), int n, const expr *a, const expr *b,
                                 const expr *c) {
  expr *e = NEW(sizeof *e);
  *e = (expr){run, a, b, c, n};
  return e;
}

#define N(n) node(number, n, 0, 0, 0)
#define V(n) node(variable, n, 0, 0, 0)
#define OP(op, a, b) node(op, 0, a, b, 0)
#define FIB(x) OP(apply, OP(global, 0, 0), x)

int main(void) {
  env *in = 0;
  const expr *plus = OP(lambda, OP(lambda, OP(add, V(1), V(0)), 0), 0);
  const expr *rest = OP(apply, OP(apply, plus, FIB(OP(add, V(0), N(-1)))), FIB(OP(add, V(0), N(-2))));
  const expr *f = OP(lambda, node(choose, 0, OP(less, V(0), N(2)), V(0), rest), 0), *call = FIB(N(31));
  begin();
  fib = RUN(f);
  report("interp", RUN(call)->number);
}
