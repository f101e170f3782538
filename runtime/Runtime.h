/* What every compiled library carries: calls, memory and threads. It needs only
   libc. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void TwObserver(void *context, double printed);

/* The one symbol by which the compiler's own tools drive a library. */
struct TwExports {
  int (*call)(const uint64_t *slots);
  int (*shapes)(const uint64_t *slots);
  const char *(*lastError)(void);
  void (*setThreads)(int count);
  void (*profileInto)(double *seconds);
  void (*observePrinting)(TwObserver *observer, void *context);
  /* For code that was loaded apart from its weights. */
  void (*useWeights)(const char *weights);
};
#define TW_EXPORTS_SYMBOL "tilewright_exports"

/* The program, compiled for one CPU. */
struct TwVersion {
  void (*entry)(const uint64_t *slots);
  void (*shapes)(const uint64_t *slots);
  /* As `twCpuHas` takes them. */
  uint32_t extensions[4];
  /* What to try if the CPU lacks one, or null. */
  const struct TwVersion *next;
};

/* Defined by the generated code. */
extern const struct TwVersion twVersion;
/* 0 leaves the number to the environment. */
extern const int twDefaultThreads;
/* The weights, where the library's file holds them. */
extern const char twOwnWeights[];

/* Used by the generated code. */
extern const char *twWeights;
int twCall(const uint64_t *slots);
int twCallShapes(const uint64_t *slots);
const char *twLastError(void);
__attribute__((noreturn)) void twFail(const char *message);
void *twAllocate(int64_t bytes);
void twRelease(void *memory);

/* Behind the library's public functions, which its header explains. */
typedef void TwWork(void *argument, int index);
typedef void TwRunAll(void *context, TwWork *work, void *argument, int count);
typedef void *TwAllocate(void *context, size_t bytes, size_t alignment);
typedef void TwRelease(void *context, void *memory);
void twSetThreads(int count);
void twSetPool(int threads, TwRunAll *run, void *context);
void twSetAllocator(TwAllocate *allocate, TwRelease *release, void *context);

/* Stands in the place of a result whose extents only the call finds out, for
   which `shapes` gives `TW_LATE_EXTENT` first. `take` copies the elements, and
   returns 0 if it could. */
struct TwLateResult {
  int (*take)(struct TwLateResult *self, const void *elements,
              const int64_t *extents);
};
#define TW_LATE_EXTENT INT64_MIN
void twDeliver(struct TwLateResult *result, const void *elements,
               const int64_t *extents);

typedef void TwKernel(const uint64_t *slots, void *scratch, int64_t task,
                      int64_t previousTask);
/* `number` is the kernel's place in a profile, or negative for none. */
void twLaunch(TwKernel *kernel, const uint64_t *slots, int64_t tasks,
              int64_t scratchBytes, int64_t isThreaded, int64_t number);
/* Launches kernels from a table, which LLVM compiles far faster than as many
   calls. A step is its number of operands, or 0 after the last step, and then
   two words for each: an index into `values`, and what to add to that value.
   The complement of an index means the address that is stored at that sum.
   The operands are `twLaunch`'s, with the slots spelled out at the end. */
void twRunSteps(const int64_t *words, const uint64_t *values);
/* The trips of a parallel loop, which may allocate and launch kernels. They get
   no scratch. */
void twRunTrips(TwKernel *trip, const uint64_t *slots, int64_t trips);

#ifdef __cplusplus
}
#endif
