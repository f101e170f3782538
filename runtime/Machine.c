#include "Machine.h"
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* 0 where there is none. Newer headers would turn strtol into a function that
   older systems lack. */
static int64_t parseNumber(const char *text) {
  int64_t number = 0;
  for (text += strspn(text, " "); *text >= '0' && *text <= '9'; ++text)
    if (__builtin_mul_overflow(number, 10, &number) ||
        __builtin_add_overflow(number, *text - '0', &number))
      return 0;
  return number;
}

static FILE *openIn(const char *folder, const char *name) {
  char path[PATH_MAX];
  int length = snprintf(path, sizeof path, "%s/%s", folder, name);
  return length < PATH_MAX ? fopen(path, "re") : NULL;
}

/* The first or second number of a file. 0 stands for `max` and -1 too. */
static int64_t readNumber(const char *folder, const char *name, bool isSecond) {
  char text[64];
  FILE *file = openIn(folder, name);
  if (!file)
    return 0;
  bool isRead = fgets(text, sizeof text, file);
  fclose(file);
  return isRead ? parseNumber(text + (isSecond ? strcspn(text, " ") : 0)) : 0;
}

/* One group's own limit, in either version's files, or 0. */
typedef int64_t ReadLimit(const char *folder);

static int64_t readCores(const char *folder) {
  int64_t quota = readNumber(folder, "cpu.max", false),
          period = readNumber(folder, "cpu.max", true);
  if (!period) {
    quota = readNumber(folder, "cpu.cfs_quota_us", false);
    period = readNumber(folder, "cpu.cfs_period_us", false);
  }
  return quota && period ? 1 + (quota - 1) / period : 0;
}

static int64_t readBytes(const char *folder) {
  int64_t bytes = readNumber(folder, "memory.max", false);
  return bytes ? bytes : readNumber(folder, "memory.limit_in_bytes", false);
}

static bool lists(char *words, const char *word) {
  while (words)
    if (!strcmp(strsep(&words, ","), word))
      return true;
  return false;
}

/* The path of the group that has `controller`. Returns the type of its file
   system, or null. */
static const char *findGroup(const char *root, const char *controller,
                             char group[PATH_MAX]) {
  FILE *file = openIn(root, "proc/self/cgroup");
  if (!file)
    return NULL;
  const char *type = NULL;
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
    char *path = line;
    strsep(&path, ":");
    char *controllers = strsep(&path, ":");
    bool isUnified = path && !*controllers;
    if (isUnified ? !type : path && lists(controllers, controller)) {
      strcpy(group, strsep(&path, "\n"));
      type = isUnified ? "cgroup2" : "cgroup";
    }
  }
  fclose(file);
  return type;
}

/* From `mount/below` up to `mount`. */
static int64_t leastOnTheWayUp(const char *root, const char *mount,
                               const char *below, ReadLimit *read) {
  int64_t least = INT64_MAX;
  char folder[PATH_MAX];
  if (snprintf(folder, PATH_MAX, "%s%s%s", root, mount, below) >= PATH_MAX)
    return least;
  for (char *top = folder + strlen(root) + strlen(mount), *slash;; *slash = 0) {
    int64_t limit = read(folder);
    if (limit && limit < least)
      least = limit;
    if (!(slash = strrchr(top, '/')))
      return least;
  }
}

static int64_t groupLimit(const char *root, const char *controller,
                          ReadLimit *read) {
  int64_t least = INT64_MAX;
  char group[PATH_MAX];
  const char *type = findGroup(root, controller, group);
  FILE *file = type ? openIn(root, "proc/self/mountinfo") : NULL;
  if (!file)
    return least;
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
    enum { Shown = 3, Mount, Fields };
    char *rest = line, *fields[Fields];
    for (int i = 0; i < Fields; ++i)
      fields[i] = strsep(&rest, " ");
    if (!rest || !(rest = strstr(rest, " - ")))
      continue;
    rest += strlen(" - ");
    if (strcmp(strsep(&rest, " "), type) || !strsep(&rest, " ") ||
        (!strcmp(type, "cgroup") && !lists(strsep(&rest, "\n"), controller)))
      continue;
    /* A container's mount may show only a part of the tree. */
    size_t shown = strcmp(fields[Shown], "/") ? strlen(fields[Shown]) : 0;
    if (strncmp(group, fields[Shown], shown) ||
        (group[shown] && group[shown] != '/'))
      continue;
    int64_t limit = leastOnTheWayUp(root, fields[Mount], group + shown, read);
    if (limit < least)
      least = limit;
  }
  fclose(file);
  return least;
}

int64_t twGroupCores(const char *root) {
  return groupLimit(root, "cpu", readCores);
}

int64_t twGroupBytes(const char *root) {
  return groupLimit(root, "memory", readBytes);
}

/* Those of the main thread, which `taskset` sets, and of the calling one. */
static cpu_set_t presentCores(void) {
  cpu_set_t cores = {0}, own = {0};
  sched_getaffinity(getpid(), sizeof cores, &cores);
  sched_getaffinity(0, sizeof own, &own);
  CPU_OR(&cores, &cores, &own);
  return cores;
}

static cpu_set_t coresAtLoad;

__attribute__((constructor(101))) static void noteCores(void) {
  coresAtLoad = presentCores();
}

// NOLINTBEGIN(readability-identifier-naming): OpenMP's names.
__attribute__((weak)) int omp_get_num_places(void);
__attribute__((weak)) int omp_get_place_num_procs(int place);
__attribute__((weak)) void omp_get_place_proc_ids(int place, int *cores);
// NOLINTEND(readability-identifier-naming)

static void addOpenMpPlaces(cpu_set_t *cores) {
  int places = omp_get_num_places ? omp_get_num_places() : 0;
  for (int place = 0; place < places; ++place) {
    int count = omp_get_place_num_procs(place), numbers[count + 1];
    omp_get_place_proc_ids(place, numbers);
    for (int i = 0; i < count; ++i)
      CPU_SET(numbers[i], cores);
  }
}

cpu_set_t twCoresFor(int threads) {
  cpu_set_t cores = presentCores();
  /* OpenMP pins the main thread as it loads. If that was before us, it can
     tell what the process had, and otherwise we saw it ourselves. */
  bool isBound = getenv("OMP_PROC_BIND") || getenv("OMP_PLACES") ||
                 getenv("GOMP_CPU_AFFINITY");
  if (isBound)
    addOpenMpPlaces(&cores);
  if (isBound || CPU_COUNT(&cores) < threads)
    CPU_OR(&cores, &cores, &coresAtLoad);
  return cores;
}

int twUsableCores(void) {
  cpu_set_t cores = twCoresFor(1);
  int64_t count = CPU_COUNT(&cores), quota = twGroupCores("");
  return count < 1 ? 1 : (int)(count < quota ? count : quota);
}

int twThreadsByDefault(void) {
  const char *text = getenv("TILEWRIGHT_NUM_THREADS");
  int64_t count = text ? parseNumber(text) : 0;
  return count > 0 && count <= INT_MAX ? (int)count : twUsableCores();
}
