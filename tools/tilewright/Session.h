/// What every subcommand does on the way from a file to compiled code.
#pragma once

#include "CommandLine.h"
#include "compile/Compile.h"
#include "reader/Source.h"
#include "support/Diagnostics.h"
#include <chrono>
#include <mutex>

namespace tw {

/// A verified program within the limits, and its entry's signature.
struct Program {
  OwningOpRef<ModuleOp> module;
  Signature signature;
  /// Null unless `--schedule` names a transform script.
  OwningOpRef<ModuleOp> schedule;
};

/// While one lives, what a program prints is dropped, so that it cannot bury a
/// report.
class SilencedOutput {
public:
  SilencedOutput();
  SilencedOutput(const SilencedOutput &) = delete;
  ~SilencedOutput();

private:
  int saved;
};

/// A method that fails has printed why.
class Session {
public:
  /// Declares `--entry`, `--schedule`, `--winograd`, `--threads` and `--cpu`.
  explicit Session(CommandLine &line);
  ~Session();

  /// The bytes of a program and of the schedule, which may be null.
  struct Sources {
    Source program, schedule;
  };
  FailureOr<Sources> open(StringRef path);
  FailureOr<Program> read(Sources sources);
  /// Opens and reads `path`, by default the command's first file.
  FailureOr<Program> read(StringRef path = {});

  /// Warns of plainly uninitialised values, then compiles and uses up the
  /// module.
  FailureOr<Compiled> compile(Program &program);

  /// Prints `file: error: cause`. `file` defaults to the program's.
  Status fail(const Twine &cause, StringRef file = {});
  Status fail(llvm::Error error, StringRef file = {});
  /// Refuses, before any long work, an output that cannot be written or that
  /// would replace the program or its schedule.
  LogicalResult checkOutput(StringRef path);
  /// The same for a saved schedule, which must be all that a replay needs.
  LogicalResult checkScheduleOutput(const Program &program, StringRef path);

  /// Prints a whole message on standard error.
  void print(StringRef text);
  /// All that was printed since the last call.
  std::string takePrinted() { return std::exchange(printed, ""); }

  /// Shows a line on a terminal, once the work has taken a moment.
  void showProgress(StringRef phase, size_t done = 0, size_t total = 0);
  /// Call this before writing to standard output.
  void clearProgress();

  MLIRContext &context() { return *owned; }

  CompileOptions options;
  std::string schedulePath;

private:
  FailureOr<Source> openFile(StringRef path);

  CommandLine &line;
  std::unique_ptr<MLIRContext> owned;
  DiagnosticPrinter printer;
  std::string printed;
  std::mutex progressMutex;
  std::chrono::steady_clock::time_point nextProgress;
  bool progressShown = false;
};

} // namespace tw
