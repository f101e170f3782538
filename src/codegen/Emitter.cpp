#include "codegen/Emitter.h"
#include "analysis/IndexOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tw {

Emitter::Emitter(Block &entry, Location loc, std::function<Value(int)> unknown)
    : builder(ImplicitLocOpBuilder::atBlockEnd(loc, &entry)), entry(entry),
      unknown(std::move(unknown)), scopes(1) {}

Type Emitter::pointerType() {
  return LLVM::LLVMPointerType::get(builder.getContext());
}

Value Emitter::constant(TypedAttr value) {
  Value &known = constants[value];
  if (!known) {
    OpBuilder top = OpBuilder::atBlockBegin(&entry);
    known = arith::ConstantOp::create(top, builder.getLoc(), value);
  }
  return known;
}

Value Emitter::at(unsigned target, function_ref<Value()> build) {
  if (target == level())
    return build();
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(scopes[target].open);
  return build();
}

unsigned Emitter::levelOf(const Index &index) const {
  unsigned deepest = 0;
  index.forEachVariable([&](int id) {
    if (auto found = variables.find(id); found != variables.end())
      deepest = std::max(deepest, found->second.level);
  });
  return deepest;
}

Index Emitter::newVariable(Bounds bounds) {
  return Index::variable(nextVariable++, bounds);
}

Index Emitter::bind(Value value, Bounds bounds) {
  variables[nextVariable] = {value, level()};
  return newVariable(bounds);
}

void Emitter::define(int id, const Index &value) {
  Known known{index(value), levelOf(value)};
  variables[id] = known;
}

Value Emitter::variable(int id) {
  if (!variables.count(id)) {
    Value value = at(0, [&] { return unknown(id); });
    variables[id] = {value, 0};
  }
  return variables[id].value;
}

std::pair<Index, Index> Emitter::splitInnermost(const Index &index) const {
  unsigned innermost = levelOf(index);
  Index inner;
  for (const Index::Term &term : index.terms())
    if (Index alone = Index::of(term); levelOf(alone) == innermost)
      inner = inner + alone;
  return {index - inner, inner};
}

Value Emitter::index(const Index &value) {
  if (std::optional<int64_t> number = value.constant())
    return integer(*number);
  unsigned target = levelOf(value);
  if (auto found = scopes[target].indices.find(value);
      found != scopes[target].indices.end())
    return found->second;
  Value result = at(target, [&]() -> Value {
    if (std::optional<int> id = value.asVariable())
      return variable(*id);
    // The part that moves with this level is added to all the rest.
    if (auto [outer, inner] = splitInnermost(value);
        value.constantPart() == 0 && outer != 0) {
      Value moving = index(inner);
      return create<arith::AddIOp>(moving, index(outer));
    }
    return emitIndexOp(builder, builder.getLoc(), value,
                       [&](const Index &part) { return index(part); });
  });
  return scopes[target].indices[value] = result;
}

Value Emitter::isLess(const Index &a, const Index &b) {
  return at(std::max(levelOf(a), levelOf(b)), [&] {
    return create<arith::CmpIOp>(arith::CmpIPredicate::slt, index(a), index(b));
  });
}

Value Emitter::isEqual(const Index &a, const Index &b) {
  return create<arith::CmpIOp>(arith::CmpIPredicate::eq, index(a), index(b));
}

Value Emitter::pointer(Value base, const Index &offset, int64_t elementBytes) {
  auto advance = [&](Value from, const Index &bytes) -> Value {
    return create<LLVM::GEPOp>(pointerType(), builder.getI8Type(), from,
                               ValueRange{index(bytes)});
  };
  Index bytes = offset * elementBytes;
  if (bytes == 0)
    return base;
  // A constant comes last, where it folds into the addressing mode.
  if (int64_t displacement = bytes.constantPart())
    return advance(pointer(base, bytes - displacement, 1), displacement);
  unsigned target = levelOf(bytes);
  std::pair key(base.getAsOpaquePointer(), bytes);
  if (auto found = scopes[target].pointers.find(key);
      found != scopes[target].pointers.end())
    return found->second;
  auto [outer, inner] = splitInnermost(bytes);
  Value start = pointer(base, outer, 1);
  return scopes[target].pointers[key] =
             at(target, [&] { return advance(start, inner); });
}

Value Emitter::loadSlot(Value slots, int64_t number, Type type) {
  return at(
      0, [&] { return create<LLVM::LoadOp>(type, pointer(slots, number, 8)); });
}

Values Emitter::fill(Operation *op, Block &block, bool isBranch,
                     function_ref<Values()> body) {
  OpBuilder::InsertionGuard guard(builder);
  scopes.back().open = op;
  // A branch may be all that keeps a read inside its tensor.
  unsigned floor = isBranch ? scopes.size() : outermostReadLevel();
  scopes.emplace_back().readFloor = floor;
  block.clear();
  builder.setInsertionPointToEnd(&block);
  Values results = body();
  create<scf::YieldOp>(results);
  scopes.pop_back();
  return results;
}

Values Emitter::loop(const Index &count, Values carried,
                     function_ref<Values(const Index &, Values)> body) {
  if (count.bounds().high <= 0)
    return carried;
  if (count == 1)
    return body(0, carried);
  auto op = create<scf::ForOp>(integer(0), index(count), integer(1), carried);
  fill(op, *op.getBody(), /*isBranch=*/false, [&] {
    Index counter =
        bind(op.getInductionVar(), Index::counter(0, count).bounds());
    return body(counter, Values(op.getRegionIterArgs().begin(),
                                op.getRegionIterArgs().end()));
  });
  return op.getResults();
}

void Emitter::loop(const Index &count, function_ref<void(const Index &)> body) {
  loop(count, {}, [&](const Index &counter, Values) {
    body(counter);
    return Values();
  });
}

Values Emitter::branch(Value condition, function_ref<Values()> then,
                       function_ref<Values()> otherwise) {
  if (!condition)
    return then();
  // The results' types are known only once a side has been built.
  auto draft =
      create<scf::IfOp>(TypeRange(), condition, /*withElseRegion=*/true);
  Values results = fill(draft, *draft.thenBlock(), /*isBranch=*/true, then);
  fill(draft, *draft.elseBlock(), /*isBranch=*/true, otherwise);
  if (results.empty())
    return {};
  auto op = create<scf::IfOp>(ValueRange(results).getTypes(), condition, false,
                              false);
  op.getThenRegion().takeBody(draft.getThenRegion());
  op.getElseRegion().takeBody(draft.getElseRegion());
  draft.erase();
  return op.getResults();
}

void Emitter::when(Value condition, function_ref<void()> body) {
  branch(condition, [&] { return body(), Values(); }, [] { return Values(); });
}

std::optional<Emitter::Known> Emitter::lookup(Expr expr) const {
  for (unsigned depth = scopes.size(); depth-- > 0;)
    if (Value value = scopes[depth].values.lookup(expr))
      return Known{value, depth};
  return std::nullopt;
}

void Emitter::remember(Expr expr, Known known) {
  scopes[known.level].values[expr] = known.value;
}

void Emitter::fence() {
  for (Scope &scope : scopes)
    scope.values.clear();
  scopes.back().readFloor = level();
}

void Emitter::pinRegisters(ValueRange vectors, size_t empty) {
  fence();
  std::string constraints;
  for (size_t number = 0; number < vectors.size() + empty; ++number)
    constraints += (number < vectors.size() ? "{ymm" : "~{ymm") +
                   std::to_string(number) + "},";
  create<LLVM::InlineAsmOp>(TypeRange(), vectors, "", constraints + "~{memory}",
                            /*has_side_effects=*/true, /*is_align_stack=*/false,
                            LLVM::TailCallKind::None, nullptr, nullptr);
}

} // namespace tw
