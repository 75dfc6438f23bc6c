/* Holds objects in each way there is, prints their addresses, and asks for two snapshots. Each way
 * has objects of a size of its own. */
#include "../check.h"

enum { CHAIN = 1000 };

typedef struct node {
  struct node *next;
  uintptr_t number;
} node;

static node *chain;
static void *table[4], *pinned_holder, *key;
static cowrt_weak weak, ephemeron;
static cowrt_chan *never;
/* The low bit of each byte is flipped, so that only the callback leads to the object. */
static uintptr_t disguised;
static const uintptr_t DISGUISE = (uintptr_t)0x4141414141414141;

static void *shown(const char *name, void *object) {
  printf("%s %lu\n", name, (unsigned long)(uintptr_t)object);
  return object;
}

static void report(cowrt_tracer *tracer, void *data UNUSED) {
  uintptr_t address = disguised ^ DISGUISE;
  cowrt_trace_range(tracer, &address, sizeof address);
}

NOINLINE static void waiter(void *unused UNUSED) {
  void *local = shown("local", cowrt_alloc_noscan(80));
  cowrt_chan_recv(never, NULL);
  opaque(local);
}

NOINLINE static void build(void *unused UNUSED) {
  cowrt_layout layout = cowrt_layout_new(sizeof(node), (const uint8_t[]){1});
  chain = shown("tail", cowrt_alloc_struct(layout));
  /* The layout says that this is no pointer. */
  chain->number = (uintptr_t)shown("number", cowrt_alloc_noscan(96));
  for (int i = 1; i < CHAIN; i++) {
    node *head = cowrt_alloc_struct(layout);
    head->next = chain;
    chain = head;
  }
  void **array = table[2] = cowrt_alloc(100000 * sizeof(void *));
  array[90000] = (char *)shown("element", cowrt_alloc_noscan(112)) + 50;

  void **holder = cowrt_alloc_struct(layout);
  cowrt_pin(holder);
  /* It has a precise path, and a shorter one that is conservative. */
  pinned_holder = *holder = shown("precise", cowrt_alloc_noscan(128));

  void **block = malloc(40);
  block[1] = shown("from_malloc", cowrt_alloc_noscan(160));
  opaque(block);

  disguised = (uintptr_t)shown("reported", cowrt_alloc_noscan(192)) ^ DISGUISE;
  cowrt_add_root_callback(report, NULL);

  key = cowrt_alloc_noscan(224);
  ephemeron = cowrt_ephemeron_new(NULL, key, shown("value", cowrt_alloc_noscan(256)));
  weak = cowrt_weak_new(shown("weak", cowrt_alloc_noscan(320)));
  shown("garbage", cowrt_alloc_noscan(384));
}

int main(void) {
  never = cowrt_chan_new(0, 0);
  cowrt_go(waiter, NULL);
  cowrt_go(build, NULL);
  cowrt_sleep(MILLISECOND);
  cowrt_heap_snapshot();
  opaque(table), opaque(&pinned_holder), opaque(&key), opaque(&chain);
  chain = NULL;
  cowrt_heap_snapshot();
  opaque(&chain);
}
