/* Writes 64 MB to a file with stdio, in pieces of the size that it is given, and then checks the file. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../c/report.h"

enum { TOTAL = 64000000, LARGEST = 64000 };

int main(int argc, char **argv) {
  static char piece[LARGEST], back[LARGEST];
  int size = argc == 3 ? atoi(argv[2]) : 0;
  if (size <= 0 || size > LARGEST || TOTAL % size) return 1;
  for (int at = 0; at < size; at++) piece[at] = (char)(at * 7);

  long long start = microseconds();
  FILE *file = fopen(argv[1], "w");
  if (!file) return 1;
  for (int done = 0; done < TOTAL; done += size) fwrite(piece, 1, size, file);
  if (ferror(file) || fclose(file)) return 1;
  long long time = microseconds() - start;

  int same = 0;
  for (file = fopen(argv[1], "r"); fread(back, size, 1, file) && !memcmp(back, piece, size);) same += size;
  printf("%lld\n", time);
  return same != TOTAL || remove(argv[1]);
}
