/// Every number that the cost model knows. They change speed, and no result
/// beyond its rounding.
#pragma once

#include "support/Mlir.h"

namespace tw {

/// Of one core, with the prefetchers following. These are Zen 3's.
struct Bandwidths {
  double level2 = 28, level3 = 12, memory = 6;
};

struct Costs {
  /// For the CPU that LLVM calls `cpu`.
  static Costs of(StringRef cpu);

  // One core, on whole vectors.
  double fmasPerCycle = 2, loadsPerCycle = 2, opsPerCycle = 2.5, fmaLatency = 4;
  /// In plain ops, or plain loads for a gather.
  double divisionOps = 8, extremumOps = 4, functionOps = 16, gatherLoads = 8;
  double horizontalSumCycles = 12, transposeCyclesPerVector = 1.5;
  double tileSetUpCycles = 20, stepSetUpCycles = 10, rowCycles = 2;
  double storeAddressCycles = 0.5;
  /// For a vector of a sum's chunk, which is added to a total in memory.
  double chunkCycles = 2.5;
  /// Near the limit of the loads or of the latency, any delay stalls a product:
  /// a share of its loads' time, and cycles over its multiplications' time.
  double exposedLoadShare = 0.05, smallTileCycles = 0.8;

  Bandwidths bytesPerCycle;
  /// Starting a run of addresses costs as much as this many bytes of it.
  double runStartBytes = 400;
  /// The runs that the prefetchers follow side by side.
  double streams = 8;
  /// The runs that a transposition starts to read in the time of one.
  double transposedReads = 3;
  /// A line that is written is fetched, and later written back.
  double writeFactor = 1.6;

  // The rest were fitted, on Zen 3, to the schedules that `tune` finds.
  /// The share of a cache that data may fill before any of it is lost.
  double usableCache = 0.55;
  /// What only streams through displaces this share of its size.
  double streamedFootprint = 0.4;
  /// Of a small temporary that the last kernel wrote, the share that is gone.
  double coldTemporary = 0.3;
  /// The share of the shorter of work and traffic that the longer fails to
  /// hide. A product leaves most of the core's loads free.
  double sweepExposure = 0.35, productExposure = 0.3;
  /// The share of its work that a product still pays when memory binds it.
  double boundExposure = 0.2;
  /// The share of the wait that is left for scratch, and for weights that are
  /// fetched a panel ahead.
  double scratchStall = 0.55, prefetchedStall = 0.7;
  /// What a sweep pays for scratch in the second cache, as a share of its
  /// transfer.
  double sweepLevel2Exposure = 0.48;
  /// A product pays at least the first share of its second cache's transfers,
  /// and more by the slope once they pass the knee, a share of its own time.
  double level2Exposure = 0.08, level2Knee = 0.25, level2Slope = 0.4;
  /// How much more room than its size an operand needs to stay in each cache.
  double level1Margin = 1.5, level2Margin = 1.15, level3Margin = 2;
  /// Past this many second caches, an operand counts as streamed.
  double largestResident = 1.5;
  /// Per doubling of a thread's scratch over the second cache.
  double scratchCrowding = 0.06;
  /// How far a ragged tile costs as much as a full one.
  double raggedTile = 0.15;
  /// Of one task, what waiting for the slowest thread adds.
  double taskImbalance = 0.03;

  double launchCycles = 200, taskCycles = 40, wakeCycles = 2500;
  /// The least that is worth waking other threads for.
  double threadedWork() const { return 4 * wakeCycles; }

  // For choosing a vector loop, in vectors of a simple body.
  double copyPerElement = 1, gatherPerLane = 0.8, horizontalSum = 10;
  /// A copy that a pooling reads back from the first cache.
  double fusedCopyPerElement = 0.65;
  /// Working out where a gather reads, for one point at a time.
  double scalarPosition = 5;
};

} // namespace tw
