// Loops over vectors, as a vectoriser or a person would write them.
#include "Formula.h"

namespace tw::random {
namespace {

using Lanes = SmallVector<int64_t>;

/// Each method makes a vector of the formula's type from another.
struct LaneOps : Formula {
  Formula shaped(Lanes other) const { return {writer, element, other}; }
  int64_t rank() const { return lanes.size(); }
  int64_t count() const { return lanes.front() * (rank() > 1 ? lanes[1] : 1); }

  string reshaped(const string &x, const Formula &from,
                  const Formula &to) const {
    return writer.define(format("vector.shape_cast {0} : {1} to {2}", x,
                                from.type(), to.type()));
  }
  string broadcast(const string &x, const Formula &from) const {
    return writer.define(
        format("vector.broadcast {0} : {1} to {2}", x, from.type(), type()));
  }
  string combiner() const {
    return isFloat() ? writer.choose.among({"add", "maximumf", "minnumf"})
                     : writer.choose.among(
                           {"add", "mul", "maxsi", "minui", "xor", "and"});
  }
  string mask() const {
    Lanes bounds;
    for (int64_t size : lanes)
      bounds.push_back(writer.choose.between(1, size));
    if (writer.choose.oneIn(2))
      return writer.define(format("vector.constant_mask [{0}] : {1}",
                                  commas(bounds), type("i1")));
    return writer.define(format(
        "vector.create_mask {0} : {1}",
        commas(bounds, [&](int64_t bound) { return writer.index(bound); }),
        type("i1")));
  }

  string arithmetic(const string &x) const { return binary(unary(x), x); }
  string masked(const string &x) const { return select(mask(), unary(x), x); }

  string shuffled(const string &x) const {
    Lanes picks;
    for (int64_t lane = 0; lane < lanes[0]; ++lane)
      picks.push_back(writer.choose.below(2 * lanes[0]));
    return writer.define(format("vector.shuffle {0}, {1} [{2}] : {3}, {3}", x,
                                unary(x), commas(picks), type()));
  }

  string transposed(const string &x) const {
    Formula turned = shaped(Lanes(llvm::reverse(lanes)));
    return reshaped(
        writer.define(format("vector.transpose {0}, [{1}] : {2} to {3}", x,
                             rank() > 1 ? "1, 0" : "0", type(), turned.type())),
        turned, *this);
  }

  string moved(const string &x) const {
    Lanes sizes, from, to, ones(rank(), 1);
    for (int64_t size : lanes) {
      sizes.push_back(writer.choose.between(1, size));
      from.push_back(writer.choose.between(0, size - sizes.back()));
      to.push_back(writer.choose.between(0, size - sizes.back()));
    }
    string part =
        writer.define("vector.extract_strided_slice " + x + " {" +
                      format("offsets = [{0}], sizes = [{1}], strides = [{2}]",
                             commas(from), commas(sizes), commas(ones)) +
                      format("} : {0} to {1}", type(), shaped(sizes).type()));
    return writer.define(
        format("vector.insert_strided_slice {0}, {1} ", part, x) + "{" +
        format("offsets = [{0}], strides = [{1}]} : {2} into {3}", commas(to),
               commas(ones), shaped(sizes).type(), type()));
  }

  string replaced(const string &x) const {
    Formula part = shaped(Lanes(llvm::drop_begin(lanes)));
    auto position = [&] {
      int64_t at = writer.choose.below(lanes[0]);
      return rank() == 1 && writer.choose.oneIn(2) ? writer.index(at)
                                                   : std::to_string(at);
    };
    string value = part.unary(
        writer.define(format("vector.extract {0}[{1}] : {2} from {3}", x,
                             position(), part.type(), type())));
    return writer.define(format("vector.insert {0}, {1}[{2}] : {3} into {4}",
                                value, x, position(), part.type(), type()));
  }

  string reduced(const string &x) const {
    bool wholly = rank() == 1 || writer.choose.oneIn(2);
    Formula total = shaped(wholly ? Lanes() : Lanes{lanes[1]});
    string kind = combiner(), start = total.number(1);
    string text =
        rank() == 1
            ? format("vector.reduction <{0}>, {1}, {2} : {3} into {4}", kind, x,
                     start, type(), element)
            : format(
                  "vector.multi_reduction <{0}>, {1}, {2} [{3}] : {4} to {5}",
                  kind, x, start, wholly ? "0, 1" : "0", type(), total.type());
    if (writer.choose.oneIn(2))
      text = "vector.mask " + mask() + " { " + text + " } : " + type("i1") +
             " -> " + total.type();
    return binary(x, broadcast(writer.define(text), total));
  }

  string scanned(const string &x) const {
    if (rank() == 1)
      return reduced(x);
    int64_t axis = writer.choose.below(2);
    Formula line = shaped({lanes[1 - axis]});
    string kind = combiner(), start = line.number(1), name = writer.fresh();
    writer.line(
        format("{0}:2 = vector.scan <{1}>, {2}, {3} ", name, kind, x, start) +
        "{" +
        format("inclusive = {0}, reduction_dim = {1}} : {2}, {3}",
               writer.choose.oneIn(2), axis, type(), line.type()));
    return name + "#0";
  }

  string multiplied(const string &x) const {
    if (rank() == 1) {
      string factor = shaped({}).number(2);
      return writer.define(
          format("vector.outerproduct {0}, {1}, {0} : {2}, {3}", x, factor,
                 type(), element));
    }
    Formula square = shaped({lanes[1], lanes[1]});
    string row = writer.define(format("vector.extract {0}[0] : {1} from {2}", x,
                                      shaped({lanes[1]}).type(), type()));
    string other = writer.define(
        format("vector.outerproduct {0}, {1} : {2}, {2}", row,
               shaped({lanes[1]}).unary(row), shaped({lanes[1]}).type()));
    Lanes order = writer.choose.oneIn(2) ? Lanes{2, 1} : Lanes{1, 2};
    return writer.define(
        "vector.contract {" +
        format(
            "indexing_maps = [{0}, {1}, {2}], iterator_types = [\"parallel\", "
            "\"parallel\", \"reduction\"]} {3}, {4}, {3} : {5}, {6} into {5}",
            affineMap(3, Lanes{0, 2}), affineMap(3, order),
            affineMap(3, Lanes{0, 1}), x, other, type(), square.type()));
  }

  string interleaved(const string &x) const {
    Lanes doubled = lanes;
    doubled.back() *= 2;
    string both = shaped(doubled).type(), name = writer.fresh();
    string woven = writer.define(format(
        "vector.interleave {0}, {1} : {2} -> {3}", x, unary(x), type(), both));
    writer.line(format("{0}:2 = vector.deinterleave {1} : {2} -> {3}", name,
                       shaped(doubled).unary(woven), both, type()));
    return binary(name + "#1", name + "#0");
  }

  string numbered(const string &x) const {
    Formula flat = shaped({count()});
    string step = writer.define("vector.step : " + flat.type("index"));
    return binary(x, reshaped(flat.fromIndex(step), flat, *this));
  }

  string bytewise(const string &x) const {
    if (isFloat())
      return op("vector.fma", {x, unary(x), x});
    Formula bytes{writer, "i8", lanes};
    bytes.lanes.back() *= std::stoi(element.substr(1)) / 8;
    const char *cast = "vector.bitcast {0} : {1} to {2}";
    string y =
        bytes.unary(writer.define(format(cast, x, type(), bytes.type())));
    return writer.define(format(cast, y, bytes.type(), type()));
  }

  string any(const string &x) const {
    auto method = writer.choose.among(
        {&LaneOps::arithmetic, &LaneOps::masked, &LaneOps::shuffled,
         &LaneOps::transposed, &LaneOps::moved, &LaneOps::replaced,
         &LaneOps::reduced, &LaneOps::scanned, &LaneOps::multiplied,
         &LaneOps::interleaved, &LaneOps::numbered, &LaneOps::bytewise});
    return (this->*method)(x);
  }
};

/// Reads and writes the tile at `position`, which may reach past the end.
class TileAccess {
public:
  TileAccess(const LaneOps &ops, const Shape &shape, ArrayRef<string> position,
             ArrayRef<int64_t> axes)
      : ops(ops), writer(ops.writer), at(llvm::join(position, ", ")),
        map(affineMap(shape.size(), axes)),
        isRow(axes.size() == 1 && axes[0] + 1 == int64_t(shape.size())) {
    // A mask's dimensions are in the source's order.
    Formula sorted{writer, "i1"};
    std::vector<string> left;
    for (auto [d, extent] : llvm::enumerate(shape))
      if (const int64_t *axis = llvm::find(axes, d); axis != axes.end()) {
        sorted.lanes.push_back(ops.lanes[axis - axes.begin()]);
        left.push_back(writer.define(format(
            "arith.subi {0}, {1} : index", writer.index(extent), position[d])));
      }
    maskType = sorted.type();
    mask = sorted.op("vector.create_mask", left);
  }

  string read(const Var &from) const {
    if (!isPlain(from) || writer.choose.oneIn(2))
      return writer.define(transfer(
          format("read {0}[{1}], {2}", from.name, at, ops.shaped({}).number(1)),
          writer.type(from) + ", " + ops.type(), ops.type()));
    string otherwise = ops.number(1);
    if (writer.choose.oneIn(2))
      return writer.define(format(
          "vector.gather {0}[{1}] [{2}], {3}, {4} : {5}, {6}, {7}, {8} into "
          "{8}",
          from.name, at, writer.define("vector.step : " + ops.type("index")),
          mask, otherwise, writer.type(from), ops.type("index"), maskType,
          ops.type()));
    return writer.define(
        format("vector.{0} {1}[{2}], {3}, {4} : {5}, {6}, {7} into {7}",
               writer.choose.among({"maskedload", "expandload"}), from.name, at,
               mask, otherwise, writer.type(from), maskType, ops.type()));
  }

  /// Gives the new tensor, on tensors.
  string write(const string &value, const Var &to) const {
    string text =
        isPlain(to) && writer.choose.oneIn(2)
            ? format("vector.{0} {1}[{2}], {3}, {4} : {5}, {6}, {7}",
                     writer.choose.among({"maskedstore", "compressstore"}),
                     to.name, at, mask, value, writer.type(to), maskType,
                     ops.type())
            : transfer(format("write {0}, {1}[{2}]", value, to.name, at),
                       ops.type() + ", " + writer.type(to),
                       writer.buffers ? "" : writer.type(to));
    if (!writer.buffers)
      return writer.define(text);
    writer.line(text);
    return to.name;
  }

private:
  bool isPlain(const Var &value) const {
    return isRow && writer.buffers && value.layout.empty();
  }

  /// The tile's end is guarded by the op itself, by its mask or by a mask
  /// around it.
  string transfer(const string &head, const string &types,
                  const string &result) const {
    int64_t guard = writer.choose.below(3);
    string text =
        "vector.transfer_" + head + (guard == 1 ? ", " + mask : "") + " {" +
        format("permutation_map = {0}, in_bounds = [{1}]} : {2}", map,
               commas(ops.lanes,
                      [&](int64_t) { return guard ? "true" : "false"; }),
               types);
    if (guard < 2)
      return text;
    return "vector.mask " + mask + " { " + text + " } : " + maskType +
           (result.empty() ? "" : " -> " + result);
  }

  const LaneOps &ops;
  Writer &writer;
  string at, map, mask, maskType;
  bool isRow;
};

} // namespace

void addVectorLoop(Writer &writer) {
  Choices &choose = writer.choose;
  Var source = writer.source();
  if (source.rank() == 0 || countOf(source.shape) > 20000)
    return;
  // Without the loops only the first tile is written.
  bool isLoop = !choose.oneIn(4) ||
                llvm::is_contained(source.shape, Extent(0)) ||
                !isStatic(source.shape);
  Var result = isLoop
                   ? writer.destination(source.shape, source.element, source)
                   : writer.accumulator(source.shape, source.element, source);
  Lanes axes = choose.permutation(source.rank());
  if (!choose.oneIn(3))
    axes = llvm::to_vector(llvm::seq(source.rank()));
  axes = Lanes(ArrayRef(axes).take_back(choose.between(1, 2)));
  LaneOps ops{{writer, source.element}};
  Lanes steps(source.rank(), 1);
  for (int64_t axis : axes)
    ops.lanes.push_back(steps[axis] = choose.among({2, 1, 3, 4, 8}));

  std::vector<string> position, loops;
  Var inner = result;
  for (auto [extent, step] : llvm::zip_equal(source.shape, steps)) {
    if (!isLoop) {
      position.push_back(writer.index(0));
      continue;
    }
    string head = format("scf.for {0} = {1} to {2} step {3} ",
                         position.emplace_back(writer.fresh()), writer.index(0),
                         writer.index(extent), writer.index(step));
    if (writer.buffers) {
      writer.line(head + "{");
      continue;
    }
    string start = std::exchange(inner.name, writer.fresh());
    loops.push_back(
        writer.define(head +
                      format("iter_args({0} = {1}) -> {2} ", inner.name, start,
                             writer.type(inner)) +
                      "{"));
  }
  TileAccess tile(ops, source.shape, position, axes);
  string value = tile.read(source);
  for (int64_t count = choose.below(4); count > 0; --count)
    value = ops.any(value);
  result.name = tile.write(value, inner);
  for (int64_t depth = isLoop ? source.rank() : 0; depth-- > 0;
       writer.line("}"))
    if (!writer.buffers)
      writer.line(format("scf.yield {0} : {1}",
                         std::exchange(result.name, loops[depth]),
                         writer.type(result)));
  writer.keep(result);
}

} // namespace tw::random
