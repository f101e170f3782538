// Elementwise ops under plain and odd maps, and reductions.
#include "Formula.h"

namespace tw::random {
namespace {

SmallVector<int64_t> identity(int64_t rank) {
  return llvm::to_vector(llvm::seq(rank));
}

Shape select(const Shape &shape, ArrayRef<int64_t> dimensions) {
  Shape result;
  for (int64_t d : dimensions)
    result.push_back(shape[d]);
  return result;
}

/// Reads `source` reversed, shifted, strided, repeated or wrapped around.
void addOddMap(Writer &writer) {
  Var source = writer.source();
  Shape shape = source.shape;
  std::vector<string> indices;
  for (auto [d, extent] : llvm::enumerate(shape)) {
    int64_t size = extent.size, kind = writer.choose.below(8);
    const char *pattern = "d{0}";
    if (extent.isDynamic() || size < 2 || kind < 3) {
    } else if (kind == 3) {
      pattern = "{1} - 1 - d{0}";
    } else if (kind == 4) {
      pattern = "d{0} + 1", extent = size - 1;
    } else if (kind == 5) {
      int64_t stride = writer.choose.between(2, 4);
      pattern = std::array{"d{0} * 2", "d{0} * 3", "d{0} * 4"}[stride - 2];
      extent = (size + stride - 1) / stride;
    } else if (kind == 6) {
      pattern = "d{0} floordiv 2", extent = 2 * size - 1;
    } else {
      pattern = "(d{0} + 1) mod {1}", extent = size + 1;
    }
    indices.push_back(format(pattern, d, size));
  }
  int64_t rank = source.rank();
  writer.keep(writer.generic(
      source, writer.destination(shape, source.element, source),
      {affineMap(rank, indices), affineMap(rank, identity(rank))},
      std::vector<bool>(rank), [&](ArrayRef<string> in) {
        return std::vector{Formula{writer, source.element}.unary(in[0])};
      })[0]);
}

/// Writes a part of a value: shifted, strided, reversed, a row or a diagonal.
void addPartialWrite(Writer &writer) {
  Var source = writer.source();
  int64_t rank = source.rank();
  Shape shape;
  std::vector<string> indices;
  auto add = [&](const char *pattern, int64_t d, const Extent &extent) {
    indices.push_back(format(pattern, d, extent.size));
    shape.push_back(extent);
  };
  for (auto [d, extent] : llvm::enumerate(source.shape)) {
    int64_t kind = extent.isDynamic() || countOf(source.shape) > 2000 ||
                           llvm::is_contained(source.shape, Extent(0))
                       ? 0
                       : writer.choose.below(7);
    if (kind == 2)
      add("d{0} + 1", d, extent.size + 2);
    else if (kind == 3)
      add("d{0} * 2", d, 2 * extent.size);
    else if (kind == 4)
      add("{1} - 1 - d{0}", d, extent.size + 1);
    else
      add("d{0}", d, extent);
    if (kind == 5 && rank < 4)
      add("{1} - 2", d, 3);
    else if (kind == 6 && rank < 3 && extent.size < 12)
      add("d{0}", d, extent);
  }
  writer.keep(writer.generic(
      source, writer.accumulator(shape, source.element, source),
      {affineMap(rank, identity(rank)), affineMap(rank, indices)},
      std::vector<bool>(rank), [&](ArrayRef<string> in) {
        Formula formula{writer, source.element};
        return std::vector{writer.choose.oneIn(3) ? formula.binary(in[0], in[1])
                                                  : formula.unary(in[0])};
      })[0]);
}

void addCast(Writer &writer) {
  Var source = writer.source();
  string from = source.element;
  string to = from == "f32" ? writer.choose.among({"f64", "f16", "bf16"})
              : source.isFloat()
                  ? "f32"
                  : writer.choose.among({"f32", "i8", "i32", "i64"});
  Var result = writer.destination(source.shape, to, source);
  if (to[0] == 'i') {
    writer.keep(writer.structured("linalg.copy", source, result)[0]);
    return;
  }
  string map = affineMap(source.rank(), identity(source.rank()));
  writer.keep(writer.generic(
      source, result, {map, map}, std::vector<bool>(source.rank()),
      [&](ArrayRef<string> in) {
        Formula formula{writer, from};
        if (!source.isFloat())
          return std::vector{formula.cast(
              "sitofp", formula.op("arith.remsi", {in[0], formula.number(5)}),
              from, to)};
        bool narrows = from == "f64" || (from == "f32" && to != "f64");
        return std::vector{formula.cast(
            narrows ? "truncf" : "extf",
            narrows ? formula.op("math.tanh", in[0]) : in[0], from, to)};
      })[0]);
}

void addNamed(Writer &writer) {
  Choices &choose = writer.choose;
  Var source = writer.source();
  int64_t kind = choose.below(3), rank = source.rank();
  if (kind == 0) {
    Var other = writer.operand(source.shape, source.element);
    string op = choose.among({"add", "mul", "sub", "max", "min"});
    writer.keep(writer.structured(
        "linalg." + op + " {" + writer.tag(op, rank, source.element) + "}",
        {source, other},
        writer.destination(source.shape, source.element, {source, other}))[0]);
  } else if (kind == 1 && rank > 0) {
    SmallVector<int64_t> order = choose.permutation(rank);
    writer.keep(writer.structured(
        "linalg.transpose", source,
        writer.destination(select(source.shape, order), source.element, source),
        format("permutation = [{0}]", commas(order)), false)[0]);
  } else if (rank < 5) {
    Shape shape = source.shape;
    int64_t added = choose.between(0, rank);
    shape.insert(shape.begin() + added,
                 writer.extent(writer.mostElements / countOf(shape)));
    writer.keep(
        writer.structured("linalg.broadcast", source,
                          writer.destination(shape, source.element, source),
                          format("dimensions = [{0}]", added), false)[0]);
  }
}

/// One to three inputs, transposed or broadcast, and one or two results.
void addFormula(Writer &writer) {
  Choices &choose = writer.choose;
  std::vector<Var> inputs = {writer.source()};
  Var first = inputs[0];
  int64_t rank = first.rank();
  std::vector<string> maps = {affineMap(rank, identity(rank))};
  for (int64_t more = choose.below(3); more > 0; --more) {
    SmallVector<int64_t> order =
        choose.oneIn(5) ? choose.permutation(rank) : identity(rank);
    if (choose.oneIn(2))
      llvm::erase_if(order, [&](int64_t) { return choose.oneIn(2); });
    inputs.push_back(writer.operand(select(first.shape, order), first.element));
    maps.push_back(affineMap(rank, order));
  }

  std::vector<Var> outputs;
  bool inPlace = inputs.size() == 1 && first.writable && choose.oneIn(4);
  for (int64_t count = inPlace ? 1 : 1 + choose.oneIn(8); count > 0; --count) {
    SmallVector<int64_t> order =
        !inPlace && choose.oneIn(6) ? choose.permutation(rank) : identity(rank);
    std::vector<Var> busy = inputs;
    llvm::append_range(busy, outputs);
    outputs.push_back(inPlace ? first
                              : writer.destination(select(first.shape, order),
                                                   first.element, busy));
    maps.push_back(affineMap(rank, order));
  }

  Formula formula{writer, first.element};
  auto compute = [&](ArrayRef<string> in) {
    string value = in[inPlace];
    // Only an argument compares exactly alike in every precision.
    if (writer.specials && first.isFloat() &&
        StringRef(first.name).starts_with("%arg"))
      value = formula.special(value);
    for (const string &other : in.slice(1, inputs.size() - 1))
      value = formula.binary(value, other);
    if (rank > 0 && choose.oneIn(8))
      value = formula.binary(
          value, formula.fromIndex(writer.define(
                     format("linalg.index {0} : index", choose.below(rank)))));
    std::vector<string> results;
    for (size_t n = 0; n < outputs.size(); ++n)
      results.push_back(value = choose.oneIn(4) ? value : formula.unary(value));
    return results;
  };
  for (const Var &result :
       writer.generic(inputs, outputs, maps, std::vector<bool>(rank), compute))
    writer.keep(result);
}

/// Stores each value that is carried along one axis, from before or after its
/// update. Not all updates may be reordered.
void addScan(Writer &writer) {
  Choices &choose = writer.choose;
  Var source = writer.source();
  int64_t rank = source.rank();
  if (rank == 0)
    return addFormula(writer);
  int64_t axis = rank - 1 - choose.below(rank);
  SmallVector<int64_t> kept = identity(rank);
  kept.erase(kept.begin() + axis);
  std::vector<bool> reduces(rank);
  reduces[axis] = true;
  bool narrow = source.element == "f16" || source.element == "bf16";
  string combine =
      !source.isFloat()
          ? choose.among({"addi", "maxsi", "xori", "muli", "subi"})
      : narrow ? choose.among({"maximumf", "minnumf"})
               : choose.among({"addf", "addf", "maximumf", "minnumf", "subf"});
  Formula formula{writer, source.element};
  string whole = affineMap(rank, identity(rank));
  Var carried =
      writer.accumulator(select(source.shape, kept), source.element, source);
  Var running =
      writer.destination(source.shape, source.element, {source, carried});
  auto compute = [&](ArrayRef<string> in) {
    string term = choose.oneIn(3) ? formula.unary(in[0]) : in[0];
    string next = formula.op("arith." + combine, {in[1], term});
    return std::vector{next, choose.oneIn(3) ? in[1] : next};
  };
  for (const Var &result :
       writer.generic(source, {carried, running},
                      {whole, affineMap(rank, kept), whole}, reduces, compute))
    writer.keep(result);
}

} // namespace

void addElementwise(Writer &writer) {
  writer.choose.among({addFormula, addFormula, addFormula, addFormula, addNamed,
                       addNamed, addOddMap, addOddMap, addCast, addPartialWrite,
                       addScan})(writer);
}

void addReduction(Writer &writer) {
  Choices &choose = writer.choose;
  Var source = writer.source();
  int64_t rank = source.rank();
  if (rank == 0)
    return addFormula(writer);
  int64_t axis = rank - 1 - choose.below(rank);
  bool narrow = source.element == "f16" || source.element == "bf16";
  if (source.isFloat() && !narrow && !writer.specials && choose.oneIn(4)) {
    string tag = writer.tag("softmax", rank, source.element);
    writer.keep(writer.structured(
        format("linalg.softmax ") + "{" + tag + "}" +
            format(" dimension({0})", axis),
        source, writer.allocate(source.shape, source.element))[0]);
    return;
  }

  std::vector<bool> reduces;
  SmallVector<int64_t> kept;
  for (int64_t d : llvm::seq(rank)) {
    reduces.push_back(d == axis || choose.oneIn(4));
    if (!reduces.back())
      kept.push_back(d);
  }
  string combine =
      !source.isFloat()
          ? choose.among({"addi", "maxsi", "minui", "xori", "muli", "ori"})
      : narrow ? choose.among({"maximumf", "minnumf"})
               : choose.among({"addf", "addf", "addf", "maximumf", "maxnumf",
                               "minimumf"});
  Formula formula{writer, source.element};
  string whole = affineMap(rank, identity(rank)), part = affineMap(rank, kept);
  Var init = writer.accumulator(select(source.shape, kept), source.element,
                                source, combine == "muli" ? "1" : "");
  Var total = writer.keep(writer.generic(
      source, init, {whole, part}, reduces, [&](ArrayRef<string> in) {
        string value = choose.oneIn(3) ? formula.unary(in[0]) : in[0];
        return std::vector{formula.op("arith." + combine, {value, in[1]})};
      })[0]);
  // As in a softmax or a layer norm, the total goes back to its elements.
  if (choose.oneIn(2))
    writer.keep(writer.generic(
        {source, total},
        writer.destination(source.shape, source.element, {source, total}),
        {whole, part, whole}, std::vector<bool>(rank),
        [&](ArrayRef<string> in) {
          return std::vector{formula.binary(in[0], in[1])};
        })[0]);
}

} // namespace tw::random
