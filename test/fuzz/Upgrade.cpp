// Any bytes are refused or decoded, and upgrading them moves no line.
#include "reader/Upgrade.h"
#include "reader/Source.h"

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  using namespace tw;
  auto source = llvm::expectedToOptional(
      decodeSource(llvm::MemoryBuffer::getMemBufferCopy({data, size})));
  if (!source)
    return 0;
  StringRef text = (*source)->getBuffer();
  std::optional<std::string> upgraded = upgradeSpellings(text);
  if (upgraded && StringRef(*upgraded).count('\n') != text.count('\n'))
    std::abort();
  return 0;
}
