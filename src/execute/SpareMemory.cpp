#include "execute/SpareMemory.h"
#include "support/Limits.h"

namespace tw {

llvm::Expected<Array> SpareMemory::allocate(Element element,
                                            ArrayRef<int64_t> shape) {
  size_t bytes = checkedProduct(shape, element.bytes).value_or(0);
  if (bytes < Array::alwaysMappedBytes)
    return Array::allocate(element, shape);
  std::unique_ptr<Array> block(kept.exchange(nullptr));
  if (!block || block->bytes().size() < bytes ||
      block->bytes().size() / 2 > bytes) {
    block = std::make_unique<Array>();
    if (llvm::Error error = Array::allocate(element, shape).moveInto(*block))
      return error;
  }
  void *data = block->data();
  auto release = [spare = weak_from_this()](Array *unused) {
    std::shared_ptr<SpareMemory> alive = spare.lock();
    delete (alive ? alive->kept.exchange(unused) : unused);
  };
  return Array::borrow(element, shape, data,
                       std::shared_ptr<Array>(block.release(), release));
}

} // namespace tw
