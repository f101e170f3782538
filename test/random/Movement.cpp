// Steps that move elements, and the choice among all steps.
#include "Formula.h"

namespace tw::random {
namespace {

void addPad(Writer &writer) {
  Var source = writer.source();
  if (source.rank() == 0)
    return;
  SmallVector<int64_t> low, high;
  for (int64_t d = 0; d < source.rank(); ++d) {
    bool wide = source.rank() < 4 && writer.choose.oneIn(6);
    low.push_back(writer.choose.below(wide ? 10 : 2));
    high.push_back(writer.choose.below(wide ? 10 : 3));
  }
  writer.keep(padded(writer, source, low, high));
}

/// MLIR has no slices of empty values.
bool canBeSliced(const Var &whole) {
  return whole.rank() > 0 && !llvm::is_contained(whole.shape, Extent(0));
}

struct Region {
  SmallVector<int64_t> offsets, steps;
  Shape sizes;
};

Region regionOf(Writer &writer, const Var &whole) {
  Region region;
  for (const Extent &extent : whole.shape) {
    bool all = extent.size < 2 || !writer.choose.oneIn(2);
    int64_t offset = all ? 0 : writer.choose.below(extent.size / 2 + 1);
    int64_t step = all ? 1 : writer.choose.among({1, 1, 2, 3});
    int64_t most = (extent.size - offset + step - 1) / step;
    region.offsets.push_back(offset);
    region.steps.push_back(step);
    int64_t spare = all ? 0 : writer.choose.below(most / 2 + 1);
    region.sizes.push_back(
        all ? extent
            : writer.derived(
                  extent,
                  format("(d0 - {0}) ceildiv {1} - {2}", offset, step, spare),
                  most - spare));
  }
  return region;
}

void addSlice(Writer &writer) {
  Var whole = writer.source();
  Region region = regionOf(writer, whole);
  if (canBeSliced(whole))
    writer.keep(
        writer.slice(whole, region.offsets, region.sizes, region.steps));
}

/// On buffers this writes through an alias, perhaps of what a step has read.
void addInsertion(Writer &writer) {
  Var whole = writer.buffers && !writer.values.empty()
                  ? writer.choose.among(writer.values)
                  : writer.source();
  if (!writer.buffers && writer.choose.oneIn(2))
    whole = writer.accumulator(whole.shape, whole.element, {});
  if (!canBeSliced(whole) || (writer.buffers && !whole.writable))
    return;
  Region region = regionOf(writer, whole);
  Var part = writer.operand(region.sizes, whole.element);
  if (!writer.buffers) {
    whole.name = writer.define(format(
        "tensor.insert_slice {0} into {1}[{2}] [{3}] [{4}] : {5} into {6}",
        part.name, whole.name, commas(region.offsets),
        commas(region.sizes, [](const Extent &e) { return e.spelled(); }),
        commas(region.steps), writer.type(part), writer.type(whole)));
    writer.keep(whole);
  } else if (part.base != whole.base) {
    Var target =
        writer.slice(whole, region.offsets, region.sizes, region.steps);
    if (writer.choose.oneIn(2))
      writer.structured("linalg.copy", part, target);
    else
      writer.line(format("memref.copy {0}, {1} : {2} to {3}", part.name,
                         target.name, writer.type(part), writer.type(target)));
    // The next steps read the two overlapping views.
    if (writer.choose.oneIn(2))
      writer.keep(target);
    writer.keep(whole);
    if (writer.choose.oneIn(2))
      addElementwise(writer);
  }
}

/// Reads a buffer before and after a write through another view of it.
void addOverlap(Writer &writer) {
  Var whole = writer.source();
  if (!canBeSliced(whole) || !whole.writable)
    return;
  auto combined = [&](const char *op, const Var &a, const Var &b) {
    return writer.structured(op, {a, b},
                             writer.allocate(a.shape, a.element))[0];
  };
  Var before = combined("linalg.add", whole, whole);
  Region region = regionOf(writer, whole);
  Var part = writer.slice(whole, region.offsets, region.sizes, region.steps);
  writer.structured("linalg.add",
                    {part, writer.argument(part.shape, part.element)}, part);
  writer.keep(combined("linalg.sub", before, whole));
}

/// Joins two neighbouring dimensions, or splits one.
void addReshape(Writer &writer) {
  Var source = writer.source(), result = source;
  if (source.rank() == 0 || !source.layout.empty())
    return;
  int64_t at = writer.choose.below(source.rank());
  bool joins =
      at + 1 < source.rank() && (source.rank() > 4 || !writer.choose.oneIn(2));
  if (llvm::any_of(source.shape, [](const Extent &e) { return !e.size; }))
    return;
  int64_t size = source.shape[at].size;
  if (joins) {
    Extent outer = source.shape[at], &joined = result.shape[at + 1];
    if (outer.isDynamic() || joined.isDynamic()) {
      string first = writer.index(outer), second = writer.index(joined);
      joined.name =
          writer.define(format("arith.muli {0}, {1} : index", first, second));
    }
    joined.size *= size;
    result.shape.erase(result.shape.begin() + at);
  } else {
    int64_t inner = writer.choose.between(1, 8);
    while (size % inner)
      --inner;
    result.shape[at] = inner;
    result.shape.insert(result.shape.begin() + at,
                        writer.derived(source.shape[at],
                                       format("d0 floordiv {0}", inner),
                                       size / inner));
  }
  string groups =
      commas(llvm::seq(std::min(source.rank(), result.rank())), [&](int64_t d) {
        return d == at ? format("[{0}, {1}]", d, d + 1)
                       : format("[{0}]", d + (d > at));
      });
  string sizes =
      commas(result.shape, [](const Extent &e) { return e.spelled(); });
  result.name = writer.define(format(
      "{0}.{1}_shape {2} [{3}] {4} : {5} into {6}",
      writer.buffers ? "memref" : "tensor", joins ? "collapse" : "expand",
      source.name, groups, joins ? "" : "output_shape [" + sizes + "]",
      writer.type(source), writer.type(result)));
  writer.keep(result);
}

void addConcat(Writer &writer) {
  Var first = writer.source(), result = first;
  if (first.rank() == 0)
    return;
  int64_t axis = writer.choose.below(first.rank());
  Shape shape = first.shape;
  if (shape[axis].isDynamic() || writer.choose.oneIn(2))
    shape[axis] = writer.extent(8);
  Var second = writer.operand(shape, first.element);
  int64_t added = shape[axis].size;
  result.shape[axis] =
      writer.derived(first.shape[axis], format("d0 + {0}", added),
                     first.shape[axis].size + added);
  result.name = writer.define(
      format("tensor.concat dim({0}) {1}, {2} : ({3}, {4}) -> {5}", axis,
             first.name, second.name, writer.type(first), writer.type(second),
             writer.type(result)));
  writer.keep(result);
}

/// Packs, and may work on the packed value and unpack it again.
void addPack(Writer &writer) {
  Choices &choose = writer.choose;
  Var source = writer.source();
  if (source.rank() == 0 || source.rank() > 4)
    return;
  SmallVector<int64_t> tiled = choose.permutation(source.rank()), tiles;
  tiled.truncate(std::min<int64_t>(source.rank(), choose.between(1, 2)));
  Shape outer = source.shape, shape;
  for (int64_t d : tiled) {
    int64_t tile = tiles.emplace_back(choose.among({2, 3, 4, 8, 16, 1}));
    outer[d] = writer.derived(outer[d], format("d0 ceildiv {0}", tile),
                              (outer[d].size + tile - 1) / tile);
  }
  SmallVector<int64_t> order = choose.permutation(source.rank());
  for (int64_t d : order)
    shape.push_back(outer[d]);
  shape.insert(shape.end(), tiles.begin(), tiles.end());
  string layout = format(
      "outer_dims_perm = [{0}] inner_dims_pos = [{1}] inner_tiles = [{2}]",
      commas(order), commas(tiled), commas(tiles));
  string padding = writer.constant(
      writer.number(source.element, choose.below(2)), source.element);
  Var packed = writer.allocate(shape, source.element);
  packed.name = writer.define(format(
      "linalg.pack {0} padding_value({1} : {2}) {3} into {4} : {5} -> {6}",
      source.name, padding, source.element, layout, packed.name,
      writer.type(source), writer.type(packed)));
  writer.keep(packed);
  if (!choose.oneIn(2))
    return;
  if (choose.oneIn(2))
    addElementwise(writer);
  if (writer.values.back().shape == shape)
    packed = writer.values.back();
  Var plain = writer.allocate(source.shape, packed.element);
  plain.name = writer.define(
      format("linalg.unpack {0} {1} into {2} : {3} -> {4}", packed.name, layout,
             plain.name, writer.type(packed), writer.type(plain)));
  writer.keep(plain);
}

/// Looks rows up in a table that the body captures, as an embedding does.
void addGather(Writer &writer) {
  Var table = writer.source(2);
  if (table.shape[0].isDynamic() || table.shape[0].size == 0)
    return;
  Var rows = writer.argument({writer.extent(40, true)}, "i64");
  writer.values.erase(writer.values.begin());
  Var result = writer.allocate({rows.shape[0], table.shape[1]}, table.element);
  writer.keep(writer.generic(
      rows, result,
      {affineMap(2, ArrayRef<int64_t>{0}),
       affineMap(2, ArrayRef<int64_t>{0, 1})},
      {false, false}, [&](ArrayRef<string> in) {
        string count = writer.constant(table.shape[0].spelled(), "index");
        string wide =
            writer.define(format("arith.index_cast {0} : i64 to index", in[0]));
        string row =
            writer.define(format("arith.remui {0}, {1} : index", wide, count));
        string column = writer.define("linalg.index 1 : index");
        return std::vector{writer.define(
            format("{0} {1}[{2}, {3}] : {4}",
                   writer.buffers ? "memref.load" : "tensor.extract",
                   table.name, row, column, writer.type(table)))};
      })[0]);
}

/// Reads each row at computed positions: with a repeated or reflected border,
/// or resampled by a table of 32-bit positions.
void addResampling(Writer &writer) {
  Var source = writer.source(2);
  Extent width = source.shape[1];
  if (width.size == 0 || writer.buffers)
    return;
  int64_t kind = writer.choose.below(3), border = writer.choose.between(1, 20),
          step = writer.choose.between(1, 12);
  Var result = writer.allocate(
      {source.shape[0], writer.derived(width, format("d0 + {0}", 2 * border),
                                       width.size + 2 * border)},
      source.element);
  Formula index{writer, "index"}, narrow{writer, "i32"};
  auto compute = [&](ArrayRef<string> in) {
    auto number = [&](int64_t value) { return writer.index(value); };
    string last = index.op("arith.subi", {writer.index(width), number(1)});
    string at = index.op("arith.subi", {writer.define("linalg.index 1 : index"),
                                        number(border)});
    if (kind == 1)
      at = index.op("arith.maxsi",
                    {at, index.op("arith.subi", {number(0), at})});
    if (kind == 2)
      at = index.op("arith.divsi",
                    {index.op("arith.muli", {at, number(step)}), number(8)});
    at = index.op("arith.minsi",
                  {index.op("arith.maxsi", {at, number(0)}), last});
    if (kind == 2)
      at = narrow.cast("index_cast",
                       index.cast("index_cast", at, "index", "i32"), "i32",
                       "index");
    string row = writer.define("linalg.index 0 : index");
    string read =
        writer.define(format("tensor.extract {0}[{1}, {2}] : {3}", source.name,
                             row, at, writer.type(source)));
    return std::vector{Formula{writer, source.element}.binary(read, in[0])};
  };
  writer.keep(writer.generic(writer.operand({source.shape[0]}, source.element),
                             result,
                             {affineMap(2, ArrayRef<int64_t>{0}),
                              affineMap(2, ArrayRef<int64_t>{0, 1})},
                             {false, false}, compute)[0]);
}

} // namespace

Var padded(Writer &writer, const Var &source, ArrayRef<int64_t> low,
           ArrayRef<int64_t> high) {
  Var result = source;
  for (auto [extent, before, after] : llvm::zip_equal(result.shape, low, high))
    if (int64_t added = before + after)
      extent = writer.derived(extent, format("d0 + {0}", added),
                              extent.size + added);
  string value = writer.constant(
      writer.number(source.element, writer.choose.oneIn(4)), source.element);
  string indices = commas(llvm::seq(source.rank()),
                          [](int64_t d) { return format("%i{0}: index", d); });
  result.name = writer.define(
      format("tensor.pad {0} low[{1}] high[{2}] ", source.name, commas(low),
             commas(high)) +
      "{" +
      format("\n  ^bb0({0}):\n  tensor.yield {1} : {2}\n  ", indices, value,
             source.element) +
      "}" + format(" : {0} to {1}", writer.type(source), writer.type(result)));
  return result;
}

void addStep(Writer &writer) {
  if (writer.choose.oneIn(6))
    writer.choose.among({addVectorLoop, addVectorLoop, addControl, addControl,
                         addCrossing})(writer);
  else if (!writer.choose.oneIn(writer.buffers ? 3 : 4))
    writer.choose.among({addElementwise, addElementwise, addElementwise,
                         addContraction, addContraction, addConvolution,
                         addConvolution, addReduction, addLayer,
                         addLayer})(writer);
  else if (writer.buffers)
    writer.choose.among({addSlice, addSlice, addInsertion, addInsertion,
                         addOverlap, addOverlap, addReshape,
                         addGather})(writer);
  else
    writer.choose.among({addPad, addPad, addSlice, addInsertion, addReshape,
                         addReshape, addConcat, addPack, addPack, addGather,
                         addResampling})(writer);
}

} // namespace tw::random
