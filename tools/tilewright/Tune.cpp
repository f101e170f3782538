#include "tune/Tune.h"
#include "Commands.h"
#include "Inputs.h"
#include "execute/Timing.h"
#include "schedule/SavedSchedule.h"
#include "support/Files.h"
#include "llvm/Support/FormatVariadic.h"
#include <csignal>

namespace tw {
namespace {

volatile std::sig_atomic_t isInterrupted = 0;

/// The first signal ends the search after its trial, and the second at once.
void stopOnInterrupt() {
  struct sigaction action = {};
  action.sa_handler = [](int) { isInterrupted = 1; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (int signal : {SIGINT, SIGTERM})
    sigaction(signal, &action, nullptr);
}

std::string progressBar(double share, int trials, double speedup) {
  constexpr int width = 24;
  std::string bar(std::min(share, 1.0) * width, '#');
  bar.resize(width, '.');
  return llvm::formatv("tuning [{0}] {1} trials, {2:F2}x", bar, trials,
                       speedup);
}

} // namespace

Status tuneCommand(CommandLine &line) {
  std::string path;
  double budget = 30;
  line.add("-o SCHEDULE.mlir", "where the best schedule so far is kept", path);
  line.add("--seconds S", "how long to search (default: 30)", budget);
  Session session(line);
  Inputs inputs(line, session.options);
  if (std::optional<Status> status = line.parse())
    return *status;
  if (path.empty() || path == "-")
    return line.wrongUsage("name the output, as in -o schedule.mlir");

  auto begin = std::chrono::steady_clock::now();
  FailureOr<Program> program = session.read();
  if (failed(program) || failed(session.checkScheduleOutput(*program, path)))
    return Failed;
  FailureOr<std::vector<Array>> arguments =
      inputs.load(session, program->signature);
  if (failed(arguments))
    return Failed;
  OwningOpRef<ModuleOp> module = program->module->clone();
  FailureOr<Compiled> start = session.compile(*program);
  if (failed(start))
    return Failed;

  auto proceed = [&](int trials, double speedup) {
    std::chrono::duration<double> spent =
        std::chrono::steady_clock::now() - begin;
    session.showProgress(progressBar(spent.count() / budget, trials, speedup));
    return !isInterrupted && spent.count() < budget;
  };
  auto keep = [&](const Compiled &best) {
    return writeFile(path, printSavedSchedule(best.decisions, best.report));
  };
  stopOnInterrupt();
  llvm::Expected<TuneResult> result = [&] {
    SilencedOutput silenced;
    return tune(*module, std::move(*start), *arguments,
                {session.options, proceed, keep});
  }();
  if (!result)
    return session.fail(result.takeError());

  session.clearProgress();
  raw_ostream &out = llvm::outs();
  out << (isInterrupted ? "interrupted after " : "") << result->trials
      << " trials: " << formatSeconds(result->startSeconds);
  if (result->bestSeconds < result->startSeconds)
    out << llvm::formatv(" became {0} ({1:F2}x)",
                         formatSeconds(result->bestSeconds),
                         result->startSeconds / result->bestSeconds);
  else
    out << ", and none was faster";
  if (result->inexact)
    out << "; " << result->inexact << " were dropped as their answers differed";
  out << "\nwrote " << printable(path) << '\n';
  return Done;
}

} // namespace tw
