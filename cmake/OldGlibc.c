/* What newer headers refer to, for a link against x86-64's glibc 2.28. */
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* 0 is always safe: reference counts then stay atomic. */
char __libc_single_threaded; // NOLINT(readability-identifier-naming)

int stat(const char *path, struct stat *status) {
  return (int)syscall(SYS_stat, path, status);
}

int fstat(int file, struct stat *status) {
  return (int)syscall(SYS_fstat, file, status);
}
