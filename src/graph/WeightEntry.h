/// One tensor of a weight store.
#pragma once

#include <cstdint>
#include <string>

namespace tw {

struct WeightEntry {
  /// The offset of an entry that the store leaves out, as the process that
  /// will load the code has it already.
  static constexpr int64_t borrowed = -1;

  std::string key;
  int64_t offset = 0, bytes = 0;
};

} // namespace tw
