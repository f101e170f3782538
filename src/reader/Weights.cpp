#include "reader/Weights.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "reader/Source.h"
#include "support/Files.h"
#include "support/Limits.h"
#include "support/Types.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

namespace tw {
namespace {

/// A stand-in is this tag and then the blob's number. Blobs of a stand-in's
/// size are always replaced too, so a real one is never mistaken for one.
constexpr StringLiteral standInTag = "tilewright-weights";
constexpr size_t standInBytes = standInTag.size() + sizeof(uint64_t);
constexpr size_t alignmentDigits = 8;

bool decodeHex(StringRef digits, MutableArrayRef<char> bytes) {
  unsigned seen = 0;
  const char *digit = digits.data();
  for (char &byte : bytes) {
    unsigned high = llvm::hexDigitValue(*digit++);
    unsigned low = llvm::hexDigitValue(*digit++);
    seen |= high | low;
    byte = char(high << 4 | low);
  }
  return seen < 16;
}

using Visitor =
    function_ref<LogicalResult(Operation *, DenseResourceElementsAttr)>;

LogicalResult forEachResource(ModuleOp module, Visitor visit) {
  Operation *user = nullptr;
  AttrTypeWalker walker;
  walker.addWalk([&](DenseResourceElementsAttr resource) {
    return WalkResult(visit(user, resource));
  });
  WalkResult result = module.walk([&](Operation *op) {
    user = op;
    return walker.walk(op->getAttrDictionary());
  });
  return failure(result.wasInterrupted());
}

} // namespace

Weights::Weights(const llvm::MemoryBuffer &source) : source(source) {
  StringRef text = source.getBuffer();
  bool inResources = false;
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    size_t end = skipStringOrComment(text, at);
    if (end == at) {
      StringRef rest = text.substr(at++);
      if (rest.starts_with("{-#") || rest.starts_with("#-}"))
        inResources = rest[0] == '{';
      continue;
    }
    StringRef digits = text.slice(std::exchange(at, end), end);
    if (!inResources || !digits.consume_front("\"0x") ||
        !digits.consume_back("\"") || digits.size() % 2 ||
        digits.size() < alignmentDigits + 2 * standInBytes)
      continue;
    digits = digits.drop_front(alignmentDigits);
    char number[sizeof(uint64_t)];
    llvm::support::endian::write64le(number, blobs.size());
    shortened += text.slice(copied, digits.begin() - text.begin());
    shortened +=
        llvm::toHex(standInTag) + llvm::toHex(StringRef(number, sizeof number));
    copied = digits.end() - text.begin();
    blobs.push_back(digits);
  }
  shortened += text.substr(copied);
  releasePages(source, text);
}

LogicalResult Weights::restore(ModuleOp module) const {
  DenseSet<void *> restored;
  auto visit = [&](Operation *op,
                   DenseResourceElementsAttr resource) -> LogicalResult {
    DenseResourceElementsHandle handle = resource.getRawHandle();
    if (!handle.getBlob() || !restored.insert(handle.getResource()).second)
      return success();
    StringRef standIn = llvm::toStringRef(handle.getBlob()->getData());
    if (standIn.size() != standInBytes || !standIn.consume_front(standInTag))
      return success();
    uint64_t number = llvm::support::endian::read64le(standIn.data());
    if (number >= blobs.size())
      return success();

    StringRef digits = blobs[number];
    AsmResourceBlob blob = HeapAsmResourceBlob::allocate(digits.size() / 2, 64);
    if (!decodeHex(digits, blob.getMutableData()))
      return emitError(op->getLoc())
             << "the resource '" << handle.getKey() << "' is not hexadecimal";
    handle.getResource()->setBlob(std::move(blob));
    releasePages(source, digits);
    return success();
  };
  return forEachResource(module, visit);
}

LogicalResult checkWeights(ModuleOp module) {
  auto visit = [](Operation *op,
                  DenseResourceElementsAttr resource) -> LogicalResult {
    DenseResourceElementsHandle handle = resource.getRawHandle();
    if (!handle.getBlob()) {
      InFlightDiagnostic error = emitError(op->getLoc());
      error << "the file has no data for the resource '" << handle.getKey()
            << "'";
      error.attachNote() << "the file is cut off, or was printed with large "
                            "constants elided";
      return error;
    }
    ShapedType type = resource.getType();
    int64_t found = handle.getBlob()->getData().size();
    if (checkedProduct(type.getShape(), elementBytes(type.getElementType())) ==
        found)
      return success();
    return emitError(op->getLoc())
           << "the resource '" << handle.getKey() << "' holds " << found
           << " bytes, which is not the size of " << type;
  };
  return forEachResource(module, visit);
}

} // namespace tw
