/* Runs states.lua in several Lua states: at once, in goroutines, or with PLAIN in turn. */
#include <stdio.h>
#include <stdlib.h>

#include "../../../examples/lua/state.h"

#ifndef PLAIN
#include <cowrt.h>
#endif

enum { STATES = 3 };

#pragma clang diagnostic ignored "-Wc23-extensions"
static const char script[] = {
#embed "states.lua"
};

static const char *volatile transcripts[STATES];

static void run(void *number) {
  lua_State *lua = new_lua_state();
  if (luaL_loadbuffer(lua, script, sizeof script, "=states") ||
      (lua_pushinteger(lua, (intptr_t)number + 1), lua_pcall(lua, 1, 1, 0))) {
    fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    exit(1);
  }
  transcripts[(intptr_t)number] = lua_tostring(lua, -1);
}

int main(void) {
  for (intptr_t i = 0; i < STATES; i++) {
#ifdef PLAIN
    run((void *)i);
#else
    cowrt_go(run, (void *)i);
#endif
  }
  for (int i = 0; i < STATES; i++) {
#ifndef PLAIN
    while (!transcripts[i]) cowrt_yield();
#endif
    puts(transcripts[i]);
  }
}
