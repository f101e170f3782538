// Loops and branches.
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "operators/Builder.h"

namespace tw::ops {
namespace {

/// Extents that are absent vary, from trip to trip or from arm to arm.
struct Slot {
  explicit Slot(const Tensor &tensor)
      : element(tensor.element),
        shape(tensor.shape.begin(), tensor.shape.end()) {}

  /// Makes room for `tensor`, and says whether there already was.
  bool admit(const Builder &b, const Tensor &tensor) {
    refuseUnless(
        tensor.element == element && tensor.shape.size() == shape.size(),
        "a value is " + nameOf(element) + " of rank " + Twine(shape.size()) +
            " on one path, and " + nameOf(tensor.element) + " of rank " +
            Twine(tensor.rank()) + " on another");
    bool fits = true;
    for (auto [extent, other] : llvm::zip_equal(shape, tensor.shape))
      if (extent && !b.same(*extent, other)) {
        extent.reset();
        fits = false;
      }
    return fits;
  }

  /// A tensor of rank 0 travels as a scalar.
  Type type() const {
    if (shape.empty())
      return storedType(element);
    SmallVector<int64_t> sizes;
    for (const std::optional<Index> &extent : shape)
      sizes.push_back(extent && extent->constant() ? *extent->constant()
                                                   : ShapedType::kDynamic);
    return RankedTensorType::get(sizes, storedType(element));
  }

  Value pack(Builder &b, const Tensor &tensor) const {
    return shape.empty() ? b.valueOf(b.only(tensor))
                         : b.castTo(type(), b.valueOf(tensor));
  }

  Tensor unpack(Builder &b, Value value) const {
    if (shape.empty())
      return b.fromScalar(b.wrap(element, value));
    Shape extents = b.adopt(element, value).shape;
    for (auto [extent, fixed] : llvm::zip_equal(extents, shape))
      extent = fixed.value_or(extent);
    return b.wrap(element, extents, value);
  }

  Type element;
  std::vector<std::optional<Index>> shape;
};

struct Slots : std::vector<Slot> {
  Slots(Builder &b, ArrayRef<Tensor> tensors) {
    for (const Tensor &tensor : tensors)
      emplace_back(b.refreshed(tensor));
  }

  bool admit(const Builder &b, ArrayRef<Tensor> tensors) {
    refuseUnless(tensors.size() == size(),
                 "there are " + Twine(size()) + " values on one path, and " +
                     Twine(tensors.size()) + " on another");
    bool fits = true;
    for (auto [slot, tensor] : llvm::zip_equal(*this, tensors))
      fits &= slot.admit(b, tensor);
    return fits;
  }

  SmallVector<Type> types() const {
    return llvm::map_to_vector(*this, [](const Slot &s) { return s.type(); });
  }

  SmallVector<Value> pack(Builder &b, ArrayRef<Tensor> tensors) const {
    SmallVector<Value> values;
    for (auto [slot, tensor] : llvm::zip_equal(*this, tensors))
      values.push_back(slot.pack(b, tensor));
    return values;
  }

  Tensors unpack(Builder &b, ValueRange values) const {
    Tensors tensors;
    for (auto [slot, value] : llvm::zip_equal(*this, values))
      tensors.push_back(slot.unpack(b, value));
    return tensors;
  }

  Tensors receive(Builder &b, Block &block) const {
    for (Type type : types())
      block.addArgument(type, b.location);
    return unpack(b, block.getArguments().take_back(size()));
  }

  void yield(Builder &b, ArrayRef<Tensor> tensors) const {
    SmallVector<Value> values = pack(b, tensors);
    OpBuilder builder = b.host();
    scf::YieldOp::create(builder, b.location, values);
  }
};

} // namespace

/// While it lives, ops go into `region`, and what they assert stays there.
class Builder::Nested {
public:
  Nested(Builder &b, Region &region)
      : block(region.empty() ? region.emplaceBlock() : region.front()), b(b),
        outside(b.extents) {
    b.scopes.push_back({&block});
  }
  Nested(const Nested &) = delete;
  ~Nested() {
    b.scopes.pop_back();
    b.extents = std::move(outside);
  }

  Block &block;

private:
  Builder &b;
  Extents outside;
};

void Builder::rehearse(function_ref<void()> build) {
  Region region;
  Nested nested(*this, region);
  build();
}

Tensors Builder::repeat(const Index &trips, Carried initial,
                        function_ref<Tensors(Scalar, Carried)> step) {
  if (extents.provesAtMost(trips, 0))
    return initial;
  // Extents are taken to stay the same, until a trip is seen to change one.
  for (Slots slots(*this, initial);;) {
    Region region;
    {
      Nested nested(*this, region);
      Index trip =
          newSymbol(nested.block.addArgument(host().getIndexType(), location),
                    {0, Bounds::infinity});
      extents.assumeAtMost(trip + 1, trips);
      Tensors next = step(integer(trip), slots.receive(*this, nested.block));
      if (!slots.admit(*this, next))
        continue;
      slots.yield(*this, next);
    }
    SmallVector<Value> starts = slots.pack(*this, initial);
    Value first = valueOf(Index(0)), end = valueOf(trips),
          one = valueOf(Index(1));
    OpBuilder builder = host();
    auto loop = scf::ForOp::create(builder, location, first, end, one, starts);
    loop.getRegion().takeBody(region);
    return slots.unpack(*this, loop.getResults());
  }
}

Tensors Builder::repeatWhile(Carried initial,
                             function_ref<Scalar(Carried)> goesOn,
                             function_ref<Tensors(Carried)> step) {
  for (Slots slots(*this, initial);;) {
    Region before, after;
    {
      Nested nested(*this, after);
      Tensors next = step(slots.receive(*this, nested.block));
      if (!slots.admit(*this, next))
        continue;
      slots.yield(*this, next);
    }
    {
      Nested nested(*this, before);
      Value holds = valueOf(goesOn(slots.receive(*this, nested.block)));
      OpBuilder builder = host();
      scf::ConditionOp::create(builder, location, holds,
                               nested.block.getArguments());
    }
    SmallVector<Value> starts = slots.pack(*this, initial);
    OpBuilder builder = host();
    auto loop = scf::WhileOp::create(builder, location, slots.types(), starts);
    loop.getBefore().takeBody(before);
    loop.getAfter().takeBody(after);
    return slots.unpack(*this, loop.getResults());
  }
}

Tensors Builder::branch(Scalar condition, function_ref<Tensors()> yes,
                        function_ref<Tensors()> no) {
  refuseUnless(isBool(condition.type),
               "its condition is " + nameOf(condition.type) + ", not a bool");
  if (std::optional<int64_t> known = condition.asInteger())
    return *known ? yes() : no();
  int moment = now();
  Region regions[2];
  Tensors results[2];
  Extents facts[2];
  for (int arm : {0, 1}) {
    try {
      Nested nested(*this, regions[arm]);
      for (const Tensor &result : arm ? no() : yes())
        results[arm].push_back(refreshed(result));
      facts[arm] = extents;
    } catch (const Refusal &refusal) {
      if (!refusal.failsWhenRun)
        throw;
      // Exporters leave arms that only suit other shapes.
      check(arm ? condition : !condition, refusal.cause);
      return arm ? yes() : no();
    }
  }

  // A rank cannot wait for the condition. Exporters write this for "remove the
  // axis if its extent is 1", and the model's author meant that it is.
  if (!llvm::equal(results[0], results[1],
                   [](const Tensor &p, const Tensor &q) {
                     return p.rank() == q.rank();
                   })) {
    check(condition, "its branches differ in rank, so only the first can run");
    return yes();
  }

  Slots slots(*this, results[0]);
  slots.admit(*this, results[1]);
  for (Slot &slot : slots)
    for (std::optional<Index> &extent : slot.shape)
      if (extent && !isOlder(*extent, moment))
        extent.reset();
  for (int arm : {0, 1}) {
    Nested nested(*this, regions[arm]);
    extents = facts[arm];
    slots.yield(*this, results[arm]);
  }
  OpBuilder builder = host();
  auto op = scf::IfOp::create(builder, location, slots.types(), condition.value,
                              /*addThenBlock=*/false, /*addElseBlock=*/false);
  op.getThenRegion().takeBody(regions[0]);
  op.getElseRegion().takeBody(regions[1]);
  return slots.unpack(*this, op.getResults());
}

} // namespace tw::ops
