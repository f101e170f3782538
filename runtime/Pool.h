/* The process's one set of workers, which all compiled libraries share. */
#pragma once

#include "Internal.h"
#include <pthread.h>
#include <stdatomic.h>

/* Libraries of different releases meet here, so a change to this or to `Pool`
   needs a new `POOL_VERSION`. */
typedef struct {
  _Alignas(128) atomic_int state;
  int index;
  TwWork *work;
  void *argument;
  /* The thread that has claimed it, and that alone may touch the rest. */
  _Alignas(128) _Atomic(pthread_t) holder;
  /* The library whose code it waits in, or null while it has no thread. */
  _Atomic(const void *) starter;
  atomic_bool isLeaving;
  pthread_t thread;
  Scratch scratch;
} Worker;

/* Claims up to `wanted` workers, each with that much scratch. There are fewer
   where other calls hold them, or the system has no more threads or memory. */
int twClaimWorkers(Worker **claimed, int wanted, int64_t scratchBytes);

/* Calls `work` here with index 0 and on the workers with the others, and gives
   the workers back. One that has not begun when index 0 returns is let off. */
void twRunOnClaimed(Worker **claimed, int count, TwWork *work, void *argument);
