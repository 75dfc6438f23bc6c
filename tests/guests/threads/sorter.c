/* SQLite sorts more than fits in its cache, in threads of its own. Prints a hash of the rows in order. */
#include <sqlite3.h>

#include "support.h"

static uint64_t hash = 14695981039346656037u;
static int created;

int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *), void *data) {
  __atomic_fetch_add(&created, 1, __ATOMIC_RELAXED);
  return __real_pthread_create(thread, attributes, body, data);
}

static int add_row(UNUSED void *data, int count, char **values, UNUSED char **names) {
  for (int i = 0; i < count; i++) {
    for (const char *letter = values[i]; *letter; letter++) hash = (hash ^ *letter) * 1099511628211u;
  }
  return 0;
}

int main(int argc, char **argv) {
  CHECK_EQ(argc, 2);
  sqlite3 *database;
  sqlite3_temp_directory = argv[1];
  OK(sqlite3_config(SQLITE_CONFIG_PMASZ, 10));
  OK(sqlite3_open(":memory:", &database));
  OK(sqlite3_exec(database, "PRAGMA threads = 4; PRAGMA cache_size = 10; PRAGMA temp_store = FILE", NULL, NULL, NULL));
  const char *query =
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60000) "
      "SELECT printf('%x of many', i * 2654435761 % 100003) AS key, i FROM n ORDER BY key, i";
  OK(sqlite3_exec(database, query, add_row, NULL, NULL));
  OK(sqlite3_close(database));
  CHECK(created >= 4);
  printf("%llx\n", (unsigned long long)hash);
}
