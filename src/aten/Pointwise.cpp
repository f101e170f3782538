// Functions of single elements, with PyTorch's answers at the edges.
#include "aten/Node.h"
#include "operators/Elementwise.h"
#include "support/Diagnostics.h"

namespace tw::aten {

using namespace ops;

namespace {

bool isReal(Scalar x) { return isa<FloatType>(x.type); }
Scalar truthOf(Scalar x) { return x.to(x.builder->i1); }

Scalar callBinary(StringRef name, Scalar x, Scalar y) {
  refuseUnless(isReal(x) && x.type == y.type, "it works on floats of one type");
  Builder &b = *x.builder;
  return b.wrap(x.type, b.emit(name, {b.valueOf(x), b.valueOf(y)}, x.type));
}

Scalar copySign(Scalar x, Scalar sign) {
  return callBinary("math.copysign", x, sign);
}

/// Integers are whole already.
Scalar rounded(StringRef name, Scalar x) {
  return isReal(x) && !x.index ? callMath(name, x) : x;
}

Scalar divisor(Scalar y) {
  if (!isReal(y))
    y.builder->check(!equal(y, 0), "ZeroDivisionError");
  return y;
}

/// Whether the quotient of two extents is one too.
bool dividesExtents(Scalar x, Scalar y) {
  return x.index && y.index && !isReal(x) &&
         x.builder->extents.provesAtMost(1, *y.index);
}

Scalar floorDivide(Scalar x, Scalar y) {
  if (dividesExtents(x, y))
    return x.builder->whole(x.type,
                            divideExactly(*x.index, *y.index)
                                .value_or(floorDiv(*x.index, *y.index)));
  Scalar rest = x % divisor(y);
  Scalar borrows = ((!equal(rest, 0)) & ((rest < 0) ^ (y < 0))).to(x.type);
  if (!isReal(x))
    return x / y - borrows;
  // The plain quotient may round up to a whole number: 1 // 0.1 is 9.
  Scalar near = (x - rest) / y - borrows, below = floor(near);
  Scalar whole = select(near - below > 0.5, below + 1, below);
  return select(equal(y, 0), x / y,
                select(equal(near, 0), copySign(x.like(0), x / y), whole));
}

Scalar remainderOf(Scalar x, Scalar y) {
  if (dividesExtents(x, y))
    return x.builder->whole(x.type, mod(*x.index, *y.index));
  return floorMod(x, divisor(y));
}

Scalar raise(Scalar x, Scalar y) {
  std::optional<double> known = y.asReal();
  if (known == 0 || known == 1)
    return known == 0 ? x.like(1) : x;
  if (known == 2 || known == 3)
    return known == 2 ? x * x : x * x * x;
  if (!isReal(x)) {
    Scalar base = x.to(x.builder->i64), exponent = y.to(base.type);
    Scalar inverse = select(equal(abs(base), 1), power(base, exponent & 1), 0);
    return select(exponent < 0, inverse, power(base, max(exponent, 0)))
        .to(x.type);
  }
  if (known == 0.5 || known == -0.5)
    return known == 0.5 ? sqrt(x) : 1 / sqrt(x);
  if (known == -1 || known == -2)
    return 1 / (known == -1 ? x : x * x);
  return power(x, y);
}

/// All bits leave where the distance is negative or too great.
Scalar shift(Scalar x, Scalar distance, bool isLeft) {
  int64_t last = x.type.getIntOrFloatBitWidth() - 1;
  Scalar fits = (distance >= 0) & (distance <= last);
  Scalar by = select(fits, distance, last);
  if (isLeft)
    return select(fits, x << by, 0);
  return x.type.isUnsignedInteger() ? select(fits, x >> by, 0) : x >> by;
}

Scalar sum(Scalar x, Scalar y) { return isBool(x.type) ? x | y : x + y; }

Scalar scaled(Scalar x, Scalar factor) {
  return factor.asReal() == 1 ? x : x * factor;
}

Scalar logAddExp(Scalar x, Scalar y) {
  Scalar gap = select(equal(x, y), 0, -abs(x - y));
  return max(x, y) + callMath("math.log1p", exp(gap));
}

/// Clenshaw's sum of the Chebyshev series whose `terms` start at degree 0.
Scalar chebyshevSeries(Scalar x, At terms) {
  Scalar near = x.like(0), far = near;
  for (Scalar term : llvm::reverse(terms.drop_front()))
    far = std::exchange(near, 2 * x * near - far + term);
  return x * near - far + terms[0];
}

struct Function {
  StringLiteral name;
  unsigned operands;
  Scalar (*apply)(At);
};

const Function functions[] = {
    {"abs", 1, [](At x) { return isBool(x[0].type) ? x[0] : abs(x[0]); }},
    {"add", 2, [](At x) { return sum(x[0], x[1]); }},
    {"add", 3, [](At x) { return sum(x[0], scaled(x[1], x[2])); }},
    {"atan2", 2, [](At x) { return callBinary("math.atan2", x[0], x[1]); }},
    {"bitwise_and", 2, [](At x) { return x[0] & x[1]; }},
    {"bitwise_left_shift", 2, [](At x) { return shift(x[0], x[1], true); }},
    {"bitwise_not", 1, [](At x) { return x[0] ^ -1; }},
    {"bitwise_or", 2, [](At x) { return x[0] | x[1]; }},
    {"bitwise_right_shift", 2, [](At x) { return shift(x[0], x[1], false); }},
    {"bitwise_xor", 2, [](At x) { return x[0] ^ x[1]; }},
    {"ceil", 1, [](At x) { return rounded("math.ceil", x[0]); }},
    {"clamp", 3, [](At x) { return clamp(x[0], x[1], x[2]); }},
    {"copysign", 2, [](At x) { return copySign(x[0], x[1]); }},
    {"div", 2, [](At x) { return x[0] / divisor(x[1]); }},
    {"eq", 2, [](At x) { return equal(x[0], x[1]); }},
    {"floor", 1, [](At x) { return rounded("math.floor", x[0]); }},
    {"floor_divide", 2, [](At x) { return floorDivide(x[0], x[1]); }},
    {"fmod", 2, [](At x) { return x[0] % divisor(x[1]); }},
    {"ge", 2, [](At x) { return x[0] >= x[1]; }},
    {"gelu", 1, [](At x) { return gelu(x[0], /*byTanh=*/false); }},
    {"gelu_tanh", 1, [](At x) { return gelu(x[0], /*byTanh=*/true); }},
    {"gt", 2, [](At x) { return x[0] > x[1]; }},
    {"isnan", 1, [](At x) { return isNan(x[0]); }},
    {"le", 2, [](At x) { return x[0] <= x[1]; }},
    {"leaky_relu", 2, [](At x) { return leakyRelu(x[0], x[1]); }},
    {"logaddexp", 2, [](At x) { return logAddExp(x[0], x[1]); }},
    {"logical_and", 2, [](At x) { return truthOf(x[0]) & truthOf(x[1]); }},
    {"logical_not", 1, [](At x) { return !truthOf(x[0]); }},
    {"logical_or", 2, [](At x) { return truthOf(x[0]) | truthOf(x[1]); }},
    {"logical_xor", 2, [](At x) { return truthOf(x[0]) ^ truthOf(x[1]); }},
    {"lt", 2, [](At x) { return x[0] < x[1]; }},
    {"maximum", 2, [](At x) { return max(x[0], x[1]); }},
    {"minimum", 2, [](At x) { return min(x[0], x[1]); }},
    {"mul", 2, [](At x) { return scaled(x[0], x[1]); }},
    {"ne", 2, [](At x) { return !equal(x[0], x[1]); }},
    {"neg", 1, [](At x) { return -x[0]; }},
    {"pow", 2, [](At x) { return raise(x[0], x[1]); }},
    {"reciprocal", 1, [](At x) { return 1 / x[0]; }},
    {"relu", 1, [](At x) { return max(x[0], 0); }},
    {"remainder", 2, [](At x) { return remainderOf(x[0], x[1]); }},
    {"round", 1, [](At x) { return rounded("math.roundeven", x[0]); }},
    {"rsqrt", 1, [](At x) { return 1 / sqrt(x[0]); }},
    {"sigmoid", 1, [](At x) { return sigmoid(x[0]); }},
    {"sign", 1,
     [](At x) { return (x[0] > 0).to(x[0].type) - (x[0] < 0).to(x[0].type); }},
    {"signbit", 1,
     [](At x) {
       return (isReal(x[0]) ? copySign(x[0].like(1), x[0]) : x[0]) < 0;
     }},
    {"silu", 1, [](At x) { return x[0] * sigmoid(x[0]); }},
    {"sub", 2, [](At x) { return x[0] - x[1]; }},
    {"sub", 3, [](At x) { return x[0] - scaled(x[1], x[2]); }},
    {"trunc", 1, [](At x) { return rounded("math.trunc", x[0]); }},
    {"trunc_divide", 2,
     [](At x) { return rounded("math.trunc", x[0] / divisor(x[1])); }},
    {"where", 3, [](At x) { return select(x[0], x[1], x[2]); }},
};

/// These have the same names in the `math` dialect.
constexpr StringLiteral mathFunctions[] = {
    "acos", "acosh", "asin", "asinh", "atan",  "atanh", "cos",   "cosh",
    "erf",  "erfc",  "exp",  "exp2",  "expm1", "log",   "log10", "log1p",
    "log2", "sin",   "sinh", "sqrt",  "tan",   "tanh"};

} // namespace

Scalar applyPointwise(StringRef name, At operands) {
  if (name == "chebyshev_series" && operands.size() >= 2)
    return chebyshevSeries(operands[0], operands.drop_front());
  for (const Function &function : functions)
    if (function.name == name && function.operands == operands.size())
      return function.apply(operands);
  refuseUnless(operands.size() == 1 && llvm::is_contained(mathFunctions, name),
               "the function '" + printable(name) + "' is unknown");
  return callMath(("math." + name).str(), operands[0]);
}

Tensor pointwise(Node &n) {
  Builder &b = n.b;
  StringRef name = n[0].text();
  Type common = n[1].type();
  Shape shape = n.shape();
  std::vector<Field> fields = n[2].items();
  Tensors operands;
  for (Field field : fields) {
    refuseUnless(bool(field), "an operand is missing");
    operands.push_back(stretch(b, field.tensor(), shape));
  }
  return b.compute(shape, [&](At at) {
    Point elements;
    for (auto [field, operand] : llvm::zip_equal(fields, operands)) {
      Scalar x = b.readBroadcast(operand, at);
      // Arithmetic on narrow floats does not round a Python number first.
      bool isExact = !field.isTensor() && !isBool(n.type);
      bool isCondition = name == "where" && elements.empty();
      elements.push_back(isCondition ? truthOf(x)
                         : isExact   ? x.to(widened(common))
                                     : x.to(common).wide());
    }
    return applyPointwise(name, elements).to(n.type);
  });
}

} // namespace tw::aten
