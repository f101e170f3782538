#include "interpreter/Format.h"
#include "mlir/IR/BuiltinTypes.h"

namespace tw::interpreter {
namespace {

APFloat rounded(double value, const llvm::fltSemantics &semantics,
                llvm::RoundingMode mode) {
  APFloat real(value);
  bool inexact;
  real.convert(semantics, mode, &inexact);
  return real;
}

APInt bitsOfReal(double value, const Format &format) {
  if (format.width == 32)
    return APInt::floatToBits(float(value));
  return rounded(value, *format.semantics, APFloat::rmNearestTiesToEven)
      .bitcastToAPInt();
}

double realOfBits(const APInt &bits, const Format &format) {
  return format.width == 32
             ? bits.bitsToFloat()
             : APFloat(*format.semantics, bits).convertToDouble();
}

} // namespace

Format Format::of(Type type) {
  while (auto shaped = dyn_cast<ShapedType>(type))
    type = shaped.getElementType();
  if (type.isIndex())
    return {};
  if (type.isInteger() && type.getIntOrFloatBitWidth() > 0)
    return {type.getIntOrFloatBitWidth()};
  auto complex = dyn_cast<ComplexType>(type);
  auto real = dyn_cast<FloatType>(complex ? complex.getElementType() : type);
  if (real && real.getWidth() <= 64)
    return {real.getWidth(), &real.getFloatSemantics(), bool(complex)};
  std::string name;
  llvm::raw_string_ostream(name) << type;
  fault("uses the type '" + name + "', which the interpreter does not know");
}

double Format::round(double value, llvm::RoundingMode mode) const {
  return rounded(value, *semantics, mode).convertToDouble();
}

double Format::toReal(const Scalar &integer) {
  const APInt *large = integer.boxed<APInt>();
  return large ? large->signedRoundToDouble() : double(integer.bits);
}

Complex Format::toComplex(const Scalar &value) {
  const Complex *parts = value.boxed<Complex>();
  return parts ? *parts : Complex();
}

Scalar Format::fromComplex(Complex value) const {
  return Scalar::boxing(Complex(round(value.real()), round(value.imag())));
}

APInt Format::toBits(const Scalar &value) const {
  if (!semantics)
    return toInteger(value);
  if (!isComplex)
    return bitsOfReal(value.real(), *this);
  Complex parts = toComplex(value);
  return bitsOfReal(parts.imag(), *this)
      .concat(bitsOfReal(parts.real(), *this));
}

Scalar Format::fromBits(const APInt &bits) const {
  if (!semantics)
    return fromInteger(bits);
  if (!isComplex)
    return Scalar::ofReal(realOfBits(bits, *this));
  return fromComplex({realOfBits(bits.extractBits(width, 0), *this),
                      realOfBits(bits.extractBits(width, width), *this)});
}

std::vector<Scalar> regroup(ArrayRef<Scalar> source, Format from, Format to,
                            size_t count) {
  size_t given = from.bitCount(), wanted = to.bitCount();
  APInt bits(std::max(given * source.size(), wanted * count), 0);
  for (auto [index, element] : llvm::enumerate(source))
    bits.insertBits(from.toBits(element), index * given);
  std::vector<Scalar> result;
  for (size_t first = 0; result.size() < count; first += wanted) {
    uint32_t origin = 0;
    for (size_t index = first / given;
         index < source.size() && index * given < first + wanted; ++index)
      origin = std::max(origin, source[index].origin);
    result.push_back(origin ? Scalar(0, origin)
                            : to.fromBits(bits.extractBits(wanted, first)));
  }
  return result;
}

} // namespace tw::interpreter
