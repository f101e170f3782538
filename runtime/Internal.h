/* What the parts of the runtime share. */
#pragma once

#include "Runtime.h"
#include <stdbool.h>
#include <stddef.h>

#define TW_OUT_OF_MEMORY "out of memory"
enum { MaxThreads = 1024 };

/* Memory that only ever grows. */
typedef struct {
  void *bytes;
  size_t size;
} Scratch;
bool twReserve(Scratch *scratch, int64_t bytes);
bool twHasLentAllocator(void);

/* One call's memory. It is kept for the next call, which then allocates
   nothing. */
typedef struct Heap Heap;
/* `member` is the thread's index in a job, or `NoMember` outside any. */
enum { NoMember = -1 };
Heap *twTakeHeap(int member);
/* Takes back what was not released. */
void twReturnHeap(Heap *heap, int member);
void *twAllocateFrom(Heap *heap, int64_t bytes);
void twReleaseTo(Heap *heap, void *memory);
Scratch *twScratchOf(Heap *heap);

/* Runs `work` on this thread, with a heap of its own and no further threads.
   Returns what it gave `twFail`, or null. */
const char *twRunAsMember(TwWork *work, void *argument, int member);

typedef struct {
  TwKernel *kernel;
  const uint64_t *slots;
  int64_t tasks, scratchBytes;
} Job;
/* False if the job was left to the caller: there is one thread, or the workers
   are serving other calls. */
bool twRunOnWorkers(const Job *job, Scratch *scratch);
int twThreads(void);
double twSeconds(void);
/* Told of each number that the program prints. */
void twNotePrinted(double value);
