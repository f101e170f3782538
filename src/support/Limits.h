/// The stated limits, and size arithmetic that cannot overflow.
#pragma once

#include "support/Mlir.h"
#include <cstdint>
#include <optional>
#include <string>

namespace tw {
namespace limits {

constexpr int64_t fileBytes = int64_t(16) << 30;
/// Brackets in text, and regions.
constexpr int nesting = 1000;
constexpr int rank = 32;
/// Of one tensor or buffer, on any machine.
constexpr int64_t valueBytes = int64_t(1) << 40;
/// LLVM takes minutes over larger vectors.
constexpr int64_t vectorElements = 1 << 14;
constexpr unsigned integerBits = 4096;
/// Of one affine expression, over which MLIR recurses.
constexpr int affineOperators = 1000;
/// What the copies of one function may add to a program.
constexpr int64_t inlinedOps = 20000;
constexpr int threads = 1024;

/// The least of physical memory, the control group's limit and the cap on
/// address space.
int64_t memoryBytes();

} // namespace limits

/// `factor` times all of `extents`. Nothing where that overflows or an extent
/// is negative.
std::optional<int64_t> checkedProduct(ArrayRef<int64_t> extents,
                                      int64_t factor = 1);

/// Such as `512 B` or `1.5 GiB`.
std::string formatBytes(double bytes);

} // namespace tw
