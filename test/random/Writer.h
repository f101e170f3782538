/// Writes a random program's text, on tensors or on buffers alike.
#pragma once

#include "Choices.h"
#include "support/Signature.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::random {

using std::string;

struct Extent {
  Extent(int64_t size = 1, string name = "") : size(size), name(name) {}
  bool isDynamic() const { return !name.empty(); }
  string spelled() const { return isDynamic() ? name : std::to_string(size); }
  bool operator==(const Extent &) const = default;

  int64_t size;
  /// The SSA value that holds a dynamic extent.
  string name;
};
using Shape = std::vector<Extent>;

/// A tensor or a buffer that is fully initialised.
struct Var {
  int64_t rank() const { return shape.size(); }
  bool isFloat() const { return element[0] != 'i'; }

  string name, element;
  Shape shape;
  /// For a buffer: its layout if that is not dense, and the allocation it is
  /// in.
  string layout, base;
  bool writable = true;
};

/// An op that a schedule can name by its attribute.
struct Target {
  string tag, op, element;
  int64_t loops;
};

template <typename... Values>
string format(const char *pattern, const Values &...values) {
  return llvm::formatv(false, pattern, values...).str();
}

template <typename Range, typename Spell>
string commas(const Range &range, Spell spell) {
  std::vector<string> parts;
  for (const auto &each : range)
    parts.push_back(spell(each));
  return llvm::join(parts, ", ");
}
inline string commas(ArrayRef<int64_t> numbers) {
  return commas(numbers, [](int64_t each) { return std::to_string(each); });
}

int64_t countOf(const Shape &shape);
bool isStatic(const Shape &shape);
/// `(d0, ...) -> (results)`.
string affineMap(int64_t loops, ArrayRef<string> results);
string affineMap(int64_t loops, ArrayRef<int64_t> dimensions);

class Writer {
public:
  explicit Writer(Choices &choose);

  /// An extent of at most `most`, now and then 0, or dynamic where allowed.
  Extent extent(int64_t most, bool mayBeDynamic = false);
  /// The extent that `expression` of `d0` gives for `from`; its value is
  /// `size`.
  Extent derived(const Extent &from, const string &expression, int64_t size);

  /// A recent value that passes `test`, if there is one.
  std::optional<Var> recent(function_ref<bool(const Var &)> test);
  /// A recent value of `rank`, or of any for -1; else a new argument.
  Var source(int64_t rank = -1);
  /// A value of this type: an old one, a constant or an argument.
  Var operand(const Shape &shape, const string &element);
  Var argument(Shape shape, const string &element);
  Var constantArray(const Shape &shape, const string &element);
  /// Where an op writes. An old buffer never overlaps `inputs`.
  Var destination(const Shape &shape, const string &element,
                  ArrayRef<Var> inputs);
  /// A destination that holds `identity`, or other values to accumulate into.
  Var accumulator(const Shape &shape, const string &element,
                  ArrayRef<Var> inputs, const string &identity = "");
  /// Not initialised.
  Var allocate(const Shape &shape, const string &element);
  Var slice(const Var &whole, ArrayRef<int64_t> offsets, const Shape &sizes,
            ArrayRef<int64_t> steps);

  /// Writes `%new = text` and gives the name.
  string define(const string &text);
  void line(const string &text) { body += "  " + text + "\n"; }
  string constant(const string &value, const string &type);
  string index(const Extent &extent);
  /// Adds `@new` outside the function, between `head` and `tail`. Gives the
  /// name.
  string declare(const string &head, const string &tail);
  string fresh() { return "%" + std::to_string(names++); }
  /// A small number as a literal of `element`.
  string number(const string &element, int value);

  /// Writes `head ins(...) outs(...) tail`, and gives the values written.
  std::vector<Var> structured(const string &head, ArrayRef<Var> inputs,
                              ArrayRef<Var> outputs, const string &tail = "",
                              bool arrow = true);
  /// `compute` writes the body from its arguments, and gives what it yields.
  std::vector<Var>
  generic(ArrayRef<Var> inputs, ArrayRef<Var> outputs, ArrayRef<string> maps,
          const std::vector<bool> &reduces,
          function_ref<std::vector<string>(ArrayRef<string>)> compute);
  /// An attribute that makes an op a schedule's target.
  string tag(const string &op, int64_t loops, const string &element);

  string type(const Var &value) const;
  /// Offers `value` to later steps.
  Var keep(Var value);
  /// The function, which returns the last value and a few others.
  string finish();

  Choices &choose;
  bool buffers, dynamic, large;
  /// Whether NaN and infinities are put in.
  bool specials;
  string element;
  /// The most elements in a value, and iterations in an op.
  int64_t mostElements, mostIterations;
  std::vector<Var> values, arguments;
  std::vector<Target> targets;

private:
  string body, globals;
  int names = 0;
};

/// Adds one random op, or a few that belong together.
void addStep(Writer &writer);
void addElementwise(Writer &writer);
void addContraction(Writer &writer);
void addConvolution(Writer &writer);
void addReduction(Writer &writer);
void addLayer(Writer &writer);
void addVectorLoop(Writer &writer);
void addControl(Writer &writer);
void addCrossing(Writer &writer);
Var padded(Writer &writer, const Var &source, ArrayRef<int64_t> low,
           ArrayRef<int64_t> high);

} // namespace tw::random
