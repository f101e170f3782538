/* Loads two libraries of layer.mlir, the second made with --threads 2, and
   watches what they take from the process. */
#define _GNU_SOURCE
#include "layer.h"
#include <dirent.h>
#include <dlfcn.h>
#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { Rows = 601, Depth = 131, Columns = 83 };
typedef float Result[Rows * Columns];
static float x[Rows * Depth], w[Depth * Columns], bias[Columns];

#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

static int call(void *library, float *y) {
  return FIND(library, layer_dense)(x, Rows, w, bias, Columns, -1e9f, y);
}

static int gives(void *library, const float *wanted, int rounds) {
  Result y;
  while (rounds--)
    if (call(library, y) || memcmp(y, wanted, sizeof y))
      return 0;
  return 1;
}

static int countThreads(void) {
  int count = 0;
  DIR *tasks = opendir("/proc/self/task");
  for (struct dirent *task; (task = readdir(tasks));)
    count += task->d_name[0] != '.';
  closedir(tasks);
  return count;
}

/* A thread that was joined may be listed for a moment longer. */
static int threadsOnceDownTo(int wanted) {
  for (int tries = 0; tries < 5000 && countThreads() > wanted; ++tries)
    usleep(1000);
  return countThreads();
}

typedef struct {
  void (*work)(void *, int);
  void *argument;
  int index;
} Part;

static void *runPart(void *given) {
  Part *part = given;
  fesetround(FE_UPWARD);
  part->work(part->argument, part->index);
  if (fegetround() != FE_UPWARD)
    abort();
  return NULL;
}

static void runBackwards(void *jobs, void (*work)(void *, int), void *argument,
                         int count) {
  ++*(int *)jobs;
  Part parts[count];
  pthread_t threads[count];
  for (int index = count; index--;) {
    parts[index] = (Part){work, argument, index};
    pthread_create(&threads[index], NULL, runPart, &parts[index]);
  }
  for (int index = 0; index < count; ++index)
    pthread_join(threads[index], NULL);
}

static atomic_int blocks, isFull;

static void *allocate(void *count, size_t bytes, size_t alignment) {
  if (isFull)
    return NULL;
  ++*(atomic_int *)count;
  return aligned_alloc(alignment, bytes);
}

static void release(void *count, void *memory) {
  --*(atomic_int *)count;
  free(memory);
}

static Result first, other;
static atomic_int stop;

static void *keepCalling(void *library) {
  while (!stop)
    if (!gives(library, first, 1))
      return library;
  return NULL;
}

int main(int count, char **paths) {
  for (int i = 0; i < Rows * Depth; ++i)
    x[i] = (float)(i * 37 % 201) / 99 - 1;
  memcpy(w, x, sizeof w);
  void *any = dlopen(paths[1], RTLD_NOW), *two = dlopen(paths[2], RTLD_NOW);
  call(two, first);
  printf("named threads: %d\n", countThreads());
  call(any, other);
  printf("both libraries: %d\n", countThreads());

  fesetround(FE_TOWARDZERO);
  FIND(any, layer_set_threads)(1);
  call(any, other);
  FIND(any, layer_set_threads)(0);
  printf("rounding: matters %d, is followed %d\n",
         memcmp(first, other, sizeof first) != 0, gives(any, other, 30));
  fesetround(FE_TONEAREST);

  int jobs = 0;
  FIND(two, layer_set_pool)(3, runBackwards, &jobs);
  FIND(two, layer_set_allocator)(allocate, release, &blocks);
  isFull = 1;
  int status = call(two, other);
  printf("full allocator: %d, %s\n", status, FIND(two, layer_last_error)());
  isFull = 0;
  int isSame = gives(two, first, 5);
  printf("lent: same %d, jobs %d, blocks %d\n", isSame, jobs > 0, blocks > 0);
  FIND(two, layer_set_pool)(0, NULL, NULL);
  printf("own pool again: same %d\n", gives(two, first, 5));
  FIND(two, layer_set_allocator)(NULL, NULL, NULL);
  printf("blocks left: %d\n", blocks);

  /* The library that started a worker goes while the other one uses it. */
  pthread_t caller;
  void *wrong;
  call(any, first);
  pthread_create(&caller, NULL, keepCalling, any);
  for (int round = 0; round < 50; ++round) {
    dlclose(two);
    call(two = dlopen(paths[2], RTLD_NOW), other);
  }
  stop = 1;
  pthread_join(caller, &wrong);
  dlclose(any);
  dlclose(two);
  printf("unloaded: wrong %d, threads %d\n", !!wrong, threadsOnceDownTo(1));
  return 0;
}
