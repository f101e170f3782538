/// What the compiler decided, for people to read.
#pragma once

#include "schedule/Decisions.h"
#include "support/SourceOp.h"
#include <cstdint>
#include <string>
#include <vector>

namespace tw {

struct KernelReport {
  /// The root's name, as saved schedules spell it.
  std::string name;
  /// The last one computes the kernel's result.
  std::vector<SourceOp> ops;
  /// Such as `contraction`, `winograd F_4_3` or `elementwise`.
  std::string algorithm;
  /// The root's loops, -1 where dynamic, and the tile of each, 0 where whole.
  std::vector<int64_t> extents, tileSizes;
  /// Per loop, what its tile is best a multiple of; 0 if it cannot be tiled.
  std::vector<int64_t> granules;
  /// A line per fused step: its tile and its register tile.
  std::vector<std::string> steps;
  /// Where the tiles depend on the size of a call, a line for each range.
  std::vector<std::string> regimes;
  /// What was not fused or rewritten, and why.
  std::vector<std::string> remarks;
  /// Other blocks of registers that its products could have, by their names.
  std::vector<std::pair<std::string, RegisterDecision>> otherRegisters;
  /// The kernels whose results this one reads.
  std::vector<unsigned> producers;
  /// Per call, and 0 where extents are unknown or it runs in a loop. `flops`
  /// counts the source program's work; Winograd's `executedFlops` are fewer.
  double flops = 0, executedFlops = 0, bytes = 0;
  int64_t scratchBytes = 0;
};

struct Report {
  std::string entry, cpu;
  std::vector<KernelReport> kernels;
  /// Values between kernels: the arena, and the most that is live at once.
  int64_t arenaBytes = 0, peakLiveBytes = 0;
  /// The size of the weight store.
  int64_t weightBytes = 0;
};

} // namespace tw
