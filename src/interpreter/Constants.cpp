// The values that attributes spell.
#include "interpreter/Machine.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace tw::interpreter {
namespace {

Scalar scalarOf(const APFloat &value) {
  return Scalar::ofReal(value.convertToDouble());
}
Scalar scalarOf(const APInt &value) { return Format::fromInteger(value); }
Scalar scalarOf(const std::complex<APFloat> &value) {
  return Scalar::boxing(
      Complex(value.real().convertToDouble(), value.imag().convertToDouble()));
}

template <typename T>
bool readAs(ElementsAttr elements, std::vector<Scalar> &cells) {
  auto values = elements.tryGetValues<T>();
  if (!values)
    return false;
  for (auto [cell, value] : llvm::zip_equal(cells, *values))
    cell = scalarOf(value);
  return true;
}

void readBytes(ArrayRef<char> data, Format format, std::vector<Scalar> &cells) {
  size_t bytes = llvm::divideCeil(format.bitCount(), 8);
  APInt bits(8 * bytes, 0);
  for (auto [index, cell] : llvm::enumerate(cells)) {
    llvm::LoadIntFromMemory(
        bits, reinterpret_cast<const uint8_t *>(data.data()) + index * bytes,
        bytes);
    cell = format.fromBits(bits.trunc(format.bitCount()));
  }
}

} // namespace

Datum constantValue(Attribute attribute) {
  if (auto real = dyn_cast<FloatAttr>(attribute))
    return scalarOf(real.getValue());
  if (auto integer = dyn_cast<IntegerAttr>(attribute))
    return scalarOf(integer.getValue());
  if (auto parts = dyn_cast<ArrayAttr>(attribute))
    return scalarOf({cast<FloatAttr>(parts[0]).getValue(),
                     cast<FloatAttr>(parts[1]).getValue()});

  if (auto elements = dyn_cast<ElementsAttr>(attribute)) {
    Format format = Format::of(elements.getElementType());
    View result = View::filled(elements.getShapedType().getShape());
    std::vector<Scalar> &cells = result.storage->cells;
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(attribute)) {
      readBytes(resource.getData(), format, cells);
      return result;
    }
    if (format.isComplex   ? readAs<std::complex<APFloat>>(elements, cells)
        : format.semantics ? readAs<APFloat>(elements, cells)
                           : readAs<APInt>(elements, cells))
      return result;
  }
  fault("holds a constant that the interpreter does not know");
}

} // namespace tw::interpreter
