// Recurrent layers.
#include "onnx/rules/Rules.h"
#include "operators/Attention.h"
#include "operators/Elementwise.h"
#include "operators/Loops.h"
#include "operators/Movement.h"
#include "operators/Quantisation.h"

namespace tw::onnx {
namespace {

using namespace ops;
using Function = std::function<Scalar(Scalar)>;

/// One direction of a layer.
struct Pass {
  /// The gates from `first` on, as the weights in input `input` (1 or 2) make
  /// them of `x`, with their biases.
  Tensor project(const Tensor &x, size_t input, int64_t first,
                 int64_t count) const {
    Builder &b = n.b;
    Tensor weights = pick(b, n[input], 0, direction), result;
    if (isQuantised) {
      auto parameter = [&](size_t offset) {
        return pick(b, n[6 + 2 * input + offset], 0, direction);
      };
      result = matmulDynamically(b, x, {weights, parameter(1)}, parameter(0));
    } else {
      b.requireEqual(weights.extent(0), hidden * gates,
                     "its weights and its hidden size");
      weights = slice(b, weights, 0, hidden * first, hidden * count);
      result =
          matmul(b, x, transpose(b, convert(b, weights, x.element), {1, 0}));
    }
    b.requireEqual(result.extent(-1), hidden * count,
                   "its weights and its hidden size");
    if (!n.optional(3))
      return result;
    Tensor biases = convert(b, pick(b, n[3], 0, direction), x.element);
    return add(b, result,
               slice(b, biases, 0, hidden * ((input - 1) * gates + first),
                     hidden * count));
  }

  Scalar activate(size_t which, Scalar x) const {
    if (n.has("clip"))
      x = clamp(x, -n.real("clip"), n.real("clip"));
    return functions[which](x);
  }

  const Node &n;
  int64_t direction, gates;
  Index hidden;
  bool isQuantised;
  std::vector<Function> functions;
};

/// Makes the next states from the projected input and the present ones.
using Cell = Tensors (*)(const Pass &, const Tensor &input, Builder::Carried);

Tensors plainCell(const Pass &pass, const Tensor &input,
                  Builder::Carried states) {
  return {map(pass.n.b, input, pass.project(states[0], 2, 0, 1),
              [&](Scalar x, Scalar h) { return pass.activate(0, x + h); })};
}

Tensors gatedCell(const Pass &pass, const Tensor &input,
                  Builder::Carried states) {
  Builder &b = pass.n.b;
  Tensors own = splitEvenly(b, input, 1, 3);
  bool resetsLast = pass.n.flag("linear_before_reset");
  Tensors fed = splitEvenly(b, pass.project(states[0], 2, 0, 2 + resetsLast), 1,
                            2 + resetsLast);
  auto gate = [&](size_t which) {
    return map(b, own[which], fed[which],
               [&](Scalar x, Scalar h) { return pass.activate(0, x + h); });
  };
  Tensor reset =
      map(b, gate(1), resetsLast ? fed[2] : states[0], std::multiplies());
  if (!resetsLast)
    reset = pass.project(reset, 2, 2, 1);
  return {mapAll(b, {gate(0), own[2], reset, states[0]}, [&](At v) {
    return (1 - v[0]) * pass.activate(1, v[1] + v[2]) + v[0] * v[3];
  })};
}

Tensors memoryCell(const Pass &pass, const Tensor &input,
                   Builder::Carried states) {
  const Node &n = pass.n;
  Builder &b = n.b;
  Tensors gates =
      splitEvenly(b, add(b, input, pass.project(states[0], 2, 0, 4)), 1, 4);
  auto peeping = [&](size_t gate, const Tensor &memory) {
    if (!n.optional(7))
      return gates[gate];
    Tensor weights =
        splitEvenly(b, pick(b, n[7], 0, pass.direction), 0, 3)[gate];
    return mapAll(b, {gates[gate], weights, memory},
                  [](At v) { return v[0] + v[1].wide() * v[2]; });
  };
  Tensor memory = mapAll(
      b, {peeping(0, states[1]), peeping(2, states[1]), gates[3], states[1]},
      [&](At v) {
        Scalar takes = pass.activate(0, v[0]);
        Scalar keeps =
            n.flag("input_forget") ? 1 - takes : pass.activate(0, v[1]);
        return keeps * v[3] + takes * pass.activate(1, v[2]);
      });
  return {map(b, peeping(1, memory), memory,
              [&](Scalar o, Scalar c) {
                return pass.activate(0, o) * pass.functions[2](c);
              }),
          memory};
}

/// The last states, and then the first state at every time.
Tensors runPass(const Pass &pass, Cell cell, const Tensor &x, Tensors states,
                bool isBackward) {
  Builder &b = pass.n.b;
  Tensor lengths = pass.n.optional(4),
         inputs = pass.project(x, 1, 0, pass.gates);
  const Index &times = x.shape[0];
  if (lengths) {
    b.requireShape(lengths, x.shape[1], "its sequence lengths");
    lengths =
        unsqueeze(b,
                  map(b, lengths,
                      [&](Scalar length) {
                        b.check((length >= 0) & (length.to(b.i64) <= times),
                                "a sequence length is out of range");
                        return length.to(b.i64);
                      }),
                  1);
  }
  Tensor zero = b.fromScalar(b.number(x.element, 0));
  auto whileRunning = [&](Scalar time, const Tensor &value,
                          const Tensor &otherwise) {
    if (!lengths)
      return value;
    return mapAll(b, {lengths, value, otherwise},
                  [&](At v) { return select(time < v[0], v[1], v[2]); });
  };
  Tensors results =
      repeatAndStack(b, times, states, [&](Scalar trip, Builder::Carried now) {
        Scalar time = isBackward ? times - 1 - trip : trip;
        Tensors next = cell(pass, pick(b, inputs, 0, b.indexOf(time)), now);
        Tensor output = whileRunning(time, next[0], zero);
        for (auto [state, old] : llvm::zip_equal(next, now))
          state = whileRunning(time, state, old);
        return joined(next, output);
      });
  for (Tensor &state : llvm::drop_end(results))
    state = whileRunning(b.integer(0), state, zero);
  if (isBackward)
    results.back() = flip(b, results.back(), 0);
  return results;
}

Tensor recur(Node &n, Cell cell, int64_t gates,
             ArrayRef<StringRef> usualFunctions) {
  Builder &b = n.b;
  bool isBatchFirst = n.flag("layout"), isQuantised = !n.message.domain.empty();
  size_t mode = n.choice("direction", {"forward", "reverse", "bidirectional"});
  int64_t directions = mode == 2 ? 2 : 1;
  size_t stateCount = cell == memoryCell ? 2 : 1;
  auto timeFirst = [&](const Tensor &x) {
    return convert(b, transpose(b, x, {isBatchFirst, !isBatchFirst, 2}),
                   widened(n[0].element));
  };
  Tensor x = timeFirst(n[0]);
  Index hidden = n[2].extent(isQuantised ? 1 : 2);
  if (n.has("hidden_size"))
    hidden = b.requireEqual(hidden, n.integer("hidden_size"),
                            "its weights and its hidden size");
  for (size_t input : {1, 2, 7, 8, 9, 10, 11})
    if (n.optional(input))
      b.requireEqual(n[input].extent(0), directions,
                     "its weights and its directions");
  if (n.optional(3))
    b.requireShape(n[3], {directions, hidden * (2 * gates)}, "its bias");
  Tensors initial;
  Shape stateShape = {directions, x.shape[1], hidden};
  for (size_t input = 5; input < 5 + stateCount; ++input) {
    initial.push_back(n.optional(input)
                          ? timeFirst(n[input])
                          : b.fill(stateShape, b.number(x.element, 0)));
    b.requireShape(initial.back(), stateShape, "its initial state");
  }

  std::vector<StringRef> names = n.texts("activations");
  if (names.empty())
    for (int64_t direction = 0; direction < directions; ++direction)
      llvm::append_range(names, usualFunctions);
  refuseUnless(names.size() >= directions * usualFunctions.size(),
               "it has too few activations");
  std::vector<double> allAlphas = n.reals("activation_alpha"),
                      allBetas = n.reals("activation_beta");
  ArrayRef<double> alphas = allAlphas, betas = allBetas;
  std::vector<Tensors> outputs(1 + stateCount);
  for (int64_t direction = 0; direction < directions; ++direction) {
    Pass pass{n, direction, gates, hidden, isQuantised};
    for (size_t i = 0; i < usualFunctions.size(); ++i)
      pass.functions.push_back(activationNamed(
          names[direction * usualFunctions.size() + i], alphas, betas));
    Tensors states;
    for (const Tensor &all : initial)
      states.push_back(pick(b, all, 0, direction));
    Tensors results =
        runPass(pass, cell, x, states, mode == 1 || direction == 1);
    std::rotate(results.begin(), results.end() - 1, results.end());
    for (auto [output, result] : llvm::zip_equal(outputs, results))
      output.push_back(convert(b, result, n[0].element));
  }
  for (auto [number, parts] : llvm::enumerate(outputs)) {
    Tensor all = stack(b, parts, -3);
    n.give(number, isBatchFirst ? moveAxis(b, all, -2, 0) : all);
  }
  return {};
}

Tensor longShortTermMemory(Node &n) {
  return recur(n, memoryCell, 4, {"Sigmoid", "Tanh", "Tanh"});
}

/// Each head of `x` as often as it takes to have `heads`, with time first.
Tensor headsByTime(Builder &b, const Tensor &x, int64_t own, int64_t heads) {
  refuseUnless(own >= 1 && heads % own == 0,
               "its numbers of heads do not divide");
  Tensor split = splitHeads(b, x, own);
  return b.compute(
      {split.shape[2], split.shape[0], heads, split.shape[3]}, [&](At at) {
        return b.read(split, {at[1], at[2] / (heads / own), at[0], at[3]})
            .to(b.f32);
      });
}

Tensor attendLinearly(Node &n) {
  Builder &b = n.b;
  int64_t queryHeads = n.integer("q_num_heads"),
          keyHeads = n.integer("kv_num_heads"),
          stateHeads =
              n.integer("v_num_heads", 0) ? n.integer("v_num_heads") : keyHeads,
          outputHeads = std::max(queryHeads, stateHeads);
  refuseUnless(stateHeads >= 1 && outputHeads % stateHeads == 0,
               "its numbers of heads do not divide");
  size_t rule =
      n.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  Tensor queries = headsByTime(b, n[0], queryHeads, outputHeads),
         keys = headsByTime(b, n[1], keyHeads, stateHeads),
         values = headsByTime(b, n[2], stateHeads, stateHeads), decays, rates;
  if (rule < 2)
    decays =
        stretch(b, headsByTime(b, n[4], stateHeads, stateHeads), keys.shape);
  if (rule % 2 == 0)
    rates = stretch(
        b,
        headsByTime(b, n[5], n[5].extent(-1) == 1 ? 1 : stateHeads, stateHeads),
        values.shape);
  Index times = keys.shape[0], batch = keys.shape[1], depth = keys.shape[3],
        width = values.shape[3];
  b.requireShape(queries, {times, batch, outputHeads, depth}, "its queries");
  b.requireShape(values, {times, batch, stateHeads, width}, "its values");
  Shape shape = {batch, stateHeads, depth, width};
  Tensor first = n.optional(3) ? convert(b, n[3], b.f32)
                               : b.fill(shape, b.number(b.f32, 0));
  b.requireShape(first, shape, "its state");
  Scalar scale = n.real("scale", 0) ? b.number(b.f32, n.real("scale"))
                                    : 1 / sqrt(b.whole(b.f32, depth));

  Tensors results =
      repeatAndStack(b, times, first, [&](Scalar time, Builder::Carried now) {
        auto present = [&](const Tensor &x) {
          return pick(b, x, 0, x.shape[0] == 1 ? 0 : b.indexOf(time));
        };
        Tensor state = now[0], key = present(keys),
               update = unsqueeze(b, present(values), 2);
        if (decays)
          state = map(b, state, unsqueeze(b, present(decays), 3),
                      [](Scalar s, Scalar d) { return s * exp(d); });
        if (rates)
          update = mapAll(b,
                          {update, matmul(b, unsqueeze(b, key, 2), state),
                           unsqueeze(b, present(rates), 2)},
                          [](At v) { return v[2] * (v[0] - v[1]); });
        state = mapAll(b, {state, unsqueeze(b, key, 3), update},
                       [](At v) { return v[0] + v[1] * v[2]; });
        Tensor query =
            reshape(b, present(queries),
                    {batch, stateHeads, outputHeads / stateHeads, depth});
        Tensors next = {state, reshape(b, matmul(b, query, state),
                                       {batch, width * outputHeads})};
        return n.wants(2) ? joined(next, state) : next;
      });
  Type stateType = (n.optional(3) ? n[3] : n[0]).element;
  n.give(1, convert(b, results[0], stateType));
  if (n.wants(2))
    n.give(2, convert(b, moveAxis(b, results[2], 0, 1), stateType));
  return map(b, moveAxis(b, results[1], 0, 1),
             [&](Scalar v) { return (v * scale).to(n[0].element); });
}

const Rule recurrentTable[] = {
    {"GRU", 6,
     "activation_alpha activation_beta activations clip direction hidden_size "
     "layout "
     "linear_before_reset",
     [](Node &n) { return recur(n, gatedCell, 3, {"Sigmoid", "Tanh"}); }},
    {"LSTM", 8,
     "activation_alpha activation_beta activations clip direction hidden_size "
     "input_forget layout",
     longShortTermMemory},
    {"LinearAttention", 6,
     "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
     attendLinearly},
    {"RNN", 6,
     "activation_alpha activation_beta activations clip direction hidden_size "
     "layout",
     [](Node &n) { return recur(n, plainCell, 1, {"Tanh"}); }},
    {"com.microsoft::DynamicQuantizeLSTM", 12,
     "activation_alpha activation_beta activations clip direction hidden_size "
     "input_forget",
     longShortTermMemory},
};

} // namespace

ArrayRef<Rule> recurrentRules() { return recurrentTable; }

} // namespace tw::onnx
