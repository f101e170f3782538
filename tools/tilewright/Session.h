/// What every subcommand does on the way from a file to compiled code.
#pragma once

#include "CommandLine.h"
#include "compile/Compiler.h"
#include <chrono>
#include <mutex>

namespace tw {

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
class Session : public Compiler {
public:
  /// Declares the flags that steer or watch a compilation.
  explicit Session(CommandLine &line);
  ~Session();

  /// Declares `--no-cache`, for a command that calls `obtain`.
  void offerCache();

  /// Both take `path`, by default the command's first file, and the schedule.
  FailureOr<Sources> open(StringRef path = {});
  FailureOr<Program> read(StringRef path = {});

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

  /// Shows a line on a terminal, once the work has taken a moment.
  void showProgress(StringRef phase, size_t done = 0, size_t total = 0);
  /// Call this before writing to standard output.
  void clearProgress();

  std::string schedulePath;

private:
  void addInstruments();
  FailureOr<Source> openFile(StringRef path);

  CommandLine &line;
  PhaseTimes times;
  std::mutex progressMutex;
  std::chrono::steady_clock::time_point nextProgress;
  bool progressShown = false;
};

} // namespace tw
