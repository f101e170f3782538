#pragma once

#include <string>

namespace tw {

/// An op of the user's program.
struct SourceOp {
  /// Such as `linalg.matmul`.
  std::string name;
  /// `file:line:column`.
  std::string location;
  bool operator==(const SourceOp &) const = default;
};

} // namespace tw
