#include "Scripts.h"

namespace tw::random {
namespace {

class Scheduler {
public:
  Scheduler(Writer &writer, bool withStockTransforms)
      : choose(writer.choose), targets(writer.targets), buffers(writer.buffers),
        allowWinograd(!writer.specials), withStock(withStockTransforms) {}

  string write() {
    for (int steps = 1 + choose.oneIn(4); steps > 0 && !targets.empty();
         --steps) {
      Target root = take();
      if (allowWinograd && root.op == "conv_2d_nhwc_fhwc" &&
          (root.element == "f32" || root.element == "f64") && !choose.oneIn(3))
        winograd(root);
      else if (withStock)
        rewrite(root);
      else if (root.loops > 0 && choose.oneIn(3))
        split(root);
      else
        tile(root);
    }
    for (int steps = withStock ? choose.below(3) : 0; steps > 0; --steps)
      rewriteFunction();
    return "module attributes {transform.with_named_sequence} {\n"
           "  transform.named_sequence @__transform_main(%module: "
           "!transform.any_op) {\n" +
           body + "    transform.yield\n  }\n}\n";
  }

private:
  /// Mostly the last op, whose producers are the others.
  Target take() {
    auto at = targets.end() - 1 -
              (choose.oneIn(3) ? choose.below(targets.size()) : 0);
    Target target = *at;
    targets.erase(at);
    return target;
  }

  /// Writes one op, all of whose operands and results are handles. Some ops
  /// spell one type for all their results.
  string op(const string &text, int operands, int64_t results,
            bool isFunctional = true, int64_t resultTypes = -1) {
    resultTypes = resultTypes < 0 ? results : resultTypes;
    auto handles = [](int64_t count) {
      return commas(llvm::seq(count),
                    [](int64_t) { return "!transform.any_op"; });
    };
    string name = format("%h{0}", names++);
    body +=
        format("    {0}transform.structured.{1} : {2}\n",
               results ? format("{0}:{1} = ", name, results) : "", text,
               isFunctional ? format(resultTypes == 1 ? "({0}) -> {1}"
                                                      : "({0}) -> ({1})",
                                     handles(operands), handles(resultTypes))
                            : handles(operands));
    return name;
  }

  string match(const Target &target) {
    return op("match attributes {" + target.tag + "} in %module", 1, 1);
  }

  void winograd(const Target &root) {
    string handle = match(root);
    op(format("winograd_conv2d {0} ", handle) + "{" +
           format("fmr = {0} : i32", choose.among({0, 1, 1, 2})) + "}",
       1, 1);
    if (choose.oneIn(2))
      for (const char *kind : {"filter", "input", "output"})
        op("decompose_winograd_op " +
               op("match ops{[\"linalg.winograd_" + string(kind) +
                      "_transform\"]} in %module",
                  1, 1),
           1, 1);
  }

  void tile(const Target &root) {
    SmallVector<int64_t> sizes;
    int64_t count = std::max<int64_t>(root.loops, 1);
    count = choose.oneIn(20)  ? count + 1
            : choose.oneIn(3) ? choose.between(1, count)
                              : count;
    for (int64_t d = 0; d < count; ++d)
      sizes.push_back(
          choose.oneIn(100) ? -2 : choose.among({2, 0, 0, 1, 3, 4, 5, 8, 32}));
    int64_t loops = count - llvm::count(sizes, 0);
    string head = format(" {0} tile_sizes [{1}]", match(root), commas(sizes));

    switch (choose.below(6)) {
    case 0:
    case 1:
      op("fuse" + head + (choose.oneIn(3) ? " {apply_cleanup}" : ""), 1,
         1 + loops);
      return;
    case 2:
      op("fuse" + head +
             format(" interchange [{0}]", commas(choose.permutation(count))),
         1, 1 + loops);
      return;
    case 3:
      op("fuse" + head + " {use_forall}", 1, 2);
      return;
    case 4:
      if (string tiled = op("tile_using_for" + head, 1, 1 + loops);
          loops > 0 && choose.oneIn(2))
        fuseInto(tiled + "#1");
      return;
    default:
      if (choose.oneIn(3))
        head.replace(head.find("tile_sizes"), 10, "num_threads");
      fuseInto(op("tile_using_forall" + head, 1, 2) + "#1");
    }
  }

  /// Ops that come after the loop are fused as consumers.
  void fuseInto(string loop) {
    while (!targets.empty() && choose.oneIn(2))
      loop = op(format("fuse_into_containing_op {0} into {1}", match(take()),
                       loop),
                2, 2) +
             "#1";
  }

  /// The ops that split a loop or a reduction. Reductions mostly come last.
  void split(const Target &root) {
    string handle = match(root);
    string dimension = format("dimension = {0}", choose.below(root.loops));
    SmallVector<int64_t> sizes(root.loops);
    sizes.back() = choose.among({2, 1, 3, 4, 8});
    if (choose.oneIn(3))
      sizes[choose.below(root.loops)] = choose.among({2, 3, 5});
    auto flag = [&](const char *name) {
      return choose.oneIn(2) ? string(", ") + name : "";
    };
    auto splitAt = [&](const string &points, const string &flags) {
      return op("split " + handle + " after " + points + " {" + dimension +
                    flags + "}",
                points[0] == '%' ? 2 : 1, 1, /*isFunctional=*/false);
    };
    switch (choose.below(7)) {
    case 0:
      op("tile_reduction_using_for " + handle + list("by tile_sizes =", sizes),
         1, 4);
      return;
    case 1:
      op("tile_reduction_using_forall " + handle +
             list(choose.among({"by num_threads =", "by tile_sizes ="}), sizes),
         1, 4);
      return;
    case 2: {
      string options = format("split_factor = {0}", choose.among({2, 3, 1, 4}));
      options += format(", insert_split_dimension = {0}", choose.below(3));
      for (const char *name :
           {"inner_parallel", "use_scaling_algorithm", "use_alloc"})
        options += flag(name);
      op("split_reduction " + handle + " {" + options + "}", 1, 4);
      return;
    }
    case 3:
      splitAt(op("continuous_tile_sizes " + handle + " {" + dimension +
                     format(", target_size = {0}", choose.between(1, 6)) + "}",
                 1, 2, /*isFunctional=*/true, /*resultTypes=*/1) +
                  "#1",
              ", multiway");
      return;
    case 4:
      splitAt(op("multitile_sizes " + handle + " {" + dimension +
                     format(", target_size = {0}", choose.between(1, 6)) + "}",
                 1, 3, /*isFunctional=*/true, /*resultTypes=*/1) +
                  "#2",
              "");
      return;
    default:
      splitAt(std::to_string(choose.among({3, 1, 2, 4, 5, 0})), "");
    }
  }

  static string list(const char *name, ArrayRef<int64_t> numbers) {
    return format(" {0} [{1}]", name, commas(numbers));
  }

  /// Mostly tiles first, as real scripts do, and then works on the tile.
  void rewrite(const Target &root) {
    string handle = match(root), loop;
    SmallVector<int64_t> sizes, last(root.loops);
    for (int64_t volume = 1; int64_t(sizes.size()) < root.loops;
         volume *= sizes.back())
      sizes.push_back(volume > 32 ? 1 : choose.among({2, 1, 3, 4, 8}));
    if (sizes.empty())
      return;
    last.back() = sizes.back();
    int64_t kind = choose.below(12);
    if (kind < 3 || choose.oneIn(2)) {
      handle = op((choose.oneIn(2) ? "fuse " : "tile_using_for ") + handle +
                      list("tile_sizes", sizes),
                  1, 1 + root.loops);
      loop = format("{0}#{1}", handle, root.loops);
      handle += "#0";
    }
    if (kind == 0 || kind == 1)
      op("vectorize " + handle + list("vector_sizes", sizes) +
             " {vectorize_nd_extract}",
         1, 0, /*isFunctional=*/false);
    else if (kind == 2)
      body += "    transform.loop.unroll " + loop +
              " {factor = 2} : !transform.any_op\n";
    else if (kind == 3 && buffers)
      op("promote " + handle, 1, 1);
    else if (kind == 3)
      op("pack " + handle + list("packed_sizes =", sizes), 1, 1);
    else if (kind == 4)
      op("interchange " + op("generalize " + handle, 1, 1) +
             list("iterator_interchange =", choose.permutation(root.loops)),
         1, 1);
    else if (kind == 5)
      op("tile_reduction_using_for " + handle + list("by tile_sizes =", last),
         1, 4);
    else if (kind == 6)
      op("tile_reduction_using_forall " + handle +
             list("by num_threads =", last),
         1, 4);
    else if (kind == 7)
      op("split_reduction " + handle + " {split_factor = 2}", 1, 4);
    else if (kind == 8)
      op("split " + handle + " after 3 {" +
             format("dimension = {0}", choose.below(root.loops)) + "}",
         1, 1, /*isFunctional=*/false);
    else if (kind == 9 && buffers)
      op("convert_to_loops " + handle, 1, 1);
    else if (kind == 9)
      op("pad " + handle + list("pad_to_multiple_of", sizes) + " {" +
             list("padding_dimensions =",
                  llvm::to_vector(llvm::seq(root.loops))) +
             "}",
         1, 3);
    else
      op((!StringRef(root.op).contains("conv") ? "generalize "
          : kind == 10                         ? "convert_conv2d_to_img2col "
                                               : "decompose ") +
             handle,
         1, 1 + (kind == 10 && StringRef(root.op).contains("conv")));
  }

  void rewriteFunction() {
    string function = op("match ops{[\"func.func\"]} in %module", 1, 1);
    if (choose.oneIn(3)) {
      body += format("    transform.apply_{0} to {1} : !transform.any_op\n",
                     choose.among({"cse", "dce"}), function);
      return;
    }
    body +=
        "    transform.apply_patterns to " + function +
        " { transform.apply_patterns." +
        choose.among({"canonicalization", "canonicalization",
                      "linalg.fold_unit_extent_dims_via_slices",
                      "linalg.fold_unit_extent_dims_via_reshapes",
                      "linalg.decompose_pad", "linalg.decompose_pack_unpack",
                      "tensor.fold_tensor_subset_ops",
                      "vector.cast_away_vector_leading_one_dim",
                      "vector.reduction_to_contract",
                      "vector.transfer_permutation_patterns"}) +
        " } : !transform.any_op\n";
  }

  Choices &choose;
  std::vector<Target> targets;
  bool buffers, allowWinograd, withStock;
  string body;
  int names = 0;
};

} // namespace

string writeScript(Writer &writer, bool withStockTransforms) {
  return Scheduler(writer, withStockTransforms).write();
}

} // namespace tw::random
