/// How the interpreter holds a number of each type.
#pragma once

#include "interpreter/Scalar.h"
#include "llvm/ADT/APFloat.h"
#include <complex>
#include <vector>

namespace tw::interpreter {

using Complex = std::complex<double>;

/// An integer, float or complex type.
struct Format {
  /// Of the elements, for a shaped type. Faults for any other type.
  static Format of(Type type);

  double round(double value) const {
    if (width == 64)
      return value;
    return width == 32 ? double(float(value))
                       : round(value, llvm::RoundingMode::NearestTiesToEven);
  }
  double round(double value, llvm::RoundingMode mode) const;

  APInt toInteger(const Scalar &value) const {
    const APInt *large = value.boxed<APInt>();
    return large ? *large : APInt(width, value.bits, /*isSigned=*/true);
  }
  static Scalar fromInteger(const APInt &value) {
    return value.isSignedIntN(64) ? value.getSExtValue()
                                  : Scalar::boxing(value);
  }
  /// The nearest double to a signed integer of any width.
  static double toReal(const Scalar &integer);
  static Complex toComplex(const Scalar &value);
  Scalar fromComplex(Complex value) const;

  unsigned bitCount() const { return isComplex ? 2 * width : width; }
  APInt toBits(const Scalar &value) const;
  Scalar fromBits(const APInt &bits) const;

  /// For a complex type, these two describe its parts.
  unsigned width = 64;
  /// Null for integers.
  const llvm::fltSemantics *semantics = nullptr;
  bool isComplex = false;
};

/// The bits of `source`, lowest first and then zeros, as `count` elements of
/// `to`. An element has a value only if all of its bits have.
std::vector<Scalar> regroup(ArrayRef<Scalar> source, Format from, Format to,
                            size_t count);

} // namespace tw::interpreter
