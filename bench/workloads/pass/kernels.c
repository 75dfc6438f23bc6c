/* Twelve small shapes of code that use nothing of cowrt. An argument chooses one of them. */
#include <stdlib.h>
#include <string.h>

#include "stopwatch.h"

enum { N = 4096, M = 192 };

static u32 a[N], b[N], seed;
static unsigned char bytes[1 << 16], copy[1 << 16];
static float x[M][M], y[M][M], z[M][M];

/* N, which the optimiser must not know. */
static volatile int opaque_n = N;

static u32 random_bits(void) {
  seed ^= seed << 13, seed ^= seed >> 17, seed ^= seed << 5;
  return seed >> 2;
}

static NOINLINE u32 sum_of(const u32 *values, int count) {
  u32 sum = 0;
  for (int i = 0; i < count; i++) sum += values[i];
  return sum;
}

static u32 kernel_sum(void) {
  u32 check = 0;
  for (int round = 0; round < 400000; round++) {
    a[round % N]++;
    check += sum_of(a, opaque_n);
  }
  return check;
}

static NOINLINE void multiply(int n) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) z[i][j] += x[i][k] * y[k][j];
}

static u32 kernel_matmul(void) {
  for (int i = 0; i < M * M; i++) {
    x[i / M][i % M] = random_bits() % 4;
    y[i / M][i % M] = random_bits() % 4;
  }
  for (int round = 0; round < 150; round++) multiply(opaque_n - N + M);
  return z[5][7] + z[100][3];
}

static NOINLINE void xor_copy(unsigned char *restrict to, const unsigned char *restrict from, int n) {
  for (int i = 0; i < n; i++) to[i] = from[i] ^ 0x55;
}

static u32 kernel_copy(void) {
  u32 check = 0;
  for (int round = 0; round < 1500000; round++) {
    bytes[round % N] = round;
    xor_copy(copy, bytes, opaque_n);
    check += copy[round * 7 % N];
  }
  return check;
}

static NOINLINE int find_newline(const unsigned char *start) {
  const unsigned char *at = start;
  while (*at != '\n') at++;
  return at - start;
}

static u32 kernel_scan(void) {
  u32 check = 0;
  memset(bytes, 'a', sizeof bytes);
  for (int round = 0; round < 120000; round++) {
    bytes[2000 + round % N] = '\n';
    check += find_newline(bytes);
    bytes[2000 + round % N] = 'b';
  }
  return check;
}

static NOINLINE u32 count_primes(int n) {
  u32 count = 0;
  memset(bytes, 1, n);
  for (int i = 2; i < n; i++) {
    if (!bytes[i]) continue;
    count++;
    for (int k = 2 * i; k < n; k += i) bytes[k] = 0;
  }
  return count;
}

static u32 kernel_bytesieve(void) {
  u32 check = 0;
  for (int round = 0; round < 3000; round++) check += count_primes(opaque_n * 8);
  return check;
}

typedef struct shape {
  u32 (*const *methods)(const struct shape *, u32);
  u32 width, height;
} shape;

static u32 add_width(const shape *self, u32 value) { return value + self->width; }
static u32 xor_height(const shape *self, u32 value) { return value ^ self->height; }
static u32 triple(const shape *self, u32 value) { return value * 3 + self->width; }
static u32 delegate(const shape *self, u32 value) { return self->methods[-3](self, value) + 1; }

static u32 (*methods[])(const shape *, u32) = {add_width, xor_height, triple, delegate};
static shape shapes[64];

static u32 kernel_indirect(void) {
  u32 check = 0;
  for (int i = 0; i < 64; i++) shapes[i] = (shape){methods + i % 4, random_bits(), random_bits()};
  for (int round = 0; round < 1000000; round++)
    for (int i = 0, n = opaque_n / 64; i < n; i++) check = shapes[i].methods[0](shapes + i, check);
  return check;
}

static int compare(const void *p, const void *q) {
  u32 left = *(const u32 *)p, right = *(const u32 *)q;
  return (left > right) - (left < right);
}

static u32 kernel_qsort(void) {
  u32 check = 0;
  for (int round = 0; round < 100; round++) {
    for (int i = 0; i < N; i++) b[i] = random_bits();
    qsort(b, N, sizeof *b, compare);
    check = mix(check, b[round]);
  }
  return check;
}

static NOINLINE int tak(int p, int q, int r) {
  return q < p ? tak(tak(p - 1, q, r), tak(q - 1, r, p), tak(r - 1, p, q)) : r;
}

static u32 kernel_tak(void) {
  u32 check = 0;
  for (int round = 0; round < 30; round++) check += tak(24 + opaque_n - N, 16, 8);
  return check;
}

/* Recursion with four arguments, to which the pass may add its own. */
static NOINLINE u32 four(u32 n, u32 p, u32 q, u32 r) {
  return n ? four(n - 1, q, r, p + 1) * 3 ^ four(n - 1, p, q, r) * 5 : p ^ q ^ r;
}

static u32 kernel_args4(void) {
  u32 p = random_bits(), q = random_bits(), r = random_bits();
  return four(25 + opaque_n - N, p, q, r);
}

static NOINLINE void fill(u32 *values, int count, u32 first) {
  for (int i = 0; i < count; i++) values[i] = first + i;
}

static NOINLINE u32 varying(u32 first, int count) {
  u32 values[count];
  fill(values, count, first);
  return values[first & 3];
}

static u32 kernel_vla(void) {
  u32 check = 0;
  for (u32 round = 0; round < 25000000; round++) check += varying(round, opaque_n / 1024);
  return check;
}

typedef struct {
  float x, y, z;
} vector;

/* A recursive function with a frame in linear memory. */
static NOINLINE void rotate(vector *out, const vector *in, int depth) {
  vector next = {in->y, in->z, in->x + 1};
  if (depth) {
    rotate(out, &next, depth - 1);
    rotate(out, &next, depth - 1);
  } else {
    out->x = next.x + next.y + next.z;
    out->y = out->y > 999 ? 0 : out->y + 1;
  }
}

static u32 kernel_frames(void) {
  vector out = {0}, in = {1, 2, 3};
  rotate(&out, &in, 24 + opaque_n - N);
  return out.x * 1000 + out.y;
}

enum { PUSH, LOAD, STORE, ADD, MUL, XOR, LESS, JUMP_IF, CALL, HALT };

static NOINLINE u32 native(u32 value, int count) {
  while (count--) value = value * 5 + 1;
  return value;
}

static NOINLINE u32 execute(const int *code) {
  u32 stack[16], slots[4] = {0}, *sp = stack;
  for (const int *pc = code;;) {
    switch (*pc++) {
      case PUSH: *sp++ = *pc++; break;
      case LOAD: *sp++ = slots[*pc++]; break;
      case STORE: slots[*pc++] = *--sp; break;
      case ADD: sp--, sp[-1] += *sp; break;
      case MUL: sp--, sp[-1] *= *sp; break;
      case XOR: sp--, sp[-1] ^= *sp; break;
      case LESS: sp--, sp[-1] = sp[-1] < *sp; break;
      case JUMP_IF: pc = *--sp ? code + *pc : pc + 1; break;
      case CALL: sp[-1] = native(sp[-1], *pc++); break;
      case HALT: return slots[1];
      default: __builtin_unreachable();
    }
  }
}

int program[] = {
    LOAD, 1, PUSH, 31,      MUL,  LOAD,    0, XOR,  CALL, 1, STORE, 1,
    LOAD, 0, PUSH, 1,       ADD,  STORE,   0,
    LOAD, 0, PUSH, 8000000, LESS, JUMP_IF, 0, HALT,
};

static u32 kernel_switch(void) {
  program[26] += opaque_n - N;
  return execute(program);
}

#define KERNEL(name) {#name, kernel_##name}

int main(int count, char **arguments) {
  static const struct {
    const char *name;
    u32 (*work)(void);
  } kernels[] = {
      KERNEL(sum),   KERNEL(matmul), KERNEL(copy),  KERNEL(scan), KERNEL(bytesieve), KERNEL(indirect),
      KERNEL(qsort), KERNEL(tak),    KERNEL(args4), KERNEL(vla),  KERNEL(frames),    KERNEL(switch),
  };
  for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++) {
    seed = 12345;
    if (count < 2 || strcmp(arguments[1], kernels[i].name) == 0) measure(kernels[i].name, kernels[i].work);
  }
}
