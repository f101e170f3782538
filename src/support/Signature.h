/// What a compiled function takes and returns, as plain data.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tw {

/// The type of one argument or result.
struct ValueType {
  enum class Kind { Scalar, Tensor, Buffer };
  static constexpr int64_t dynamic = -1;

  Kind kind = Kind::Tensor;
  /// As MLIR spells it: `f32`, `bf16`, `i1` (a byte each), `index` (64 bits).
  std::string element;
  std::vector<int64_t> shape;
  /// What a model calls it, and each of its extents. Any of them may be empty,
  /// and so may the list. They are valid UTF-8, but otherwise arbitrary.
  std::string name;
  std::vector<std::string> extentNames;
  bool operator==(const ValueType &) const = default;
};

struct Signature {
  std::string entry;
  std::vector<ValueType> arguments, results;
  /// Whether a call may leave something in a global for the next.
  bool hasState = false;
  /// What a model says of itself.
  std::map<std::string, std::string> metadata;
};

} // namespace tw
