// Steps inside loops, branches and calls, and crossings between tensors and
// buffers.
#include "Formula.h"

namespace tw::random {
namespace {

/// Adds steps whose values are forgotten afterwards. On tensors, gives one of
/// them that has the type of `start`. On buffers, copies it to `start`.
Var addInnerSteps(Writer &writer, const Var &start) {
  std::vector<Var> outer = writer.values;
  writer.keep(start);
  writer.choose.among({addElementwise, addElementwise, addStep})(writer);
  Var result = *writer.recent([&](const Var &value) {
    return value.shape == start.shape && value.element == start.element;
  });
  if (writer.buffers && result.base != start.base && start.writable)
    writer.structured("linalg.copy", result, start);
  writer.values = outer;
  return result;
}

/// A small number that only the running program knows.
string unknownBelow(Writer &writer, int64_t count) {
  Var number = writer.argument({}, "i64");
  writer.values.erase(writer.values.begin());
  string value = writer.define(format(
      "{0} {1}[] : {2}", writer.buffers ? "memref.load" : "tensor.extract",
      number.name, writer.type(number)));
  return Formula{writer, "index"}.op(
      "arith.remui", {Formula{writer}.cast("index_cast", value, "i64", "index"),
                      writer.index(count)});
}

/// A buffer that a region gives must not be one that the steps know.
Var detached(Writer &writer, const Var &value) {
  if (!writer.buffers)
    return value;
  return writer.structured("linalg.copy", value,
                           writer.allocate(value.shape, value.element))[0];
}

void yield(Writer &writer, const Var &value, const string &more = "") {
  writer.line(format("scf.yield {0}{1} : {2}{3}", value.name,
                     more.empty() ? "" : ", " + more, writer.type(value),
                     more.empty() ? "" : ", index"));
}

Var named(Var value, const string &name) {
  value.base = value.name = name;
  return value;
}

void addBranch(Writer &writer) {
  Var start = writer.source(), result{"", start.element, start.shape};
  string test = Formula{writer, "index"}.op(
      "arith.cmpi eq,",
      {unknownBelow(writer, 2), writer.index(writer.choose.below(2))});
  string name = writer.define(
      format("scf.if {0} -> {1}", test, writer.type(result)) + " {");
  yield(writer, detached(writer, addInnerSteps(writer, start)));
  writer.line("} else {");
  yield(writer,
        detached(writer, writer.choose.oneIn(2) ? addInnerSteps(writer, start)
                                                : start));
  writer.line("}");
  writer.keep(named(result, name));
}

string tripCount(Writer &writer) {
  return writer.choose.oneIn(2) ? unknownBelow(writer, 4)
                                : writer.index(writer.choose.below(4));
}

void addFor(Writer &writer) {
  Var start = writer.source();
  string head = format("scf.for {0} = {1} to {2} step {3} ", writer.fresh(),
                       writer.index(0), tripCount(writer), writer.index(1));
  if (writer.buffers && !writer.choose.oneIn(3)) {
    writer.line(head + "{");
    addInnerSteps(writer, start);
    writer.line("}");
    writer.keep(start);
    return;
  }
  start = detached(writer, start);
  Var carried = named(start, writer.fresh());
  string name =
      writer.define(head +
                    format("iter_args({0} = {1}) -> {2} ", carried.name,
                           start.name, writer.type(start)) +
                    "{");
  yield(writer, detached(writer, addInnerSteps(writer, carried)));
  writer.line("}");
  writer.keep(named(start, name));
}

void addWhile(Writer &writer) {
  Var start = detached(writer, writer.source());
  Formula index{writer, "index"};
  string types = writer.type(start) + ", index", name = writer.fresh(),
         value = writer.fresh(), trip = writer.fresh(), end = tripCount(writer);
  writer.line(
      format("{0}:2 = scf.while ({1} = {2}, {3} = {4}) : ({5}) -> ({5}) ", name,
             value, start.name, trip, writer.index(0), types) +
      "{");
  writer.line(format("scf.condition({0}) {1}, {2} : {3}",
                     index.op("arith.cmpi slt,", {trip, end}), value, trip,
                     types));
  writer.line("} do {");
  writer.line(
      format("^bb0({0}: {1}, {2}: index):", value, writer.type(start), trip));
  Var next = detached(writer, addInnerSteps(writer, named(start, value)));
  yield(writer, next, index.op("arith.addi", {trip, writer.index(1)}));
  writer.line("}");
  writer.keep(named(start, name + "#0"));
}

/// The callee adds in place, and may be one that cannot be inlined.
void addCall(Writer &writer) {
  Var sum = writer.source(), other = writer.operand(sum.shape, sum.element);
  if (writer.buffers && (!sum.writable || sum.base == other.base))
    return;
  string a = writer.type(sum), b = writer.type(other);
  string add = format("linalg.add ins(%a, %b : {0}, {1}) outs(%a : {0})", a, b);
  string result = writer.buffers ? "()" : a;
  string callee = writer.declare(
      "func.func private",
      format("(%a: {0}, %b: {1}) -> {2}", a, b, result) +
          (writer.choose.oneIn(2) ? " attributes {no_inline}" : "") + " {\n  " +
          (writer.buffers
               ? add + "\n  return"
               : format("%r = {0} -> {1}\n  return %r : {1}", add, a)) +
          "\n}");
  string call = format("func.call {0}({1}, {2}) : ({3}, {4}) -> {5}", callee,
                       sum.name, other.name, a, b, result);
  if (writer.buffers)
    writer.line(call);
  else
    sum.name = writer.define(call);
  writer.keep(sum);
}

/// Scalar loads and stores, where each trip may read what the last one wrote.
void addRecurrence(Writer &writer) {
  Var start = writer.source();
  if (start.rank() == 0 ||
      llvm::any_of(start.shape, [](const Extent &e) { return e.size == 0; }) ||
      (writer.buffers && !start.writable))
    return;
  int64_t axis = writer.choose.below(start.rank());
  std::vector<string> here(start.rank(), writer.index(0)), before = here;
  Var carried = start;
  string head =
      format("scf.for {0} = {1} to {2} step {1} ", here[axis] = writer.fresh(),
             writer.index(1), writer.index(start.shape[axis]));
  if (writer.buffers)
    writer.line(head + "{");
  else
    start.name = writer.define(head +
                               format("iter_args({0} = {1}) -> {2} ",
                                      carried.name = writer.fresh(), start.name,
                                      writer.type(start)) +
                               "{");
  before[axis] =
      Formula{writer, "index"}.op("arith.subi", {here[axis], writer.index(1)});
  auto place = [&](ArrayRef<string> at) {
    return format("{0}[{1}] : {2}", carried.name, llvm::join(at, ", "),
                  writer.type(carried));
  };
  string load = writer.buffers ? "memref.load " : "tensor.extract ";
  string value = Formula{writer, start.element}.op(
      start.isFloat() ? "arith.maximumf" : "arith.addi",
      {writer.define(load + place(here)), writer.define(load + place(before))});
  if (writer.buffers)
    writer.line("memref.store " + value + ", " + place(here));
  else
    yield(writer, named(carried, writer.define("tensor.insert " + value +
                                               " into " + place(here))));
  writer.line("}");
  writer.keep(start);
}

/// A global or a new buffer, with any contents.
Var addBuffer(Writer &writer, const Shape &shape, const string &element) {
  if (!isStatic(shape) || writer.choose.oneIn(2))
    return writer.allocate(shape, element);
  Var value{"", element, shape};
  string symbol =
      writer.declare("memref.global \"private\"",
                     format(" : {0} = dense<{1}>", writer.type(value),
                            writer.number(element, 1)));
  return named(value, writer.define(format("memref.get_global {0} : {1}",
                                           symbol, writer.type(value))));
}

} // namespace

void addControl(Writer &writer) {
  writer.choose.among(
      {addFor, addFor, addBranch, addWhile, addCall, addRecurrence})(writer);
}

/// A tensor made from a buffer keeps its value when the buffer changes.
void addCrossing(Writer &writer) {
  Var start = writer.source(), buffer = start,
      tensor{"", start.element, start.shape};
  bool wereBuffers = std::exchange(writer.buffers, false);
  string tensorType = writer.type(tensor);
  writer.buffers = true;
  auto store = [&](const string &value) {
    writer.line(format("bufferization.materialize_in_destination {0} in "
                       "writable {1} : ({2}, {3}) -> ()",
                       value, buffer.name, tensorType, writer.type(buffer)));
  };
  auto load = [&] {
    return writer.define(format("bufferization.to_tensor {0} : {1} to {2}",
                                buffer.name, writer.type(buffer), tensorType));
  };
  if (!wereBuffers) {
    buffer = addBuffer(writer, start.shape, start.element);
    store(start.name);
  }
  Var before = named(tensor, load());
  if (buffer.writable)
    writer.structured("linalg.add", {buffer, buffer}, buffer);
  Var after = named(tensor, load());
  writer.buffers = false;
  Var result =
      writer.structured(writer.choose.among({"linalg.add", "linalg.max"}),
                        {before, after}, before)[0];
  writer.buffers = wereBuffers;
  if (wereBuffers) {
    buffer = addBuffer(writer, start.shape, start.element);
    store(result.name);
  }
  writer.keep(wereBuffers ? buffer : result);
}

} // namespace tw::random
