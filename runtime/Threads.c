/* Shares a job among threads. Each starts on its own share of the tasks, which
   keeps neighbouring tiles in one cache, and then helps the others. */
#include "Machine.h"
#include "Pool.h"

static atomic_int wantedThreads;
static struct {
  TwRunAll *run;
  void *context;
  int threads;
} lent;

typedef struct {
  /* Its share of the job, which any thread may take from. */
  _Alignas(128) atomic_int_least64_t nextTask;
  int64_t endTask;
  void *scratch;
} Member;

typedef struct {
  _Alignas(64) Job job;
  Member *members;
  int size;
  unsigned floatMode;
  _Atomic(const char *) failure;
} Team;

/* Rounding, and what becomes of denormals. */
#ifdef __x86_64__
enum { FloatModeBits = 0xe040, TrapsOff = 0x1f80 };
static unsigned floatControl(void) { return __builtin_ia32_stmxcsr(); }
static void setFloatControl(unsigned bits) { __builtin_ia32_ldmxcsr(bits); }
#else
enum { FloatModeBits = 0x07c80007, TrapsOff = 0 };
static unsigned floatControl(void) { return __builtin_arm_rsr64("fpcr"); }
static void setFloatControl(unsigned bits) {
  __builtin_arm_wsr64("fpcr", bits);
}
#endif

static void runTasks(void *argument, int own) {
  const Team *team = argument;
  Job job = team->job;
  int size = team->size;
  /* Taking a task waits for all earlier stores, so small ones go in batches. */
  int64_t batch = 1 + job.tasks / size / 32, previous = -1;
  /* Written before it is read, a share moves between caches only once. */
  Member *owner = &team->members[own];
  int64_t first = atomic_fetch_add(&owner->nextTask, batch);
  void *scratch = owner->scratch;
  for (int turn = 0;; first = atomic_fetch_add(&owner->nextTask, batch)) {
    int64_t end = owner->endTask;
    for (int64_t task = first; task < first + batch && task < end;
         previous = task++)
      job.kernel(job.slots, scratch, task, previous);
    if (first + batch < end)
      continue;
    if (++turn == size)
      return;
    owner = &team->members[(own + turn) % size];
  }
}

/* In the caller's floating-point mode, so that it does not matter which thread
   takes a task. */
static void takePart(void *argument, int index) {
  Team *team = argument;
  unsigned usual = floatControl();
  bool differs = (usual & FloatModeBits) != team->floatMode;
  if (differs)
    setFloatControl(team->floatMode | TrapsOff);
  const char *failure = twRunAsMember(runTasks, team, index);
  if (failure)
    team->failure = failure;
  if (differs)
    setFloatControl(usual);
}

void twSetThreads(int count) { wantedThreads = count; }

void twSetPool(int threads, TwRunAll *run, void *context) {
  lent.run = run;
  lent.context = context;
  lent.threads = threads;
}

int twThreads(void) {
  int count = lent.run ? lent.threads : wantedThreads;
  if (count <= 0 && !lent.run)
    wantedThreads = count =
        twDefaultThreads > 0 ? twDefaultThreads : twThreadsByDefault();
  return count < MaxThreads ? count : MaxThreads;
}

bool twRunOnWorkers(const Job *job, Scratch *scratch) {
  int size = twThreads();
  if (size > job->tasks)
    size = (int)job->tasks;
  if (size <= 1)
    return false;

  /* A worker's own scratch serves every library, and so is never lent memory.
     Without it, the members divide the caller's. */
  bool divides = lent.run || twHasLentAllocator();
  enum { Page = 4096 };
  int64_t part = divides ? (job->scratchBytes + Page - 1) / Page * Page : 0;
  if (!twReserve(scratch, size * part))
    twFail(TW_OUT_OF_MEMORY);
  Worker *workers[size];
  if (!lent.run)
    size =
        1 + twClaimWorkers(workers, size - 1, divides ? 0 : job->scratchBytes);
  if (size == 1)
    return false;

  Member members[size];
  for (int index = 0; index < size; ++index) {
    atomic_init(&members[index].nextTask, job->tasks * index / size);
    members[index].endTask = job->tasks * (index + 1) / size;
    members[index].scratch = divides || index == 0
                                 ? (char *)scratch->bytes + index * part
                                 : workers[index - 1]->scratch.bytes;
  }
  Team team = {*job, members, size, floatControl() & FloatModeBits, NULL};
  if (lent.run)
    lent.run(lent.context, takePart, &team, size);
  else
    twRunOnClaimed(workers, size - 1, takePart, &team);
  if (team.failure)
    twFail(team.failure);
  return true;
}
