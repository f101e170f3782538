/* How much of the machine this process may use. Compiled libraries and the
   compiler both ask here, and so agree. */
#pragma once

#include <sched.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The cores for `threads` threads that work for the calling one, which may be
   pinned to fewer. */
cpu_set_t twCoresFor(int threads);
/* Their number, within the control group's quota. */
int twUsableCores(void);
/* `TILEWRIGHT_NUM_THREADS`, else the usable cores. */
int twThreadsByDefault(void);

/* The least limit of the process's control group and those around it, or
   INT64_MAX. `root` is put before every path, and is "" except in tests. */
int64_t twGroupCores(const char *root);
int64_t twGroupBytes(const char *root);

#ifdef __cplusplus
}
#endif
