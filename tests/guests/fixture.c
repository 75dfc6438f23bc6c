/* Objects held by a global, by a goroutine that never blocks and by one that waits on a channel
 * survive collections that a timer starts, while garbage is reclaimed and memory grows.
 *
 * With -DPUBLISHED it publishes its roots and calls its own polls. Otherwise it does neither. */
#include "check.h"

#ifdef PUBLISHED
COWRT_PROMISE_ROOTS;
#define HOLD(name, object) \
  COWRT_ROOTS(name##_root, 1); \
  void *const name = name##_root[0] = (object)
#define POLL() cowrt_poll()
#else
#define HOLD(name, object) void *const name = (object)
#define POLL() (void)0
#endif

enum { SIZE = 48, COLLECTIONS = 5, GARBAGE = 2 * MIB };

static void *global;
static cowrt_chan *gate, *done;
static volatile int holders, collections;

/* An object with a child, so that a root is not enough: the heap must be traced. */
NOINLINE static void *new_pair(int mark) {
  HOLD(child, new_filled(mark, SIZE));
  void **parent = cowrt_alloc(SIZE);
  *parent = child;
  return parent;
}

static void check_pair(void **parent, int mark) { CHECK(all_bytes_are(*parent, mark, SIZE)); }

static void never_blocks(UNUSED void *unused) {
  HOLD(pair, new_pair(2));
  holders++;
  while (collections < COLLECTIONS) POLL();
  check_pair(pair, 2);
  cowrt_chan_send(done, "");
}

static void waits_on_a_channel(UNUSED void *unused) {
  HOLD(pair, new_pair(3));
  holders++;
  cowrt_chan_recv(gate, NULL);
  check_pair(pair, 3);
  cowrt_chan_send(done, "");
}

static void on_timer(UNUSED void *unused) {
  for (int i = 0; i < 128; i++) opaque(cowrt_alloc(GARBAGE / 128));
  trample(SIZE);
  CHECK_THAT(cowrt_live_bytes(), <, GARBAGE / 16);
  if (++collections < COLLECTIONS) cowrt_timer_start(MILLISECOND, on_timer, NULL);
}

static void check_alignment(void) {
  for (size_t align = 8; align <= PAGE; align *= 2) {
    HOLD(object, filled(cowrt_alloc_aligned(align, SIZE), 4, SIZE));
    CHECK_EQ((uintptr_t)object % align, 0);
    trample(SIZE);
    CHECK(all_bytes_are(object, 4, SIZE));
  }
}

static void check_growth(void) {
  size_t before = memory_bytes();
  HOLD(big, filled(cowrt_alloc_noscan(before), 5, before));
  CHECK_THAT(memory_bytes(), >, before);
  CHECK_THAT(live_bytes_now(), >=, before);
  CHECK(all_bytes_are(big, 5, before));
}

/* Shows that the build has the kind of roots that it is meant to have. */
static void check_kind_of_roots(void) {
  size_t before = live_bytes_now();
  void *only_in_a_local = cowrt_alloc(GARBAGE);
  bool kept = live_bytes_now() >= before + GARBAGE / 2;
  opaque(only_in_a_local);
#ifdef PUBLISHED
  CHECK(!kept);
#else
  CHECK(kept);
#endif
}

int main(void) {
  global = new_pair(1);
  gate = cowrt_chan_new(0, 0);
  done = cowrt_chan_new(0, 0);
  cowrt_go(never_blocks, NULL);
  cowrt_go(waits_on_a_channel, NULL);
  while (holders < 2) POLL();

  cowrt_timer_start(MILLISECOND, on_timer, NULL);
  cowrt_chan_recv(done, NULL);
  check_alignment();
  check_kind_of_roots();
  check_growth();
  cowrt_chan_close(gate);
  cowrt_chan_recv(done, NULL);
  check_pair(global, 1);
  cowrt_verify_heap();
  puts("ok");
}
