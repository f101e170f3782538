#include "target/Costs.h"

namespace tw {

// Zen 3's and Zen 5's were measured, and the Xeons' on Ice Lake. Zen 4's follow
// its maker's manual.
Costs Costs::of(StringRef cpu) {
  Costs costs;
  if (cpu == "znver4") {
    // A 512-bit op takes its unit twice.
    costs.fmasPerCycle = costs.loadsPerCycle = 1;
    costs.opsPerCycle = 1.5;
    costs.bytesPerCycle = {30, 16, 7};
  } else if (cpu == "znver5") {
    // As products get them, on a server whose other cores are at work.
    costs.bytesPerCycle = {48, 18, 6};
    costs.level3Margin = 4;
    costs.transposedReads = 1;
  } else if (llvm::is_contained({"skylake-avx512", "cascadelake", "cooperlake",
                                 "icelake-server", "sapphirerapids",
                                 "emeraldrapids", "graniterapids", "x86-64-v4"},
                                cpu)) {
    // A Xeon's third cache is slow and its second fast, so large tiles that
    // read the weights fewer times pay even where their scratch spills.
    costs.opsPerCycle = 2;
    costs.tileSetUpCycles = 60;
    costs.bytesPerCycle = {58, 8, 5};
    costs.productExposure = 0.45;
    costs.scratchStall = 0.27;
    costs.prefetchedStall = 0.77;
    costs.level2Exposure = 0.22;
    costs.sweepLevel2Exposure = 1.1;
    costs.scratchCrowding = 0.04;
    costs.level3Margin = 3;
    costs.transposedReads = 1;
  }
  return costs;
}

} // namespace tw
