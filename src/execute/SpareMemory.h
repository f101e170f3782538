/// Keeps the memory of a large result for the next call.
#pragma once

#include "support/Array.h"
#include <atomic>

namespace tw {

/// `malloc` maps large blocks afresh each time, and their page faults take
/// longer than most kernels. One block is kept, for as long as this object
/// lives.
class SpareMemory : public std::enable_shared_from_this<SpareMemory> {
public:
  ~SpareMemory() { delete kept.load(); }

  /// As `Array::allocate`.
  llvm::Expected<Array> allocate(Element element, ArrayRef<int64_t> shape);

private:
  std::atomic<Array *> kept = nullptr;
};

} // namespace tw
