/* Exports that do next to nothing. Built alone, they have no runtime: the bare calls. */
__attribute__((export_name("add"))) int add(int a, int b) { return a + b; }

/* Beside the runtime its loop gets a poll, and so it runs as a goroutine. */
__attribute__((export_name("digits"))) int digits(unsigned number, unsigned radix) {
  int count = 1;
  for (; number >= radix; number /= radix) count++;
  return count;
}
