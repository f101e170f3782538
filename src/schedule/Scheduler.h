/// Optimises graphs and decides how they run.
#pragma once

#include "rewrite/Instruments.h"
#include "schedule/Grouping.h"

namespace tw {

/// One serves all the graphs of a program, which share its searches.
class Scheduler {
public:
  /// `winograd` is a mode of `--winograd`, for the layers that `given` does
  /// not name.
  Scheduler(const Target &target, std::string winograd, Decisions given)
      : target(target), winograd(std::move(winograd)), given(std::move(given)) {
  }

  /// Fails where `given` asks for the impossible, or verifying does.
  llvm::Expected<Schedule> run(Graph &graph);

  const Target &target;
  std::string winograd;
  /// `exact`, or what constant factors may be rounded to.
  std::string weights = "exact";
  /// Whether code for other sizes should find the same layouts of weights.
  bool sharesWeights = false;
  bool slidesTiles = true;
  Decisions given, made;
  Searches searches;
  Instruments instruments;
  /// Told why a forced choice did not apply.
  std::function<void(const Stage &, StringRef)> remark;
};

/// All that `Scheduler::run` tells its instruments of, in order.
std::vector<StringRef> passNames();

} // namespace tw
