/* Libraries have no common file in which a pool could live. So it is plain
   memory, which each library finds through a note in the others. */
#include "Pool.h"
#include "Machine.h"
#include <link.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Before glibc 2.34 these are in libpthread, which the host may not have. */
#pragma weak pthread_create
#pragma weak pthread_join
#pragma weak pthread_setaffinity_np

#define POOL_VERSION "Tilewright1"

/* Longer than the gaps between the kernels of a call. */
static const double spinSeconds = 1e-3;

enum State { Idle, Asleep, Invited, Working, Dismissed };

typedef struct {
  atomic_int libraries;
  /* How many workers were ever claimed, and the usable cores, once known. */
  atomic_int size, cores;
  Worker workers[MaxThreads - 1];
} Pool;

__attribute__((used, visibility("hidden"))) _Atomic(Pool *) twPool;
/* This library's threads between a claim and the end of its job. */
static atomic_int callers;

typedef struct {
  ElfW(Nhdr) header;
  char name[sizeof POOL_VERSION];
  /* From here to `twPool`. */
  int32_t offset;
} Note;

__asm__(".pushsection .note.tilewright, \"a\", %note\n"
        ".balign 4\n"
        ".long 12, 4, 0\n"
        ".asciz \"" POOL_VERSION "\"\n"
        ".long twPool - .\n"
        ".popsection");
_Static_assert(sizeof POOL_VERSION == 12, "the note says so");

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

static void *serve(void *argument) {
  Worker *self = argument;
  double idleSince = twSeconds();
  for (unsigned spins = 0;; ++spins) {
    int state = self->state;
    if (state == Dismissed)
      return NULL;
    if (state == Invited && move(self, Invited, Working)) {
      self->work(self->argument, self->index);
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

static bool startThread(Worker *worker, int threads) {
  /* The host's signals are for the host's threads. A fault must get through,
     or the host could not report it. */
  static const int faults[] = {SIGSEGV, SIGBUS,  SIGFPE,
                               SIGILL,  SIGTRAP, SIGSYS};
  sigset_t blocked, usual;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof faults / sizeof *faults; ++i)
    sigdelset(&blocked, faults[i]);
  worker->state = Idle;
  sigprocmask(SIG_SETMASK, &blocked, &usual);
  int problem = pthread_create(&worker->thread, NULL, serve, worker);
  sigprocmask(SIG_SETMASK, &usual, NULL);
  if (problem)
    return false;
  cpu_set_t cores = twCoresFor(threads);
  pthread_setaffinity_np(worker->thread, sizeof cores, &cores);
  worker->starter = &twPool;
  return true;
}

static bool claim(Worker *worker, pthread_t self) {
  pthread_t nobody = 0;
  return atomic_compare_exchange_strong(&worker->holder, &nobody, self);
}

static void giveBack(Worker *worker) {
  atomic_store_explicit(&worker->holder, 0, memory_order_release);
}

/* A child has none of the workers. The scratch of one that was claimed may be
   half replaced, so it is given up. */
static void forgetWorkers(void) {
  Pool *pool = twPool;
  callers = 0;
  for (int number = 0; pool && number < pool->size; ++number) {
    Worker *worker = &pool->workers[number];
    Scratch kept = worker->holder ? (Scratch){0} : worker->scratch;
    memset(worker, 0, sizeof *worker);
    worker->scratch = kept;
  }
}

/* pthread_atfork itself lives in a static part of libc, which we do not link.
 */
// NOLINTBEGIN(readability-identifier-naming): glibc's names.
int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);
void __cxa_finalize(void *);
// NOLINTEND(readability-identifier-naming)

/* Not while loading, which a host may keep apart from forks by a lock: older
   glibcs hold a lock of their own while they run its fork handlers. */
static bool watchForks(void) {
  static atomic_bool isWatching;
  if (!isWatching && !__register_atfork(NULL, NULL, forgetWorkers, &callers))
    isWatching = true;
  return isWatching;
}

/* Calls at the same time get workers of their own, while there are cores. */
static bool hasCoreFor(Pool *pool, int number) {
  if (!pool->cores)
    pool->cores = twUsableCores();
  return number + 1 < pool->cores && number + 1 < MaxThreads;
}

int twClaimWorkers(Worker **claimed, int wanted, int64_t scratchBytes) {
  if (!pthread_create || !watchForks())
    return 0;
  ++callers;
  Pool *pool = twPool;
  pthread_t self = pthread_self();
  int count = 0;
  for (int number = 0;
       pool && count < wanted && (number < wanted || hasCoreFor(pool, number));
       ++number) {
    for (int size = pool->size; size <= number;)
      atomic_compare_exchange_weak(&pool->size, &size, number + 1);
    Worker *worker = &pool->workers[number];
    if (worker->isLeaving || !claim(worker, self))
      continue;
    if (!twReserve(&worker->scratch, scratchBytes) ||
        (!worker->starter && !startThread(worker, wanted + 1))) {
      giveBack(worker);
      break;
    }
    claimed[count++] = worker;
  }
  if (!count)
    --callers;
  return count;
}

void twRunOnClaimed(Worker **claimed, int count, TwWork *work, void *argument) {
  for (int number = 0; number < count; ++number) {
    Worker *worker = claimed[number];
    worker->work = work;
    worker->argument = argument;
    worker->index = number + 1;
    notify(worker, Invited);
  }
  work(argument, 0);
  for (int number = 0; number < count; ++number) {
    Worker *worker = claimed[number];
    if (!move(worker, Invited, Idle))
      for (unsigned spins = 0; worker->state == Working; ++spins)
        relax(spins);
    giveBack(worker);
  }
  --callers;
}

static Pool *poolInNotes(const char *next, const char *end) {
  while (next + sizeof(Note) <= end) {
    const Note *note = (const Note *)next;
    Pool *pool = NULL;
    if (note->header.n_namesz == sizeof note->name &&
        !memcmp(note->name, POOL_VERSION, sizeof note->name))
      pool = *(_Atomic(Pool *) *)((uintptr_t)&note->offset + note->offset);
    if (pool)
      return pool;
    next += sizeof note->header + (note->header.n_namesz + 3ul) / 4 * 4 +
            (note->header.n_descsz + 3ul) / 4 * 4;
  }
  return NULL;
}

static int findPool(struct dl_phdr_info *library, size_t size, void *found) {
  (void)size;
  for (int number = 0; number < library->dlpi_phnum; ++number) {
    const ElfW(Phdr) *segment = &library->dlpi_phdr[number];
    const char *first = (const char *)(library->dlpi_addr + segment->p_vaddr);
    if (segment->p_type == PT_NOTE && segment->p_align == 4 &&
        (*(Pool **)found = poolInNotes(first, first + segment->p_memsz)))
      return 1;
  }
  return 0;
}

/* The loader lets one library at a time join or leave. */
__attribute__((constructor(101))) static void join(void) {
  Pool *pool = NULL;
  dl_iterate_phdr(findPool, &pool);
  if (!pool)
    pool = mmap(NULL, sizeof *pool, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pool == MAP_FAILED)
    return;
  ++pool->libraries;
  twPool = pool;
}

static void dismiss(Worker *worker) {
  pthread_t self = pthread_self();
  /* A signal handler may exit in the middle of a job. */
  if (worker->holder == self)
    return;
  worker->isLeaving = true;
  for (unsigned spins = 0; !claim(worker, self); ++spins)
    relax(spins);
  notify(worker, Dismissed);
  pthread_join(worker->thread, NULL);
  worker->starter = NULL;
  worker->isLeaving = false;
  giveBack(worker);
}

/* The threads that wait in this library's code end, and another library starts
   new ones when it needs them. */
__attribute__((destructor)) static void leave(void) {
  Pool *pool = atomic_exchange(&twPool, NULL);
  /* The process may be exiting while another thread is in a call. */
  if (pool && !callers) {
    for (int number = 0; number < pool->size; ++number)
      if (pool->workers[number].starter == &twPool)
        dismiss(&pool->workers[number]);
    if (--pool->libraries == 0) {
      for (int number = 0; number < pool->size; ++number)
        free(pool->workers[number].scratch.bytes);
      munmap(pool, sizeof *pool);
    }
  }
  __cxa_finalize(&callers);
}
