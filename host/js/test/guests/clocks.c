/* Reads any clock, also from a function that the host reaches through the table. */
#include <wasi/api.h>

#define EXPORT(name) __attribute__((export_name(#name)))

/* Gives the time, or the error number negated. */
EXPORT(read_clock) long long read_clock(int id) {
  __wasi_timestamp_t time;
  int error = __wasi_clock_time_get(id, 1, &time);
  return error ? -error : (long long)time;
}

static int callback(void) { return read_clock(__WASI_CLOCKID_MONOTONIC) > 0; }

EXPORT(callback_index) void *callback_index(void) { return callback; }
