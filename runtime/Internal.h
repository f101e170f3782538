/* What the parts of the runtime share. */
#pragma once

#include "Runtime.h"
#include <stdbool.h>
#include <stddef.h>

#define TW_OUT_OF_MEMORY "out of memory"

/* Memory that only ever grows. */
typedef struct {
  void *bytes;
  size_t size;
} Scratch;
bool twReserve(Scratch *scratch, int64_t bytes);

/* One call's memory. It is kept for the next call, which then allocates
   nothing. */
typedef struct Heap Heap;
Heap *twTakeHeap(void);
/* Takes back what was not released. */
void twResetHeap(Heap *heap);
/* Resets it too. */
void twReturnHeap(Heap *heap);
/* This thread's. A worker has none until a trip allocates. */
Heap *twOwnHeap(void);
void *twAllocateFrom(Heap *heap, int64_t bytes);
void twReleaseTo(Heap *heap, void *memory);
Scratch *twScratchOf(Heap *heap);

/* Runs `work` on this thread. Returns what it gave `twFail`, or null. */
const char *twGuarded(void (*work)(void *), void *argument);

typedef struct {
  TwKernel *kernel;
  const uint64_t *slots;
  int64_t tasks, scratchBytes;
} Job;
/* False if the job was left to the caller: there is one thread, or the workers
   are serving another call. */
bool twRunOnWorkers(const Job *job, void *scratch);
void twSetThreads(int count);
int twThreads(void);
double twSeconds(void);
/* Told of each number that the program prints. */
void twNotePrinted(double value);
