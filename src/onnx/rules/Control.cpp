// Branches, loops and optionals.
#include "onnx/rules/Rules.h"
#include "operators/Indexing.h"
#include "operators/Loops.h"
#include "operators/Movement.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tw::onnx {
namespace {

using namespace ops;

Data asData(ArrayRef<Tensor> tensors) {
  Data data;
  for (const Tensor &tensor : tensors)
    data.push_back({tensor});
  return data;
}

Tensors asTensors(ArrayRef<Datum> data) {
  Tensors tensors;
  for (const Datum &datum : data) {
    refuseUnless(
        bool(datum.tensor),
        "a sequence or optional may not depend on data for its length");
    tensors.push_back(datum.tensor);
  }
  return tensors;
}

Data runTrip(Node &n, Scalar trip, ArrayRef<Datum> arguments) {
  llvm::SaveAndRestore inside(n.surroundings.path,
                              joined(n.surroundings.path, trip));
  return n.surroundings.run(n.graph("body"), arguments);
}

Tensor choose(Node &n) {
  auto arm = [&](bool isTaken) {
    return n.surroundings.run(n.graph(isTaken ? "then_branch" : "else_branch"),
                              {});
  };
  Scalar condition = n.scalar(0);
  if (std::optional<int64_t> known = condition.asInteger()) {
    n.outputs = arm(*known);
    return {};
  }
  return n.giveAll(n.b.branch(
      condition, [&] { return asTensors(arm(true)); },
      [&] { return asTensors(arm(false)); }));
}

/// One trip of a `Loop`. Its carried tensors are led by whether to go on. What
/// it appends to each carried sequence follows what it scans.
Tensors stepOfLoop(Node &n, Scalar trip, Builder::Carried carried) {
  Builder &b = n.b;
  Data arguments = asData({b.fromScalar(trip), b.fromScalar(b.truth(true))});
  carried = carried.drop_front();
  for (const Datum &initial : llvm::drop_begin(n.inputs, 2))
    arguments.push_back(initial.sequence
                            ? Datum{{}, Sequence{.hasUnknownStart = true}}
                            : Datum{carried.consume_front()});
  Data results = runTrip(n, trip, arguments), plain;
  refuseUnless(results.size() + 1 >= arguments.size(),
               "its body returns fewer values than it carries");
  Tensors appended;
  for (auto [number, result] : llvm::enumerate(results)) {
    if (number + 1 >= arguments.size() || !arguments[number + 1].sequence) {
      plain.push_back(result);
      continue;
    }
    refuseUnless(
        result.sequence && result.sequence->hasUnknownStart &&
            result.sequence->items.size() == 1,
        "each trip must append one tensor to a sequence that it carries");
    appended.push_back(result.sequence->items[0]);
  }
  Tensors next = joined(asTensors(plain), appended);
  next[0] = b.fromScalar(b.only(next[0]));
  return next;
}

Tensor loop(Node &n) {
  Builder &b = n.b;
  n.inputs.resize(std::max<size_t>(n.inputs.size(), 2));
  Scalar most = n.optional(0) ? n.scalar(0) : b.highest(b.i64),
         starts = n.optional(1) ? n.scalar(1) : b.truth(true);
  Tensors initial = {b.fromScalar(starts)};
  for (size_t input = 2; input < n.inputs.size(); ++input)
    if (!n.inputs[input].sequence)
      initial.push_back(n[input]);
  auto step = [&](Scalar trip, Builder::Carried carried) {
    return stepOfLoop(n, trip, carried);
  };
  // Exporters also write the largest number for "no limit".
  bool neverStops = most.asInteger() != INT64_MAX && starts.asInteger() == 1;
  if (neverStops)
    b.rehearse([&] {
      b.repeat(Bounds::infinity / 2, initial,
               [&](Scalar trip, Builder::Carried carried) {
                 Tensors next = step(trip, carried);
                 neverStops = b.only(next[0]).asInteger() == 1;
                 next.resize(initial.size());
                 return next;
               });
    });
  Tensors results =
      neverStops ? repeatAndStack(b, b.extents.greatest(b.indexOf(most), 0),
                                  initial, step)
                 : repeatAndStackWhile(b, most, initial, step);

  ArrayRef<Tensor> plain = ArrayRef(results).drop_front(),
                   appended =
                       plain.take_back(n.inputs.size() - 1 - initial.size());
  plain = plain.drop_back(appended.size());
  for (Datum datum : llvm::drop_begin(n.inputs, 2)) {
    if (!datum.sequence) {
      datum.tensor = plain.consume_front();
    } else {
      refuseUnless(!datum.sequence->hasUnknownStart,
                   "nested loops may not append to one sequence");
      Tensor &rest = datum.sequence->rest, more = appended.consume_front();
      rest = rest ? concat(b, {rest, more}, 0) : more;
    }
    n.outputs.push_back(datum);
  }
  llvm::append_range(n.outputs, asData(plain));
  return {};
}

/// `inputs` are the states, and then what is scanned.
Tensors scanOnce(Node &n, ArrayRef<Tensor> inputs, StringRef directionsName) {
  Builder &b = n.b;
  size_t scanned = n.integer("num_scan_inputs");
  refuseUnless(scanned >= 1 && scanned <= inputs.size(),
               "its number of scanned inputs is wrong");
  ArrayRef<Tensor> states = inputs.drop_back(scanned),
                   sources = inputs.take_back(scanned);
  Integers axes = n.integers("scan_input_axes", scanned, 0),
           backward = n.integers(directionsName, scanned, 0);
  Index trips = sources[0].extent(axes[0]);
  for (auto [source, axis] : llvm::zip_equal(sources, axes))
    trips =
        b.requireEqual(trips, source.extent(axis), "the lengths of its inputs");
  Tensors results = repeatAndStack(
      b, trips, states, [&](Scalar trip, Builder::Carried carried) {
        Tensors arguments = carried;
        for (auto [source, axis, isBackward] :
             llvm::zip_equal(sources, axes, backward))
          arguments.push_back(
              pick(b, source, axis,
                   b.indexOf(isBackward ? trips - 1 - trip : trip)));
        return asTensors(runTrip(n, trip, asData(arguments)));
      });
  size_t stacked = results.size() - states.size();
  for (auto [result, axis, isBackward] :
       llvm::zip_equal(llvm::drop_begin(results, states.size()),
                       n.integers("scan_output_axes", stacked, 0),
                       n.integers("scan_output_directions", stacked, 0)))
    result = moveAxis(b, isBackward ? flip(b, result, 0) : result, 0, axis);
  return results;
}

Tensor scanInputs(Node &n) {
  if (n.version > 8)
    return n.giveAll(scanOnce(n, n.from(0), "scan_input_directions"));
  // In version 8, everything has a batch axis first.
  refuseUnless(!n.optional(0), "sequence lengths are not supported");
  Tensors batches = n.from(1);
  return n.giveAll(repeatAndStack(
      n.b, n[1].extent(0), {}, [&](Scalar row, Builder::Carried) {
        Tensors inputs;
        for (const Tensor &batch : batches) {
          n.b.requireEqual(batch.extent(0), n[1].extent(0),
                           "its batch extents");
          inputs.push_back(pick(n.b, batch, 0, n.b.indexOf(row)));
        }
        return scanOnce(n, inputs, "directions");
      }));
}

Tensor passOn(Node &n) {
  n.outputs = n.inputs;
  n.outputs.resize(1);
  return {};
}

bool hasValue(const Node &n) {
  return !n.inputs.empty() && (n.inputs[0].tensor || n.inputs[0].sequence);
}

const Rule controlTable[] = {
    {"Identity", 1, "", passOn},
    {"If", 1, "then_branch else_branch", choose},
    {"Loop", anyNumber, "body", loop},
    {"Optional", 1, "type", passOn},
    {"OptionalGetElement", 1, "",
     [](Node &n) {
       n.b.check(n.b.truth(hasValue(n)), "its input has no value");
       return passOn(n);
     }},
    {"OptionalHasElement", 1, "",
     [](Node &n) { return n.b.fromScalar(n.b.truth(hasValue(n))); }},
    {"Scan", anyNumber,
     "body directions num_scan_inputs scan_input_axes scan_input_directions "
     "scan_output_axes scan_output_directions",
     scanInputs},
};

} // namespace

ArrayRef<Rule> controlRules() { return controlTable; }

} // namespace tw::onnx
