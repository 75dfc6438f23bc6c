/* Runs for many quanta, and says whether the flag rose meanwhile. */
int spin(volatile int *flag) {
  int before = *flag;
  for (int i = 0; i < 1000000; i++)
    if (*flag != before) return 1;
  return 0;
}
