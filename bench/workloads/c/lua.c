/* Runs mix.lua: an interpreter's dispatch loop, its calls through pointers, and its collector. */
#include <stdio.h>

#include "../../../examples/lua/state.h"
#include "report.h"

#pragma clang diagnostic ignored "-Wc23-extensions"
static const char script[] = {
#embed "mix.lua"
    , 0};

static int wait(lua_State *lua) {
  (void)lua;
  MAY_WAIT();
  return 0;
}

int main(void) {
  long long start = microseconds();
  lua_State *lua = new_lua_state();
  lua_register(lua, "wait", wait);
  if (luaL_dostring(lua, "wait()") || luaL_dostring(lua, script)) {
    fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    return 1;
  }
  printf("lua check %s us %lld\n", lua_tostring(lua, -1), microseconds() - start);
}
