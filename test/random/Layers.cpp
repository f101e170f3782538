// The runs of ops that networks are made of, which the compiler rewrites most.
#include "Writer.h"

namespace tw::random {
namespace {

bool isWideFloat(const Var &value) {
  return value.element == "f32" || value.element == "f64";
}

SmallVector<int64_t> allBut(int64_t rank, int64_t left) {
  return llvm::filter_to_vector(llvm::seq(rank),
                                [&](int64_t d) { return d != left; });
}

/// `op(x, other)`, where `other` has the `dimensions` of `x`.
Var apply(Writer &writer, const string &op, const Var &x, const Var &other,
          ArrayRef<int64_t> dimensions) {
  string whole = affineMap(x.rank(), allBut(x.rank(), -1));
  return writer.keep(writer.generic(
      {x, other}, writer.allocate(x.shape, x.element),
      {whole, affineMap(x.rank(), dimensions), whole},
      std::vector<bool>(x.rank()), [&](ArrayRef<string> in) {
        return std::vector{writer.define(
            format("arith.{0} {1}, {2} : {3}", op, in[0], in[1], x.element))};
      })[0]);
}

/// Scales, shifts and a residual after a product, as batch norm leaves them.
void addEpilogue(Writer &writer) {
  Choices &choose = writer.choose;
  choose.among({addConvolution, addContraction})(writer);
  if (writer.values.empty() || !isWideFloat(writer.values.back()) ||
      writer.values.back().rank() == 0)
    return;
  Var x = writer.values.back();
  int64_t channel =
      choose.oneIn(2) ? std::min<int64_t>(1, x.rank() - 1) : x.rank() - 1;
  for (int64_t steps = choose.between(1, 4); steps > 0; --steps) {
    string op = choose.among({"mulf", "addf", "subf", "mulf", "maximumf"});
    if (choose.oneIn(5))
      x = apply(writer, op, x, writer.operand(x.shape, x.element),
                allBut(x.rank(), -1));
    else if (x.shape[channel].isDynamic())
      x = apply(writer, op, x, writer.constantArray({}, x.element), {});
    else
      x = apply(writer, op, x,
                writer.constantArray({x.shape[channel]}, x.element), channel);
  }
}

Var batchProduct(Writer &writer, const Var &left) {
  Extent columns = writer.extent(
      std::min(writer.mostIterations / countOf(left.shape),
               writer.mostElements / countOf({left.shape[0], left.shape[1]})));
  Var right =
      writer.operand({left.shape[0], left.shape[2], columns}, left.element);
  Var init = writer.accumulator({left.shape[0], left.shape[1], columns},
                                left.element, {left, right});
  return writer.keep(
      writer.structured("linalg.batch_matmul {" +
                            writer.tag("batch_matmul", 4, left.element) + "}",
                        {left, right}, init)[0]);
}

void addAttention(Writer &writer) {
  Var queries = writer.source(3);
  if (!isWideFloat(queries) || writer.specials)
    return;
  Var scores = batchProduct(writer, queries);
  if (writer.choose.oneIn(2))
    scores = apply(writer, "addf", scores,
                   writer.operand({scores.shape[2]}, scores.element), 2);
  batchProduct(writer, writer.keep(writer.structured(
                           "linalg.softmax dimension(2)", scores,
                           writer.allocate(scores.shape, scores.element))[0]));
}

/// The largest element and its first position, from one op with two results.
void addArgMax(Writer &writer) {
  // Rounding must not be able to choose another position.
  Var x = writer.source();
  if (x.rank() == 0 ||
      (x.isFloat() && !StringRef(x.name).starts_with("%arg")) ||
      (x.isFloat() && writer.buffers))
    return;
  int64_t axis = writer.choose.below(x.rank());
  Shape shape = x.shape;
  shape.erase(shape.begin() + axis);
  Var most = writer.accumulator(shape, x.element, x);
  Var where = writer.accumulator(shape, "i64", {x, most});
  std::vector<bool> reduces(x.rank());
  reduces[axis] = true;
  string part = affineMap(x.rank(), allBut(x.rank(), axis));
  std::vector<Var> results = writer.generic(
      x, {most, where}, {affineMap(x.rank(), allBut(x.rank(), -1)), part, part},
      reduces, [&](ArrayRef<string> in) {
        string index = writer.define(format("linalg.index {0} : index", axis));
        string here =
            writer.define(format("arith.index_cast {0} : index to i64", index));
        string better = writer.define(format(
            "arith.{0}, {1}, {2} : {3}", x.isFloat() ? "cmpf ogt" : "cmpi sgt",
            in[0], in[1], x.element));
        auto pick = [&](const string &now, const string &before,
                        const string &type) {
          return writer.define(format("arith.select {0}, {1}, {2} : {3}",
                                      better, now, before, type));
        };
        return std::vector{pick(in[0], in[1], x.element),
                           pick(here, in[2], "i64")};
      });
  for (int64_t result : writer.choose.permutation(2))
    writer.keep(results[result]);
}

} // namespace

void addLayer(Writer &writer) {
  writer.choose.among(
      {addEpilogue, addEpilogue, addEpilogue, addAttention, addArgMax})(writer);
}

} // namespace tw::random
