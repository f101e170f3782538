/// The weights that the loaded code of a process has in common.
#pragma once

#include "link/Image.h"
#include <map>
#include <set>

namespace tw {

/// Keeps entries alive. One that nothing keeps gives its memory back.
class SharedWeights {
public:
  /// All that this process has.
  static SharedWeights held();
  /// The entries of `image`: those that the process has, and the rest from the
  /// image's own weights, which nothing else may read afterwards. Nothing if a
  /// borrowed one is gone.
  static std::optional<SharedWeights> adopt(const Image &image);

  std::set<std::string> keys() const;
  StringRef bytesOf(const WeightEntry &entry) const;

private:
  std::map<std::string, std::shared_ptr<const SharedBytes>> entries;
};

} // namespace tw
