/* Uses a compiled library as a demanding host would. */
#include "layer.h"
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { Rows = 1201, Depth = 131, Columns = 83, Callers = 4 };
static float *x, *w, *bias, *first;

/* The library takes all of its large blocks from here. */
static atomic_int allocations;
// NOLINTNEXTLINE(readability-identifier-naming): libc's name.
int posix_memalign(void **memory, size_t alignment, size_t bytes) {
  ++allocations;
  *memory = aligned_alloc(alignment, bytes);
  return *memory == NULL;
}

/* Memory whose last element touches a page that cannot be accessed. */
static float *guarded(size_t count) {
  size_t page = sysconf(_SC_PAGESIZE);
  size_t room = (count * sizeof(float) + page - 1) / page * page;
  char *start = mmap(NULL, room + page, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(start + room, page, PROT_NONE);
  float *values = (float *)(start + room) - count;
  for (size_t i = 0; i < count; ++i)
    values[i] = (float)((i * 7919 + count) % 201) / 100 - 1;
  return values;
}

static int call(float *y) {
  return layer_dense(x, Rows, w, bias, Columns, -1, y);
}

static int isRight(const float *y) {
  for (int i = 0; i < Rows; ++i)
    for (int j = 0; j < Columns; ++j) {
      double sum = bias[j];
      for (int k = 0; k < Depth; ++k)
        sum += (double)x[i * Depth + k] * w[k * Columns + j];
      if (!(fabs(y[i * Columns + j] - fmax(sum, -1)) < 1e-4))
        return 0;
    }
  return 1;
}

/* Null if every call gives the bits of the first. */
static void *repeat(void *unused) {
  (void)unused;
  float *y = guarded(Rows * Columns);
  for (int round = 0; round < 20; ++round)
    if (call(y) || memcmp(y, first, sizeof(float) * Rows * Columns))
      return y;
  return NULL;
}

int main(int count, char **arguments) {
  x = guarded(Rows * Depth), w = guarded(Depth * Columns);
  bias = guarded(Columns), first = guarded(Rows * Columns);
  int64_t shape[2];
  int status = layer_dense_shapes(x, Rows, w, bias, Columns, -1, shape);
  printf("shape: %d, %dx%d\n", status, (int)shape[0], (int)shape[1]);
  printf("first call: %s\n",
         call(first) == 0 && isRight(first) ? "right" : "wrong");
  FILE *copy = fopen(arguments[count - 1], "wb");
  fwrite(first, sizeof(float), Rows * Columns, copy);
  fclose(copy);

  int before = allocations;
  const char *verdict = repeat(NULL) ? "different" : "same";
  printf("warm calls: %s, %d allocations\n", verdict, allocations - before);

  pthread_t callers[Callers];
  for (int i = 0; i < Callers; ++i)
    pthread_create(&callers[i], NULL, repeat, NULL);
  fflush(stdout);
  pid_t child = fork();
  if (child == 0)
    _exit(repeat(NULL) != NULL);
  int wrong = 0;
  for (int i = 0; i < Callers; ++i) {
    void *result;
    pthread_join(callers[i], &result);
    wrong += result != NULL;
  }
  waitpid(child, &status, 0);
  printf("threads: %d wrong; child: %d\n", wrong, status);

  status = layer_dense(x, Rows, w, bias, Columns - 1, -1, first);
  printf("short bias: %d, %s\n", status, layer_last_error());
  x[Rows * Depth - 1] = NAN;
  status = call(first);
  printf("assertion: %d, %s\n", status, layer_last_error());
  x[Rows * Depth - 1] = 0;
  printf("afterwards: %s\n",
         call(first) == 0 && isRight(first) ? "right" : "wrong");
  return 0;
}
