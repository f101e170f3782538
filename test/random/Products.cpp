// Contractions, convolutions and pooling.
#include "Writer.h"
#include <map>

namespace tw::random {
namespace {

/// An op, and a letter for each dimension of its operands. In a convolution a
/// capital is a spatial dimension and its small letter the window's.
struct Form {
  const char *op;
  string left, right, result;
  const char *attributes = "";
};

const Form contractions[] = {
    {"matmul", "mk", "kn", "mn"},
    {"matmul", "mk", "kn", "mn"},
    {"matmul", "mk", "nk", "mn",
     "indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) "
     "-> (n, k)>, affine_map<(m, n, k) -> (m, n)>]"},
    {"batch_matmul", "bmk", "bkn", "bmn"},
    {"matvec", "mk", "k", "m"},
    {"vecmat", "k", "kn", "n"},
    {"batch_matvec", "bmk", "bk", "bm"},
    {"batch_reduce_matmul", "bmk", "bkn", "mn"},
    {"mmt4d", "mkij", "nklj", "mnil"},
    {"dot", "k", "k", ""},
};

const Form convolutions[] = {
    {"conv_2d_nhwc_hwcf", "nHWc", "hwcf", "nHWf"},
    {"conv_2d_nchw_fchw", "ncHW", "fchw", "nfHW"},
    {"conv_2d_nhwc_fhwc", "nHWc", "fhwc", "nHWf"},
    {"conv_2d_nhwc_hwcf", "nHWc", "hwcf", "nHWf"},
    {"conv_2d_nchw_fchw", "ncHW", "fchw", "nfHW"},
    {"conv_2d_nhwc_fhwc", "nHWc", "fhwc", "nHWf"},
    {"depthwise_conv_2d_nhwc_hwc", "nHWc", "hwc", "nHWc"},
    {"depthwise_conv_2d_nchw_chw", "ncHW", "chw", "ncHW"},
    {"depthwise_conv_2d_nhwc_hwcm", "nHWc", "hwcf", "nHWcf"},
    {"conv_2d_ngchw_gfchw", "ngcHW", "gfchw", "ngfHW"},
    {"conv_2d_nhwgc_gfhwc", "nHWgc", "gfhwc", "nHWgf"},
    {"conv_1d_nwc_wcf", "nWc", "wcf", "nWf"},
    {"conv_1d_ncw_fcw", "ncW", "fcw", "nfW"},
    {"conv_3d_ndhwc_dhwcf", "nDHWc", "dhwcf", "nDHWf"},
    {"pooling_nchw_max", "ncHW", "hw", "ncHW"},
    {"pooling_nchw_sum", "ncHW", "hw", "ncHW"},
    {"pooling_nhwc_max", "nHWc", "hw", "nHWc"},
    {"pooling_nhwc_min", "nHWc", "hw", "nHWc"},
};

using Letters = std::map<char, Extent>;

Shape shapeOf(const string &letters, Letters &extents) {
  Shape shape;
  for (char letter : letters)
    shape.push_back(extents.at(letter));
  return shape;
}

/// Sizes the letters of `form` that the left operand does not have.
void sizeTheRest(Writer &writer, const Form &form, Letters &extents) {
  auto product = [&](const string &letters) {
    int64_t count = 1;
    for (auto &[letter, extent] : extents)
      if (letters.find(letter) != string::npos)
        count *= std::max<int64_t>(extent.size, 1);
    return count;
  };
  for (char letter : form.right)
    if (!extents.count(letter))
      extents[letter] = writer.extent(
          std::min(writer.mostIterations / product(form.left + form.right),
                   2 * writer.mostElements /
                       std::max(product(form.right), product(form.result))));
}

string accumulatedIn(Writer &writer, const string &element) {
  bool narrow = element != "f32" && element != "f64" && element != "i32" &&
                element != "i64";
  // Sums in 16-bit floats depend too much on their order to be compared.
  if (narrow && element[0] != 'i')
    return "f32";
  return narrow && !writer.choose.oneIn(3) ? "i32" : element;
}

/// Any of `left`'s dimensions may be batched, kept or reduced, in any order.
void addGenericContraction(Writer &writer) {
  Choices &choose = writer.choose;
  Var left = writer.source();
  Form form{"generic"};
  Letters extents;
  for (auto [d, extent] : llvm::enumerate(left.shape)) {
    char letter = char('a' + d);
    extents[letter] = extent;
    form.left += letter;
    int64_t role = choose.below(5);
    if (role < 2 || role == 4)
      form.right += letter;
    if (role >= 2)
      form.result += letter;
  }
  for (char letter : string("xy", choose.among({1, 1, 1, 2, 0}))) {
    form.right += letter;
    form.result += letter;
  }
  auto shuffled = [&](const string &letters) {
    string result;
    for (int64_t at : choose.permutation(letters.size()))
      result += letters[at];
    return result;
  };
  form.right = shuffled(form.right);
  form.result = shuffled(form.result);
  sizeTheRest(writer, form, extents);

  string loops;
  for (auto &entry : extents)
    loops += entry.first;
  loops = shuffled(loops);
  std::vector<bool> reduces;
  for (char letter : loops)
    reduces.push_back(form.result.find(letter) == string::npos);
  std::vector<string> maps;
  for (const string &letters : {form.left, form.right, form.result}) {
    SmallVector<int64_t> dimensions;
    for (char letter : letters)
      dimensions.push_back(loops.find(letter));
    maps.push_back(affineMap(loops.size(), dimensions));
  }

  Var right = writer.operand(shapeOf(form.right, extents), left.element);
  string element = accumulatedIn(writer, left.element);
  Var init =
      writer.accumulator(shapeOf(form.result, extents), element, {left, right});
  bool swapped = choose.oneIn(2), real = left.isFloat();
  const char *widen = real ? "extf" : choose.among({"extsi", "extui"});
  writer.keep(writer.generic(
      {left, right}, init, maps, reduces, [&](ArrayRef<string> in) {
        auto widened = [&](const string &value) {
          return element == left.element
                     ? value
                     : writer.define(format("arith.{0} {1} : {2} to {3}", widen,
                                            value, left.element, element));
        };
        auto binary = [&](const char *op, const string &a, const string &b) {
          return writer.define(format("arith.{0}{1} {2}, {3} : {4}", op,
                                      real ? "f" : "i", swapped ? b : a,
                                      swapped ? a : b, element));
        };
        string a = widened(in[0]), b = widened(in[1]);
        return std::vector{binary("add", in[2], binary("mul", a, b))};
      })[0]);
}

/// A recent value that will do as an image for `form`, or a new one.
Var image(Writer &writer, const Form &form) {
  int64_t rank = form.left.size();
  if (auto old = writer.recent([&](const Var &value) {
        return value.rank() == rank &&
               countOf(value.shape) <= writer.mostElements;
      }))
    return *old;
  Shape shape(rank);
  for (char letter : string("cWHDgn"))
    if (size_t d = form.left.find(letter); d != string::npos) {
      int64_t most = letter == 'n' || letter == 'g' ? 3
                     : letter == 'c'                ? (writer.large ? 140 : 40)
                                                    : (writer.large ? 60 : 17);
      shape[d] =
          writer.extent(std::min(most, writer.mostElements / countOf(shape)),
                        letter == 'n' || writer.choose.oneIn(4));
    }
  return writer.argument(shape, writer.element);
}

/// Puts zeros between and around an image's elements, as for a transposed
/// convolution.
Var spreadOut(Writer &writer, const Var &input, const string &letters) {
  if (!isStatic(input.shape) || llvm::is_contained(input.shape, Extent(0)) ||
      countOf(input.shape) > writer.mostElements / 2)
    return input;
  Shape shape = input.shape;
  SmallVector<int64_t> offsets(shape.size(), 0), strides(shape.size(), 1);
  for (auto [letter, extent, offset, stride] :
       llvm::zip_equal(letters, shape, offsets, strides))
    if (llvm::isUpper(letter)) {
      offset = writer.choose.below(4);
      stride = writer.choose.among({2, 2, 2, 1, 3});
      extent = offset + (extent.size - 1) * stride + 1 + writer.choose.below(4);
    }
  Var whole = writer.accumulator(shape, input.element, input);
  whole.name = writer.define(
      format("tensor.insert_slice {0} into {1}[{2}] [{3}] [{4}] : {5} into {6}",
             input.name, whole.name, commas(offsets),
             commas(input.shape, [](const Extent &e) { return e.spelled(); }),
             commas(strides), writer.type(input), writer.type(whole)));
  return whole;
}

} // namespace

void addContraction(Writer &writer) {
  if (writer.choose.oneIn(3))
    return addGenericContraction(writer);
  Form form = writer.choose.among(contractions);
  Var left = writer.source(form.left.size());
  Letters extents;
  for (auto [letter, extent] : llvm::zip_equal(form.left, left.shape))
    extents[letter] = extent;
  sizeTheRest(writer, form, extents);
  Var right = writer.operand(shapeOf(form.right, extents), left.element);
  Var init =
      writer.accumulator(shapeOf(form.result, extents),
                         accumulatedIn(writer, left.element), {left, right});
  string tag = writer.tag(form.op, extents.size(), left.element);
  writer.keep(writer.structured(
      format("linalg.{0} {1} ", form.op, form.attributes) + "{" + tag + "}",
      {left, right}, init)[0]);
}

void addConvolution(Writer &writer) {
  Choices &choose = writer.choose;
  Form form = choose.among(convolutions);
  Var input = image(writer, form);
  // Most windows are square with unit steps, as Winograd's algorithm needs.
  bool plain = !choose.oneIn(3);
  int64_t side = choose.among({3, 3, 3, 3, 1, 5});
  if (!writer.buffers && !writer.specials && choose.oneIn(8)) {
    input = spreadOut(writer, input, form.left);
  } else if (!writer.buffers && choose.oneIn(2)) {
    SmallVector<int64_t> margins;
    for (char letter : form.left)
      margins.push_back(llvm::isUpper(letter) ? side / 2 : 0);
    input = padded(writer, input, margins, margins);
  }

  Letters extents;
  SmallVector<int64_t> strides, dilations;
  for (auto [letter, extent] : llvm::zip_equal(form.left, input.shape)) {
    extents[letter] = extent;
    if (!llvm::isUpper(letter))
      continue;
    if (extent.size == 0)
      return (void)writer.keep(input);
    int64_t stride = plain ? 1 : choose.between(1, 3);
    int64_t dilation = plain ? 1 : choose.between(1, 2);
    int64_t window = std::min(plain ? side : choose.among({3, 1, 2, 4, 7}),
                              (extent.size - 1) / dilation + 1);
    int64_t reach = (window - 1) * dilation + 1;
    extents[llvm::toLower(letter)] = window;
    extents[letter] = writer.derived(
        extent, format("(d0 - {0}) floordiv {1} + 1", reach, stride),
        (extent.size - reach) / stride + 1);
    strides.push_back(stride);
    dilations.push_back(dilation);
  }
  writer.mostIterations *= 4;
  sizeTheRest(writer, form, extents);
  writer.mostIterations /= 4;

  bool pooling = StringRef(form.op).starts_with("pooling");
  Shape window = shapeOf(form.right, extents);
  Var filter = pooling ? writer.allocate(window, input.element)
                       : writer.operand(window, input.element);
  Var init =
      writer.accumulator(shapeOf(form.result, extents),
                         accumulatedIn(writer, input.element), {input, filter});
  string attributes = format(
      "strides = dense<[{0}]> : tensor<{2}xi64>, dilations = dense<[{1}]> : "
      "tensor<{2}xi64>, {3}",
      commas(strides), commas(dilations), strides.size(),
      writer.tag(form.op, extents.size(), input.element));
  writer.keep(
      writer.structured(format("linalg.{0} ", form.op) + "{" + attributes + "}",
                        {input, filter}, init)[0]);
}

} // namespace tw::random
