#include "graph/WeightStore.h"
#include "graph/Fingerprint.h"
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
    Fingerprint recipe(graph);
    recipe.add(stage);
    for (TensorId id : recipe.tensors)
      recipe.add(graph.tensors[id], keys.lookup(id));
    keys[stage.result] = recipe.digest();
  }
  return keys;
}

std::optional<int64_t> WeightStore::offsetOf(StringRef key) const {
  auto entry = offsets.find(key);
  return entry == offsets.end() ? std::nullopt : std::optional(entry->second);
}

int64_t WeightStore::add(StringRef key, const Tensor &tensor) {
  int64_t offset = offsets[key] = end;
  end += llvm::alignTo(*tensor.layout.size.constant() * tensor.elementBytes(),
                       Target::cacheLineBytes);
  sources.emplace_back(offset, tensor.data);
  return offset;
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
