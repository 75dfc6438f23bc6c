/* What the generated C and C++ functions call. The functions of support.c are compiled apart, so the
 * optimiser knows nothing of them, even with LTO. */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <cowrt.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))

/* A variable that is cleared no longer keeps its object, even in unoptimised code. */
#define CLEAR(variable) memset((void *)&(variable), 0, sizeof(variable))
#define MIX(value) (s = s * 31 + (u32)(value))

typedef unsigned char u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef u16 __attribute__((may_alias)) any16;
typedef u32 __attribute__((may_alias)) any32;
typedef u32 __attribute__((vector_size(16))) u32x4;
typedef u64 __attribute__((vector_size(16))) u64x2;
typedef double __attribute__((vector_size(16))) f64x2;

/* An object has at least this many bytes. */
enum { BYTES = 96 };

typedef struct {
  const char *name;
  void (*run)(void);
} generated;

#ifdef __cplusplus
extern "C" {
#endif

/* The program defines this list, which ends with a null name. */
extern const generated functions[];

extern volatile int zero;
extern const char *volatile letters; /* at least 8 from 'a' to 'z' */

/* Safepoints. */
u8 *fresh(u32 number); /* a new object, whose size, place and bytes follow from the number */
void churn(void);      /* takes and overwrites free slots of every size that objects have */

/* These are not safepoints. */
u8 *fill(void *object, u32 number);
void note(u32 value);          /* adds to the digest */
void finish(const u8 *object); /* adds the object's bytes to the digest */
int opaque(int value);
void *escape(void *pointer);
void *obtain(size_t size); /* zeroed memory from malloc */
void release(void *memory);
void wipe(void *memory, size_t size);

#ifdef __cplusplus
}
#endif

static inline u64 bits_of(double number) {
  u64 bits;
  memcpy(&bits, &number, sizeof bits);
  return bits;
}

static inline double double_of(u64 bits) {
  double number;
  memcpy(&number, &bits, sizeof number);
  return number;
}

#endif
