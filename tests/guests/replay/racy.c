/* All that it prints depends on timers, on chance and on when the collector works, and none of it
 * on an address unless it is given an argument. It promises barriers, so it polls by itself.
 *
 * Every object carries its number, so a reference that outlives its target prints poison. */
#ifdef __wasi__
#include <unistd.h>
#endif

#include "../check.h"

COWRT_PROMISE_BARRIERS;

enum { WORKERS = 3, ROUNDS = 120, PLACES = 16, GARBAGE = 60 * KIB };

typedef struct node {
  struct node *next;
  unsigned number;
} node;

static node *held[PLACES];
static cowrt_weak weaks[PLACES], ephemerons[PLACES];
static node **links;
static cowrt_chan *done;
static cowrt_layout layout;
static unsigned state, made, trail;
static bool shows_addresses;

static unsigned below(unsigned bound) {
  state = state * 1664525 + 1013904223;
  return (state >> 8) % bound;
}

static void note(unsigned number) { trail = (trail ^ number) * 16777619; }

static unsigned number_of(const node *each) { return each ? each->number : 0; }

static node *new_node(void) {
  node *each = cowrt_alloc_struct(layout);
  each->number = ++made;
  return each;
}

static void finalize(void *object, void *data) {
  printf("finalized %d on %lld, at %d\n", number_of(object), cowrt_current(), trail);
  if (data) held[below(PLACES)] = object;
}

static void ring(void *object) { note(number_of(object)), note(cowrt_now()); }

/* A link is read with no call, so between two allocations nothing else could tell that it has gone. */
static void look(void) {
  for (int i = 0; i < PLACES; i++) {
    note(number_of(links[i]));
    if (weaks[i]) note(number_of(cowrt_weak_get(weaks[i])));
    if (ephemerons[i]) note(number_of(cowrt_weak_value(ephemerons[i])));
  }
}

static void watch(node *each, unsigned place) {
  if (weaks[place]) cowrt_weak_free(weaks[place]), cowrt_weak_free(ephemerons[place]);
  weaks[place] = cowrt_weak_new(each);
  ephemerons[place] = cowrt_ephemeron_new(NULL, each, NULL);
  cowrt_weak_set_value(ephemerons[place], each->next);
  note(cowrt_ephemeron_new(each, each->next, NULL));
  links[place] = each->next;
  cowrt_link_add((void **)&links[place], each->next);
}

static void act(void) {
  node *each = new_node(), *next = new_node();
  cowrt_write((void **)&each->next, next);
  switch (below(8)) {
    case 0: held[below(PLACES)] = each; break;
    case 1: cowrt_finalizer_set(each, finalize, below(3) ? NULL : &state); break;
    case 2: cowrt_timer_start(below(300000), ring, each); break;
    case 3: note(cowrt_identity_hash(each)), note(cowrt_size(cowrt_realloc(each, 16))); break;
    case 4: cowrt_sleep(below(20) ? below(50000) : 2 * MILLISECOND); break;
    case 5: note(stats_now().allocated_bytes), note(stats_now().collections); break;
    default: watch(each, below(PLACES));
  }
  if (shows_addresses) note((uintptr_t)each);
}

static void work(void *name) {
  for (int round = 0; round < ROUNDS; round++) {
    act();
    look();
    cowrt_alloc_noscan(below(GARBAGE));
    look();
    for (unsigned polls = below(700); polls > 0; polls--) cowrt_poll();
    if (below(200) == 0) cowrt_collect();
    if (below(100) == 0) note(cowrt_idle(100000));
    /* However slow the machine, some pauses are in idle time. */
    if (round == 50) cowrt_memory_pressure(false), note(cowrt_idle(3600000ll * MILLISECOND));
    if (round % 20 == 0) printf("%s at %d\n", (char *)name, trail);
  }
  cowrt_chan_send(done, &made);
}

int main(int count, UNUSED char **arguments) {
  shows_addresses = count > 1;
  state = cowrt_now();
#ifdef __wasi__
  getentropy(&state, sizeof state);
#endif
  layout = cowrt_layout_new(sizeof(node), (uint8_t[]){1});
  links = cowrt_alloc_noscan(PLACES * sizeof *links);
  done = cowrt_chan_new(sizeof made, 0);
  for (int i = 0; i < WORKERS; i++) cowrt_go(work, (char *[]){"one", "two", "three"}[i]);
  for (unsigned left = WORKERS, value; left > 0;) {
    cowrt_case receive = {done, &value, false};
    if (cowrt_select(&receive, 1, MILLISECOND, NULL) == 0) left--, note(value);
  }
  printf("%d objects, %d bytes live, at %d\n", made, (int)cowrt_live_bytes(), trail);
}
