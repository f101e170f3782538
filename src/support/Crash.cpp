#include "support/Crash.h"
#include "support/Diagnostics.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include <atomic>
#include <csignal>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tw {
namespace {

/// A signal handler can reach only globals and may not allocate, so all that it
/// writes is prepared here beforehand.
struct CrashState {
  struct Input {
    std::string name, path, bytes;
  };
  std::string subject, folder, command;
  std::vector<Input> inputs;
  std::atomic<bool> running = false, reporting = false;
};
/// Never destroyed, since a thread may crash while another is in `exit`.
CrashState &state = *new CrashState;

void put(int descriptor, std::initializer_list<StringRef> parts) {
  for (StringRef part : parts)
    for (ssize_t count; !part.empty(); part = part.drop_front(count))
      if ((count = write(descriptor, part.data(), part.size())) <= 0)
        return;
}

bool writeReproducer() {
  if (mkdir(state.folder.c_str(), 0700) || chdir(state.folder.c_str()))
    return false;
  put(creat("command.txt", 0600), {state.command});
  void *frames[100];
  backtrace_symbols_fd(frames, backtrace(frames, std::size(frames)),
                       creat("stack.txt", 0600));
  for (const CrashState::Input &input : state.inputs) {
    int copy = creat(input.name.c_str(), 0600);
    put(copy, {input.bytes});
    int original = open(input.path.c_str(), O_RDONLY);
    char chunk[4096];
    for (ssize_t count; (count = read(original, chunk, sizeof chunk)) > 0;)
      put(copy, {StringRef(chunk, count)});
  }
  return true;
}

/// Lets one thread through; others wait for it to end the process.
void beginReport() {
  while (state.reporting.exchange(true))
    pause();
}

[[noreturn]] void reportCrash(StringRef cause) {
  beginReport();
  if (state.running)
    put(STDERR_FILENO,
        {state.subject, ": error: the compiled program stopped with ", cause,
         "\nnote: 'tilewright check' finds accesses out of bounds and "
         "divisions by zero; if it finds none, the fault is Tilewright's\n"});
  else
    put(STDERR_FILENO, {state.subject, ": error: internal error: ", cause,
                        "\nnote: the fault is Tilewright's; please report "
                        "it\n"});
  if (writeReproducer())
    put(STDERR_FILENO, {"note: a reproducer is in ", state.folder, "\n"});
  _exit(1);
}

/// For a cause outside Tilewright and the program.
[[noreturn]] void reportMishap(StringRef cause) {
  beginReport();
  put(STDERR_FILENO, {state.subject, ": error: ", cause, "\n"});
  _exit(1);
}

[[noreturn]] void reportNoMemory() { reportMishap("out of memory"); }

constexpr StringLiteral noThread = "out of memory or of threads";

void onSignal(int number) {
  reportCrash(number == SIGSEGV || number == SIGBUS ? "an invalid memory access"
              : number == SIGFPE                    ? "an arithmetic fault"
              : number == SIGABRT                   ? "an abort"
                                                    : "an illegal instruction");
}

void installHandlers() {
  struct sigaction action = {};
  action.sa_handler = onSignal;
  action.sa_flags = SA_ONSTACK;
  for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP})
    sigaction(number, &action, nullptr);
  // The write that would raise these fails instead, and is reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  llvm::install_fatal_error_handler([](void *, const char *reason, bool) {
    if (StringRef(reason).starts_with("IO failure"))
      reportMishap(reason);
    if (StringRef(reason).starts_with("pthread_create"))
      reportMishap(noThread);
    reportCrash(reason);
  });
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { reportNoMemory(); });
  std::set_new_handler(reportNoMemory);
  // The first backtrace loads the unwinder, which allocates.
  void *frame;
  backtrace(&frame, 1);
}

void runOnDeepStack(function_ref<void()> body) {
  pthread_attr_t settings;
  pthread_attr_init(&settings);
  pthread_attr_setstacksize(&settings, 256 << 20);
  auto start = [](void *given) -> void * {
    (*static_cast<function_ref<void()> *>(given))();
    return nullptr;
  };
  pthread_t thread;
  if (pthread_create(&thread, &settings, start, &body))
    reportMishap(noThread);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&settings);
}

void keep(StringRef name, StringRef path, StringRef bytes) {
  if (state.inputs.empty())
    state.subject = printable(name);
  state.inputs.push_back({std::to_string(state.inputs.size() + 1) + "-" +
                              llvm::sys::path::filename(name).trim("<>").str(),
                          path.str(), bytes.str()});
}

} // namespace

int runGuarded(ArrayRef<const char *> arguments, function_ref<int()> body) {
  state.subject = llvm::sys::path::filename(arguments.front());
  SmallString<128> folder;
  llvm::sys::fs::createUniquePath("tilewright-crash-%%%%%%%%", folder,
                                  /*MakeAbsolute=*/true);
  state.folder = folder.str();
  llvm::raw_string_ostream command(state.command);
  command << "# Tilewright " TILEWRIGHT_VERSION "\n";
  for (StringRef argument : arguments) {
    llvm::sys::printArg(command, argument, /*Quote=*/false);
    command << ' ';
  }
  command << '\n';
  installHandlers();

  int status = 1;
  auto guarded = [&] {
    // The handler needs a stack of its own to report that this one overflowed.
    std::vector<char> spare(256 << 10);
    stack_t stack = {.ss_sp = spare.data(), .ss_size = spare.size()}, previous;
    sigaltstack(&stack, &previous);
    status = body();
    sigaltstack(&previous, nullptr);
  };
  runOnDeepStack(guarded);
  return status;
}

void keepForReproducer(StringRef path) {
  SmallString<128> absolute = path;
  (void)llvm::sys::fs::make_absolute(absolute);
  keep(path, absolute, "");
}

void keepForReproducer(StringRef name, StringRef bytes) {
  keep(name, "", bytes);
}

RunningProgram::RunningProgram() { state.running = true; }
RunningProgram::~RunningProgram() { state.running = false; }

} // namespace tw
