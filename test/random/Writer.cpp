#include "Writer.h"
#include "support/Array.h"

namespace tw::random {

bool isStatic(const Shape &shape) {
  return llvm::none_of(shape, [](const Extent &e) { return e.isDynamic(); });
}

int64_t countOf(const Shape &shape) {
  int64_t count = 1;
  for (const Extent &extent : shape)
    count *= std::max<int64_t>(extent.size, 1);
  return count;
}

string affineMap(int64_t loops, ArrayRef<string> results) {
  return format(
      "affine_map<({0}) -> ({1})>",
      commas(llvm::seq(loops), [](int64_t d) { return format("d{0}", d); }),
      llvm::join(results, ", "));
}

string affineMap(int64_t loops, ArrayRef<int64_t> dimensions) {
  std::vector<string> results;
  for (int64_t d : dimensions)
    results.push_back(format("d{0}", d));
  return affineMap(loops, results);
}

Writer::Writer(Choices &choose)
    : choose(choose), buffers(choose.oneIn(4)), dynamic(choose.oneIn(5)),
      large(choose.oneIn(16)), specials(choose.oneIn(10)),
      element(choose.among({"f32", "f32", "f32", "f32", "f32", "f32", "f32",
                            "f32", "f64", "f64", "i32", "i32", "i8", "i16",
                            "i64", "f16", "bf16"})),
      mostElements(large ? 200000 : 6000),
      mostIterations(large ? 12000000 : 150000) {}

Extent Writer::extent(int64_t most, bool mayBeDynamic) {
  int64_t size = choose.among(
      {2, 1, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16, 17, 24, 31, 32, 33, 48, 64, 67});
  if (large && !choose.oneIn(3))
    size = choose.among({37, 64, 96, 100, 128, 131, 256, 257, 389, 512, 1031});
  if (size > most)
    size = 1 + size % std::max<int64_t>(most, 1);
  if (choose.oneIn(150))
    size = 0;
  return {size, mayBeDynamic && dynamic && choose.oneIn(2) ? "?" : ""};
}

Extent Writer::derived(const Extent &from, const string &expression,
                       int64_t size) {
  if (!from.isDynamic())
    return size;
  if (expression == "d0")
    return from;
  return {size, define(format("affine.apply affine_map<(d0) -> ({0})>({1})",
                              expression, from.name))};
}

std::optional<Var> Writer::recent(function_ref<bool(const Var &)> test) {
  std::vector<Var> found;
  llvm::copy_if(llvm::reverse(values), std::back_inserter(found), test);
  if (found.empty())
    return std::nullopt;
  return choose.oneIn(4) ? choose.among(found) : found.front();
}

Var Writer::source(int64_t rank) {
  if (auto old = recent([&](const Var &value) {
        return (rank < 0 || value.rank() == rank) &&
               countOf(value.shape) <= 2 * mostElements;
      }))
    return *old;
  if (rank < 0)
    rank = choose.among({2, 1, 2, 2, 3, 3, 4, 4, 5, 0});
  Shape shape(rank);
  for (int64_t d : choose.permutation(rank))
    shape[d] = extent(mostElements / countOf(shape), /*mayBeDynamic=*/true);
  return argument(shape, element);
}

Var Writer::argument(Shape shape, const string &element) {
  string name = format("%arg{0}", arguments.size());
  Var value{name, element, shape, "", name};
  for (auto [d, extent] : llvm::enumerate(value.shape))
    if (extent.name == "?")
      extent.name = define(
          format("{0}.dim {1}, {2} : {3}", buffers ? "memref" : "tensor", name,
                 constant(std::to_string(d), "index"), type(value)));
  arguments.push_back(value);
  // An argument is offered last, so that steps build on each other.
  values.insert(values.begin(), value);
  return value;
}

Var Writer::constantArray(const Shape &shape, const string &element) {
  Array array =
      cantFail(Array::allocate(Element::named(element), {countOf(shape)}));
  fillRandomly(array, 1000, names);
  bool empty = llvm::is_contained(shape, Extent(0));
  string data = choose.oneIn(5) || empty
                    ? number(element, choose.between(0, 2))
                    : "\"0x" + llvm::toHex(array.bytes()) + "\"";
  Var value{"", element, shape, "", "constant", /*writable=*/false};
  if (!buffers) {
    value.name = constant("dense<" + data + ">", type(value));
    return value;
  }
  string symbol = declare("memref.global \"private\" constant",
                          format(" : {0} = dense<{1}>", type(value), data));
  value.name =
      define(format("memref.get_global {0} : {1}", symbol, type(value)));
  return value;
}

Var Writer::operand(const Shape &shape, const string &element) {
  int64_t kind = choose.below(4);
  if (kind >= 2)
    if (auto old = recent([&](const Var &value) {
          return value.shape == shape && value.element == element;
        }))
      return *old;
  if (kind % 2 && isStatic(shape))
    return constantArray(shape, element);
  return argument(shape, element);
}

Var Writer::allocate(const Shape &shape, const string &element) {
  Var value{"", element, shape};
  string sizes =
      commas(llvm::make_filter_range(
                 shape, [](const Extent &e) { return e.isDynamic(); }),
             [](const Extent &e) { return e.name; });
  if (buffers && choose.oneIn(20)) {
    int64_t each = Element::named(element).bytes, skipped = choose.below(3);
    Var bytes{"", "i8", {each * (countOf(shape) + skipped)}};
    bytes.name = define("memref.alloc() : " + type(bytes));
    value.base = value.name =
        define(format("memref.view {0}[{1}][{2}] : {3} to {4}", bytes.name,
                      index(each * skipped), sizes, type(bytes), type(value)));
    return value;
  }
  value.base = value.name =
      define(format("{0}({1}) : {2}", buffers ? "memref.alloc" : "tensor.empty",
                    sizes, type(value)));
  return value;
}

Var Writer::slice(const Var &whole, ArrayRef<int64_t> offsets,
                  const Shape &sizes, ArrayRef<int64_t> steps) {
  Var part = whole;
  part.shape = sizes;
  string where =
      format("{0}[{1}] [{2}] [{3}]", whole.name, commas(offsets),
             commas(sizes, [](const Extent &e) { return e.spelled(); }),
             commas(steps));
  if (!buffers) {
    part.name = define(format("tensor.extract_slice {0} : {1} to {2}", where,
                              type(whole), type(part)));
    return part;
  }
  // With an unknown layout before and after, no strides need working out.
  Var opaque = whole;
  opaque.layout = part.layout =
      format(", strided<[{0}], offset: ?>",
             commas(sizes, [](const Extent &) { return "?"; }));
  opaque.name = define(format("memref.cast {0} : {1} to {2}", whole.name,
                              type(whole), type(opaque)));
  part.name =
      define(format("memref.subview {0}{1} : {2} to {3}", opaque.name,
                    where.substr(whole.name.size()), type(opaque), type(part)));
  return part;
}

Var Writer::destination(const Shape &shape, const string &element,
                        ArrayRef<Var> inputs) {
  if (!choose.oneIn(buffers ? 2 : 6))
    return allocate(shape, element);
  auto apart = [&](const Var &value) {
    return !buffers ||
           (value.writable && llvm::none_of(inputs, [&](const Var &in) {
              return in.base == value.base;
            }));
  };
  if (auto old = recent([&](const Var &value) {
        return value.shape == shape && value.element == element && apart(value);
      }))
    return *old;
  if (!buffers || shape.empty() || !isStatic(shape) || !choose.oneIn(2))
    return argument(shape, element);

  Shape bigger = shape;
  SmallVector<int64_t> offsets, steps(shape.size(), 1);
  for (Extent &extent : bigger) {
    offsets.push_back(choose.below(2));
    extent.size += offsets.back() + !extent.size;
  }
  Var whole = argument(bigger, element);
  keep(whole);
  return slice(whole, offsets, shape, steps);
}

Var Writer::accumulator(const Shape &shape, const string &element,
                        ArrayRef<Var> inputs, const string &identity) {
  int64_t kind = choose.below(6);
  if (kind == 5 && !buffers)
    return operand(shape, element);
  if (kind == 5)
    return argument(shape, element);
  Var result = destination(shape, element, inputs);
  if (kind == 4 && !shape.empty()) {
    SmallVector<int64_t> others =
        llvm::to_vector(llvm::seq<int64_t>(shape.size()));
    int64_t kept = others.size() - 1 - choose.below(others.size());
    others.erase(others.begin() + kept);
    Var bias = operand({shape[kept]}, element);
    if (!buffers || bias.base != result.base)
      return structured("linalg.broadcast", bias, result,
                        format("dimensions = [{0}]", commas(others)), false)[0];
  }
  string value = constant(kind == 3           ? number(element, 2)
                          : !identity.empty() ? identity
                                              : number(element, 0),
                          element);
  string fill = format("linalg.fill ins({0} : {1}) outs({2} : {3})", value,
                       element, result.name, type(result));
  if (buffers)
    line(fill);
  else
    result.name = define(fill + " -> " + type(result));
  return result;
}

string Writer::define(const string &text) {
  string name = fresh();
  line(name + " = " + text);
  return name;
}

string Writer::constant(const string &value, const string &type) {
  return define(format("arith.constant {0} : {1}", value, type));
}

string Writer::index(const Extent &extent) {
  return extent.isDynamic() ? extent.name : constant(extent.spelled(), "index");
}

string Writer::declare(const string &head, const string &tail) {
  string symbol = format("@s{0}", names++);
  globals += head + " " + symbol + tail + "\n";
  return symbol;
}

string Writer::number(const string &element, int value) {
  return std::to_string(value) + (element[0] == 'i' ? "" : ".0");
}

std::vector<Var> Writer::structured(const string &head, ArrayRef<Var> inputs,
                                    ArrayRef<Var> outputs, const string &tail,
                                    bool arrow) {
  auto names = [](const Var &value) { return value.name; };
  auto types = [&](const Var &value) { return type(value); };
  string text = format("{0} ins({1} : {2}) outs({3} : {4}) {5}", head,
                       commas(inputs, names), commas(inputs, types),
                       commas(outputs, names), commas(outputs, types), tail);
  std::vector<Var> results = outputs;
  if (!buffers) {
    for (Var &result : results)
      result.name = fresh();
    text = commas(results, names) + " = " + text;
    if (arrow)
      text += format(outputs.size() > 1 ? " -> ({0})" : " -> {0}",
                     commas(outputs, types));
  }
  line(text);
  return results;
}

std::vector<Var>
Writer::generic(ArrayRef<Var> inputs, ArrayRef<Var> outputs,
                ArrayRef<string> maps, const std::vector<bool> &reduces,
                function_ref<std::vector<string>(ArrayRef<string>)> compute) {
  std::vector<string> parameters;
  string signature =
      commas(llvm::concat<const Var>(inputs, outputs), [&](const Var &value) {
        return parameters.emplace_back(fresh()) + ": " + value.element;
      });
  string outer = std::exchange(body, "");
  std::vector<string> yielded = compute(parameters);
  line(format("linalg.yield {0} : {1}", llvm::join(yielded, ", "),
              commas(outputs, [](const Var &value) { return value.element; })));
  string region =
      "{\n  ^bb0(" + signature + "):\n" + std::exchange(body, outer) + "  }";
  string iterators = commas(reduces, [](bool reduced) {
    return reduced ? "\"reduction\"" : "\"parallel\"";
  });
  return structured(
      "linalg.generic {" +
          format("indexing_maps = [{0}], iterator_types = [{1}], {2}",
                 llvm::join(maps, ", "), iterators,
                 tag("generic", reduces.size(), outputs[0].element)) +
          "}",
      inputs, outputs, region);
}

string Writer::tag(const string &op, int64_t loops, const string &element) {
  targets.push_back({format("op{0}", targets.size()), op, element, loops});
  return targets.back().tag;
}

string Writer::type(const Var &value) const {
  string text = buffers ? "memref<" : "tensor<";
  for (const Extent &extent : value.shape)
    text += (extent.isDynamic() ? "?" : std::to_string(extent.size)) + "x";
  return text + value.element + value.layout + ">";
}

Var Writer::keep(Var value) {
  values.push_back(value);
  return value;
}

string Writer::finish() {
  std::vector<Var> results = {values.back()};
  while (results.size() < 4 && choose.oneIn(3))
    results.push_back(choose.among(values));
  if (buffers)
    llvm::erase_if(results, [&](const Var &result) {
      if (StringRef(result.base).starts_with("%arg"))
        return true;
      if (result.layout.empty() && result.writable && choose.oneIn(3))
        return false;
      Var out = argument(result.shape, result.element);
      line(format("memref.copy {0}, {1} : {2} to {3}", result.name, out.name,
                  type(result), type(out)));
      return true;
    });
  string types = commas(results, [&](const Var &value) { return type(value); });
  line(
      results.empty()
          ? "return"
          : format("return {0} : {1}",
                   commas(results, [](const Var &value) { return value.name; }),
                   types));
  string parameters = commas(arguments, [&](const Var &value) {
    return value.name + ": " + type(value);
  });
  return globals + format("func.func @main({0}) -> ({1}) ", parameters, types) +
         "{\n" + body + "}\n";
}

} // namespace tw::random
