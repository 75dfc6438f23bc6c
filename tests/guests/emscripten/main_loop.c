/* A main loop that waits, uses a local of main's, and ends the program. */
#include <emscripten.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  int frames, is_inside;
  char name[16];
} game;

static void farewell(void) { puts("at exit"); }

static void frame(void *argument) {
  game *self = argument;
  char scratch[256];
  snprintf(scratch, sizeof scratch, "%s %d%s", self->name, self->frames, self->is_inside ? ", nested" : "");
  self->is_inside = 1;
  if (self->frames % 2) emscripten_sleep(30);
  puts(scratch);
  self->is_inside = 0;
  if (++self->frames == 5) {
    emscripten_cancel_main_loop();
    emscripten_force_exit(4);
  }
}

int main(void) {
  game self = {.name = "frame"};
  atexit(farewell);
  emscripten_sleep(1);
  emscripten_set_main_loop_arg(frame, &self, 200, 1);
  puts("not reached");
}
