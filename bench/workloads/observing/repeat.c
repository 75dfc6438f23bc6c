/* Runs a workload, built with -Dmain=workload, TIMES times, so that the start of the process hardly counts. */
#undef main

int workload(void);

int main(void) {
  for (int i = 0; i < TIMES; i++) workload();
}
