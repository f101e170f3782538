#include "support/Bytes.h"
#include "support/Diagnostics.h"
#include "support/Files.h"
#include "support/Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"
#include <sys/mman.h>

namespace tw {
namespace {

constexpr size_t hashedAtOnce = 4 << 20;

std::string hash(StringRef data) {
  llvm::XXH128_hash_t sum =
      llvm::xxh3_128bits(llvm::arrayRefFromStringRef(data));
  return llvm::toHex(StringRef(reinterpret_cast<char *>(&sum), sizeof sum),
                     /*LowerCase=*/true);
}

class Pages : public llvm::WritableMemoryBuffer {
public:
  Pages(char *first, size_t bytes, StringRef name) : name(name) {
    init(first, first + bytes, false);
  }
  ~Pages() override { munmap(getBufferStart(), getBufferSize() + 1); }
  // Unlike a file's pages, these cannot be dropped and read again.
  BufferKind getBufferKind() const override { return MemoryBuffer_Malloc; }
  StringRef getBufferIdentifier() const override { return name; }

private:
  std::string name;
};

} // namespace

SharedBytes SharedBytes::slice(StringRef part) const {
  SharedBytes sliced = *this;
  sliced.view = part;
  return sliced;
}

std::string SharedBytes::digest() const { return digestOf(view, owner.get()); }

llvm::Expected<std::unique_ptr<llvm::WritableMemoryBuffer>>
allocatePages(size_t bytes, StringRef name) {
  void *first = int64_t(bytes) > limits::memoryBytes()
                    ? MAP_FAILED
                    : mmap(nullptr, bytes + 1, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (first == MAP_FAILED)
    return makeError("there is not enough memory for " + formatBytes(bytes));
  madvise(first, bytes, MADV_HUGEPAGE);
  return std::make_unique<Pages>(static_cast<char *>(first), bytes, name);
}

std::string digestOf(StringRef bytes, const llvm::MemoryBuffer *file) {
  if (bytes.size() <= hashedAtOnce)
    return hash(bytes);
  std::string hashes;
  for (size_t first = 0; first < bytes.size(); first += hashedAtOnce) {
    StringRef chunk = bytes.substr(first, hashedAtOnce);
    hashes += hash(chunk);
    if (file)
      releasePages(*file, chunk);
  }
  return hash(hashes);
}

std::string digestOfParts(StringRef first, ArrayRef<StringRef> others) {
  std::string chunk, hashes;
  for (StringRef part : llvm::concat<const StringRef>(ArrayRef(first), others))
    while (!part.empty()) {
      if (chunk.size() == hashedAtOnce)
        hashes += hash(chunk), chunk.clear();
      StringRef taken = part.take_front(hashedAtOnce - chunk.size());
      chunk += taken;
      part = part.drop_front(taken.size());
    }
  return hash(hashes.empty() ? chunk : hashes + hash(chunk));
}

} // namespace tw
