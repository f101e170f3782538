/// The known tensors of all of a program's graphs, each stored once.
#pragma once

#include "graph/Fingerprint.h"
#include "graph/WeightEntry.h"
#include "support/Bytes.h"
#include "llvm/ADT/StringMap.h"

namespace tw {

class WeightStore {
public:
  /// Per known tensor of `graph`, a digest of its source bytes, of all that was
  /// folded into it, and of its layout. It is the same in every process.
  DenseMap<TensorId, std::string> keysOf(const Graph &graph);

  /// Its place among the entries.
  std::optional<size_t> numberOf(StringRef key) const;
  /// Nothing for a borrowed entry.
  std::optional<int64_t> offsetOf(StringRef key) const;
  /// Makes room for a tensor that is not there yet, unless it can be borrowed,
  /// and gives its offset.
  int64_t add(StringRef key, const Tensor &tensor);

  int64_t bytes() const { return end; }
  /// All the room, with the constants that are used as they are. The folded
  /// ones are left to be written.
  llvm::Expected<std::unique_ptr<llvm::WritableMemoryBuffer>> allocate() const;

  std::vector<WeightEntry> entries;
  /// The keys that may be borrowed. If it is set, the code finds each entry
  /// through a table of addresses.
  std::optional<std::set<std::string>> lent;

private:
  llvm::StringMap<size_t> numbers;
  Fingerprint::Spellings spellings;
  std::vector<std::pair<int64_t, ArrayRef<char>>> sources;
  DenseMap<std::pair<const char *, size_t>, std::string> digests;
  int64_t end = 0;
};

} // namespace tw
