/* Values that an optimiser moves in pieces, because the code looks at a small field of them. While
 * the collector runs, the only pointer to an object is cut up, or lies at an odd address. */
#include "../cases.h"

enum { BYTES = 48, FILL = 0x5a };

typedef struct {
  int tag;
  union {
    bool flag;
    short small;
    void *object;
  } as;
} narrow_union;

typedef struct {
  int tag;
  union {
    bool flag;
    double number;
    void *object;
  } as;
} wide_union;

typedef struct {
  int tag;
  union {
    bool flag;
    struct {
      size_t length;
      void *object;
    };
  } as;
} slice_union;

typedef struct {
  bool flag;
  void *before[20], *object, *after[20];
} long_struct;

static void collect(void) { trample(BYTES); }
static volatile int never;

/* `FLAG` and `OBJECT` are fields of the type. */
#define MOVES(type, FLAG, OBJECT)                                        \
  static type type##_from, type##_to;                                    \
  NOINLINE static void type##_fill(void) { type##_from.OBJECT = new_filled(FILL, BYTES); } \
  NOINLINE static void type##_move(type *from, type *to) {               \
    type value = *from;                                                  \
    if (never) value.FLAG = !value.FLAG;                                 \
    from->OBJECT = NULL;                                                 \
    collect();                                                           \
    *to = value;                                                         \
  }                                                                      \
  static void moves_##type(void) {                                       \
    in_goroutine(type##_fill);                                                  \
    type##_move(opaque(&type##_from), opaque(&type##_to));               \
    CHECK(all_bytes_are(type##_to.OBJECT, FILL, BYTES));                 \
  }

MOVES(narrow_union, as.flag, as.object)
MOVES(wide_union, as.flag, as.object)
MOVES(slice_union, as.flag, as.object)
MOVES(long_struct, flag, object)

CASES(CASE(moves_narrow_union), CASE(moves_wide_union), CASE(moves_slice_union),
      CASE(moves_long_struct))
