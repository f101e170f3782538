/// Turns a file as it was saved into what MLIR's parser may safely be given.
#pragma once

#include "support/Mlir.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tw {

/// Why a file was refused. It prints as `file:line:column: error: cause`.
struct SourceError : llvm::ErrorInfo<SourceError> {
  SourceError(StringRef file, const Twine &cause, unsigned line = 0,
              unsigned column = 0)
      : file(file), cause(cause.str()), line(line), column(column) {}
  void log(raw_ostream &stream) const override;
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }

  std::string file, cause;
  /// 0 where the fault is the whole file's.
  unsigned line, column;
  static char ID; // NOLINT(readability-identifier-naming)
};

using Source = std::unique_ptr<llvm::MemoryBuffer>;

/// Leaves bytecode as it is. Makes text UTF-8 with LF line ends and no
/// byte-order mark, and refuses binary data and nesting past the limit.
/// Errors are `SourceError`s.
llvm::Expected<Source> decodeSource(Source bytes);

/// Reads `path`, or standard input for `-`, and decodes it.
llvm::Expected<Source> loadSource(StringRef path);

/// The offset just past the string or comment that starts at `offset`, or
/// `offset` itself where none starts there.
size_t skipStringOrComment(StringRef text, size_t offset);

} // namespace tw
