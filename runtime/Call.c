/* Entering a library, and leaving it when something fails. */
#include "Internal.h"
#include <setjmp.h>
#include <time.h>

static _Thread_local struct {
  jmp_buf *escape;
  const char *failure, *lastError;
  Heap *heap;
} thread;

const char *twWeights = twOwnWeights;

static double *profile;
static TwObserver *observer;
static void *observerContext;

#ifdef __x86_64__
// NOLINTBEGIN(readability-identifier-naming): compiler-rt's names.
extern struct {
  unsigned vendor, type, subtype, features;
} __cpu_model;
extern unsigned __cpu_features2[3];
// NOLINTEND(readability-identifier-naming)

static bool cpuIsCapable(void) {
  unsigned missing = twRequiredFeatures[0] & ~__cpu_model.features;
  for (int word = 1; word < 4; ++word)
    missing |= twRequiredFeatures[word] & ~__cpu_features2[word - 1];
  return missing == 0;
}
#else
static bool cpuIsCapable(void) { return true; }
#endif

const char *twGuarded(void (*work)(void *), void *argument) {
  jmp_buf escape, *outer = thread.escape;
  thread.escape = &escape;
  thread.failure = NULL;
  if (!_setjmp(escape))
    work(argument);
  thread.escape = outer;
  return thread.failure;
}

void twFail(const char *message) {
  thread.failure = message;
  _longjmp(*thread.escape, 1);
}

static int enter(void (*body)(void *), const uint64_t *slots) {
  if (!cpuIsCapable()) {
    thread.lastError =
        "this CPU lacks instructions that the library was compiled for; "
        "compile it here, or with an older --cpu";
  } else if (!(thread.heap = twTakeHeap())) {
    thread.lastError = TW_OUT_OF_MEMORY;
  } else {
    thread.lastError = twGuarded(body, (void *)slots);
    twReturnHeap(thread.heap);
  }
  return thread.lastError != NULL;
}

static void runEntry(void *slots) { twEntry(slots); }
static void runShapes(void *slots) { twShapes(slots); }
int twCall(const uint64_t *slots) { return enter(runEntry, slots); }
int twCallShapes(const uint64_t *slots) { return enter(runShapes, slots); }
const char *twLastError(void) {
  return thread.lastError ? thread.lastError : "";
}

Heap *twOwnHeap(void) { return thread.heap; }

static Heap *requireHeap(void) {
  if (!thread.heap && !(thread.heap = twTakeHeap()))
    twFail(TW_OUT_OF_MEMORY);
  return thread.heap;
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
    twReleaseTo(thread.heap, memory);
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
  if (!isThreaded || !twRunOnWorkers(&job, scratch->bytes))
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
      operands[i] = values[words[0]] + words[1];
    twLaunch((TwKernel *)operands[Kernel], operands + Slots, operands[Tasks],
             operands[ScratchBytes], operands[IsThreaded], operands[Number]);
  }
}

void twRunTrips(TwKernel *trip, const uint64_t *slots, int64_t trips) {
  Job job = {trip, slots, trips, 0};
  /* A few trips would leave more threads idle than their kernels do. */
  if (profile || 2 * trips <= twThreads() || !twRunOnWorkers(&job, NULL))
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
