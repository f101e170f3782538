// Sequences of tensors.
#include "onnx/rules/Rules.h"
#include "operators/Indexing.h"
#include "operators/Movement.h"

namespace tw::onnx {
namespace {

using namespace ops;

const Sequence &sequenceOf(const Node &n, size_t input = 0) {
  refuseUnless(input < n.inputs.size() && n.inputs[input].sequence,
               "its input " + Twine(input) + " is not a sequence");
  refuseUnless(!n.inputs[input].sequence->hasUnknownStart,
               "a loop may only append to a sequence that it carries");
  return *n.inputs[input].sequence;
}

Tensors itemsOf(const Node &n, size_t input = 0) {
  refuseUnless(
      !sequenceOf(n, input).rest,
      "the length of its sequence must be known before the program runs");
  return sequenceOf(n, input).items;
}

/// All items, along a new first axis.
Tensor stacked(Builder &b, const Sequence &sequence) {
  if (sequence.items.empty() && sequence.rest)
    return sequence.rest;
  Tensor first = stack(b, sequence.items, 0);
  return sequence.rest ? concat(b, {first, sequence.rest}, 0) : first;
}

/// The input `input`, as a place among `size` items, or else `usual`.
int64_t placeOf(const Node &n, size_t input, int64_t size, int64_t usual) {
  int64_t place = n.optional(input) ? n.constant(input) : usual;
  place += place < 0 ? size : 0;
  n.b.check(n.b.truth(place >= 0 && place <= usual),
            "its position is out of range");
  return place;
}

Tensor itemAt(Node &n) {
  const Sequence &sequence = sequenceOf(n);
  if (sequence.rest || !n.scalar(1).asInteger())
    return gather(n.b, stacked(n.b, sequence), n.b.fromScalar(n.scalar(1)), 0);
  int64_t size = sequence.items.size();
  return sequence.items[placeOf(n, 1, size, size - 1)];
}

Tensor insertItem(Node &n) {
  if (!n.inputs.empty() && n.inputs[0].sequence && !n.optional(2)) {
    Sequence longer = *n.inputs[0].sequence;
    if (longer.rest)
      longer.rest = concat(n.b, {longer.rest, unsqueeze(n.b, n[1], 0)}, 0);
    else
      longer.items.push_back(n[1]);
    return n.giveSequence(longer);
  }
  Tensors items = itemsOf(n);
  return n.giveSequence(
      {inserted(items, placeOf(n, 2, items.size(), items.size()), n[1])});
}

Tensor eraseItem(Node &n) {
  Tensors items = itemsOf(n);
  int64_t size = items.size();
  return n.giveSequence({without(items, placeOf(n, 1, size, size - 1))});
}

Tensor countItems(Node &n) {
  const Sequence &sequence = sequenceOf(n);
  Index rest = sequence.rest ? sequence.rest.shape[0] : 0;
  return n.b.fromScalar(n.b.integer(rest + int64_t(sequence.items.size())));
}

Tensor joinItems(Node &n) {
  Builder &b = n.b;
  const Sequence &sequence = sequenceOf(n);
  int64_t axis = n.integer("axis");
  if (n.flag("new_axis"))
    return moveAxis(b, stacked(b, sequence), 0, axis);
  Tensors parts = sequence.items;
  if (Tensor rest = sequence.rest) {
    axis = axisAmong(axis, rest.rank() - 1);
    Shape shape = rest.shape.drop_front();
    shape[axis] = shape[axis] * rest.shape[0];
    parts.push_back(reshape(b, moveAxis(b, rest, 0, axis), shape));
  }
  return concat(b, parts, axis);
}

Tensor splitIntoItems(Node &n) {
  Builder &b = n.b;
  Tensor x = n[0];
  int64_t axis = x.axis(n.integer("axis", 0));
  if (n.optional(1) && n[1].rank() > 0)
    return n.giveSequence({splitInto(b, x, axis, n.indices(1))});
  int64_t each = n.optional(1) ? n.constant(1) : 1;
  refuseUnless(each >= 1, "the size of a part must be positive");
  bool keepsAxis = n.optional(1) || n.flag("keepdims", true);
  constexpr int64_t mostItems = 1024;
  int64_t extent = x.shape[axis].constant().value_or(INT64_MAX);
  if (extent / each > mostItems) {
    Index count = floorDiv(x.shape[axis], each);
    if (keepsAxis)
      x = reshape(b, x, inserted(replaced(x.shape, axis, each), axis, count));
    return n.giveSequence({{}, moveAxis(b, x, axis, 0)});
  }
  Tensors items;
  for (int64_t first = 0; first < extent; first += each)
    items.push_back(
        keepsAxis ? slice(b, x, axis, first, std::min(each, extent - first))
                  : pick(b, x, axis, first));
  return n.giveSequence({items});
}

Tensor mapItems(Node &n) {
  n.outputs.assign(n.graph("body").outputs.size(), {{}, Sequence()});
  size_t count = itemsOf(n).size();
  for (size_t item = 0; item < count; ++item) {
    Data arguments = n.inputs;
    for (auto [input, argument] : llvm::enumerate(arguments))
      if (argument.sequence) {
        refuseUnless(itemsOf(n, input).size() == count,
                     "its sequences differ in length");
        argument = {itemsOf(n, input)[item]};
      }
    for (auto [output, result] : llvm::zip_equal(
             n.outputs, n.surroundings.run(n.graph("body"), arguments))) {
      refuseUnless(bool(result.tensor), "its body must return tensors");
      output.sequence->items.push_back(result.tensor);
    }
  }
  return {};
}

const Rule sequenceTable[] = {
    {"ConcatFromSequence", 1, "axis new_axis", joinItems},
    {"SequenceAt", 2, "", itemAt},
    {"SequenceConstruct", anyNumber, "",
     [](Node &n) { return n.giveSequence({n.from(0)}); }},
    {"SequenceEmpty", 0, "dtype", [](Node &n) { return n.giveSequence({}); }},
    {"SequenceErase", 2, "", eraseItem},
    {"SequenceInsert", 3, "", insertItem},
    {"SequenceLength", 1, "", countItems},
    {"SequenceMap", anyNumber, "body", mapItems},
    {"SplitToSequence", 2, "axis keepdims", splitIntoItems},
};

} // namespace

ArrayRef<Rule> sequenceRules() { return sequenceTable; }

} // namespace tw::onnx
