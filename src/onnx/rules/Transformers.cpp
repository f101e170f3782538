// Attention and its neighbours, ONNX's own and those that ONNX Runtime fuses.
#include "onnx/rules/Rules.h"
#include "operators/Attention.h"
#include "operators/Elementwise.h"
#include "operators/Indexing.h"
#include "operators/Movement.h"
#include "operators/Quantisation.h"
#include "operators/Reductions.h"

namespace tw::onnx {
namespace {

using namespace ops;

Tensor inHeads(const Node &n, const Tensor &x, StringRef heads) {
  return x.rank() == 4 ? x : splitHeads(n.b, x, n.integer(heads));
}

Tensor afterPast(Builder &b, const Tensor &past, const Tensor &x) {
  return past ? concat(b, {past, x}, 2) : x;
}

Attending attendingOf(const Node &n) {
  Attending how;
  if (double scale = n.real("scale", 0))
    how.scale = scale;
  how.cap = n.real("softcap", 0);
  return how;
}

/// Adds `penalty` to the bias wherever `allows` is false of a batch, a query
/// and a key.
void bar(Builder &b, Attending &how, ArrayRef<Index> shape, double penalty,
         function_ref<Scalar(Scalar, Scalar, Scalar)> allows) {
  Type type = how.bias ? widened(how.bias.element) : b.f32;
  Tensor bias = b.compute(inserted(shape, 1, 1), [&](At at) {
    return select(allows(at[0], at[2], at[3]), 0, b.number(type, penalty));
  });
  how.bias = add(b, bias, convert(b, how.bias, type));
}

Tensor standardAttention(Node &n) {
  Builder &b = n.b;
  Tensor queries = inHeads(n, n[0], "q_num_heads"), lengths = n.optional(6),
         keys = afterPast(b, n.optional(4), inHeads(n, n[1], "kv_num_heads")),
         values = afterPast(b, n.optional(5), inHeads(n, n[2], "kv_num_heads"));
  Index count = queries.shape[2], total = keys.shape[2];
  Attending how = attendingOf(n);
  how.zeroesBarred = true;
  if (Tensor mask = n.optional(3)) {
    mask = map(b, mask, [&](Scalar v) {
      Type type = widened(queries.element);
      return isBool(v.type) ? select(v, 0, b.lowest(type)) : v.to(type);
    });
    b.requireAtMost(mask.extent(-1), total, "its mask is longer than its keys");
    how.bias = padTo(b, mask, -1, total, b.lowest(mask.element));
  }
  int64_t left = n.integer("left_window_size", -1),
          right = n.flag("is_causal") ? 0 : n.integer("right_window_size", -1);
  if (lengths)
    b.requireShape(lengths, queries.shape[0], "its lengths");
  if (lengths || left >= 0 || right >= 0)
    bar(b, how, {lengths ? lengths.shape[0] : 1, count, total}, -INFINITY,
        [&](Scalar batch, Scalar query, Scalar key) {
          Scalar allows = b.truth(true);
          if (n.optional(4)) {
            query = query + n[4].extent(2);
          } else if (lengths) {
            query = query + b.read(lengths, batch) - count;
            allows = key < b.read(lengths, batch);
          }
          if (left >= 0)
            allows = allows & (query - key <= left);
          return right >= 0 ? allows & (key - query <= right) : allows;
        });
  Attended steps = attend(b, queries, keys, values, how);
  Tensor shown[] = {steps.scores, steps.capped, steps.biased, steps.weights};
  return n.giveAll(
      {n[0].rank() == 3 ? mergeHeads(b, steps.output) : steps.output, keys,
       values,
       convert(b, shown[axisAmong(n.integer("qk_matmul_output_mode", 0), 4)],
               queries.element)});
}

/// Turns `x`, which has its heads apart, by the rows `positions` of the tables.
Tensor rotateAt(Builder &b, const Tensor &x, Tensor cosines, Tensor sines,
                const Tensor &positions, int64_t features, bool areNeighbours) {
  for (Tensor *table : {&cosines, &sines}) {
    if (positions)
      *table = gather(b, *table, positions, 0);
    if (features) {
      b.requireAtMost(features / 2, table->extent(-1),
                      "its tables have too few angles");
      *table = slice(b, *table, -1, 0, std::max<int64_t>(features / 2, 0));
    }
  }
  return rotatePairs(b, x, cosines, sines, areNeighbours);
}

Tensor standardRotation(Node &n) {
  Tensor turned =
      rotateAt(n.b, inHeads(n, n[0], "num_heads"), n[1], n[2], n.optional(3),
               n.integer("rotary_embedding_dim", 0), n.flag("interleaved"));
  return n[0].rank() == 3 ? mergeHeads(n.b, turned) : turned;
}

Tensor runtimeRotation(Node &n) {
  Builder &b = n.b;
  refuseUnless(n.real("scale", 1) == 1, "a scale is not supported");
  Tensor x = n[0], positions = n[1];
  if (x.rank() == 3) {
    int64_t heads = n.integer("num_heads", 0);
    x = splitHeads(
        b, x,
        heads
            ? heads
            : floorDiv(x.shape[2], 2 * n[2].extent(1)).constant().value_or(0));
  }
  if (positions.rank() < 2) {
    Scalar first = n.scalar(1);
    positions = b.compute(x.extent(2), [&](At at) { return at[0] + first; });
  }
  x = rotateAt(b, x, n[2], n[3], positions,
               n.integer("rotary_embedding_dim", 0), n.flag("interleaved"));
  return n[0].rank() == 3 ? mergeHeads(b, x) : x;
}

/// With ONNX Runtime's masks: lengths, lengths and then starts, or ones and
/// zeros.
Tensor attendMasked(Node &n, const Tensor &queries, const Tensor &keys,
                    const Tensor &values, const Tensor &mask,
                    const Tensor &bias) {
  Builder &b = n.b;
  Attending how = attendingOf(n);
  how.bias = bias;
  Index batch = queries.shape[0], count = queries.shape[2],
        total = keys.extent(2);
  if (mask) {
    bool hasStarts = mask.rank() == 1 && b.same(mask.shape[0], 2 * batch);
    Shape shape = {batch, mask.rank() == 3 ? count : 1, total};
    b.requireShape(mask,
                   mask.rank() == 1   ? Shape{batch * (1 + hasStarts)}
                   : mask.rank() == 2 ? without(shape, 1)
                                      : shape,
                   "its mask");
    bar(b, how, shape, n.real("mask_filter_value", -10000),
        [&](Scalar row, Scalar query, Scalar key) {
          if (mask.rank() > 1)
            return b.read(mask, mask.rank() == 2 ? Point{row, key}
                                                 : Point{row, query, key}) > 0;
          Scalar allows = key < b.read(mask, row).to(b.i64);
          return hasStarts
                     ? allows & (key >= b.read(mask, row + batch).to(b.i64))
                     : allows;
        });
  }
  if (n.flag("unidirectional"))
    bar(b, how, {1, count, total}, -INFINITY,
        [&](Scalar, Scalar query, Scalar key) {
          return key <= query + (total - count);
        });
  return mergeHeads(b, attend(b, queries, keys, values, how).output);
}

/// `all` holds the queries, keys and values side by side.
Tensor attendProjected(Node &n, const Tensor &all, const Tensor &mask,
                       const Tensor &past, const Tensor &bias) {
  Builder &b = n.b;
  Tensors parts;
  Index first = 0;
  for (int64_t given : n.integers("qkv_hidden_sizes", 3, 0)) {
    Index size = given > 0 ? given : floorDiv(all.extent(2), 3);
    b.requireAtMost(first + size, all.extent(2),
                    "its hidden sizes exceed its weights");
    parts.push_back(
        splitHeads(b, slice(b, all, 2, first, size), n.integer("num_heads")));
    first = first + size;
  }
  if (past) {
    b.requireEqual(past.extent(0), 2, "the first extent of its past and 2");
    for (int64_t part : {1, 2})
      parts[part] = afterPast(b, pick(b, past, 0, part - 1), parts[part]);
  }
  if (n.wants(1))
    n.give(1, stack(b, {parts[1], parts[2]}, 0));
  return attendMasked(n, parts[0], parts[1], parts[2], mask, bias);
}

Tensor fusedAttention(Node &n) {
  return attendProjected(n, add(n.b, matmul(n.b, n[0], n[1]), n.optional(2)),
                         n.optional(3), n.optional(4), n.optional(5));
}

Tensor quantisedAttention(Node &n) {
  Builder &b = n.b;
  Tensor sums = matmul(b, {n[0], n.optional(6)}, {n[1], n.optional(7)});
  return attendProjected(n, add(b, timesScales(b, sums, n[3], n[4]), n[2]),
                         n.optional(5), n.optional(8), {});
}

Tensor multiHeadAttention(Node &n) {
  Builder &b = n.b;
  Tensors parts;
  for (size_t input : {0, 1, 2}) {
    Tensor x = n[input];
    if (n.optional(3) && x.rank() == 3) {
      Index first = n[0].extent(2) * int64_t(input);
      b.requireAtMost(first + x.shape[2], n[3].extent(0),
                      "its bias is too short");
      x = add(b, x, slice(b, n[3], 0, first, x.shape[2]));
    }
    parts.push_back(afterPast(b, input ? n.optional(5 + input) : Tensor(),
                              inHeads(n, x, "num_heads")));
    n.give(input, parts.back());
  }
  return attendMasked(n, parts[0], parts[1], parts[2], n.optional(4),
                      n.optional(5));
}

Tensor groupedQueryAttention(Node &n) {
  Builder &b = n.b;
  refuseUnless(n.integer("smooth_softmax", 0) != 1,
               "a smooth softmax is not supported");
  int64_t heads = n.integer("num_heads"), shared = n.integer("kv_num_heads");
  refuseUnless(heads >= 1 && shared >= 1 &&
                   std::max(heads, shared) <= INT32_MAX,
               "its numbers of heads must be positive");
  Tensors parts;
  if (n.optional(1)) {
    parts = {splitHeads(b, n[0], heads), splitHeads(b, n[1], shared),
             splitHeads(b, n[2], shared)};
  } else {
    Tensor all = splitHeads(b, n[0], heads + 2 * shared);
    parts = {slice(b, all, 1, 0, heads), slice(b, all, 1, heads, shared),
             slice(b, all, 1, heads + shared, shared)};
  }
  Index batch = parts[0].shape[0], count = parts[0].shape[2],
        total = b.indexOf(n.scalar(6));
  b.requireAtMost(count, total, "its total length is less than its queries'");
  Index kept = n.optional(3) ? n[3].extent(2) : 0,
        room = b.extents.greatest(total, kept);
  Tensor lasts = convert(b, reshape(b, n[5], batch), b.i64);
  // A first prompt may be padded on the right, and has no past.
  Tensor pasts = map(b, lasts, [&](Scalar last) {
    Scalar past = select(equal(b.integer(count), total), 0, last + 1 - count);
    b.check((past >= 0) & (past <= kept) & (last >= 0) & (last < room),
            "a length is out of range");
    return past;
  });
  if (n.flag("do_rotary")) {
    Tensor positions =
        n.optional(9) ? n[9] : b.compute({batch, count}, [&](At at) {
          return b.read(pasts, at[0]) + at[1];
        });
    for (size_t part : {0, 1})
      parts[part] = rotateAt(b, parts[part], n[7], n[8], positions, 0,
                             n.flag("rotary_interleaved"));
  }
  for (size_t part : {1, 2}) {
    Tensor fresh = parts[part];
    b.requireShape(fresh, {batch, shared, count, fresh.shape[3]},
                   "its keys and values");
    Shape shape = replaced(fresh.shape, 2, room);
    Scalar zero = b.number(fresh.element, 0);
    Tensor past = n.optional(part + 2) ? padTo(b, n[part + 2], 2, room, zero)
                                       : b.fill(shape, zero);
    b.requireShape(past, shape, "its cache");
    b.requireAtMost(1, count, "it has no queries");
    parts[part] = b.compute(shape, [&](At at) {
      Scalar position = at[2] - b.read(pasts, at[0]);
      Scalar own =
          b.read(fresh, replaced(at, 2, clamp(position, 0, count - 1)));
      return select(position < 0, b.read(past, at),
                    select(position < count, own, 0));
    });
    n.give(part, parts[part]);
  }

  Attending how = attendingOf(n);
  if (n.optional(10))
    how.bias = padTo(b, n[10], -1, room, b.number(n[10].element, 0));
  int64_t window = n.integer("local_window_size", -1);
  bar(b, how, {batch, count, room}, -INFINITY,
      [&](Scalar row, Scalar query, Scalar key) {
        Scalar newest = min(query + b.read(pasts, row), b.read(lasts, row));
        return window < 0 ? key <= newest
                          : (key <= newest) & (newest - key < window);
      });
  return mergeHeads(b, attend(b, parts[0], parts[1], parts[2], how).output);
}

Tensor normaliseLast(Node &n, const Tensor &x, const Tensor &scale,
                     const Tensor &shift, bool centres) {
  Normalised found = normalise(n.b, x, -1, n.real("epsilon", 1e-12), centres);
  return scaleAndShift(n.b, found.values, scale, shift, x.element);
}

template <bool Centres> Tensor normaliseWithSkip(Node &n) {
  Tensor sum = add(n.b, add(n.b, n[0], n[1]), n.optional(Centres ? 4 : 3));
  refuseUnless(!n.wants(1) && !n.wants(2),
               "its outputs for training are not supported");
  n.give(3, sum);
  return normaliseLast(n, sum, n[2], Centres ? n.optional(3) : Tensor(),
                       Centres);
}

/// `real` makes floats of what was taken from the input with the given number.
Tensor embedAndNormalise(Node &n, Tensor positions,
                         function_ref<Tensor(const Tensor &, size_t)> real) {
  Builder &b = n.b;
  if (!positions)
    positions = b.compute(n[0].extent(1), [](At at) { return at[0]; });
  auto rows = [&](size_t table, const Tensor &at) {
    return real(gather(b, n[table], at, 0), table);
  };
  Tensor sum = rows(2, n[0]);
  sum = add(b, sum, rows(3, positions));
  if (n.optional(1))
    sum = add(b, sum, rows(4, n[1]));
  Tensor mask = n.optional(7) ? n[7] : b.fill(n[0].shape, b.number(b.i32, 0));
  Tensor ones = map(b, mask, [&](Scalar v) { return equal(v, 1).to(b.i32); });
  return n.giveAll({normaliseLast(n, sum, real(n[5], 5), real(n[6], 6), true),
                    dropAxes(b, reduceAxes(b, ones, 1, Reduction::Sum), 1),
                    sum});
}

Tensor floatEmbedding(Node &n) {
  return embedAndNormalise(n, n.optional(8),
                           [](const Tensor &x, size_t) { return x; });
}

Tensor quantisedEmbedding(Node &n) {
  return embedAndNormalise(n, {}, [&](const Tensor &x, size_t input) {
    return dequantise(n.b, x, {n[input + 6], n[input + 11]}, n.b.f32);
  });
}

const Rule transformerTable[] = {
    {"Attention", 7,
     "is_causal kv_num_heads left_window_size q_num_heads "
     "qk_matmul_output_mode right_window_size scale softcap softmax_precision",
     standardAttention},
    {"RotaryEmbedding", 4, "interleaved num_heads rotary_embedding_dim",
     standardRotation},
    {"com.microsoft::Attention", 6,
     "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 "
     "qkv_hidden_sizes rotary_embedding_dim scale unidirectional",
     fusedAttention},
    {"com.microsoft::EmbedLayerNormalization", 9, "epsilon mask_index_type",
     floatEmbedding},
    {"com.microsoft::GroupQueryAttention", 11,
     "causal=1 do_rotary k_quant_type=NONE kv_num_heads local_window_size "
     "num_heads qk_norm_epsilon qk_output=0 rotary_interleaved scale "
     "sliding_window_cache=0 smooth_softmax softcap v_quant_type=NONE",
     groupedQueryAttention},
    {"com.microsoft::MultiHeadAttention", 8,
     "mask_filter_value num_heads scale unidirectional", multiHeadAttention},
    {"com.microsoft::QAttention", 9,
     "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 "
     "scale unidirectional",
     quantisedAttention},
    {"com.microsoft::QEmbedLayerNormalization", 18, "epsilon",
     quantisedEmbedding},
    {"com.microsoft::RotaryEmbedding", 4,
     "interleaved is_packed_batching=0 num_heads rotary_embedding_dim scale",
     runtimeRotation},
    {"com.microsoft::SkipLayerNormalization", 5, "epsilon",
     normaliseWithSkip<true>},
    {"com.microsoft::SkipSimplifiedLayerNormalization", 4, "epsilon",
     normaliseWithSkip<false>},
};

} // namespace

ArrayRef<Rule> transformerRules() { return transformerTable; }

} // namespace tw::onnx
