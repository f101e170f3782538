#include "script/Expectations.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tw {
namespace {

/// The line that an `expected-error` on line `at` points at, counted from 0.
std::optional<int64_t> lineMeant(ArrayRef<StringRef> lines, int64_t at) {
  auto [before, rest] = lines[at].split("expected-error");
  if (before.size() == lines[at].size())
    return std::nullopt;
  rest.consume_front("-re");
  rest = rest.ltrim();
  int64_t distance = 0;
  if (rest.consume_front("@+") || rest.consume_front("@"))
    if (!rest.consumeInteger(10, distance))
      return at + distance;
  int64_t step = rest.starts_with("below") - rest.starts_with("above");
  while (step && size_t(at) < lines.size() && lines[at].contains("expected-"))
    at += step;
  return at;
}

} // namespace

bool expectsError(Operation *op, StringRef message) {
  llvm::cl::Option *flag =
      llvm::cl::getRegisteredOptions().lookup("verify-diagnostics");
  auto place = op->getLoc()->findInstanceOf<FileLineColLoc>();
  if (!flag || !flag->getNumOccurrences() || !place)
    return false;
  // A pipe cannot be read again, so there the flag alone decides.
  StringRef path = place.getFilename();
  if (!llvm::sys::fs::is_regular_file(path))
    return true;
  auto file = llvm::MemoryBuffer::getFile(path);
  SmallVector<StringRef> lines;
  if (file)
    (*file)->getBuffer().split(lines, '\n');
  return llvm::any_of(llvm::seq<int64_t>(lines.size()), [&](int64_t at) {
    StringRef text = lines[at].split("{{").second.rsplit("}}").first;
    return lineMeant(lines, at) == int64_t(place.getLine()) - 1 &&
           (message.empty() || message.contains(text));
  });
}

} // namespace tw
