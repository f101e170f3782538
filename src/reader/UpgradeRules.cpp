#include "reader/UpgradeCursor.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::upgrade {
namespace {

using llvm::formatv, llvm::join;
using Text = std::optional<std::string>;

/// The form `op(%a, %b) {attributes} : A, B` that Linalg's ops once had.
struct CallForm {
  SmallVector<StringRef> operands, types;
  Attributes attributes;

  /// With the last operand as the output.
  std::string insAndOuts() const {
    return formatv(" ins({0} : {1}) outs({2} : {3})",
                   join(ArrayRef(operands).drop_back(), ", "),
                   join(ArrayRef(types).drop_back(), ", "), operands.back(),
                   types.back());
  }
  std::string spelled(const Twine &name) const {
    return name.str() + attributes.str() + insAndOuts();
  }
  void swapFirstTwo() {
    std::swap(operands[0], operands[1]);
    std::swap(types[0], types[1]);
  }
};

std::optional<CallForm> parseCallForm(Cursor &cursor, size_t count) {
  SmallVector<StringRef> operands = cursor.peek().starts_with("%")
                                        ? cursor.items()
                                        : itemsOf(cursor.group('('));
  Attributes attributes(cursor.group('{'));
  if (operands.size() != count || !cursor.consume(":"))
    return std::nullopt;
  SmallVector<StringRef> types =
      cursor.peek() == "(" ? itemsOf(cursor.group('(')) : cursor.items();
  if (types.size() != count)
    return std::nullopt;
  return CallForm{operands, types, attributes};
}

Text fill(Statement &op) {
  std::optional<CallForm> form = parseCallForm(op.cursor, 2);
  if (!form)
    return std::nullopt;
  if (op.shapeOf(form->types[0]))
    form->swapFirstTwo();
  return form->spelled(op.name);
}

Text copy(Statement &op) {
  std::optional<CallForm> form = parseCallForm(op.cursor, 2);
  std::optional<Shape> shape = form ? op.shapeOf(form->types[0]) : std::nullopt;
  if (!shape)
    return std::nullopt;
  std::string maps[] = {form->attributes.take("inputPermutation"),
                        form->attributes.take("outputPermutation")};
  if (maps[0].empty() && maps[1].empty())
    return form->spelled(op.name);

  SmallVector<std::string> loops;
  for (size_t loop = 0; loop < shape->extents.size(); ++loop)
    loops.push_back("d" + std::to_string(loop));
  for (std::string &map : maps)
    if (map.empty())
      map = formatv("affine_map<({0}) -> ({0})>", join(loops, ", "));
  SmallVector<StringRef> iterators(loops.size(), "\"parallel\"");
  form->attributes.add("indexing_maps", "[" + maps[0] + ", " + maps[1] + "]");
  form->attributes.add("iterator_types", "[" + join(iterators, ", ") + "]");
  return form->spelled("linalg.generic") + " { " +
         formatv("^bb0({0}_in: {1}, {0}_out: {1}): linalg.yield {0}_in : {1}",
                 op.freshName, shape->element)
             .str() +
         " }";
}

Text product(Statement &op) {
  std::optional<CallForm> form = parseCallForm(op.cursor, 3);
  return form ? Text(form->spelled(op.name)) : std::nullopt;
}

/// `linalg.conv(%filter, %image, %output)`, with channels last.
Text convolution(Statement &op) {
  static const char *const names[] = {"linalg.conv_1d_nwc_wcf",
                                      "linalg.conv_2d_nhwc_hwcf",
                                      "linalg.conv_3d_ndhwc_dhwcf"};
  std::optional<CallForm> form = parseCallForm(op.cursor, 3);
  std::optional<Shape> shape = form ? op.shapeOf(form->types[0]) : std::nullopt;
  if (!shape || shape->extents.size() < 3 || shape->extents.size() > 5)
    return std::nullopt;
  // Today's convolutions do not pad, so such an op is left for the parser to
  // refuse.
  std::string padding = form->attributes.take("padding");
  if (StringRef(padding).split(':').first.find_first_of("123456789") !=
      StringRef::npos)
    return std::nullopt;
  size_t axes = shape->extents.size() - 2;
  for (StringRef name : {"strides", "dilations"})
    if (std::string list = form->attributes.take(name); !list.empty())
      form->attributes.add(name,
                           formatv("dense<{0}> : tensor<{1}xi64>", list, axes));
  form->swapFirstTwo();
  return form->spelled(names[axes - 1]);
}

Text initTensor(Statement &op) {
  SmallVector<StringRef> sizes = itemsOf(op.cursor.group('['));
  llvm::erase_if(sizes, [](StringRef size) { return !size.starts_with("%"); });
  return "tensor.empty(" + join(sizes, ", ") + ")";
}

Text transposedMatmul(Statement &op) {
  bool batched = op.name.contains("batch"), left = op.name.ends_with("_a");
  auto map = [&](StringRef results) {
    return formatv("affine_map<({0}m, n, k) -> ({0}{1})>", batched ? "b, " : "",
                   results)
        .str();
  };
  return formatv("{0} indexing_maps = [{1}, {2}, {3}]",
                 op.name.split("_transpose").first, map(left ? "k, m" : "m, k"),
                 map(left ? "k, n" : "n, k"), map("m, n"));
}

/// The one dynamic extent of a group is the source's over the static ones.
std::string expandedExtent(Statement &op, StringRef source, StringRef type,
                           size_t dimension, uint64_t divisor) {
  std::string name = formatv("{0}_{1}", op.freshName, dimension);
  op.prelude +=
      formatv("{0}_axis = arith.constant {1} : index "
              "{0}_whole = {2}.dim {3}, {0}_axis : {4} "
              "{0}_rest = arith.constant {5} : index "
              "{0} = arith.divui {0}_whole, {0}_rest : index ",
              name, dimension, op.shapeOf(type)->isTensor ? "tensor" : "memref",
              source, type, divisor);
  return name;
}

Text expandShape(Statement &op) {
  StringRef source = op.cursor.next(), groups = op.cursor.group('[');
  Cursor ahead = op.cursor;
  ahead.group('{');
  if (!ahead.consume(":"))
    return std::nullopt;
  StringRef from = ahead.item();
  std::optional<Shape> shape =
      ahead.consume("into") ? op.shapeOf(ahead.item()) : std::nullopt;
  if (!shape || !op.shapeOf(from))
    return std::nullopt;

  auto extents = llvm::to_vector_of<std::string>(shape->extents);
  MutableArrayRef<std::string> rest = extents;
  for (auto [dimension, group] : llvm::enumerate(itemsOf(groups))) {
    auto members = rest.take_front(itemsOf(group).size());
    rest = rest.drop_front(members.size());
    uint64_t divisor = 1;
    for (StringRef extent : members)
      if (uint64_t size = 0; !extent.getAsInteger(10, size))
        divisor *= size;
    if (llvm::count(members, "?") == 1)
      *llvm::find(members, "?") =
          expandedExtent(op, source, from, dimension, divisor);
  }
  return formatv("{0}.expand_shape {1} {2} output_shape [{3}]",
                 shape->isTensor ? "tensor" : "memref", source, groups,
                 join(extents, ", "));
}

/// Takes `%a, %b {attributes} : T` and gives the shape of `T`.
std::optional<Shape> operandShape(const Statement &op, Cursor &cursor) {
  cursor.items();
  while (
      llvm::is_contained({"restrict", "writable", "read_only"}, cursor.peek()))
    cursor.next();
  cursor.group('{');
  return cursor.consume(":") ? op.shapeOf(cursor.item()) : std::nullopt;
}

Text dim(Statement &op) {
  Cursor ahead = op.cursor;
  std::optional<Shape> shape = operandShape(op, ahead);
  if (!shape || (op.name == "memref.dim" && !shape->isTensor))
    return std::nullopt;
  return shape->isTensor ? "tensor.dim" : "memref.dim";
}

/// Conversions between tensors and buffers once named only the buffer's type.
Text conversion(Statement &op, bool toTensor) {
  const char *start = op.cursor.position();
  std::optional<Shape> shape = operandShape(op, op.cursor);
  if (!shape || shape->isTensor || op.cursor.peek() == "to")
    return std::nullopt;
  auto [operand, buffer] =
      StringRef(start, op.cursor.position() - start).split(':');
  shape->extents.push_back(shape->element);
  return formatv(toTensor ? "bufferization.to_tensor{0}:{1} to tensor<{2}>"
                          : "bufferization.to_buffer{0}: tensor<{2}> to{1}",
                 operand, buffer, join(shape->extents, "x"));
}

/// The position of F(m, r) in Linalg's enumeration.
std::optional<int> variantNumber(StringRef m, StringRef r) {
  return llvm::StringSwitch<std::optional<int>>(
             (Cursor(m).next() + "," + Cursor(r).next()).str())
      .Case("2,3", 0)
      .Case("4,3", 1)
      .Case("2,5", 2)
      .Default(std::nullopt);
}

Text winogradTransform(Statement &op) {
  StringRef attributes = op.cursor.group('{');
  StringRef m = op.cursor.consume("m") ? op.cursor.group('(').substr(1) : "";
  StringRef r = op.cursor.consume("r") ? op.cursor.group('(').substr(1) : "";
  if (!variantNumber(m, r))
    return std::nullopt;
  return formatv("{0} {1} fmr(F_{2}_{3})", op.name, attributes,
                 Cursor(m).next(), Cursor(r).next());
}

Text winogradScript(Statement &op) {
  StringRef target = op.cursor.next();
  Attributes attributes(op.cursor.group('{'));
  std::optional<int> variant =
      variantNumber(attributes.take("m"), attributes.take("r"));
  if (!variant || !attributes.take("fmr").empty())
    return std::nullopt;
  attributes.add("fmr", Twine(*variant) + " : i32");
  return (op.name + " " + target + attributes.str()).str();
}

Text fuseScript(Statement &op) {
  Cursor &cursor = op.cursor;
  StringRef target = cursor.next();
  std::string sizes = cursor.group('[').str(), order;
  if (cursor.consume("interchange"))
    order = cursor.group('[');
  SmallVector<StringRef> flags;
  while (cursor.peek() == "apply_cleanup" || cursor.peek() == "use_forall") {
    StringRef flag = cursor.next();
    if (cursor.consume("=") && cursor.next() == "true")
      flags.push_back(flag);
  }
  Attributes attributes(cursor.group('{'));
  if (sizes.empty()) {
    sizes = attributes.take("tile_sizes");
    order = attributes.take("tile_interchange");
  }
  if (sizes.empty())
    return std::nullopt;
  for (StringRef flag : flags)
    attributes.add(flag, "");
  return formatv("{0} {1} tile_sizes {2}{3}{4}", op.name, target, sizes,
                 order.empty() ? "" : " interchange " + order,
                 attributes.str());
}

Text tileScript(Statement &op) {
  StringRef target = op.cursor.next();
  if (op.cursor.peek() != "[")
    return std::nullopt;
  return ("transform.structured.tile_using_for " + target + " tile_sizes")
      .str();
}

} // namespace

std::optional<std::string> rewriteSyntax(Statement &statement) {
  auto toTensor = [](Statement &op) { return conversion(op, true); };
  auto toBuffer = [](Statement &op) { return conversion(op, false); };
  auto rule =
      llvm::StringSwitch<Text (*)(Statement &)>(statement.name)
          .Case("linalg.fill", fill)
          .Case("linalg.copy", copy)
          .Cases({"linalg.dot", "linalg.matvec", "linalg.matmul",
                  "linalg.batch_matmul"},
                 product)
          .Case("linalg.conv", convolution)
          .Case("linalg.init_tensor", initTensor)
          .Cases({"linalg.matmul_transpose_a", "linalg.matmul_transpose_b",
                  "linalg.batch_matmul_transpose_a",
                  "linalg.batch_matmul_transpose_b"},
                 transposedMatmul)
          .Cases({"tensor.expand_shape", "memref.expand_shape",
                  "linalg.tensor_expand_shape", "linalg.expand_shape"},
                 expandShape)
          .Cases({"dim", "memref.dim"}, dim)
          .Cases(
              {"tensor_load", "memref.tensor_load", "bufferization.to_tensor"},
              toTensor)
          .Cases({"tensor_to_memref", "memref.buffer_cast",
                  "bufferization.to_memref"},
                 toBuffer)
          .StartsWith("linalg.winograd_", winogradTransform)
          .Case("transform.structured.winograd_conv2d", winogradScript)
          .Case("transform.structured.fuse", fuseScript)
          .Cases({"transform.structured.tile",
                  "transform.structured.tile_using_for"},
                 tileScript)
          .Default(nullptr);
  return rule ? rule(statement) : std::nullopt;
}

} // namespace tw::upgrade
