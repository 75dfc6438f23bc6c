/* Goroutines change one graph at random, and pass its nodes through channels. A shadow model that
 * holds only numbers says what each edge must lead to. Built with and without barriers. */
#include "cases.h"

enum { EDGES = 3, PLACES = 48, WORKERS = 4, STEPS = 400, KEEPERS = 40, MOST_NODES = 4096 };

typedef struct node {
  struct node *edges[EDGES];
  uint32_t id, seal;
} node;

static uint16_t model[MOST_NODES][EDGES], model_of_places[PLACES];
static uint32_t nodes, state;
static node **places;
static cowrt_chan *buffered, *unbuffered;
static cowrt_layout layout;

static uint32_t below(uint32_t bound) {
  state ^= state << 13, state ^= state >> 17, state ^= state << 5;
  return state % bound;
}

static uint32_t id_of(const node *n) {
  if (n) CHECK_EQ(n->seal, ~n->id);
  return n ? n->id : 0;
}

static node *new_node(void) {
  node *n = below(2) ? cowrt_alloc_struct(layout) : cowrt_alloc(sizeof *n + below(8) * 400);
  n->id = ++nodes, n->seal = ~n->id;
  CHECK_THAT(nodes, <, MOST_NODES);
  return n;
}

/* These change the graph and the model as one, so nothing may switch inside them. */
COWRT_NOSPLIT static void set_edge(node *from, int edge, node *to) {
  cowrt_write((void **)&from->edges[edge], to);
  model[from->id][edge] = to ? to->id : 0;
}

COWRT_NOSPLIT static void copy_edges(node *to, const node *from) {
  memmove(to->edges, from->edges, sizeof to->edges);
  cowrt_write_range(to->edges, sizeof to->edges);
  memmove(model[to->id], model[from->id], sizeof *model);
}

COWRT_NOSPLIT static void set_place(int place, node *n) {
  (cowrt_write)((void **)&places[place], n);
  model_of_places[place] = n->id;
}

static node *wander(void) {
  cowrt_preempt_disable();
  int place = below(PLACES);
  node *n = places[place];
  CHECK_EQ(id_of(n), model_of_places[place]);
  for (int hops = below(6); hops > 0; hops--) {
    int edge = below(EDGES);
    CHECK_EQ(id_of(n->edges[edge]), model[n->id][edge]);
    if (n->edges[edge]) n = n->edges[edge];
  }
  cowrt_preempt_enable();
  return n;
}

/* Receives straight into an object that is old by then, and looks only later. */
static void receiver(void *chan) {
  node **inbox = cowrt_alloc(sizeof *inbox);
  for (bool ok = true; ok;) {
    cowrt_case only = {chan, inbox, false};
    if (below(2)) ok = cowrt_chan_recv(chan, inbox);
    else cowrt_select(&only, 1, COWRT_FOREVER, &ok);
    opaque(cowrt_alloc(24));
    CHECK_EQ(id_of(*inbox) != 0, ok);
    if (ok) set_place(below(PLACES), *inbox);
  }
}

/* Receives into its stack, from a sender that then ends. It is woken behind all the others. */
static void stack_receiver(void *chan) {
  for (node *n = NULL;; n = NULL) {
    cowrt_case only = {chan, &n, false};
    if (below(2)) cowrt_chan_recv(chan, &n);
    else cowrt_select(&only, 1, COWRT_FOREVER, &(bool){0});
    CHECK(id_of(n));
  }
}

/* Holds a node in nothing but a saved frame, and changes it for a new one whenever it is woken. */
static void keeper(UNUSED void *unused) {
  for (;;) {
    node *own = new_node();
    uint32_t id = own->id;
    cowrt_park();
    CHECK_EQ(id_of(own), id);
  }
}

static cowrt_goroutine keepers[KEEPERS];

static void pass_on(UNUSED void *unused) {
  node *n = new_node();
  cowrt_chan_send(below(2) ? buffered : unbuffered, &n);
}

static void worker(UNUSED void *unused) {
  for (int step = 0; step < STEPS; step++) {
    node *n = wander();
    switch (below(8)) {
    case 0: set_place(below(PLACES), new_node()); break;
    case 1: set_edge(n, below(EDGES), wander()); break;
    case 2: set_edge(n, below(EDGES), NULL); break;
    case 3: copy_edges(n, wander()); break;
    case 4: cowrt_go(pass_on, NULL); break;
    case 5: cowrt_unpark(keepers[below(KEEPERS)]), cowrt_yield(); break;
    default: set_edge(n, below(EDGES), new_node());
    }
    if (step % 8 == 0) opaque(cowrt_alloc_noscan(200 * KIB));
  }
}

static void play(uint32_t seed) {
  state = seed;
  layout = cowrt_layout_new(sizeof(node), (uint8_t[]){7});
  places = cowrt_alloc(PLACES * sizeof *places);
  for (int i = 0; i < PLACES; i++) set_place(i, new_node());
  buffered = cowrt_chan_new(sizeof(node *), 3), unbuffered = cowrt_chan_new(sizeof(node *), 0);
  cowrt_go(receiver, buffered), cowrt_go(receiver, unbuffered);
  cowrt_go(stack_receiver, unbuffered);
  for (int i = 0; i < KEEPERS; i++) keepers[i] = cowrt_spawn(keeper, NULL);
  cowrt_goroutine workers[WORKERS];
  for (int i = 0; i < WORKERS; i++) workers[i] = cowrt_spawn(worker, NULL);
  for (int i = 0; i < WORKERS; i++) cowrt_join(workers[i]);
  cowrt_verify_heap();
  for (int i = 0; i < 200; i++) wander();
  CHECK_EQ(stats_now().minor_collections != 0, MINORS);
}

static void first_seed(void) { play(2463534242u); }
static void second_seed(void) { cowrt_promise_private_stacks(), play(88675123u); }

CASES(CASE(first_seed), CASE(second_seed))
