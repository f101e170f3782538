#include "target/Costs.h"

namespace tw {

// Zen 3's and Zen 5's were measured. The rest follow the makers' manuals.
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
  } else if (llvm::is_contained({"skylake-avx512", "cascadelake", "cooperlake",
                                 "icelake-server"},
                                cpu)) {
    costs.opsPerCycle = 2;
    costs.bytesPerCycle = {32, 7, 4.5};
  } else if (llvm::is_contained({"sapphirerapids", "emeraldrapids",
                                 "graniterapids", "x86-64-v4"},
                                cpu)) {
    // The level also runs on Skylake and on Zen, and these lie between them.
    costs.opsPerCycle = 2;
    costs.bytesPerCycle = {40, 8, 4.5};
  }
  return costs;
}

} // namespace tw
