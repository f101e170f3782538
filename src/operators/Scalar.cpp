#include "operators/Scalar.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "operators/Builder.h"

namespace tw::ops {
namespace {

/// The op that does a job on floats, signed and unsigned integers. Null where
/// there is none.
struct Spellings {
  const char *real, *whole, *natural;
};

struct Pair {
  Pair(const Operand &left, const Operand &right) {
    const Scalar &typed = left.scalar.builder ? left.scalar : right.scalar;
    builder = typed.builder;
    type = typed.type;
    a = left.as(*builder, type);
    b = right.as(*builder, type);
  }

  /// Whether both are small enough for `Index` to reason about.
  bool isSymbolic() {
    auto take = [&](const Scalar &scalar, Index &index) {
      constexpr int64_t largest = int64_t(1) << 60;
      if (scalar.index) {
        index = *scalar.index;
        return index.constantPart() < largest &&
               index.constantPart() > -largest;
      }
      std::optional<double> real = scalar.asReal();
      if (!isa<FloatType>(type) || !real || *real != std::trunc(*real) ||
          std::abs(*real) > 0x1p24)
        return false;
      index = int64_t(*real);
      return true;
    };
    return (a.index || b.index) && !isBool(type) && take(a, x) && take(b, y);
  }

  Scalar of(const Index &index) const { return builder->whole(type, index); }

  Scalar emit(Spellings ops) const {
    const char *name = isa<FloatType>(type)                       ? ops.real
                       : type.isUnsignedInteger() || isBool(type) ? ops.natural
                                                                  : ops.whole;
    refuseUnless(name, "it does not work on " + nameOf(type));
    return builder->wrap(
        type, builder->emit(name, {builder->valueOf(a), builder->valueOf(b)},
                            storedType(type)));
  }

  Scalar compare(arith::CmpFPredicate real, arith::CmpIPredicate whole,
                 arith::CmpIPredicate natural) const {
    bool isReal = isa<FloatType>(type);
    int64_t predicate = isReal ? int64_t(real)
                        : type.isUnsignedInteger() || isBool(type)
                            ? int64_t(natural)
                            : int64_t(whole);
    // Extents are compared as they are, so that later passes can read the fact.
    auto operand = [&](const Scalar &scalar) {
      return !isReal && a.index && b.index ? builder->valueOf(*scalar.index)
                                           : builder->valueOf(scalar);
    };
    return builder->wrap(
        builder->i1,
        builder->emit(isReal ? "arith.cmpf" : "arith.cmpi",
                      {operand(a), operand(b)}, builder->i1, "predicate",
                      IntegerAttr::get(builder->i64, predicate)));
  }

  bool proves(const Index &low, const Index &high) const {
    return builder->extents.provesAtMost(low, high);
  }

  Builder *builder;
  Type type;
  Scalar a, b;
  Index x, y;
};

} // namespace

void refuse(const Twine &cause) { throw Refusal{cause.str()}; }

void refuseUnless(bool holds, const Twine &cause) {
  if (!holds)
    refuse(cause);
}

Type storedType(Type element) {
  if (!element.isInteger() || isBool(element))
    return element;
  return IntegerType::get(element.getContext(),
                          std::max(element.getIntOrFloatBitWidth(), 8u));
}

std::string nameOf(Type type) {
  std::string name;
  llvm::raw_string_ostream(name) << type;
  return name;
}

Type widened(Type type) {
  return type.isF16() || type.isBF16() ? Float32Type::get(type.getContext())
                                       : type;
}

Scalar Operand::as(Builder &builder, Type type) const {
  if (scalar.builder) {
    if (scalar.type != type)
      refuse("its operands have the types " + nameOf(type) + " and " +
             nameOf(scalar.type) + ", which must be the same");
    return scalar;
  }
  if (extent || whole)
    return builder.whole(type, extent ? *extent : Index(*whole));
  return builder.number(type, real);
}

std::optional<int64_t> Scalar::asInteger() const {
  if (!type.isInteger())
    return std::nullopt;
  if (index)
    return builder->extents.resolve(*index).constant();
  APInt bits;
  if (!matchPattern(value, m_ConstantInt(&bits)))
    return std::nullopt;
  return type.isUnsignedInteger() || isBool(type) ? int64_t(bits.getZExtValue())
                                                  : bits.getSExtValue();
}

std::optional<double> Scalar::asReal() const {
  if (type.isInteger())
    return asInteger();
  if (index)
    return builder->extents.resolve(*index).constant();
  FloatAttr real;
  if (!matchPattern(value, m_Constant(&real)))
    return std::nullopt;
  return real.getValueAsDouble();
}

Scalar Scalar::like(double number) const {
  return builder->number(type, number);
}

Scalar Scalar::to(Type target) const {
  Builder &b = *builder;
  if (type == target)
    return *this;
  if (isBool(target))
    return !equal(*this, 0);
  if (index)
    return b.whole(target, *index);
  Type from = storedType(type), into = storedType(target);
  unsigned before = from.getIntOrFloatBitWidth(),
           after = into.getIntOrFloatBitWidth();
  auto convert = [&](StringRef name) {
    return b.wrap(target, b.emit(name, value, into));
  };
  bool isNatural = type.isUnsignedInteger() || isBool(type);
  if (isa<FloatType>(type) && isa<FloatType>(target))
    return before == after
               ? wide().to(target)
               : convert(before < after ? "arith.extf" : "arith.truncf");
  if (isa<FloatType>(target))
    return convert(isNatural ? "arith.uitofp" : "arith.sitofp");
  if (isa<FloatType>(type) && after < 32)
    return to(b.i32).to(target);
  if (isa<FloatType>(type))
    return convert(target.isUnsignedInteger() ? "arith.fptoui"
                                              : "arith.fptosi");
  Scalar result = before == after  ? b.wrap(target, value)
                  : before > after ? convert("arith.trunci")
                  : isNatural      ? convert("arith.extui")
                                   : convert("arith.extsi");
  unsigned spare = after - target.getIntOrFloatBitWidth();
  return spare ? result << spare >> spare : result;
}

Scalar Scalar::bitsAs(Type target) const {
  refuseUnless(type.getIntOrFloatBitWidth() == target.getIntOrFloatBitWidth(),
               nameOf(type) + " and " + nameOf(target) + " differ in width");
  if (type.isInteger() && target.isInteger())
    return to(target);
  return builder->wrap(target,
                       builder->emit("arith.bitcast", builder->valueOf(*this),
                                     storedType(target)));
}

Scalar Scalar::operator-() const {
  if (type.isInteger())
    return 0 - *this;
  return builder->wrap(
      type, builder->emit("arith.negf", builder->valueOf(*this), type));
}

Scalar Scalar::operator!() const { return *this ^ builder->truth(true); }

Scalar operator+(Operand a, Operand b) {
  Pair p(a, b);
  return p.isSymbolic() ? p.of(p.x + p.y)
                        : p.emit({"arith.addf", "arith.addi", "arith.addi"});
}

Scalar operator-(Operand a, Operand b) {
  Pair p(a, b);
  return p.isSymbolic() ? p.of(p.x - p.y)
                        : p.emit({"arith.subf", "arith.subi", "arith.subi"});
}

Scalar operator*(Operand a, Operand b) {
  Pair p(a, b);
  // Products of sums grow without end where a program squares them in turn.
  constexpr size_t maxTerms = 64;
  auto size = [](const Index &index) {
    size_t atoms = 1;
    for (const Index::Term &term : index.terms())
      atoms += term.atoms.size();
    return atoms;
  };
  return p.isSymbolic() && size(p.x) * size(p.y) <= maxTerms
             ? p.of(p.x * p.y)
             : p.emit({"arith.mulf", "arith.muli", "arith.muli"});
}

Scalar operator/(Operand a, Operand b) {
  Pair p(a, b);
  if (p.type.isInteger() && p.isSymbolic()) {
    const Extents &known = p.builder->extents;
    Index x = known.resolve(p.x), y = known.resolve(p.y);
    if (std::optional<Index> exact = divideExactly(x, y))
      return p.of(*exact);
    if (p.proves(0, y) && y != 0)
      return p.of(floorDiv(known.greatest(x, 0), y) -
                  floorDiv(known.greatest(-x, 0), y));
  }
  return p.emit({"arith.divf", "arith.divsi", "arith.divui"});
}

Scalar operator%(Operand a, Operand b) {
  Pair p(a, b);
  if (p.type.isInteger() && p.isSymbolic() && p.proves(0, p.x) &&
      p.proves(0, p.y) && p.y != 0)
    return p.of(divideExactly(p.x, p.y) ? 0 : mod(p.x, p.y));
  return p.emit({"arith.remf", "arith.remsi", "arith.remui"});
}

Scalar operator&(Operand a, Operand b) {
  return Pair(a, b).emit({nullptr, "arith.andi", "arith.andi"});
}

Scalar operator|(Operand a, Operand b) {
  return Pair(a, b).emit({nullptr, "arith.ori", "arith.ori"});
}

Scalar operator^(Operand a, Operand b) {
  return Pair(a, b).emit({nullptr, "arith.xori", "arith.xori"});
}

Scalar operator<<(Operand a, Operand b) {
  return Pair(a, b).emit({nullptr, "arith.shli", "arith.shli"});
}

Scalar operator>>(Operand a, Operand b) {
  return Pair(a, b).emit({nullptr, "arith.shrsi", "arith.shrui"});
}

Scalar operator<(Operand a, Operand b) {
  Pair p(a, b);
  if (p.isSymbolic() && (p.proves(p.x + 1, p.y) || p.proves(p.y, p.x)))
    return p.builder->truth(!p.proves(p.y, p.x));
  return p.compare(arith::CmpFPredicate::OLT, arith::CmpIPredicate::slt,
                   arith::CmpIPredicate::ult);
}

Scalar operator<=(Operand a, Operand b) {
  Pair p(a, b);
  if (p.isSymbolic() && (p.proves(p.x, p.y) || p.proves(p.y + 1, p.x)))
    return p.builder->truth(p.proves(p.x, p.y));
  return p.compare(arith::CmpFPredicate::OLE, arith::CmpIPredicate::sle,
                   arith::CmpIPredicate::ule);
}

Scalar operator>(Operand a, Operand b) { return b < a; }
Scalar operator>=(Operand a, Operand b) { return b <= a; }

Scalar equal(Operand a, Operand b) {
  Pair p(a, b);
  if (p.isSymbolic()) {
    if (p.builder->extents.provesEqual(p.x, p.y))
      return p.builder->truth(true);
    if (p.proves(p.x + 1, p.y) || p.proves(p.y + 1, p.x))
      return p.builder->truth(false);
  }
  return p.compare(arith::CmpFPredicate::OEQ, arith::CmpIPredicate::eq,
                   arith::CmpIPredicate::eq);
}

Scalar min(Operand a, Operand b) {
  Pair p(a, b);
  return p.isSymbolic()
             ? p.of(p.builder->extents.least(p.x, p.y))
             : p.emit({"arith.minimumf", "arith.minsi", "arith.minui"});
}

Scalar max(Operand a, Operand b) {
  Pair p(a, b);
  return p.isSymbolic()
             ? p.of(p.builder->extents.greatest(p.x, p.y))
             : p.emit({"arith.maximumf", "arith.maxsi", "arith.maxui"});
}

Scalar eitherMax(Scalar a, Scalar b) {
  if (!isa<FloatType>(a.type))
    return max(a, b);
  Builder &builder = *a.builder;
  return builder.wrap(
      a.type,
      builder.emit("arith.maximumf", {builder.valueOf(a), builder.valueOf(b)},
                   a.type, "fastmath",
                   arith::FastMathFlagsAttr::get(a.type.getContext(),
                                                 arith::FastMathFlags::nsz)));
}

Scalar select(Scalar condition, Operand yes, Operand no) {
  Builder &b = *condition.builder;
  refuseUnless(isBool(condition.type),
               "its condition is " + nameOf(condition.type) + ", not a bool");
  Type type = yes.scalar.builder  ? yes.scalar.type
              : no.scalar.builder ? no.scalar.type
                                  : b.i64;
  Scalar x = yes.as(b, type), y = no.as(b, type);
  if (std::optional<int64_t> known = condition.asInteger())
    return *known ? x : y;
  if (x.index && y.index && *x.index == *y.index)
    return x;
  return b.wrap(type, b.emit("arith.select",
                             {condition.value, b.valueOf(x), b.valueOf(y)},
                             storedType(type)));
}

Scalar clamp(Scalar x, Operand low, Operand high) {
  return min(max(x, low), high);
}

Scalar abs(Scalar x) {
  if (isa<FloatType>(x.type))
    return callMath("math.absf", x);
  return x.type.isUnsignedInteger() ? x : max(x, -x);
}

Scalar isNan(Scalar x) { return !equal(x, x); }

Scalar floorMod(Scalar x, Operand given) {
  Scalar divisor = given.as(*x.builder, x.type), rest = x % divisor;
  if (x.type.isUnsignedInteger())
    return rest;
  Scalar differs = ((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0));
  return select(differs, rest + divisor, rest);
}

Scalar power(Scalar base, Operand exponent) {
  return Pair(base, exponent).emit({"math.powf", "math.ipowi", "math.ipowi"});
}

Scalar callMath(StringRef name, Scalar x) {
  refuseUnless(isa<FloatType>(x.type),
               "it works on floats, not on " + nameOf(x.type));
  Builder &b = *x.builder;
  return b.wrap(x.type, b.emit(name, b.valueOf(x), x.type));
}

Scalar floor(Scalar x) { return x.index ? x : callMath("math.floor", x); }
Scalar ceil(Scalar x) { return x.index ? x : callMath("math.ceil", x); }

} // namespace tw::ops
