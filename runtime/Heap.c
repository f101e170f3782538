/* Memory for one call, in blocks that are kept by size for the next. */
#include "Internal.h"
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
  Alignment = 64,
  ClassesPerDoubling = 4,
  Classes = 48 * ClassesPerDoubling,
  SmallBytes = 16 << 10,
  MaxIdleHeaps = 64
};
static const size_t hugePage = 2 << 20;
static const int64_t largestBlock = (int64_t)1 << 46;

typedef struct Block {
  _Alignas(Alignment) struct Block *nextOwned;
  struct Block *nextFree;
  int sizeClass;
  bool isFree, wasUsed;
} Block;

struct Heap {
  Block *owned, *free[Classes];
  Scratch scratch;
  size_t unreleased;
  bool grew;
};

/* Taken by exchange, so that no lock can be held across a fork. Calls come
   first. The members of jobs need far less memory, and so keep apart. */
static _Atomic(Heap *) idleHeaps[2 * MaxIdleHeaps + MaxThreads];

static struct {
  TwAllocate *allocate;
  TwRelease *release;
  void *context;
} lent;

bool twHasLentAllocator(void) { return lent.allocate; }

static void release(void *memory) {
  if (!lent.allocate)
    free(memory);
  else if (memory)
    lent.release(lent.context, memory);
}

static void *allocatePages(size_t bytes) {
  if (lent.allocate)
    return lent.allocate(lent.context,
                         (bytes + Alignment - 1) / Alignment * Alignment,
                         Alignment);
  /* A huge page is contiguous, so it spreads evenly over the second cache. */
  bool isLarge = bytes >= hugePage / 16;
  size_t alignment = isLarge ? hugePage : Alignment;
  bytes = (bytes + alignment - 1) & ~(alignment - 1);
  void *memory;
  if (posix_memalign(&memory, alignment, bytes))
    return NULL;
  if (isLarge)
    madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

bool twReserve(Scratch *scratch, int64_t bytes) {
  if ((size_t)bytes <= scratch->size)
    return true;
  release(scratch->bytes);
  scratch->bytes =
      bytes > 0 && bytes < largestBlock ? allocatePages(bytes) : NULL;
  scratch->size = scratch->bytes ? bytes : 0;
  return scratch->bytes != NULL;
}

Scratch *twScratchOf(Heap *heap) { return &heap->scratch; }

void *twAllocateFrom(Heap *heap, int64_t bytes) {
  if (bytes < 0 || bytes >= largestBlock)
    return NULL;
  size_t last = bytes + sizeof(Block) - 1;
  int shift = 61 - __builtin_clzll(last);
  int sizeClass =
      shift * ClassesPerDoubling + (int)(last >> shift) % ClassesPerDoubling;
  /* A larger block spares a smaller shape the faults of fresh pages. */
  int largest =
      bytes >= SmallBytes ? Classes - 1 : sizeClass + 2 * ClassesPerDoubling;
  Block *block = NULL;
  for (int other = sizeClass; !block && other <= largest; ++other)
    block = heap->free[other];
  if (block) {
    heap->free[block->sizeClass] = block->nextFree;
  } else {
    if (!(block = allocatePages(((last >> shift) + 1) << shift)))
      return NULL;
    *block = (Block){.nextOwned = heap->owned, .sizeClass = sizeClass};
    heap->owned = block;
    heap->grew = true;
  }
  block->isFree = false;
  block->wasUsed = true;
  ++heap->unreleased;
  return block + 1;
}

void twReleaseTo(Heap *heap, void *memory) {
  Block *block = (Block *)memory - 1;
  if (block->isFree)
    return;
  block->isFree = true;
  block->nextFree = heap->free[block->sizeClass];
  heap->free[block->sizeClass] = block;
  --heap->unreleased;
}

/* Frees the blocks that no call has used since the heap last grew, so that
   changing shapes do not pile up memory. */
static void trim(Heap *heap) {
  for (int sizeClass = 0; sizeClass < Classes; ++sizeClass)
    heap->free[sizeClass] = NULL;
  for (Block **link = &heap->owned, *block; (block = *link);) {
    if (!block->wasUsed) {
      *link = block->nextOwned;
      release(block);
      continue;
    }
    block->wasUsed = false;
    block->nextFree = heap->free[block->sizeClass];
    heap->free[block->sizeClass] = block;
    link = &block->nextOwned;
  }
  heap->grew = false;
}

static void destroy(Heap *heap) {
  while (heap->owned)
    trim(heap);
  release(heap->scratch.bytes);
  release(heap);
}

static _Atomic(Heap *) *placesOf(int member) {
  return idleHeaps + (member == NoMember ? 0 : MaxIdleHeaps + member);
}

Heap *twTakeHeap(int member) {
  _Atomic(Heap *) *places = placesOf(member);
  Heap *heap;
  for (int i = 0; i < MaxIdleHeaps; ++i)
    if (places[i] && (heap = atomic_exchange(&places[i], NULL)))
      return heap;
  if ((heap = allocatePages(sizeof *heap)))
    *heap = (Heap){0};
  return heap;
}

void twReturnHeap(Heap *heap, int member) {
  for (Block *block = heap->owned; heap->unreleased; block = block->nextOwned)
    twReleaseTo(heap, block + 1);
  if (heap->grew)
    trim(heap);
  _Atomic(Heap *) *places = placesOf(member);
  for (int i = 0; i < MaxIdleHeaps; ++i) {
    Heap *vacant = NULL;
    if (atomic_compare_exchange_strong(&places[i], &vacant, heap))
      return;
  }
  destroy(heap);
}

static void destroyIdleHeaps(void) {
  Heap *heap;
  for (size_t i = 0; i < sizeof idleHeaps / sizeof *idleHeaps; ++i)
    if (idleHeaps[i] && (heap = atomic_exchange(&idleHeaps[i], NULL)))
      destroy(heap);
}

void twSetAllocator(TwAllocate *allocate, TwRelease *release, void *context) {
  destroyIdleHeaps();
  lent.allocate = release ? allocate : NULL;
  lent.release = release;
  lent.context = context;
}

/* A lent allocator may be gone by now. */
__attribute__((destructor)) static void unload(void) {
  if (!lent.allocate)
    destroyIdleHeaps();
}
