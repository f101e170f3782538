/* What every compiled library carries: calls, memory and threads. It needs only
   libc. */
#pragma once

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
};
#define TW_EXPORTS_SYMBOL "tilewright_exports"

/* Defined by the generated code. */
void twEntry(const uint64_t *slots);
void twShapes(const uint64_t *slots);
/* 0 leaves the number to the environment. */
extern const int twDefaultThreads;
/* Bits as in compiler-rt's CPU model. */
extern const uint32_t twRequiredFeatures[4];

/* Called by the generated code. */
int twCall(const uint64_t *slots);
int twCallShapes(const uint64_t *slots);
const char *twLastError(void);
__attribute__((noreturn)) void twFail(const char *message);
void *twAllocate(int64_t bytes);
void twRelease(void *memory);

typedef void TwKernel(const uint64_t *slots, void *scratch, int64_t task,
                      int64_t previousTask);
/* `number` is the kernel's place in a profile, or negative for none. */
void twLaunch(TwKernel *kernel, const uint64_t *slots, int64_t tasks,
              int64_t scratchBytes, int64_t isThreaded, int64_t number);
/* The trips of a parallel loop, which may allocate and launch kernels. They get
   no scratch. */
void twRunTrips(TwKernel *trip, const uint64_t *slots, int64_t trips);

#ifdef __cplusplus
}
#endif
