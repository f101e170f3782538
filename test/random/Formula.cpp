#include "Formula.h"

namespace tw::random {
namespace {

string literal(const Formula &f, const string &text) {
  return f.writer.constant(f.lanes.empty() ? text : "dense<" + text + ">",
                           f.type());
}

/// At least 1.
string positive(const Formula &f, const string &x) {
  return f.op("arith.addf", {f.op("math.absf", x), f.number(1)});
}

string integerUnary(const Formula &f, const string &x) {
  Choices &choose = f.writer.choose;
  switch (choose.below(4)) {
  case 0:
    return f.op("arith.addi", {x, f.number(3)});
  case 1:
    return f.op(choose.among({"arith.shrsi", "arith.shrui", "arith.shli"}),
                {x, f.number(2)});
  case 2:
    return f.op(choose.among({"arith.divsi", "arith.remsi", "arith.divui",
                              "arith.remui", "arith.floordivsi",
                              "arith.ceildivsi", "arith.ceildivui"}),
                {x, f.number(7)});
  default:
    return f.op(
        choose.among({"math.absi", "math.ctpop", "math.ctlz", "math.cttz"}), x);
  }
}

string floatUnary(const Formula &f, const string &x) {
  Choices &choose = f.writer.choose;
  switch (choose.below(7)) {
  case 0:
    return f.op("arith.mulf", {x, f.number(choose.among({2, -1, 0}))});
  case 1:
    return f.op(choose.among({"arith.maximumf", "arith.maxnumf"}),
                {x, f.number(0)});
  case 2: {
    string zero = f.number(0);
    return f.select(f.op("arith.cmpf ugt,", {x, zero}), x, zero);
  }
  case 3:
    return f.op(choose.among({"math.tanh", "math.erf", "math.atan"}), x);
  case 4:
    return f.op(choose.among({"math.exp", "math.sin", "math.cos", "math.exp2",
                              "math.expm1", "math.sinh", "math.cosh",
                              "math.tan", "math.erfc", "math.asinh"}),
                f.op("math.tanh", x));
  case 5:
    return f.op("math.exp", f.op("arith.negf", f.op("math.absf", x)));
  default:
    return f.op(choose.among({"math.log", "math.sqrt", "math.rsqrt",
                              "math.log1p", "math.log2", "math.cbrt"}),
                positive(f, x));
  }
}

/// Computes in a width that no CPU has.
string throughOddWidth(const Formula &f, const string &x) {
  int own = std::stoi(f.element.substr(1));
  int width = f.writer.choose.among({5, 24, 65, 128, 200});
  Formula odd{f.writer, format("i{0}", width), f.lanes};
  string extend = f.writer.choose.among({"extsi", "extui"});
  string y = f.cast(width < own ? "trunci" : extend, x, f.element, odd.element);
  y = integerUnary(odd, odd.binary(odd.op("arith.muli", {y, y}), y));
  return f.cast(width < own ? extend : "trunci", y, odd.element, f.element);
}

string throughComplex(const Formula &f, const string &x) {
  Choices &choose = f.writer.choose;
  Formula pair{f.writer, format("complex<{0}>", f.element)};
  string small = f.op("math.tanh", x);
  string z = pair.op("complex.create", {positive(f, small), small});
  string w = pair.op(choose.among({"complex.conj", "complex.exp", "complex.log",
                                   "complex.sqrt", "complex.sin"}),
                     z);
  w = pair.op(choose.among({"complex.add", "complex.mul", "complex.div"}),
              {w, z});
  return pair.op(choose.among({"complex.re", "complex.im", "complex.abs"}), w);
}

/// Both arms agree at 0, where they meet.
string throughBranch(const Formula &f, const string &x) {
  string zero = f.number(0);
  string test =
      f.op(f.isFloat() ? "arith.cmpf olt," : "arith.cmpi slt,", {x, zero});
  string result =
      f.writer.define(format("scf.if {0} -> {1}", test, f.type()) + " {");
  string twice = f.op(f.isFloat() ? "arith.addf" : "arith.addi", {x, x});
  f.writer.line(format("scf.yield {0} : {1}", twice, f.type()));
  f.writer.line("} else {");
  f.writer.line(format("scf.yield {0} : {1}", x, f.type()));
  f.writer.line("}");
  return result;
}

} // namespace

string Formula::type(const string &of) const {
  string text = of.empty() ? element : of;
  for (int64_t count : llvm::reverse(lanes))
    text = format("{0}x{1}", count, text);
  return lanes.empty() ? text : "vector<" + text + ">";
}

string Formula::op(const string &name, ArrayRef<string> operands) const {
  return writer.define(
      format("{0} {1} : {2}", name, llvm::join(operands, ", "), type()));
}

string Formula::number(int value) const {
  return literal(*this, writer.number(element, value));
}

string Formula::cast(const string &name, const string &value,
                     const string &from, const string &to) const {
  return writer.define(
      format("arith.{0} {1} : {2} to {3}", name, value, type(from), type(to)));
}

string Formula::select(const string &condition, const string &a,
                       const string &b) const {
  return writer.define(format("arith.select {0}, {1}, {2} : {3}{4}", condition,
                              a, b, lanes.empty() ? "" : type("i1") + ", ",
                              type()));
}

string Formula::unary(const string &x) const {
  if (lanes.empty() && writer.choose.oneIn(40))
    return throughBranch(*this, x);
  if (!isFloat())
    return writer.choose.oneIn(8) ? throughOddWidth(*this, x)
                                  : integerUnary(*this, x);
  // What a complex op gives for a NaN or an infinity is not laid down.
  if (lanes.empty() && !writer.specials && writer.choose.oneIn(30))
    return throughComplex(*this, x);
  return floatUnary(*this, x);
}

string Formula::binary(const string &a, const string &b) const {
  if (!isFloat())
    return op(writer.choose.among({"arith.addi", "arith.subi", "arith.muli",
                                   "arith.xori", "arith.maxsi", "arith.minui"}),
              {a, b});
  if (writer.choose.oneIn(6))
    return op("arith.divf", {a, positive(*this, b)});
  if (writer.choose.oneIn(20))
    return op("math.powf", {positive(*this, a), op("math.tanh", b)});
  return op(
      writer.choose.among({"arith.addf", "arith.mulf", "arith.addf",
                           "arith.subf", "arith.maximumf", "arith.minnumf"}),
      {a, b});
}

string Formula::fromIndex(const string &position) const {
  if (!isFloat())
    return cast("index_cast", position, "index", element);
  string whole = cast("index_cast", position, "index", "i32");
  return op(
      "math.tanh",
      op("arith.divf", {cast("sitofp", whole, "i32", element), number(16)}));
}

string Formula::special(const string &x) const {
  string value =
      op("arith.divf", {number(writer.choose.between(-1, 1)), number(0)});
  return select(op("arith.cmpf ogt,", {x, literal(*this, "0.9375")}), value, x);
}

} // namespace tw::random
