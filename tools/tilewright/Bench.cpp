#include "Commands.h"
#include "Inputs.h"
#include "compile/Work.h"
#include "execute/Timing.h"
#include "reader/Entry.h"
#include "support/Crash.h"
#include "support/Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

namespace tw {
namespace {

namespace json = llvm::json;

/// Nothing where the work is not known when compiling.
std::optional<double> gigaflops(double flops, double seconds) {
  if (flops <= 0 || seconds <= 0)
    return std::nullopt;
  return flops / seconds / 1e9;
}

double spread(const Timing &timing) {
  return (timing.high - timing.low) / timing.median;
}

void printJson(const Compiled &compiled, const Timing &timing, double flops,
               double compileSeconds) {
  const Report &report = compiled.report;
  json::Array kernels;
  for (auto [kernel, seconds] : llvm::zip(report.kernels, timing.kernels)) {
    json::Array ops;
    for (const SourceOp &op : kernel.ops)
      ops.push_back(json::Object{{"name", op.name},
                                 {"location", printable(op.location)}});
    kernels.push_back(
        json::Object{{"name", printable(kernel.name)},
                     {"algorithm", kernel.algorithm},
                     {"ops", std::move(ops)},
                     {"seconds", seconds},
                     {"gflops", gigaflops(kernel.flops, seconds)}});
  }
  json::Value whole =
      json::Object{{"entry", printable(compiled.signature.entry)},
                   {"cpu", report.cpu},
                   {"calls", timing.calls},
                   {"median_seconds", timing.median},
                   {"min_seconds", timing.fastest},
                   {"spread", spread(timing)},
                   {"gflops", gigaflops(flops, timing.median)},
                   {"compile_seconds", compileSeconds},
                   {"arena_bytes", report.arenaBytes},
                   {"peak_live_bytes", report.peakLiveBytes},
                   {"weight_bytes", report.weightBytes},
                   {"kernels", std::move(kernels)}};
  llvm::outs() << llvm::formatv("{0:2}\n", whole);
}

void printText(const Compiled &compiled, const Timing &timing, double flops,
               double compileSeconds) {
  const Report &report = compiled.report;
  raw_ostream &out = llvm::outs();
  out << llvm::formatv("{0} on {1}: median {2}, spread {3:P1}, fastest {4}",
                       printable(compiled.signature.entry), report.cpu,
                       formatSeconds(timing.median), spread(timing),
                       formatSeconds(timing.fastest));
  if (auto rate = gigaflops(flops, timing.median))
    out << llvm::formatv(", {0:F1} GFLOP/s", *rate);
  out << llvm::formatv("\n{0} calls; compiled in {1}; arena {2}; weights {3}\n",
                       timing.calls, formatSeconds(compileSeconds),
                       formatBytes(report.arenaBytes),
                       formatBytes(report.weightBytes));
  if (report.kernels.empty())
    return;

  constexpr const char *row = "{0,6}  {1,9}  {2,5}  {3,7}  {4,-18}  {5}\n";
  out << '\n'
      << llvm::formatv(row, "kernel", "time", "share", "GFLOP/s", "algorithm",
                       "root");
  double total = std::max(llvm::sum_of(timing.kernels), 1e-12);
  for (auto [index, kernel, seconds] :
       llvm::enumerate(report.kernels, timing.kernels)) {
    std::optional<double> rate = gigaflops(kernel.flops, seconds);
    std::string root = kernel.name;
    if (!kernel.ops.empty())
      root +=
          " at " + llvm::sys::path::filename(kernel.ops.back().location).str();
    out << llvm::formatv(row, index, formatSeconds(seconds),
                         llvm::formatv("{0:P0}", seconds / total).str(),
                         rate ? llvm::formatv("{0:F1}", *rate).str() : "-",
                         kernel.algorithm, printable(root));
  }
}

} // namespace

Status benchCommand(CommandLine &line) {
  bool asJson = false;
  double seconds = 1;
  line.add("--json", "print the measurements for scripts", asJson);
  line.add("--seconds S", "how long to measure (default: 1)", seconds);
  Session session(line);
  Inputs inputs(line, session.options);
  if (std::optional<Status> status = line.parse())
    return *status;

  FailureOr<Program> program = session.read();
  if (failed(program))
    return Failed;
  FailureOr<std::vector<Array>> arguments =
      inputs.load(session, program->signature);
  if (failed(arguments))
    return Failed;
  double flops = countFlops(*findEntry(*program->module, session.options.entry),
                            *arguments)
                     .value_or(0);
  session.options.reportedShapes = shapesOf(*arguments);
  auto start = std::chrono::steady_clock::now();
  FailureOr<Compiled> compiled = session.compile(*program);
  if (failed(compiled))
    return Failed;
  std::chrono::duration<double> compileTime =
      std::chrono::steady_clock::now() - start;

  if (llvm::Error error =
          checkMemory(compiled->signature, compiled->report.arenaBytes))
    return session.fail(std::move(error));
  auto executable = Executable::load(compiled->image, compiled->signature);
  if (!executable)
    return session.fail(executable.takeError());
  llvm::Expected<Timing> timing = [&] {
    RunningProgram running;
    SilencedOutput silenced;
    return measure(*executable, *arguments, seconds,
                   compiled->report.kernels.size());
  }();
  if (!timing)
    return session.fail(timing.takeError());
  session.clearProgress();
  (asJson ? printJson : printText)(*compiled, *timing, flops,
                                   compileTime.count());
  return Done;
}

} // namespace tw
