/* Lua scripts that never yield share one thread. Each has a state and a goroutine of its own, and
 * Lua is unchanged: no hooks, only the polls that the pass put in the interpreter. */
#include <cowrt.h>
#include <stdio.h>
#include <stdlib.h>

#include "state.h"

enum { INTERVALS = 5, INTERVAL_MS = 100 };

typedef struct {
  const char *name, *source;
  volatile int rounds;
} script;

static script scripts[] = {
    {"sums", "while true do local n = 0; for i = 1, 200 do n = n + i end; done() end", 0},
    {"sorts",
     "while true do local t = {}; for i = 1, 10 do t[i] = math.random() end\n"
     "table.sort(t, function(a, b) return a > b end); done() end",
     0},
    {"errors", "while true do for i = 1, 10 do pcall(error, i) end; done() end", 0},
    /* Without preemption, this one would stop all the others for ever. */
    {NULL, "while true do end", 0},
};

static int done(lua_State *lua) {
  script *self = lua_touserdata(lua, lua_upvalueindex(1));
  self->rounds++;
  return 0;
}

static void run(void *self) {
  lua_State *lua = new_lua_state();
  lua_pushlightuserdata(lua, self);
  lua_pushcclosure(lua, done, 1);
  lua_setglobal(lua, "done");
  if (luaL_dostring(lua, ((script *)self)->source)) {
    fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    exit(1);
  }
}

int main(void) {
  for (size_t i = 0; i < sizeof scripts / sizeof *scripts; i++) cowrt_go(run, &scripts[i]);

  printf("Rounds of each script, beside one that runs `while true do end`:\n%7s", "");
  for (script *s = scripts; s->name; s++) printf("%9s", s->name);
  for (int interval = 1; interval <= INTERVALS; interval++) {
    cowrt_sleep(INTERVAL_MS * 1000000LL);
    printf("\n%4d ms", interval * INTERVAL_MS);
    for (script *s = scripts; s->name; s++) printf("%9d", s->rounds), s->rounds = 0;
  }
  puts("");
}
