/* Lists of words, in collected memory. */
#ifdef __cplusplus
extern "C" {
#endif

struct list {
  const char *word;
  struct list *rest;
};

struct list *prepend(const char *word, struct list *rest);

#ifdef __cplusplus
}
#endif
