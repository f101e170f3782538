/* The workers. Each thread starts on its own share of a job's tasks, which
   keeps neighbouring tiles in one cache, and then helps the others. */
#include "Internal.h"
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MaxThreads = 1024 };
/* Longer than the gaps between the kernels of a call. */
static const double spinSeconds = 1e-3;

enum State { Idle, Asleep, Invited, Working, Dismissed };

typedef struct {
  _Alignas(128) atomic_int state;
  pthread_t thread;
  Scratch scratch;
  /* Its share of the job, which any thread may take from. */
  _Alignas(128) atomic_int_least64_t nextTask;
  int64_t endTask;
} Worker;

static struct {
  atomic_bool isBusy;
  atomic_int wanted;
  /* The caller is worker 0, which has no thread. */
  int started, sharing;
  Job job;
  void *callerScratch;
  _Atomic(const char *) failure;
  Worker workers[MaxThreads];
} pool;

static void relax(unsigned spins) {
  /* With more threads than cores, the awaited one may need this core. */
  if (spins % 256 == 255)
    sched_yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("yield");
#endif
}

static bool move(Worker *worker, int from, int to) {
  return atomic_compare_exchange_strong(&worker->state, &from, to);
}

static void notify(Worker *worker, int state) {
  if (atomic_exchange(&worker->state, state) == Asleep)
    syscall(SYS_futex, &worker->state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static void runTasks(void *argument) {
  Worker *self = argument;
  int own = (int)(self - pool.workers);
  void *scratch = own ? self->scratch.bytes : pool.callerScratch;
  Job job = pool.job;
  /* Taking a task waits for all earlier stores, so small ones go in batches. */
  int64_t batch = 1 + job.tasks / pool.sharing / 32, previous = -1;
  for (int turn = 0; turn < pool.sharing; ++turn) {
    Worker *owner = &pool.workers[(own + turn) % pool.sharing];
    for (int64_t first;
         (first = atomic_fetch_add(&owner->nextTask, batch)) < owner->endTask;)
      for (int64_t task = first; task < first + batch && task < owner->endTask;
           previous = task++)
        job.kernel(job.slots, scratch, task, previous);
  }
}

static void takePart(Worker *self) {
  const char *failure = twGuarded(runTasks, self);
  if (failure)
    pool.failure = failure;
}

static void *serve(void *argument) {
  Worker *self = argument;
  double idleSince = twSeconds();
  for (unsigned spins = 0;; ++spins) {
    int state = self->state;
    if (state == Dismissed) {
      if (twOwnHeap())
        twReturnHeap(twOwnHeap());
      return NULL;
    }
    if (state == Invited && move(self, Invited, Working)) {
      takePart(self);
      if (twOwnHeap())
        twResetHeap(twOwnHeap());
      self->state = Idle;
      idleSince = twSeconds();
    } else if (state == Asleep) {
      syscall(SYS_futex, &self->state, FUTEX_WAIT_PRIVATE, Asleep, NULL, NULL,
              0);
      idleSince = twSeconds();
    } else if (spins % 64 == 0 && twSeconds() - idleSince > spinSeconds) {
      move(self, Idle, Asleep);
    } else {
      relax(spins);
    }
  }
}

void twSetThreads(int count) { pool.wanted = count; }

int twThreads(void) {
  int count = pool.wanted;
  if (count <= 0) {
    const char *text = getenv("TILEWRIGHT_NUM_THREADS");
    count = text ? atoi(text) : 0;
    if (count <= 0)
      count = twDefaultThreads;
    cpu_set_t cores;
    if (count <= 0)
      count =
          sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
    pool.wanted = count;
  }
  return count < MaxThreads ? count : MaxThreads;
}

/* Fewer than `count` where the system has no more threads or memory. */
static int prepareWorkers(int count, int64_t scratchBytes) {
  for (int number = 1; number < count; ++number) {
    Worker *worker = &pool.workers[number];
    if (!twReserve(&worker->scratch, scratchBytes))
      return number;
    if (number <= pool.started)
      continue;
    worker->state = Idle;
    if (pthread_create(&worker->thread, NULL, serve, worker))
      return number;
    pool.started = number;
  }
  return count;
}

bool twRunOnWorkers(const Job *job, void *scratch) {
  int count = twThreads();
  if (count > job->tasks)
    count = (int)job->tasks;
  if (count <= 1 || atomic_exchange(&pool.isBusy, true))
    return false;
  count = pool.sharing = prepareWorkers(count, job->scratchBytes);
  pool.job = *job;
  pool.callerScratch = scratch;
  for (int number = 0; number < count; ++number) {
    pool.workers[number].nextTask = job->tasks * number / count;
    pool.workers[number].endTask = job->tasks * (number + 1) / count;
  }
  for (int number = 1; number < count; ++number)
    notify(&pool.workers[number], Invited);
  takePart(&pool.workers[0]);
  /* A worker that has not begun is not waited for: its share is done. */
  for (int number = 1; number < count; ++number)
    if (!move(&pool.workers[number], Invited, Idle))
      for (unsigned spins = 0; pool.workers[number].state == Working; ++spins)
        relax(spins);
  const char *failure = atomic_exchange(&pool.failure, NULL);
  pool.isBusy = false;
  if (failure)
    twFail(failure);
  return true;
}

/* A child has none of the workers. If a job was under way, their scratch may be
   half replaced, so it is given up. */
static void forgetWorkers(void) {
  for (int number = 1;
       pool.isBusy && number <= pool.started + 1 && number < MaxThreads;
       ++number)
    pool.workers[number].scratch = (Scratch){0};
  pool.started = 0;
  pool.failure = NULL;
  pool.isBusy = false;
}

/* pthread_atfork itself lives in a static part of libc, which we do not link.
 */
// NOLINTBEGIN(readability-identifier-naming): glibc's names.
int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);
void __cxa_finalize(void *);
// NOLINTEND(readability-identifier-naming)

__attribute__((constructor)) static void start(void) {
  __register_atfork(NULL, NULL, forgetWorkers, &pool);
}

__attribute__((destructor)) static void stop(void) {
  __cxa_finalize(&pool);
  /* The process may be exiting while another thread is in a call. */
  if (atomic_exchange(&pool.isBusy, true))
    return;
  for (int number = 1; number <= pool.started; ++number) {
    notify(&pool.workers[number], Dismissed);
    pthread_join(pool.workers[number].thread, NULL);
    free(pool.workers[number].scratch.bytes);
  }
}
