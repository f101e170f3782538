#include "execute/SharedWeights.h"
#include "support/Files.h"
#include <mutex>

namespace tw {
namespace {

std::mutex guard;
[[maybe_unused]] const int guardsSharing = pthread_atfork(
    [] { guard.lock(); }, [] { guard.unlock(); }, [] { guard.unlock(); });
std::map<std::string, std::weak_ptr<const SharedBytes>> registry;

/// The store that holds `bytes` lasts as long as any of its entries.
void release(const SharedBytes *entry) {
  releasePages(entry->view);
  delete entry;
}

} // namespace

SharedWeights SharedWeights::held() {
  SharedWeights all;
  std::lock_guard lock(guard);
  std::erase_if(registry, [&](const auto &known) {
    std::shared_ptr<const SharedBytes> bytes = known.second.lock();
    if (bytes)
      all.entries[known.first] = bytes;
    return !bytes;
  });
  return all;
}

std::optional<SharedWeights> SharedWeights::adopt(const Image &image) {
  // Unrelated programs have small constants in common by chance, and one that
  // borrowed those would need the other in order to come from the cache.
  constexpr int64_t fewestBytes = 4096;
  SharedWeights found;
  std::lock_guard lock(guard);
  for (const WeightEntry &entry : image.entries) {
    std::shared_ptr<const SharedBytes> &bytes = found.entries[entry.key];
    if (auto known = registry.find(entry.key); known != registry.end())
      bytes = known->second.lock();
    if (entry.offset == WeightEntry::borrowed) {
      if (!bytes)
        return std::nullopt;
      continue;
    }
    StringRef own = image.weights.view.substr(entry.offset, entry.bytes);
    if (bytes) {
      releasePages(own);
      continue;
    }
    bytes = {new SharedBytes(image.weights.slice(own)), release};
    if (entry.bytes >= fewestBytes)
      registry[entry.key] = bytes;
  }
  return found;
}

std::set<std::string> SharedWeights::keys() const {
  auto all = llvm::make_first_range(entries);
  return {all.begin(), all.end()};
}

StringRef SharedWeights::bytesOf(const WeightEntry &entry) const {
  return entries.at(entry.key)->view;
}

} // namespace tw
