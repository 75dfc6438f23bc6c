/* What the guests of the embedding libraries' tests share. All but command.c are reactors. */
#ifndef EMBEDDING_H
#define EMBEDDING_H

#include "../check.h"

#define EXPORT(name) __attribute__((export_name(#name))) name
#define IMPORT(name) __attribute__((import_module("host"), import_name(#name))) host_##name

static inline void sleep_ms(int milliseconds) { cowrt_sleep((int64_t)milliseconds * MILLISECOND); }

static inline int *boxed(int value) {
  int *box = cowrt_alloc(sizeof *box);
  *box = value;
  return opaque(box);
}

#endif
