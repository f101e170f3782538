#include "api/Child.h"
#include "compile/Channel.h"
#include "runtime/Machine.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include <csignal>
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tw {
namespace {

std::string findCommand() {
  Dl_info library;
  dladdr(reinterpret_cast<void *>(findCommand), &library);
  SmallString<128> path;
  (void)llvm::sys::fs::real_path(library.dli_fname, path);
  std::string folder = llvm::sys::path::parent_path(path).str();
  std::string installed = folder + "/" TILEWRIGHT_BIN_FROM_LIB "/tilewright";
  // The build tree and the wheel are laid out like this, whatever the prefix.
  std::string beside = folder + "/../bin/tilewright";
  return llvm::sys::fs::exists(beside) ? beside : installed;
}

/// Found while loading, since the host may change its working folder.
const std::string command = findCommand();

/// Keeps clear of the standard streams, which a daemon may have closed.
class Descriptor {
public:
  explicit Descriptor(int given)
      : number(given < 0 ? -1 : fcntl(given, F_DUPFD_CLOEXEC, 3)) {
    if (given >= 0)
      close(given);
  }
  Descriptor(const Descriptor &) = delete;
  ~Descriptor() {
    if (number >= 0)
      close(number);
  }
  const int number;
};

class Child {
public:
  Child() = default;
  Child(const Child &) = delete;
  ~Child() { stop(); }

  /// Takes `input` for its own. Returns 0 or an `errno`.
  int start(int input, int errors) {
    Descriptor own(input);
    if (own.number < 0)
      return errno;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, own.number, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, errors, STDERR_FILENO);
    // In a group of its own it gets no Ctrl-C, which is the host's to judge.
    posix_spawnattr_t settings;
    posix_spawnattr_init(&settings);
    posix_spawnattr_setflags(&settings,
                             POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    const char *arguments[] = {command.c_str(), childCommand.data(), nullptr};
    int problem = posix_spawn(&process, command.c_str(), &files, &settings,
                              const_cast<char **>(arguments), environ);
    posix_spawnattr_destroy(&settings);
    posix_spawn_file_actions_destroy(&files);
    isRunning = problem == 0;
    if (cpu_set_t cores = twCoresFor(1); isRunning)
      sched_setaffinity(process, sizeof cores, &cores);
    return problem;
  }

  /// The socket cannot tell, as a fork of the host may hold its other end.
  bool isAlive() {
    return isRunning = isRunning && waitpid(process, &status, WNOHANG) == 0;
  }

  void stop() {
    if (!isAlive())
      return;
    kill(process, SIGKILL);
    llvm::sys::RetryAfterSignal(-1, waitpid, process, &status, 0);
    isRunning = false;
  }

  /// For a child that had no time to say.
  std::string causeOfEnd() const {
    if (!WIFSIGNALED(status))
      return "the compiler's process ended without an answer";
    if (WTERMSIG(status) == SIGKILL)
      return "the compiler's process was killed, as happens when memory runs "
             "out";
    return std::string("the compiler's process was ended by a signal: ") +
           strsignal(WTERMSIG(status));
  }

private:
  pid_t process = 0;
  int status = 0;
  bool isRunning = false;
};

std::string contentsOf(int file) {
  std::string text(std::max<off_t>(lseek(file, 0, SEEK_END), 0), 0);
  text.resize(std::max<ssize_t>(pread(file, text.data(), text.size(), 0), 0));
  return StringRef(text).rtrim().str();
}

} // namespace

llvm::Expected<Compiled>
compileInChild(const Sources &sources, ArrayRef<StringRef> appendix,
               const CompileOptions &options,
               const std::function<bool()> &isCancelled) {
  std::string lead =
      printable(sources.program->getBufferIdentifier()) + ": error: ";
  auto cannotStart = [&](int problem) {
    return makeError(lead + "cannot start the compiler, " + command + ": " +
                     llvm::sys::StrError(problem));
  };
  Descriptor errors(memfd_create("tilewright", MFD_CLOEXEC));
  int ends[2];
  if (errors.number < 0 ||
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
    return cannotStart(errno);
  Descriptor socket(ends[0]);
  Child child;
  if (int problem = child.start(ends[1], errors.number))
    return cannotStart(problem);

  bool wasCancelled = false;
  Channel channel(socket.number, [&] {
    wasCancelled = isCancelled && isCancelled();
    return !wasCancelled && child.isAlive();
  });
  llvm::Error error = channel.sendRequest(sources, appendix, options);
  llvm::Expected<Compiled> compiled =
      error ? std::move(error) : channel.receiveResult();
  child.stop();
  if (compiled)
    return compiled;
  std::string cause = toString(compiled.takeError());
  if (wasCancelled)
    return makeError(lead + "the compilation was cancelled");
  if (!channel.isBroken)
    return makeError(lead + cause);
  std::string said = contentsOf(errors.number);
  if (StringRef(said).contains("error:"))
    return makeError(said);
  return makeError(lead + child.causeOfEnd() + (said.empty() ? "" : "\n") +
                   said);
}

} // namespace tw
