#include "Session.h"
#include "link/Cpus.h"
#include "schedule/Algorithm.h"
#include "schedule/Scheduler.h"
#include "support/Crash.h"
#include "support/Files.h"
#include "support/Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include <fcntl.h>
#include <unistd.h>

namespace tw {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

SilencedOutput::SilencedOutput() : saved(dup(STDOUT_FILENO)) {
  llvm::outs().flush();
  int sink = ::open("/dev/null", O_WRONLY);
  dup2(sink, STDOUT_FILENO);
  close(sink);
}

SilencedOutput::~SilencedOutput() {
  std::fflush(stdout);
  dup2(saved, STDOUT_FILENO);
  close(saved);
}

Session::Session(CommandLine &line)
    : Compiler([this](DiagnosticSeverity, StringRef text) { print(text); }),
      line(line), nextProgress(Clock::now() + 500ms) {
  options.progress = [this](StringRef phase, size_t done, size_t total) {
    showProgress(phase, done, total);
  };
  line.add("--entry NAME",
           "the function (default: the only public one, else main)",
           options.entry);
  line.add("--schedule FILE", "a schedule to apply first", schedulePath);
  line.add("--winograd MODE",
           "auto (default), off, taps, strassen, or a variant such as F_4_3",
           [this](StringRef text) {
             options.winograd = text;
             return isWinogradChoice(text) ? ""
                                           : "auto, off, taps, strassen, or a "
                                             "variant such as F_4_3 or F_2x4_3";
           });
  line.add("--weights KIND",
           "exact (default), or round the constants of products: int8, int4",
           [this](StringRef text) {
             options.weights = text;
             return isWeightsChoice(text) ? "" : "exact, int8 or int4";
           });
  line.add("--threads N",
           "threads (default: TILEWRIGHT_NUM_THREADS, else every core)",
           [this](StringRef text) {
             bool valid = llvm::to_integer(text, options.threads, 10) &&
                          options.threads > 0 &&
                          options.threads <= limits::threads;
             return valid ? ""
                          : "a number from 1 to " +
                                std::to_string(limits::threads);
           });
  line.add("--cpu NAMES",
           "the CPUs, such as x86-64-v2,x86-64-v3 (default: this one)",
           [this](StringRef text) {
             // Only a library that is handed to C can meet another CPU.
             options.cpu = options.isForC ? text.str() : cpuPickedHere(text);
             return "";
           });
  line.add("--lanes N", "", [this](StringRef text) {
    bool valid = llvm::to_integer(text, options.lanes, 10) &&
                 llvm::is_contained({4, 8, 16}, options.lanes);
    return valid ? "" : "4, 8 or 16";
  });
  addInstruments();
}

void Session::addInstruments() {
  Instruments &instruments = options.instruments;
  instruments.print = [this](StringRef text) { print(text); };
  line.add("--print-after PASS", "print each graph after this pass, or 'all'",
           [&](StringRef text) -> std::string {
             std::vector<StringRef> names = passNames();
             for (StringRef name : llvm::split(text, ',')) {
               if (name != "all" && !llvm::is_contained(names, name))
                 return "all, or one of " + llvm::join(names, ", ");
               instruments.printAfter.push_back(name.str());
             }
             return "";
           });
  line.add("--verify-each", "verify each graph after every pass",
           instruments.verifyEach);
  line.add("--time-passes", "say where the compilation's time went",
           [this](StringRef) {
             options.instruments.times = &times;
             return "";
           });
}

void Session::offerCache() {
  line.add("--no-cache", "compile afresh, and store nothing",
           [this](StringRef) {
             usesCache = false;
             return "";
           });
}

Session::~Session() { print(options.instruments.times ? times.table() : ""); }

FailureOr<Source> Session::openFile(StringRef path) {
  auto bytes = readFile(path);
  if (!bytes) {
    fail(bytes.takeError(), path.empty() ? "''" : path);
    return failure();
  }
  if (path != "-" && llvm::sys::fs::is_regular_file(path))
    keepForReproducer(path);
  else
    keepForReproducer(displayName(path), (*bytes)->getBuffer());
  return std::move(*bytes);
}

FailureOr<Sources> Session::open(StringRef path) {
  FailureOr<Source> program = openFile(path.empty() ? line.files()[0] : path),
                    schedule = Source();
  if (succeeded(program) && !schedulePath.empty())
    schedule = openFile(schedulePath);
  if (failed(program) || failed(schedule))
    return failure();
  return Sources{std::move(*program), std::move(*schedule)};
}

FailureOr<Program> Session::read(StringRef path) {
  FailureOr<Sources> sources = open(path);
  if (failed(sources))
    return failure();
  return Compiler::read(std::move(*sources));
}

Status Session::fail(const Twine &cause, StringRef file) {
  emitError(fileLocation(context(),
                         displayName(file.empty() ? line.files()[0] : file)),
            cause);
  return Failed;
}

Status Session::fail(llvm::Error error, StringRef file) {
  return fail(toString(std::move(error)), file);
}

LogicalResult Session::checkOutput(StringRef path) {
  llvm::Error error = OutputFiles::checkWritable(path);
  for (StringRef input : {line.files()[0], schedulePath})
    if (!error && llvm::sys::fs::is_regular_file(path) &&
        llvm::sys::fs::equivalent(path, input))
      error = makeError("the output '" + path + "' would replace this file");
  if (!error)
    return success();
  fail(std::move(error));
  return failure();
}

LogicalResult Session::checkScheduleOutput(const Program &program,
                                           StringRef path) {
  if (!program.schedule)
    return checkOutput(path);
  fail("a saved schedule cannot hold a transform script; put the script in the "
       "program's own file",
       schedulePath);
  return failure();
}

void Session::print(StringRef text) {
  clearProgress();
  llvm::errs() << text;
}

void Session::showProgress(StringRef phase, size_t done, size_t total) {
  std::lock_guard lock(progressMutex);
  if (Clock::now() < nextProgress || !llvm::errs().is_displayed())
    return;
  nextProgress = Clock::now() + 100ms;
  progressShown = true;
  std::string text = "\r\033[K" + printable(phase);
  if (total)
    text += " " + std::to_string(int(100.0 * done / total)) + "%";
  llvm::errs() << text;
}

void Session::clearProgress() {
  std::lock_guard lock(progressMutex);
  if (std::exchange(progressShown, false))
    llvm::errs() << "\r\033[K";
}

} // namespace tw
