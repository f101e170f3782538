#include "support/Limits.h"
#include "runtime/Machine.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"
#include <atomic>
#include <sys/resource.h>
#include <unistd.h>

namespace tw {
namespace {

/// Reading it would slow calls, so that is done at most once a second.
int64_t groupBytes() {
  static std::atomic<int64_t> bytes, readAt;
  if (int64_t now = time(nullptr); now != readAt) {
    bytes = twGroupBytes("");
    readAt = now;
  }
  return bytes;
}

} // namespace

int64_t limits::memoryBytes() {
  uint64_t bytes = uint64_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  if (rlimit cap; getrlimit(RLIMIT_AS, &cap) == 0)
    bytes = std::min<uint64_t>(bytes, cap.rlim_cur);
  return std::min<uint64_t>(bytes, groupBytes());
}

std::optional<int64_t> checkedProduct(ArrayRef<int64_t> extents,
                                      int64_t factor) {
  // Strides multiply the other extents, so a zero does not excuse them.
  int64_t product = factor;
  for (int64_t extent : extents)
    if (extent < 0 ||
        llvm::MulOverflow(product, std::max<int64_t>(extent, 1), product))
      return std::nullopt;
  return llvm::is_contained(extents, 0) ? 0 : product;
}

std::string formatBytes(double bytes) {
  if (bytes < 1024)
    return llvm::formatv("{0:F0} B", bytes);
  StringRef prefixes = "KMGTPE";
  for (bytes /= 1024; bytes >= 1024 && prefixes.size() > 1; bytes /= 1024)
    prefixes = prefixes.drop_front();
  return llvm::formatv("{0:F1} {1}iB", bytes, prefixes.front());
}

} // namespace tw
