/// The schedules that lie one change away from a compiled one.
#pragma once

#include "compile/Compile.h"
#include <random>

namespace tw {

/// One change of Winograd variant or of fusion.
struct Move {
  /// The same for the same change, whatever else has changed since.
  std::string name;
  /// The scheduler chooses again for the kernels that the change touches.
  Decisions decisions;
};

/// Those that touch the slowest kernels come first. `seconds` is per kernel.
std::vector<Move> structuralMoves(const Compiled &compiled,
                                  ArrayRef<double> seconds, bool varyWinograd);

/// `decision` with one tile size changed, or two loops swapped.
KernelDecision varyTiles(const KernelReport &kernel, KernelDecision decision,
                         std::mt19937 &random);

} // namespace tw
