/// Bytes that are shared and never copied, such as a mapped file's.
#pragma once

#include "support/Mlir.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tw {

struct SharedBytes {
  SharedBytes() = default;
  SharedBytes(std::unique_ptr<llvm::MemoryBuffer> file)
      : view(file->getBuffer()), owner(std::move(file)) {}

  /// A part of the same memory.
  SharedBytes slice(StringRef part) const;
  /// Reads each byte once, and leaves none of a mapped file resident.
  std::string digest() const;

  StringRef view;
  std::shared_ptr<const llvm::MemoryBuffer> owner;
};

/// Zeros that start on a page, and take memory only once they are written.
/// One more zero follows them.
llvm::Expected<std::unique_ptr<llvm::WritableMemoryBuffer>>
allocatePages(size_t bytes, StringRef name = "");

/// 32 hexadecimal digits that tell contents apart. `file` may be null, or the
/// mapping that holds `bytes`, whose pages are released as they are passed.
std::string digestOf(StringRef bytes, const llvm::MemoryBuffer *file = nullptr);
/// The digest of all of them joined.
std::string digestOfParts(StringRef first, ArrayRef<StringRef> others);

} // namespace tw
