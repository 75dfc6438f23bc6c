/* Runs each argument as a program of channel operations, and prints a line of what its goroutines
 * saw. tests/suite/generated/program.rs has the notation. */
#include "../check.h"

enum { CHANNELS = 3, GOROUTINES = 4, CASES = 3 };

typedef struct {
  cowrt_chan **channels;
  const char *code;
  char value, log[32];
} goroutine;

static void note(goroutine *g, char event) { g->log[strlen(g->log)] = event; }
static cowrt_chan *channel(goroutine *g) { return g->channels[*g->code++ - '0']; }

/* An element is a pointer to its letter, so that a lost root would show. */
static char *boxed(goroutine *g) { return filled(cowrt_alloc_noscan(1), g->value, 1); }

static void note_received(goroutine *g, char *box, bool ok) {
  note(g, ok ? *box : box ? '?' : '-');
}

static void note_a_panic(void *g) {
  if (cowrt_recover(NULL)) note(g, '!');
}

static void select_one(goroutine *g, bool has_default) {
  cowrt_case cases[CASES];
  char *boxes[CASES];
  int count = 0;
  for (char kind; (kind = *g->code++) == 's' || kind == 'r'; count++) {
    boxes[count] = boxed(g);
    cases[count] = (cowrt_case){channel(g), &boxes[count], kind == 's'};
  }
  bool ok;
  ptrdiff_t chosen = cowrt_select(cases, count, has_default ? 0 : COWRT_FOREVER, &ok);
  note(g, chosen < 0 ? '_' : '0' + chosen);
  if (chosen >= 0) cases[chosen].send ? note(g, '.') : note_received(g, boxes[chosen], ok);
}

static void operate(void *self) {
  goroutine *g = self;
  cowrt_defer(note_a_panic, g);
  char kind = *g->code++, *box = boxed(g);
  if (kind == 's') cowrt_chan_send(channel(g), &box), note(g, '.');
  else if (kind == 'c') cowrt_chan_close(channel(g)), note(g, '.');
  else if (kind == 'l') note(g, '0' + cowrt_chan_len(channel(g)));
  else if (kind != 'r') select_one(g, kind == '(');
  else {
    bool ok = cowrt_chan_recv(channel(g), &box);
    note_received(g, box, ok);
  }
}

static void run(void *self) {
  for (goroutine *g = self; *g->code && *g->code != '/'; g->value++) cowrt_scope(operate, g);
}

/* More turns than any program needs; they cost nothing once all have blocked. */
COWRT_NOSPLIT static void let_them_run(void) {
  for (int i = 0; i < 2000; i++) cowrt_yield();
}

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    cowrt_chan **channels = cowrt_alloc((CHANNELS + 1) * sizeof *channels);
    for (int c = 0; c < CHANNELS; c++)
      channels[c] = cowrt_chan_new(sizeof(char *), argv[i][c] - '0');
    goroutine *all = cowrt_alloc(GOROUTINES * sizeof *all);
    int count = 0;
    for (const char *code = argv[i]; (code = strchr(code, '/')); count++) {
      all[count] = (goroutine){channels, ++code, 'a' + 6 * count, ""};
      cowrt_go(run, &all[count]);
    }
    let_them_run();
    for (int g = 0; g < count; g++) printf("/%s", all[g].log);
    putchar('\n');
  }
}
