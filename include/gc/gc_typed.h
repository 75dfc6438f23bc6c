/* Objects of which only some words are pointers. */
#ifndef GC_TYPED_H
#define GC_TYPED_H

#include "gc.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A bitmap has a bit for each word of a type, set if that is a pointer. */
typedef GC_word *GC_bitmap;
#define GC_WORDSZ (8 * sizeof(GC_word))
#define GC_WORD_OFFSET(type, field) (offsetof(type, field) / sizeof(GC_word))
#define GC_WORD_LEN(type) (sizeof(type) / sizeof(GC_word))
#define GC_BITMAP_SIZE(type) ((GC_WORD_LEN(type) + GC_WORDSZ - 1) / GC_WORDSZ)
#define GC_get_bit(bitmap, word) ((bitmap)[(word) / GC_WORDSZ] >> (word) % GC_WORDSZ & 1)
#define GC_set_bit(bitmap, word) ((bitmap)[(word) / GC_WORDSZ] |= (GC_word)1 << (word) % GC_WORDSZ)

typedef GC_word GC_descr;
GC_descr GC_make_descriptor(const GC_word *bitmap, size_t words); /* later words are no pointers */

void *GC_malloc_explicitly_typed(size_t size, GC_descr descriptor);
void *GC_malloc_explicitly_typed_ignore_off_page(size_t size, GC_descr descriptor);
void *GC_calloc_explicitly_typed(size_t count, size_t size, GC_descr of_element);

#define GC_MALLOC_EXPLICITLY_TYPED GC_malloc_explicitly_typed
#define GC_MALLOC_EXPLICITLY_TYPED_IGNORE_OFF_PAGE GC_malloc_explicitly_typed_ignore_off_page
#define GC_CALLOC_EXPLICITLY_TYPED GC_calloc_explicitly_typed

#ifdef __cplusplus
}
#endif

#endif
