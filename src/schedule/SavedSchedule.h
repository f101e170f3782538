/// The scheduler's decisions as a file that users can read and edit.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "schedule/Decisions.h"
#include "schedule/Report.h"
#include "support/Mlir.h"

namespace tw {

/// An MLIR module that holds `decisions` in an attribute.
std::string printSavedSchedule(const Decisions &decisions,
                               const Report &report);

/// Where `schedule` is a saved one, reads it into `decisions` and makes it
/// null. A transform script is left as it is.
LogicalResult takeSavedSchedule(OwningOpRef<ModuleOp> &schedule,
                                Decisions &decisions);

/// Warns at `file` of whatever in `given` had no effect on `made`.
void warnOfUnusedDecisions(Location file, const Decisions &given,
                           const Decisions &made);

} // namespace tw
