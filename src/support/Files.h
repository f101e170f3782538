/// Reads files within the limits, and writes them whole or not at all.
#pragma once

#include "support/Mlir.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"
#include <vector>

namespace tw {

/// The name by which messages call `path`.
inline StringRef displayName(StringRef path) {
  return path == "-" ? "<stdin>" : path;
}

/// The bytes of `path`, or of standard input for `-`, followed by a zero.
/// Errors give the cause without the path.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> readFile(StringRef path);

/// Lets the system drop the whole pages within `bytes`, which must be mapped.
void releasePages(StringRef bytes);
/// The same, where `file` is mapped. They are read again if they are used.
void releasePages(const llvm::MemoryBuffer &file, StringRef part);

/// Files that take their names only once all have been written in full.
/// Errors name the path.
class OutputFiles {
public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles &) = delete;
  OutputFiles &operator=(const OutputFiles &) = delete;
  /// Discards what was not committed.
  ~OutputFiles();

  /// Fails where `path` plainly cannot be written, to say so before long work.
  static llvm::Error checkWritable(StringRef path);

  /// Whether `name` is that of a file still being written.
  static bool isTemporary(StringRef name) {
    return name.starts_with(".tilewright-") && name.ends_with(".part");
  }

  /// Writes `parts` beside `path`. Standard output (`-`), a pipe or a device
  /// cannot be replaced, and gets them on `commit`.
  llvm::Error add(StringRef path, ArrayRef<StringRef> parts,
                  bool executable = false);
  llvm::Error commit();

private:
  struct Pending {
    std::string path, target, temporary, streamed;
  };
  std::vector<Pending> pending;
};

/// Writes one file, whole or not at all.
llvm::Error writeFile(StringRef path, StringRef bytes);

} // namespace tw
