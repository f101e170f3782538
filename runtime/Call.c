/* Entering a library, and leaving it when something fails. */
#include "Cpu.h"
#include "Internal.h"
#include <setjmp.h>
#include <time.h>

/* A call, or a thread's part in a job. */
typedef struct {
  jmp_buf escape;
  const char *volatile failure;
  /* Null until it is needed. */
  Heap *volatile heap;
  int member;
} Activity;

static _Thread_local Activity *activity;
static _Thread_local const char *lastError;

const char *twWeights = twOwnWeights;

static double *profile;
static TwObserver *observer;
static void *observerContext;

/* A lent pool may run a member or another call on a thread that is waiting
   for its own job, so these nest. */
const char *twRunAsMember(TwWork *work, void *argument, int member) {
  Activity own, *outer = activity;
  own.failure = NULL;
  own.heap = NULL;
  own.member = member;
  activity = &own;
  if (!_setjmp(own.escape))
    work(argument, member);
  activity = outer;
  if (own.heap)
    twReturnHeap(own.heap, member);
  return own.failure;
}

void twFail(const char *message) {
  activity->failure = message;
  _longjmp(activity->escape, 1);
}

static const struct TwVersion *chosenVersion(void) {
  static _Atomic(const struct TwVersion *) chosen;
  if (chosen)
    return chosen;
  for (const struct TwVersion *next = &twVersion; next; next = next->next)
    if (twCpuHas(next->extensions))
      return chosen = next;
  twFail("this CPU lacks instructions that the library was compiled for; "
         "compile it here, or with an older --cpu");
}

static int enter(TwWork *body, const uint64_t *slots) {
  lastError = twRunAsMember(body, (void *)slots, NoMember);
  return lastError != NULL;
}

static void runEntry(void *slots, int member) { chosenVersion()->entry(slots); }
static void runShapes(void *slots, int member) {
  chosenVersion()->shapes(slots);
}
int twCall(const uint64_t *slots) { return enter(runEntry, slots); }
int twCallShapes(const uint64_t *slots) { return enter(runShapes, slots); }
const char *twLastError(void) { return lastError ? lastError : ""; }

static Heap *requireHeap(void) {
  Activity *own = activity;
  if (!own->heap && !(own->heap = twTakeHeap(own->member)))
    twFail(TW_OUT_OF_MEMORY);
  return own->heap;
}

static bool share(const Job *job, Scratch *scratch) {
  return activity->member == NoMember && twRunOnWorkers(job, scratch);
}

void twDeliver(struct TwLateResult *result, const void *elements,
               const int64_t *extents) {
  if (result->take(result, elements, extents))
    twFail("there is not enough memory for a result");
}

void *twAllocate(int64_t bytes) {
  void *memory = twAllocateFrom(requireHeap(), bytes);
  if (!memory)
    twFail(TW_OUT_OF_MEMORY);
  return memory;
}

void twRelease(void *memory) {
  if (memory)
    twReleaseTo(activity->heap, memory);
}

double twSeconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void twLaunch(TwKernel *kernel, const uint64_t *slots, int64_t tasks,
              int64_t scratchBytes, int64_t isThreaded, int64_t number) {
  if (tasks <= 0)
    return;
  double start = profile ? twSeconds() : 0;
  Scratch *scratch = twScratchOf(requireHeap());
  if (!twReserve(scratch, scratchBytes))
    twFail(TW_OUT_OF_MEMORY);
  Job job = {kernel, slots, tasks, scratchBytes};
  if (!isThreaded || !share(&job, scratch))
    for (int64_t task = 0; task < tasks; ++task)
      kernel(slots, scratch->bytes, task, task - 1);
  if (profile && number >= 0)
    profile[number] += twSeconds() - start;
}

void twRunSteps(const int64_t *words, const uint64_t *values) {
  enum { Kernel, Tasks, ScratchBytes, IsThreaded, Number, Slots };
  for (int64_t count; (count = *words++);) {
    /* A kernel may read its first slot even if it has none. */
    uint64_t operands[count + 1];
    for (int64_t i = 0; i < count; ++i, words += 2)
      operands[i] = words[0] < 0
                        ? *(const uint64_t *)(values[~words[0]] + words[1])
                        : values[words[0]] + words[1];
    twLaunch((TwKernel *)operands[Kernel], operands + Slots, operands[Tasks],
             operands[ScratchBytes], operands[IsThreaded], operands[Number]);
  }
}

void twRunTrips(TwKernel *trip, const uint64_t *slots, int64_t trips) {
  Job job = {trip, slots, trips, 0};
  /* A few trips would leave more threads idle than their kernels do. */
  if (profile || 2 * trips <= twThreads() || !share(&job, &(Scratch){0}))
    for (int64_t number = 0; number < trips; ++number)
      trip(slots, NULL, number, number - 1);
}

static void useWeights(const char *weights) { twWeights = weights; }

static void profileInto(double *seconds) { profile = seconds; }

static void observePrinting(TwObserver *function, void *context) {
  observer = function;
  observerContext = context;
}

void twNotePrinted(double value) {
  if (observer)
    observer(observerContext, value);
}

__attribute__((visibility("default")))
const struct TwExports twExports __asm__(TW_EXPORTS_SYMBOL) = {
    twCall,      twCallShapes,    twLastError, twSetThreads,
    profileInto, observePrinting, useWeights};
