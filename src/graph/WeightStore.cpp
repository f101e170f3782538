#include "graph/WeightStore.h"
#include "target/Target.h"

namespace tw {

DenseMap<TensorId, std::string> WeightStore::keysOf(const Graph &graph) {
  DenseMap<TensorId, std::string> keys;
  for (auto [id, tensor] : llvm::enumerate(graph.tensors)) {
    if (tensor.role != Tensor::Constant)
      continue;
    std::string &digest = digests[{tensor.data.data(), tensor.data.size()}];
    if (digest.empty())
      digest = digestOf({tensor.data.data(), tensor.data.size()});
    keys[id] = digest;
  }
  for (const Stage &stage : graph.stages) {
    if (!graph.tensors[stage.result].isKnown())
      continue;
    Fingerprint recipe(graph, &spellings);
    recipe.add(stage);
    for (TensorId id : recipe.tensors)
      recipe.add(graph.tensors[id], keys.lookup(id));
    keys[stage.result] = recipe.digest();
  }
  return keys;
}

std::optional<size_t> WeightStore::numberOf(StringRef key) const {
  auto entry = numbers.find(key);
  return entry == numbers.end() ? std::nullopt : std::optional(entry->second);
}

std::optional<int64_t> WeightStore::offsetOf(StringRef key) const {
  std::optional<size_t> number = numberOf(key);
  if (!number || entries[*number].offset == WeightEntry::borrowed)
    return std::nullopt;
  return entries[*number].offset;
}

int64_t WeightStore::add(StringRef key, const Tensor &tensor) {
  numbers[key] = entries.size();
  WeightEntry &entry = entries.emplace_back(key.str(), WeightEntry::borrowed);
  entry.bytes =
      llvm::alignTo(*tensor.layout.size.constant() * tensor.elementBytes(),
                    Target::cacheLineBytes);
  if (!lent || !lent->contains(entry.key)) {
    entry.offset = std::exchange(end, end + entry.bytes);
    sources.emplace_back(entry.offset, tensor.data);
  }
  return entry.offset;
}

llvm::Expected<std::unique_ptr<llvm::WritableMemoryBuffer>>
WeightStore::allocate() const {
  auto pages = allocatePages(end);
  if (pages)
    for (auto [offset, data] : sources)
      llvm::copy(data, (*pages)->getBufferStart() + offset);
  return pages;
}

} // namespace tw
