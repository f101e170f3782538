// Apart from Cache.cpp, which hosts link and which needs none of LLVM's
// backends.
#include "compile/Cache.h"
#include "support/Files.h"
#include "target/Calibration.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw {

namespace fs = llvm::sys::fs;

Bandwidths Cache::bandwidths() const {
  Target host = llvm::cantFail(Target::describe("", "", 1));
  std::string path = folder + "/" + host.cpu + ".bandwidths";
  Bandwidths found;
  auto read = [](StringRef &text, double &value) {
    auto [first, rest] = text.split(' ');
    text = rest;
    return llvm::to_float(first, value) && value >= 1 && value <= 256;
  };
  if (auto file = llvm::expectedToOptional(readFile(path)))
    if (StringRef text = (*file)->getBuffer().trim();
        read(text, found.level2) && read(text, found.level3) &&
        read(text, found.memory))
      return found;
  OutputFiles files;
  // Where they cannot be kept, each compilation would have others.
  if (fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all) ||
      errorToBool(OutputFiles::checkWritable(path)))
    return host.costs.bytesPerCycle;
  found = measureBandwidths(host);
  std::string text = llvm::formatv("{0:f6} {1:f6} {2:f6}\n", found.level2,
                                   found.level3, found.memory);
  if (!errorToBool(files.add(path, StringRef(text))))
    consumeError(files.commit());
  return found;
}

} // namespace tw
