// Scalars, indices and conditions as IR.
#include "operators/Builder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tw::ops {
namespace {

Type integerType(Location location, unsigned bits, bool isUnsigned = false) {
  return IntegerType::get(location.getContext(), bits,
                          isUnsigned ? IntegerType::Unsigned
                                     : IntegerType::Signless);
}

/// Extents are taken to fit these types.
bool holdsIndices(Type type) {
  return type.isSignlessInteger(64) || type.isSignlessInteger(32);
}

} // namespace

Builder::Builder(Block &entry, Location location)
    : location(location), i1(integerType(location, 1)),
      i8(integerType(location, 8)), u8(integerType(location, 8, true)),
      i32(integerType(location, 32)), i64(integerType(location, 64)),
      u64(integerType(location, 64, true)),
      f32(Float32Type::get(location.getContext())),
      f64(Float64Type::get(location.getContext())), entry(entry) {
  scopes.push_back({&entry});
}

OpBuilder Builder::host() {
  OpBuilder builder(location.getContext());
  builder.setInsertionPointToEnd(scopes.back().block);
  return builder;
}

Value Builder::constantValue(TypedAttr attribute) {
  Value &value = constants[attribute];
  if (!value) {
    auto builder = OpBuilder::atBlockBegin(&entry);
    value = arith::ConstantOp::create(builder, location, attribute);
  }
  return value;
}

Value Builder::emit(StringRef name, ArrayRef<Value> operands, Type result,
                    StringRef attributeName, Attribute attribute) {
  OperationState state(location, name, operands, result);
  std::vector<const void *> key = {state.name.getAsOpaquePointer(),
                                   result.getAsOpaquePointer(),
                                   attribute.getAsOpaquePointer()};
  for (Value operand : operands)
    key.push_back(operand.getAsOpaquePointer());
  if (auto found = scope().shared.find(key); found != scope().shared.end())
    return found->second;
  for (Scope &outer : scopes)
    if (auto found = outer.shared.find(key); found != outer.shared.end())
      return found->second;

  if (attribute)
    state.addAttribute(attributeName, attribute);
  Operation *op = Operation::create(state);
  scope().block->push_back(op);
  Value value = op->getResult(0);
  SmallVector<OpFoldResult, 1> folded;
  if (succeeded(op->fold(folded)) && !folded.empty()) {
    auto constant = dyn_cast<Attribute>(folded[0]);
    if (!constant)
      value = cast<Value>(folded[0]);
    else if (isa<IntegerAttr, FloatAttr>(constant))
      value = constantValue(cast<TypedAttr>(constant));
    if (value != op->getResult(0))
      op->erase();
  }
  return scope().shared[key] = value;
}

Scalar Builder::wrap(Type type, Value value) {
  APInt bits;
  if (holdsIndices(type) && matchPattern(value, m_ConstantInt(&bits)))
    return whole(type, bits.getSExtValue());
  return {this, type, nullptr, value};
}

Scalar Builder::number(Type type, double value) {
  if (isa<FloatType>(type))
    return wrap(type, constantValue(FloatAttr::get(type, value)));
  refuseUnless(value == std::trunc(value) && std::abs(value) < 0x1p63,
               "it works on floats, not on " + nameOf(type));
  return whole(type, int64_t(value));
}

Scalar Builder::whole(Type type, const Index &value) {
  std::optional<int64_t> known = value.constant();
  if (known && isa<FloatType>(type))
    return number(type, *known);
  if (known && holdsIndices(type))
    return {this, type,
            &keptIndices.emplace_back(type == i32 ? int32_t(*known) : *known)};
  if (known) {
    Type stored = storedType(type);
    APInt bits = APInt(64, *known).trunc(type.getIntOrFloatBitWidth());
    unsigned width = stored.getIntOrFloatBitWidth();
    bits = type.isUnsignedInteger() ? bits.zext(width) : bits.sext(width);
    return wrap(type, constantValue(IntegerAttr::get(stored, bits)));
  }
  if (holdsIndices(type) || type == f32 || type == f64)
    return {this, type, &keptIndices.emplace_back(shortened(value))};
  return wrap(i64, valueOf(integer(value))).to(type);
}

Scalar Builder::lowest(Type type) {
  if (isa<FloatType>(type))
    return number(type, -INFINITY);
  if (type.isUnsignedInteger() || isBool(type))
    return whole(type, 0);
  return whole(type, llvm::minIntN(type.getIntOrFloatBitWidth()));
}

Scalar Builder::highest(Type type) {
  if (isa<FloatType>(type))
    return number(type, INFINITY);
  if (type.isUnsignedInteger() || isBool(type))
    return whole(type, -1);
  return whole(type, llvm::maxIntN(type.getIntOrFloatBitWidth()));
}

Index Builder::newSymbol(Value value, Bounds bounds) {
  symbols.push_back(value);
  scope().symbols[value.getAsOpaquePointer()] = symbols.size() - 1;
  return extents.declare(symbols.size() - 1, bounds);
}

/// An expression may double in size with each operator, so a deep one becomes a
/// symbol.
Index Builder::shortened(const Index &index) {
  constexpr int deepest = 6;
  if (body || nestingOf(index) <= deepest)
    return index;
  return symbolFor(valueOf(index), index.bounds());
}

Value Builder::positionOf(Scalar coordinate) {
  refuseUnless(coordinate.type.isInteger(), "an index or extent is " +
                                                nameOf(coordinate.type) +
                                                ", not an integer");
  // Twice as many positions of 32 bits fit in a vector.
  Scalar wide = coordinate.type == i32 ? coordinate : coordinate.to(i64);
  return wide.index ? valueOf(*wide.index)
                    : emit("arith.index_cast", wide.value,
                           IndexType::get(location.getContext()));
}

Index Builder::indexOf(Scalar scalar, Bounds bounds) {
  if (std::optional<int64_t> known = scalar.asInteger())
    return *known;
  if (scalar.index && scalar.type.isInteger())
    return extents.resolve(*scalar.index);
  return symbolFor(positionOf(scalar), bounds);
}

Index Builder::symbolFor(Value position, Bounds bounds) {
  for (Scope &outer : scopes)
    if (auto found = outer.symbols.find(position.getAsOpaquePointer());
        found != outer.symbols.end())
      return extents.resolve(Index::variable(found->second));
  return newSymbol(position, bounds);
}

bool Builder::isOlder(const Index &index, int moment) {
  bool older = true;
  index.forEachVariable([&](int id) { older &= id < moment; });
  return older;
}

bool Builder::usesLoops(const Index &index) const {
  return body && !isOlder(index, body->firstLoop);
}

/// Affine maps have no minimum or maximum.
bool Builder::isAffineInBody(const Index &index) const {
  for (const Index::Term &term : index.terms())
    for (const auto &atom : term.atoms) {
      if (!usesLoops(atom->left) && !usesLoops(atom->right))
        continue;
      if (atom->kind == Atom::Min || atom->kind == Atom::Max ||
          usesLoops(atom->right) || !isAffineInBody(atom->left))
        return false;
    }
  return true;
}

AffineExpr Builder::affineForm(const Index &index,
                               SmallVectorImpl<Value> &operands) {
  MLIRContext *context = location.getContext();
  auto leaf = [&](const Index &part) {
    Value value = valueOf(part);
    if (!llvm::is_contained(operands, value))
      operands.push_back(value);
    return getAffineSymbolExpr(llvm::find(operands, value) - operands.begin(),
                               context);
  };
  auto factor = [&](const std::shared_ptr<const Atom> &atom) {
    Index alone = Index::of({1, {atom}});
    bool divides = atom->kind == Atom::FloorDiv || atom->kind == Atom::Mod;
    if (!divides || !(atom->right.constant() || usesLoops(alone)))
      return leaf(alone);
    AffineExpr left = affineForm(atom->left, operands);
    AffineExpr right = atom->right.constant()
                           ? affineForm(atom->right, operands)
                           : leaf(max(atom->right, 1));
    return atom->kind == Atom::Mod ? left % right : left.floorDiv(right);
  };
  AffineExpr sum = getAffineConstantExpr(0, context);
  for (const Index::Term &term : index.terms()) {
    AffineExpr value = getAffineConstantExpr(1, context);
    Index unscaled = Index::of({1, term.atoms});
    if (term.atoms.size() > 1 && !usesLoops(unscaled))
      value = leaf(unscaled);
    else
      for (const auto &atom : term.atoms)
        value = value * factor(atom);
    sum = sum + value * term.coefficient;
  }
  return sum + index.constantPart();
}

Value Builder::valueOfAtom(const Atom &atom) {
  if (atom.kind == Atom::Variable)
    return symbols[atom.id];
  Value left = valueOf(atom.left);
  Type type = left.getType();
  if (atom.kind == Atom::Min || atom.kind == Atom::Max) {
    Value right = valueOf(atom.right);
    bool isLeast = atom.kind == Atom::Min;
    if (body)
      return emit(isLeast ? "arith.minsi" : "arith.maxsi", {left, right}, type);
    MLIRContext *context = type.getContext();
    AffineMap sides = AffineMap::get(
        0, 2,
        {getAffineSymbolExpr(0, context), getAffineSymbolExpr(1, context)},
        context);
    return emit(isLeast ? "affine.min" : "affine.max", {left, right}, type,
                "map", AffineMapAttr::get(sides));
  }
  Value divisor = valueOf(max(atom.right, 1));
  Value quotient = emit("arith.floordivsi", {left, divisor}, type);
  if (atom.kind == Atom::FloorDiv)
    return quotient;
  return emit("arith.subi",
              {left, emit("arith.muli", {quotient, divisor}, type)}, type);
}

Value Builder::valueOf(const Index &given) {
  Index index = extents.resolve(given);
  Type type = IndexType::get(location.getContext());
  if (std::optional<int64_t> known = index.constant())
    return constantValue(IntegerAttr::get(type, *known));
  llvm::SaveAndRestore hoisted(body, usesLoops(index) ? body : nullptr);

  const Index::Term &first = index.terms().front();
  const Atom &atom = *first.atoms.front();
  bool isProduct = index == Index::of({1, first.atoms});
  bool isAffine = isAffineInBody(index);
  if (isProduct && first.atoms.size() == 1) {
    bool divides = atom.kind == Atom::FloorDiv || atom.kind == Atom::Mod;
    if (!divides || !isAffine || !(body || atom.right.constant()))
      return valueOfAtom(atom);
  } else if (isProduct && !(body && isAffine)) {
    Index::Term rest{1, first.atoms};
    Index last = Index::of({1, {rest.atoms.pop_back_val()}});
    return emit("arith.muli", {valueOf(Index::of(rest)), valueOf(last)}, type);
  } else if (!isAffine) {
    Value scaled =
        emit("arith.muli",
             {valueOf(Index::of({1, first.atoms})), valueOf(first.coefficient)},
             type);
    return emit("arith.addi", {scaled, valueOf(index - Index::of(first))},
                type);
  }
  SmallVector<Value> operands;
  AffineExpr form = affineForm(index, operands);
  return emit("affine.apply", operands, type, "map",
              AffineMapAttr::get(AffineMap::get(0, operands.size(), form)));
}

Value Builder::valueOf(Scalar scalar) {
  if (!scalar.index)
    return scalar.value;
  Type type = scalar.type;
  Value position = valueOf(*scalar.index);
  if (type.isInteger())
    return emit("arith.index_cast", position, type);
  return emit("arith.sitofp", emit("arith.index_cast", position, i64), type);
}

SmallVector<OpFoldResult> Builder::foldedValues(ArrayRef<Index> indices) {
  SmallVector<OpFoldResult> values;
  for (const Index &index : indices) {
    if (std::optional<int64_t> known = extents.resolve(index).constant())
      values.push_back(host().getIndexAttr(*known));
    else
      values.push_back(valueOf(index));
  }
  return values;
}

void Builder::check(Scalar holds, const Twine &message) {
  std::optional<int64_t> known = holds.asInteger();
  if (known == 1)
    return;
  if (known == 0 && !body)
    throw Refusal{message.str(), /*failsWhenRun=*/true};
  // The condition alone is the key, which no op's key can be.
  if (!scope().shared.insert({{holds.value.getAsOpaquePointer()}, {}}).second)
    return;
  OpBuilder builder = host();
  builder.setInsertionPointToEnd(scope().block);
  cf::AssertOp::create(
      builder, location, holds.value,
      (subject + (subject.empty() ? "" : ": ") + message).str());
}

void Builder::requireAtMost(const Index &a, const Index &b,
                            const Twine &message) {
  check(integer(a) <= b, message);
  extents.assumeAtMost(a, b);
}

Index Builder::requireEqual(const Index &first, const Index &second,
                            const Twine &what) {
  Index a = extents.resolve(first), b = extents.resolve(second);
  if (a == b)
    return a;
  std::string values;
  if (a.constant() && b.constant())
    values = ": " + a.str() + " and " + b.str();
  check(equal(integer(a), b), what + " disagree" + values);
  extents.assumeEqual(a, b);
  a = extents.resolve(a), b = extents.resolve(b);
  return b.constant() || nestingOf(b) < nestingOf(a) ? b : a;
}

void Builder::requireShape(const Tensor &tensor, ArrayRef<Index> shape,
                           const Twine &what) {
  refuseUnless(tensor.shape.size() == shape.size(),
               "the rank of " + what + " is " + Twine(tensor.rank()) +
                   ", and must be " + Twine(shape.size()));
  for (auto [has, needs] : llvm::zip_equal(tensor.shape, shape))
    requireEqual(has, needs, "the given and the needed extent of " + what);
}

} // namespace tw::ops
