/* Runs the SQLite workload while a second goroutine sleeps 1 ms at a time. */
#pragma clang diagnostic ignored "-Wreturn-type"
#pragma clang diagnostic ignored "-Wunused-parameter"
#define main sqlite_workload
#include "../../bench/workloads/c/sqlite.c"
#undef main

#include "check.h"

/* The script's first two statements are over at once. Each of the rest works on 300,000 rows. */
enum { FIRST_LONG_STATEMENT = 3, STATEMENTS = 6 };

static volatile int statement, wakes[STATEMENTS + 1];

static void tick(UNUSED void *unused) {
  for (;;) cowrt_sleep(MILLISECOND), wakes[statement]++;
}

static int on_statement(unsigned event, void *context, void *prepared, void *text) {
  /* Statements that SQLite runs for itself are traced as comments. */
  if (strncmp(text, "--", 2) != 0) statement++;
  CHECK_THAT(statement, <=, STATEMENTS);
  return 0;
}

static int on_open(sqlite3 *db, char **error, const sqlite3_api_routines *api) {
  return sqlite3_trace_v2(db, SQLITE_TRACE_STMT, on_statement, NULL);
}

int main(void) {
  sqlite3_auto_extension((void (*)(void))on_open);
  cowrt_go(tick, NULL);
  sqlite_workload();
  CHECK_EQ(statement, STATEMENTS);
  for (int i = FIRST_LONG_STATEMENT; i <= STATEMENTS; i++) CHECK_THAT(wakes[i], >=, 2);
}
