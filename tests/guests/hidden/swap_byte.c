/* A leaf. Without `cowrt cc`, clang keeps its frame below the stack pointer. */
void swap_byte(char *a, char *b) {
  char byte = *a;
  *a = *b, *b = byte;
}
