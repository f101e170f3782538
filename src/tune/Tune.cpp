#include "tune/Tune.h"
#include "execute/Timing.h"
#include "interpreter/Compare.h"
#include "reader/Entry.h"
#include "schedule/SavedSchedule.h"
#include "tune/Moves.h"
#include "llvm/ADT/StringSet.h"

namespace tw {
namespace {

struct Candidate {
  Compiled compiled;
  Executable executable;
};
using Shared = std::shared_ptr<const Candidate>;

/// Two candidates' times. Taking turns spreads the machine's drift over both.
struct Duel {
  /// A gain that noise would hardly give: 2% in four turns of five.
  bool challengerWins() const {
    return llvm::count_if(llvm::zip(holder, challenger),
                          [](auto turn) {
                            return std::get<1>(turn).median <
                                   0.98 * std::get<0>(turn).median;
                          }) *
               5 >=
           4 * int64_t(holder.size());
  }

  std::vector<Timing> holder, challenger;
};

double medianOf(ArrayRef<Timing> turns, std::optional<size_t> kernel = {}) {
  auto seconds = llvm::map_to_vector(turns, [&](const Timing &turn) {
    return kernel ? turn.kernels[*kernel] : turn.median;
  });
  llvm::sort(seconds);
  return seconds[seconds.size() / 2];
}

class Tuner {
public:
  Tuner(ModuleOp module, ArrayRef<Array> arguments, const TuneOptions &options)
      : module(module), arguments(arguments), options(options),
        tolerance(defaultTolerance(*findEntry(module, options.compile.entry))) {
  }

  llvm::Expected<TuneResult> run(Compiled first) {
    seen.insert(printSavedSchedule(first.decisions, first.report));
    llvm::Expected<Shared> start = load(std::move(first));
    if (!start)
      return start.takeError();
    if (llvm::Error error = outputsOf(**start).moveInto(wanted))
      return error;
    if (llvm::Error error = adopt(*start))
      return error;

    // Proposals that are all known mean that the neighbourhood is exhausted.
    for (int idle = 0; idle < 200 && options.proceed(result.trials, speedup);) {
      int before = result.trials;
      if (llvm::Error error = tryStructure())
        return error;
      if (options.proceed(result.trials, speedup))
        if (llvm::Error error = tryTiles())
          return error;
      idle = result.trials == before ? idle + 1 : 0;
    }

    llvm::Expected<Duel> last = duel(**start, *best, 9);
    if (!last)
      return last.takeError();
    result.startSeconds = result.bestSeconds = medianOf(last->holder);
    if (best != *start && medianOf(last->challenger) < result.startSeconds)
      result.bestSeconds = medianOf(last->challenger);
    else if (llvm::Error error = options.keep((*start)->compiled))
      return error;
    return result;
  }

private:
  static llvm::Expected<Shared> load(Compiled compiled) {
    auto executable = Executable::load(compiled.image, compiled.signature);
    if (!executable)
      return executable.takeError();
    compiled.image = {};
    return std::make_shared<const Candidate>(std::move(compiled),
                                             std::move(*executable));
  }

  llvm::Expected<std::vector<Array>> outputsOf(const Candidate &candidate) {
    std::vector<Array> copies(arguments.size());
    for (auto [copy, argument] : llvm::zip_equal(copies, arguments))
      if (llvm::Error error = argument.clone().moveInto(copy))
        return error;
    llvm::Expected<Call> call = candidate.executable.bind(copies);
    if (!call)
      return call.takeError();
    if (llvm::Error error = call->run())
      return error;
    return call->outputs();
  }

  /// Null where `decisions` are refused, give a schedule that was tried, or
  /// change the answers.
  llvm::Expected<Shared> build(const Decisions &decisions) {
    if (!proposed.insert(printSavedSchedule(decisions, best->compiled.report))
             .second)
      return nullptr;
    ++result.trials;
    CompileOptions compiling = options.compile;
    compiling.decisions = decisions;
    compiling.progress = nullptr;
    ScopedDiagnosticHandler silence(module.getContext(), [](Diagnostic &) {});
    OwningOpRef<ModuleOp> copy = module.clone();
    FailureOr<Compiled> compiled = compile(*copy, compiling);
    if (failed(compiled) ||
        !seen.insert(printSavedSchedule(compiled->decisions, compiled->report))
             .second)
      return nullptr;
    llvm::Expected<Shared> candidate = load(std::move(*compiled));
    if (!candidate)
      return candidate;
    llvm::Expected<std::vector<Array>> outputs = outputsOf(**candidate);
    if (!outputs)
      return outputs.takeError();
    for (auto [found, reference] : llvm::zip_equal(*outputs, wanted))
      if (compare(found, {reference}, tolerance).error > tolerance) {
        ++result.inexact;
        return nullptr;
      }
    return candidate;
  }

  llvm::Expected<Timing> time(const Candidate &candidate, bool perKernel) {
    constexpr double turnSeconds = 0.015;
    return measure(candidate.executable, arguments, turnSeconds,
                   perKernel ? candidate.compiled.report.kernels.size() : 0);
  }

  llvm::Expected<Duel> duel(const Candidate &holder,
                            const Candidate &challenger, int turns,
                            bool perKernel = false) {
    Duel times{std::vector<Timing>(turns), std::vector<Timing>(turns)};
    for (auto [held, challenged] : llvm::zip(times.holder, times.challenger))
      if (llvm::Error error =
              joinErrors(time(holder, perKernel).moveInto(held),
                         time(challenger, perKernel).moveInto(challenged)))
        return error;
    return times;
  }

  llvm::Error adopt(Shared candidate) {
    best = std::move(candidate);
    llvm::Expected<Timing> timing = time(*best, /*perKernel=*/true);
    if (!timing)
      return timing.takeError();
    moves = structuralMoves(best->compiled, timing->kernels,
                            options.compile.winograd == "auto");
    return options.keep(best->compiled);
  }

  /// A short duel drops most candidates, and a longer one confirms the rest.
  llvm::Error challenge(llvm::Expected<Shared> candidate) {
    if (!candidate || !*candidate)
      return candidate.takeError();
    Duel times;
    for (int turns : {2, 10}) {
      if (llvm::Error error = duel(*best, **candidate, turns).moveInto(times))
        return error;
      if (!times.challengerWins())
        return llvm::Error::success();
    }
    speedup *= medianOf(times.holder) / medianOf(times.challenger);
    return adopt(*candidate);
  }

  llvm::Error tryStructure() {
    for (const Move &move : moves)
      if (triedMoves.insert(move.name).second)
        return challenge(build(move.decisions));
    return llvm::Error::success();
  }

  /// Kernels are timed apart, so one compilation tries new tiles on them all.
  llvm::Error tryTiles() {
    const std::vector<KernelReport> &kernels = best->compiled.report.kernels;
    Decisions varied = best->compiled.decisions, kept = varied;
    for (const KernelReport &kernel : kernels)
      varied.kernels[kernel.name] =
          varyTiles(kernel, kept.kernels[kernel.name], random);
    llvm::Expected<Shared> trial = build(varied);
    if (!trial || !*trial || kernels.size() == 1 ||
        (*trial)->compiled.report.kernels.size() != kernels.size())
      return challenge(std::move(trial));

    llvm::Expected<Duel> times = duel(*best, **trial, 3, /*perKernel=*/true);
    if (!times)
      return times.takeError();
    for (auto [index, kernel] : llvm::enumerate(kernels))
      if (medianOf(times->challenger, index) <
          0.97 * medianOf(times->holder, index))
        kept.kernels[kernel.name] = varied.kernels[kernel.name];
    if (kept.kernels == best->compiled.decisions.kernels)
      return llvm::Error::success();
    return challenge(kept.kernels == varied.kernels ? std::move(trial)
                                                    : build(kept));
  }

  ModuleOp module;
  ArrayRef<Array> arguments;
  const TuneOptions &options;
  double tolerance;
  std::vector<Array> wanted;

  Shared best;
  double speedup = 1;
  std::vector<Move> moves;
  /// Schedules as they were asked for and as they came out, in their saved
  /// form.
  llvm::StringSet<> proposed, seen;
  llvm::StringSet<> triedMoves;
  std::mt19937 random;
  TuneResult result;
};

} // namespace

llvm::Expected<TuneResult> tune(ModuleOp module, Compiled start,
                                ArrayRef<Array> arguments,
                                const TuneOptions &options) {
  return Tuner(module, arguments, options).run(std::move(start));
}

} // namespace tw
