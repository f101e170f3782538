/// Optimises a graph and decides how it runs.
#pragma once

#include "schedule/Decisions.h"
#include "schedule/Report.h"
#include "schedule/Schedule.h"
#include "target/Target.h"

namespace tw {

struct SchedulerOptions {
  /// `auto`, `off` or a variant, for the layers that `given` does not name.
  std::string winograd;
  Decisions given;
  bool foldScales = true;
  /// Told why a forced choice did not apply.
  std::function<void(const Stage &, StringRef)> remark;
};

/// Fails only where `options.given` asks for the impossible.
llvm::Expected<Schedule> scheduleGraph(Graph &graph, const Target &target,
                                       const SchedulerOptions &options,
                                       Decisions &made);

/// Appends an entry per kernel.
void describeKernels(const Graph &graph, const Schedule &schedule,
                     Report &report);

} // namespace tw
