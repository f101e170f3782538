/// A bounded store of compiled programs on disk, which the commands, Python
/// and C++ share.
#pragma once

#include "compile/Compile.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tw {

/// An entry is one file, renamed into place and checksummed, so processes need
/// no lock and a kill does no harm. Any fault of the cache is a miss.
class Cache {
public:
  Cache(std::string folder, int64_t capacity)
      : folder(std::move(folder)), capacity(capacity) {}

  /// As `TILEWRIGHT_CACHE_DIR` and `TILEWRIGHT_CACHE_MB` say. Nothing where the
  /// size is 0 or the user has no cache folder.
  static std::optional<Cache> fromEnvironment();

  /// Covers the names and contents of the program, its external data and
  /// its schedule, if any, and `options`, this machine's CPU and this build of
  /// the compiler. An `appendix` counts as the end of the program.
  std::string key(const llvm::MemoryBuffer &program,
                  const llvm::MemoryBuffer *schedule,
                  const CompileOptions &options,
                  ArrayRef<StringRef> appendix = {}) const;

  /// The weights are mapped from the entry's file. Code that borrows any which
  /// `options` does not lend is a miss.
  std::optional<Compiled> find(StringRef key,
                               const CompileOptions &options = {}) const;

  /// Drops the entries used longest ago to stay within the capacity.
  void store(StringRef key, const Compiled &compiled) const;

  /// This machine's, which are measured once.
  Bandwidths bandwidths() const;

private:
  std::string pathOf(StringRef key) const;
  std::string contentsOf(const llvm::MemoryBuffer &source) const;
  void write(StringRef key, ArrayRef<StringRef> parts) const;
  void prune() const;

  std::string folder;
  int64_t capacity;
};

} // namespace tw
