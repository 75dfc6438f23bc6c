/* Strings, bytes and handles. It imports only WASI. */
#include "embedding.h"

int EXPORT(sum_bytes)(const unsigned char *bytes, int length) {
  int sum = 0;
  for (int i = 0; i < length; i++) sum += bytes[i];
  return sum;
}

int EXPORT(sum_bytes_later)(const unsigned char *bytes, int length) {
  sleep_ms(1);
  trample(length);
  return sum_bytes(bytes, length);
}

/* Takes a string that ends in 0, and returns a collected one. */
char *EXPORT(greet)(const char *name) {
  char *greeting = cowrt_alloc_noscan(strlen(name) + sizeof "hello, ");
  return strcat(strcpy(greeting, "hello, "), name);
}

char *EXPORT(greet_later)(const char *name) {
  sleep_ms(1);
  return greet(name);
}

int *EXPORT(counter_new)(int start) { return boxed(start); }
int EXPORT(counter_next)(int *counter) { return ++*counter; }

void EXPORT(collect)(void) { trample(sizeof(int)); }
int EXPORT(live_bytes)(void) { return live_bytes_now(); }
int EXPORT(pages)(void) { return memory_bytes() / PAGE; }

int EXPORT(minor_collections_in_a_churn)(void) {
  for (int i = 0; i < 20000; i++) opaque(cowrt_alloc(KIB));
  return stats_now().minor_collections;
}

/* Returns any address, true or not. */
char *EXPORT(echo_address)(char *address) { return address; }

/* Adds pages that no allocator owns, and gives their address. */
char *EXPORT(grow)(int pages) { return (char *)(__builtin_wasm_memory_grow(0, pages) * PAGE); }

/* Keeps ever more, until memory runs out. */
void EXPORT(hoard)(void) {
  for (void **kept = NULL;;) {
    void **block = cowrt_alloc(64 * KIB);
    *block = kept;
    kept = opaque(block);
  }
}
