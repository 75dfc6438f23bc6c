/* Passes as many GB as its argument says through 64 MiB: objects of 16 B to 128 KiB, of every kind,
 * some of which live long and hold others, with weak references, finalizers, malloc and goroutines.
 * In the second half, memory may grow by an eighth at most, one step. It keeps the promise of barriers. */
#include "check.h"

enum { PLACES = 1000, TENTHS = 10 };

typedef struct {
  unsigned char *bytes;
  size_t size;
  cowrt_weak weak;
  void *manual;
} entry;

static entry **table;
static uint32_t state = 2463534242u;
static long long unfinalized;

static uint32_t below(uint32_t bound) {
  state ^= state << 13, state ^= state >> 17, state ^= state << 5;
  return state % bound;
}

static void release(void *object, UNUSED void *data) {
  entry *e = object;
  CHECK(e->bytes[0] == (unsigned char)e->size && e->bytes[e->size - 1] == 0xEE);
  cowrt_weak_free(e->weak), free(e->manual), unfinalized--;
}

static void pass_objects(void *layout) {
  for (int i = 0; i < 1000; i++) {
    size_t size = 16 + below(16 << below(14));
    unsigned char *bytes = below(8) ? cowrt_alloc_noscan(size) : cowrt_alloc(size);
    CHECK(!bytes[0] && !bytes[size - 1]);
    bytes[0] = size, bytes[size - 1] = 0xEE;
    if (below(10)) continue;
    entry *e = cowrt_alloc_struct((uintptr_t)layout);
    *e = (entry){bytes, size, cowrt_weak_new(bytes), malloc(below(200))};
    cowrt_finalizer_set(e, release, NULL), unfinalized++;
    cowrt_write((void **)&table[below(PLACES)], e);
  }
}

int main(UNUSED int argc, char **argv) {
  cowrt_set_hard_limit(64 * MIB);
  uintptr_t layout = cowrt_layout_new(sizeof(entry), (uint8_t[]){1});
  table = cowrt_alloc(PLACES * sizeof *table);
  size_t halfway = 0;
  for (int tenth = 1; tenth <= TENTHS; tenth++) {
    while (stats_now().allocated_bytes < atoi(argv[1]) * tenth * (1000000000ull / TENTHS))
      cowrt_join(cowrt_spawn(pass_objects, (void *)layout));
    cowrt_stats stats = stats_now();
    printf("%llu MB passed, %llu MB live, %zu bytes of memory\n", stats.allocated_bytes / 1000000,
           stats.live_bytes / 1000000, memory_bytes());
    if (tenth == TENTHS / 2) halfway = memory_bytes();
  }
  CHECK_THAT(memory_bytes(), <=, halfway + halfway / 8);
  cowrt_verify_heap();
  for (int i = 0; i < 1000; i++) cowrt_yield();
  CHECK_THAT(unfinalized, <=, PLACES + 10);
}
