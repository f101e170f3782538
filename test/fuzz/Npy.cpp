// Any bytes are refused or read, and what was read survives saving.
#include "reader/Npy.h"

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  using namespace tw;
  std::optional<Array> array = llvm::expectedToOptional(parseNpy({data, size}));
  if (!array)
    return 0;
  for (StringRef element : {"f16", "f32", "i1", "i32", "ui8"})
    consumeError(convert(*array, Element::named(element)).takeError());
  if (array->element().kind == Element::Kind::BFloat)
    return 0;
  Array again = cantFail(parseNpy(npyHeader(*array) + array->bytes().str()));
  if (again.bytes() != array->bytes() || again.shape() != array->shape() ||
      again.element() != array->element())
    std::abort();
  return 0;
}
