/// A bounded store of compiled libraries on disk.
#pragma once

#include "compile/Compile.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tw {

/// All that running a program needs, so that a hit need not parse it.
struct CacheEntry {
  Signature signature;
  /// What reading and compiling printed.
  std::string warnings;
  int64_t arenaBytes = 0;
  StringRef image;
  /// Holds `image` in an entry that was found.
  std::unique_ptr<llvm::MemoryBuffer> file;
};

/// An entry is one file, renamed into place and checksummed, so processes need
/// no lock and a kill does no harm. Any fault of the cache is a miss.
class Cache {
public:
  Cache(std::string folder, int64_t capacity)
      : folder(std::move(folder)), capacity(capacity) {}

  /// As `TILEWRIGHT_CACHE_DIR` and `TILEWRIGHT_CACHE_MB` say. Nothing where the
  /// size is 0 or the user has no cache folder.
  static std::optional<Cache> fromEnvironment();

  /// Covers the names and contents of `sources`, `options`, this machine's CPU
  /// and this build of the compiler.
  static std::string key(ArrayRef<const llvm::MemoryBuffer *> sources,
                         const CompileOptions &options);

  std::optional<CacheEntry> find(StringRef key) const;

  /// Drops the entries used longest ago to stay within the capacity.
  void store(StringRef key, const CacheEntry &entry) const;

private:
  std::string pathOf(StringRef key) const;
  void prune() const;

  std::string folder;
  int64_t capacity;
};

} // namespace tw
