/* Stands in for generated code, so that the runtime can run under the thread
   sanitizer: several callers at once, two kernels a call, and calls that fail
   on a worker. */
#include "runtime/Runtime.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { Tasks = 37, Callers = 4, Calls = 2000 };
enum Slot { Seed, FailingTask, Result, Between, Slots };

extern const struct TwExports exports __asm__(TW_EXPORTS_SYMBOL);
const char twOwnWeights[1];
const int twDefaultThreads = 3;

static void first(const uint64_t *slots, void *scratch, int64_t task,
                  int64_t previous) {
  if ((uint64_t)task == slots[FailingTask])
    twFail("planned");
  *(volatile uint64_t *)scratch = slots[Seed] + task;
  ((uint64_t *)slots[Between])[task] = *(volatile uint64_t *)scratch;
}

/* Reads what another thread is likely to have written. */
static void second(const uint64_t *slots, void *scratch, int64_t task,
                   int64_t previous) {
  ((uint64_t *)slots[Result])[task] =
      ((uint64_t *)slots[Between])[Tasks - 1 - task];
}

/* A trip of a parallel loop has memory and kernels of its own. */
static void trip(const uint64_t *given, void *scratch, int64_t number,
                 int64_t previous) {
  uint64_t *own = twAllocate(Tasks * sizeof(uint64_t));
  uint64_t slots[Slots] = {given[Seed], given[FailingTask], 0, (uintptr_t)own};
  twLaunch(first, slots, Tasks, 64, 1, -1);
  ((uint64_t *)given[Between])[number] = own[number];
  twRelease(own);
}

static void entry(const uint64_t *given) {
  void *between = twAllocate(Tasks * sizeof(uint64_t));
  uint64_t slots[Slots] = {given[Seed], given[FailingTask], given[Result],
                           (uintptr_t)between};
  if (given[Seed] % 3 == 0)
    twRunTrips(trip, slots, Tasks);
  else
    twLaunch(first, slots, Tasks, 64 * (1 + given[Seed]), 1, -1);
  twLaunch(second, slots, Tasks, 0, 1, -1);
  twRelease(between);
}

const struct TwVersion twVersion = {.entry = entry};

static void require(int holds, const char *what) {
  if (holds)
    return;
  fprintf(stderr, "error: %s\n", what);
  exit(1);
}

static void *call(void *unused) {
  for (uint64_t seed = 0; seed < Calls; ++seed) {
    uint64_t result[Tasks], failing = seed % (5 * Tasks);
    uint64_t slots[] = {seed, failing, (uintptr_t)result};
    if (seed % 100 == 0)
      exports.setThreads((int)(seed / 100 % 5));
    int status = exports.call(slots);
    require((status != 0) == (failing < Tasks), "a call has another's status");
    require(!status || !strcmp(exports.lastError(), "planned"),
            "a message is lost");
    for (uint64_t task = 0; !status && task < Tasks; ++task)
      require(result[task] == seed + Tasks - 1 - task, "a result is wrong");
  }
  return NULL;
}

int main(void) {
  pthread_t callers[Callers];
  for (int number = 0; number < Callers; ++number)
    require(!pthread_create(&callers[number], NULL, call, NULL), "no thread");
  for (int number = 0; number < Callers; ++number)
    pthread_join(callers[number], NULL);
  return 0;
}
