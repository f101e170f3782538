// Operators that rearrange elements, or tell a tensor's shape.
#include "operators/Movement.h"
#include "onnx/rules/Rules.h"
#include "operators/Elementwise.h"
#include "operators/Reductions.h"

namespace tw::onnx {
namespace {

using namespace ops;

Shape asIndices(const Integers &values) {
  return {values.begin(), values.end()};
}

/// As `Node::list`, for numbers that need not be constants.
Shape indexList(const Node &n, StringRef name, size_t input) {
  return n.has(name) ? asIndices(n.integers(name)) : n.indices(input);
}

/// The axes that `count` numbers are for, each made non-negative.
Integers axesFor(const Tensor &x, std::optional<Integers> given, size_t count) {
  Integers axes;
  for (size_t i = 0; i < (given ? given->size() : count); ++i) {
    int64_t axis = x.axis(given ? (*given)[i] : i);
    refuseUnless(!llvm::is_contained(axes, axis), "it names an axis twice");
    axes.push_back(axis);
  }
  refuseUnless(axes.size() == count, "its lists differ in length");
  return axes;
}

Tensor shapeOf(Node &n) {
  Tensor x = n[0];
  auto bound = [&](StringRef name, int64_t usual) {
    int64_t value = n.integer(name, usual);
    return std::clamp<int64_t>(value < 0 ? value + x.rank() : value, 0,
                               x.rank());
  };
  Point extents;
  for (int64_t axis = bound("start", 0); axis < bound("end", x.rank());
       ++axis) {
    n.b.extents.assumeAtMost(0, x.shape[axis]);
    extents.push_back(n.b.integer(x.shape[axis]));
  }
  return n.b.fromScalars(n.b.i64, Index(extents.size()), extents);
}

Tensor reshapeTo(Node &n) {
  Builder &b = n.b;
  Tensor x = n[0];
  Shape shape = n.indices(1);
  bool copiesZeros = !n.flag("allowzero");
  // Whether an entry that comes from data is 0 or -1 shows only at run time.
  SmallVector<size_t> open;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (extent == 0 && copiesZeros)
      extent = x.extent(axis);
    else if (extent.bounds().low == -Bounds::infinity &&
             !b.extents.provesAtMost(0, extent))
      open.push_back(axis);
    else if (extent != -1)
      b.requireAtMost(0, extent, "an extent is negative");
  }
  refuseUnless(llvm::count(shape, Index(-1)) <= 1, "two extents are -1");
  auto missing = llvm::find(shape, Index(-1));
  if (!open.empty()) {
    Point entries;
    Scalar others = b.integer(1);
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      Scalar entry = b.integer(extent);
      if (llvm::is_contained(open, axis) && copiesZeros &&
          axis < x.shape.size())
        entry = select(equal(entry, 0), x.shape[axis], entry);
      entries.push_back(entry);
      others = others * select(equal(entry, -1), 1, entry);
    }
    for (size_t axis : open) {
      if (missing == shape.end())
        entries[axis] = select(equal(entries[axis], -1),
                               x.size() / max(others, 1), entries[axis]);
      shape[axis] = b.indexOf(entries[axis]);
      b.requireAtMost(0, shape[axis], "an extent is negative");
    }
    // Wrapping around must not pass for a match.
    Scalar count = b.number(b.f64, 1);
    for (size_t axis : open)
      count = count * b.wrap(b.f64, b.valueOf(b.whole(b.f64, shape[axis])));
    b.check(count < 0x1p48, "its extents are too large");
  }
  if (missing != shape.end())
    *missing = missingExtent(b, x, without(shape, missing - shape.begin()));
  return reshape(b, x, shape);
}

Tensor squeeze(Node &n) {
  Tensor x = n[0];
  Integers axes = n.list("axes", 1).value_or(Integers());
  if (axes.empty())
    for (auto [axis, extent] : llvm::enumerate(x.shape)) {
      if (extent == 1)
        axes.push_back(axis);
      else
        n.b.check(
            !equal(n.b.integer(extent), 1),
            "a dynamic extent is 1, which would change the rank; name the "
            "axes to remove");
    }
  return dropAxes(n.b, x, axes);
}

Tensor addAxes(Node &n) {
  Integers axes = n.has("axes") ? n.integers("axes") : n.constants(1);
  Shape shape = n[0].shape;
  for (int64_t &axis : axes)
    axis = axisAmong(axis, shape.size() + axes.size());
  llvm::sort(axes);
  refuseUnless(std::ranges::adjacent_find(axes) == axes.end(),
               "it names an axis twice");
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return reshape(n.b, n[0], shape);
}

Tensor flattenToMatrix(Node &n) {
  Tensor x = n[0];
  int64_t axis = n.integer("axis", 1);
  axis = axis == x.rank() ? axis : x.axis(axis);
  return reshape(
      n.b, x,
      {product(x.shape.take_front(axis)), product(x.shape.drop_front(axis))});
}

Tensor sliceAxes(Node &n) {
  Tensor x = n[0];
  Shape starts = indexList(n, "starts", 1), ends = indexList(n, "ends", 2),
        steps = n.optional(4) ? n.indices(4) : Shape(starts.size(), 1);
  refuseUnless(ends.size() == starts.size() && steps.size() == starts.size(),
               "its lists differ in length");
  Box box(x);
  for (auto [i, axis] :
       llvm::enumerate(axesFor(x, n.list("axes", 3), starts.size())))
    narrowLikePython(n.b, box, axis, starts[i], ends[i], steps[i]);
  return slice(n.b, x, box);
}

Tensor split(Node &n) {
  Builder &b = n.b;
  Tensor x = n[0];
  int64_t axis = x.axis(n.integer("axis", 0)), parts = n.message.outputs.size();
  refuseUnless(parts > 0 && n.integer("num_outputs", parts) == parts,
               "its number of outputs is wrong");
  Shape sizes;
  if (n.has("split") || n.optional(1))
    sizes = indexList(n, "split", 1);
  if (sizes.empty() && !n.has("num_outputs"))
    return n.giveAll(splitEvenly(b, x, axis, parts));
  if (sizes.empty()) {
    sizes.assign(parts - 1, ceilDiv(x.shape[axis], parts));
    sizes.push_back(x.shape[axis] -
                    ceilDiv(x.shape[axis], parts) * (parts - 1));
  }
  return n.giveAll(splitInto(b, x, axis, sizes));
}

Tensor padAxes(Node &n) {
  Tensor x = n[0];
  Shape amounts = indexList(n, "pads", 1), low(x.rank(), 0), high = low;
  size_t count = n.optional(3) ? n.constants(3).size() : x.rank();
  refuseUnless(amounts.size() == 2 * count,
               "it needs two amounts for each axis");
  for (auto [i, axis] : llvm::enumerate(axesFor(x, n.list("axes", 3), count))) {
    low[axis] = amounts[i];
    high[axis] = amounts[count + i];
  }
  Scalar value = n.optional(2) && n[2].size() != 0
                     ? n.scalar(2)
                     : n.b.number(x.element, n.real("value", 0));
  return pad(n.b, x, low, high, value,
             Border(n.choice("mode", {"constant", "edge", "reflect", "wrap"})));
}

Tensor cropOrPadCentre(Node &n) {
  Tensor x = n[0];
  Shape sizes = n.indices(1), low(x.rank(), 0), high = low;
  for (auto [axis, size] :
       llvm::zip_equal(axesFor(x, n.list("axes", 2), sizes.size()), sizes)) {
    Index growth = size - x.shape[axis];
    low[axis] = floorDiv(max(growth, 0), 2) - floorDiv(max(-growth, 0), 2);
    high[axis] = growth - low[axis];
  }
  return pad(n.b, x, low, high, n.b.number(x.element, 0));
}

Tensor expand(Node &n) {
  Shape shape = n.indices(1);
  for (const Index &extent : shape)
    n.b.requireAtMost(0, extent, "an extent is negative");
  return broadcastTo(n.b, n[0], broadcastShapes(n.b, n[0].shape, shape));
}

Tensor permute(Node &n) {
  Integers order = n.integers("perm");
  if (order.empty())
    llvm::append_range(order, llvm::reverse(llvm::seq(n[0].rank())));
  return transpose(n.b, n[0], order);
}

int64_t blockSize(const Node &n) {
  int64_t block = n.integer("blocksize");
  refuseUnless(n[0].rank() == 4 && block >= 1 && block <= INT32_MAX,
               "it needs an image of rank 4, and a positive block size");
  return block;
}

Tensor depthToSpace(Node &n) {
  int64_t block = blockSize(n);
  ArrayRef<Index> s = n[0].shape;
  Index depth = floorDiv(s[1], block * block);
  Tensor blocks =
      n.choice("mode", {"DCR", "CRD"})
          ? transpose(
                n.b,
                reshape(n.b, n[0], {s[0], depth, block, block, s[2], s[3]}),
                {0, 1, 4, 2, 5, 3})
          : transpose(
                n.b,
                reshape(n.b, n[0], {s[0], block, block, depth, s[2], s[3]}),
                {0, 3, 4, 1, 5, 2});
  return reshape(n.b, blocks, {s[0], depth, s[2] * block, s[3] * block});
}

Tensor spaceToDepth(Node &n) {
  int64_t block = blockSize(n);
  ArrayRef<Index> s = n[0].shape;
  Index rows = floorDiv(s[2], block), columns = floorDiv(s[3], block);
  Tensor blocks = reshape(n.b, n[0], {s[0], s[1], rows, block, columns, block});
  blocks =
      transpose(n.b, blocks,
                n.choice("mode", {"DCR", "CRD"}) ? Integers{0, 1, 3, 5, 2, 4}
                                                 : Integers{0, 3, 5, 1, 2, 4});
  return reshape(n.b, blocks, {s[0], s[1] * (block * block), rows, columns});
}

Tensor triangle(Node &n) {
  Tensor x = n[0];
  refuseUnless(x.rank() >= 2, "its input is not a matrix");
  Scalar diagonal = n.optional(1) ? n.scalar(1) : n.b.integer(0);
  return n.b.compute(x.shape, [&](At at) {
    Scalar offset = at.back() - at[at.size() - 2];
    return select(n.flag("upper", true) ? offset >= diagonal
                                        : offset <= diagonal,
                  n.b.read(x, at), 0);
  });
}

Tensor reverseSequences(Node &n) {
  Builder &b = n.b;
  Tensor x = n[0], lengths = n[1];
  int64_t batch = x.axis(n.integer("batch_axis", 1)),
          time = x.axis(n.integer("time_axis", 0));
  b.requireShape(lengths, x.shape[batch], "its lengths");
  return b.compute(x.shape, [&](At at) {
    Scalar length = b.read(lengths, at[batch]).to(b.i64);
    b.check((length >= 0) & (length <= x.shape[time]),
            "a length is out of range");
    return b.read(x, replaced(at, time,
                              select(at[time] < length, length - 1 - at[time],
                                     at[time])));
  });
}

const Rule movementTable[] = {
    {"CenterCropPad", 2, "axes", cropOrPadCentre},
    {"Concat", anyNumber, "axis",
     [](Node &n) { return concat(n.b, n.from(0), n.integer("axis")); }},
    {"DepthToSpace", 1, "blocksize mode", depthToSpace},
    {"Expand", 2, "", expand},
    {"Flatten", 1, "axis", flattenToMatrix},
    {"Pad", 4, "mode pads value", padAxes},
    {"Reshape", 2, "allowzero", reshapeTo},
    {"ReverseSequence", 2, "batch_axis time_axis", reverseSequences},
    {"Shape", 1, "start end", shapeOf},
    {"Size", 1, "",
     [](Node &n) { return n.b.fromScalar(n.b.integer(n[0].size())); }},
    {"Slice", 5, "starts ends axes", sliceAxes},
    {"SpaceToDepth", 1, "blocksize mode", spaceToDepth},
    {"Split", 2, "axis split num_outputs", split},
    {"Squeeze", 2, "axes", squeeze},
    {"Tile", 2, "", [](Node &n) { return tile(n.b, n[0], n.indices(1)); }},
    {"Transpose", 1, "perm", permute},
    {"Trilu", 2, "upper", triangle},
    {"Unsqueeze", 2, "axes", addAxes},
    {"com.microsoft::Trilu", 2, "upper", triangle},
};

} // namespace

ArrayRef<Rule> movementRules() { return movementTable; }

} // namespace tw::onnx
