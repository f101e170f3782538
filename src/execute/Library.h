/// A compiled library, loaded into this process.
#pragma once

#include "execute/SharedWeights.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"
#include <memory>
#include <vector>

struct TwExports;

namespace tw {

/// Calls take the C function's parameters as an array of 64-bit slots: a
/// pointer or an extent fills a slot, and a scalar lies in its first bytes.
class Library {
public:
  static llvm::Expected<std::unique_ptr<Library>> load(const Image &image);
  Library(const Library &) = delete;
  Library &operator=(const Library &) = delete;
  ~Library();

  /// `slots`: each argument followed by its dynamic extents, then a pointer
  /// per result. A failure carries the program's message.
  llvm::Error call(ArrayRef<uint64_t> slots) const;

  /// `slots`: the arguments as for `call`, then, for each result that has a
  /// dynamic extent, a pointer to room for all of its extents.
  llvm::Error shapes(ArrayRef<uint64_t> slots) const;

  /// 0 restores the default.
  void setThreads(int count) const;

  /// Later calls add each kernel's seconds to `seconds[kernel]`, until this is
  /// called with null.
  void profileInto(double *seconds) const;

  /// Later calls append each number that they print to `numbers`.
  void notePrintedIn(std::vector<double> &numbers) const;

  /// Of an image with entries.
  const SharedWeights &sharedWeights() const { return shared; }

private:
  explicit Library(void *handle);
  static llvm::Expected<std::unique_ptr<Library>> loadFile(StringRef path);
  llvm::Error useWeightsOf(const Image &image);
  llvm::Error status(int code) const;

  void *handle;
  const TwExports *exports;
  SharedBytes weights;
  SharedWeights shared;
  std::vector<const char *> addresses;
};

} // namespace tw
