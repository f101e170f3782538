/// Preloaded, kills the process halfway through its first large write.
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int fd, const void *buf, size_t n) {
  if (n < 1000000)
    return syscall(SYS_write, fd, buf, n);
  syscall(SYS_write, fd, buf, n / 2);
  return raise(SIGKILL);
}
