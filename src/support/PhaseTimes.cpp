#include "support/PhaseTimes.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw {

void PhaseTimes::lap(StringRef phase) {
  auto known = llvm::find_if(
      seconds, [&](const auto &entry) { return entry.first == phase; });
  if (known == seconds.end())
    known = seconds.insert(known, {phase.str(), 0});
  auto now = std::chrono::steady_clock::now();
  known->second +=
      std::chrono::duration<double>(now - std::exchange(last, now)).count();
}

std::string PhaseTimes::table() const {
  double total = llvm::sum_of(llvm::make_second_range(seconds), 0.0);
  std::string text;
  auto add = [&](StringRef phase, double spent) {
    text += llvm::formatv("{0,9:F1} ms {1,5:P0}  {2}\n", spent * 1e3,
                          spent / total, phase);
  };
  for (const auto &[phase, spent] : seconds)
    add(phase, spent);
  add("total", total);
  return text;
}

} // namespace tw
