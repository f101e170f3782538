#include "codegen/Memory.h"
#include "codegen/Arithmetic.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "schedule/Contiguity.h"

namespace tw {
namespace {

using arith::CmpIPredicate;

Index inLane(const Index &index, const Index &lane) {
  return index.substitute(Lanes::variable, lane);
}

/// An idle lane repeats the last active one, so its address is valid.
Index safeLane(int64_t lane, const Lanes &lanes) {
  return lane == 0 ? 0 : min(lane, lanes.active - 1);
}

} // namespace

Index Buffer::address(ArrayRef<Index> indices) const {
  SmallVector<Index, 4> local(indices);
  for (auto [index, first] : llvm::zip(local, origin))
    index = index - first;
  return layout.address(local);
}

bool isContiguous(const Index &address) {
  std::optional<Index> step = address.coefficientOf(Lanes::variable);
  return step && *step == 1;
}

Type Memory::storedType(Type element) {
  return isa<FloatType>(element)
             ? element
             : e.builder.getIntegerType(8 * storageBytes(element));
}

Value Memory::fromStored(Value value, Type element) {
  Type type = shapedLike(value.getType(), element);
  if (type == value.getType())
    return value;
  if (element.isIndex())
    return e.create<arith::IndexCastOp>(type, value);
  return e.create<arith::TruncIOp>(type, value);
}

Value Memory::toStored(Value value) {
  Type element = getElementTypeOrSelf(value),
       type = shapedLike(value.getType(), storedType(element));
  if (type == value.getType())
    return value;
  if (element.isIndex())
    return e.create<arith::IndexCastOp>(type, value);
  return e.create<arith::ExtUIOp>(type, value);
}

Value Memory::shuffle(Value a, Value b, int64_t count,
                      function_ref<int64_t(int64_t)> source) {
  SmallVector<int32_t> picks;
  for (int64_t lane = 0; lane < count; ++lane)
    picks.push_back(source(lane));
  return e.create<LLVM::ShuffleVectorOp>(a, b, picks);
}

Value Memory::concatenate(Values parts) {
  for (size_t next = 0; next + 1 < parts.size(); next += 2)
    parts.push_back(
        shuffle(parts[next], parts[next + 1],
                2 * cast<VectorType>(parts[next].getType()).getNumElements(),
                [](int64_t lane) { return lane; }));
  return parts.back();
}

Value Memory::broadcast(Value value, const Lanes &lanes) {
  if (lanes.width == 1 || isa<VectorType>(value.getType()))
    return value;
  auto type = VectorType::get(lanes.width, value.getType());
  if (auto constant = value.getDefiningOp<arith::ConstantOp>())
    return splat(e, type, constant.getValue());
  if (value.getType().isIndex())
    return fromStored(broadcast(toStored(value), lanes), value.getType());
  Value one = e.create<LLVM::InsertElementOp>(e.create<LLVM::PoisonOp>(type),
                                              value, e.integer(0));
  return shuffle(one, one, lanes.width, [](int64_t) { return 0; });
}

Value Memory::iota(Type element, int64_t width) {
  SmallVector<Attribute> numbers;
  for (int64_t lane = 0; lane < width; ++lane)
    numbers.push_back(IntegerAttr::get(element, lane));
  return e.constant(
      DenseElementsAttr::get(VectorType::get(width, element), numbers));
}

Value Memory::mask(const Lanes &lanes) {
  Type i32 = e.builder.getI32Type();
  return e.at(e.levelOf(lanes.active), [&] {
    Value count = e.create<arith::TruncIOp>(i32, e.index(lanes.active));
    return e.create<arith::CmpIOp>(CmpIPredicate::slt, iota(i32, lanes.width),
                                   broadcast(count, lanes));
  });
}

Value Memory::positions(const Index &index, const Lanes &lanes) {
  if (!index.uses(Lanes::variable))
    return e.index(index);
  Type i64 = e.builder.getI64Type();
  if (std::optional<Index> step = index.coefficientOf(Lanes::variable))
    return e.create<arith::AddIOp>(
        broadcast(e.index(inLane(index, 0)), lanes),
        e.create<arith::MulIOp>(iota(i64, lanes.width),
                                broadcast(e.index(*step), lanes)));
  Value all = iota(i64, lanes.width);
  for (int64_t lane = 0; lane < lanes.width; ++lane)
    all = e.create<LLVM::InsertElementOp>(
        all, e.index(inLane(index, safeLane(lane, lanes))), e.integer(lane));
  return all;
}

Value Memory::narrowPositions(const Index &index, const Lanes &lanes) {
  Type i32 = e.builder.getI32Type();
  std::optional<Index> step = index.coefficientOf(Lanes::variable);
  if (!step || *step == 0)
    return nullptr;
  auto spread = [&](const Index &each) {
    return broadcast(e.create<arith::TruncIOp>(i32, e.index(each)), lanes);
  };
  return e.create<arith::AddIOp>(
      spread(inLane(index, 0)),
      e.create<arith::MulIOp>(iota(i32, lanes.width), spread(*step)));
}

Value Memory::compareWithZero(CmpIPredicate predicate, const Index &index,
                              const Lanes &lanes) {
  constexpr int64_t far = 1 << 30, longestStep = 1 << 20;
  std::optional<Index> step = index.coefficientOf(Lanes::variable);
  int64_t stride = step ? step->constant().value_or(0) : 0;
  if (stride == 0 || stride > longestStep || stride < -longestStep)
    return nullptr;
  Type i32 = e.builder.getI32Type();
  Value first = e.create<arith::TruncIOp>(
      i32, e.index(min(max(inLane(index, 0), -far), far)));
  return e.create<arith::CmpIOp>(
      predicate, broadcast(first, lanes),
      narrowPositions(lanes.number() * -stride, lanes));
}

Value Memory::passes(ArrayRef<Guard> guards, const Lanes &lanes) {
  Value uniform, varying;
  auto require = [&](Value &all, Value condition) {
    all = all ? e.create<arith::AndIOp>(all, condition) : condition;
  };
  for (const Guard &guard : guards) {
    if (!guard.index.uses(Lanes::variable)) {
      if (guard.checksLow && guard.index.bounds().low < 0)
        require(uniform, e.isLess(-1, guard.index));
      if (guard.checksHigh && !provablyAtMost(guard.index + 1, guard.extent))
        require(uniform, e.isLess(guard.index, guard.extent));
    } else if (!isContiguous(guard.index)) {
      require(varying, e.create<arith::CmpIOp>(
                           CmpIPredicate::ult, positions(guard.index, lanes),
                           broadcast(e.index(guard.extent), lanes)));
    } else {
      // As counts of lanes, the limits compare in 32 bits.
      auto firstLanes = [&](const Index &count) {
        return mask({lanes.width, min(max(count, 0), lanes.width)});
      };
      Index first = inLane(guard.index, 0);
      if (guard.checksHigh)
        require(varying, firstLanes(guard.extent - first));
      if (guard.checksLow)
        require(varying, e.create<arith::XOrIOp>(firstLanes(-first),
                                                 firstLanes(lanes.width)));
    }
  }
  if (uniform && varying)
    require(varying, broadcast(uniform, lanes));
  return varying ? varying : uniform;
}

Value Memory::loadContiguous(Value pointer, Type stored, const Lanes &lanes,
                             Value passes, Value outside) {
  auto type = VectorType::get(lanes.width, stored);
  unsigned alignment = storageBytes(stored);
  if (lanes.isFull() && !passes)
    return e.create<LLVM::LoadOp>(type, pointer, alignment);
  Value enabled = passes ? broadcast(passes, lanes) : mask(lanes);
  if (passes && !lanes.isFull())
    enabled = e.create<arith::AndIOp>(enabled, mask(lanes));
  Value fallback = outside ? broadcast(outside, lanes)
                           : splat(e, type, e.builder.getZeroAttr(stored));
  return e.create<LLVM::MaskedLoadOp>(type, pointer, enabled, fallback,
                                      alignment);
}

/// Null unless the lanes lie in a few short runs, at known distances. Only what
/// lies between two lanes of a run is read.
Value Memory::loadNearby(const Buffer &buffer, Type stored,
                         const Index &address, const Lanes &lanes) {
  int64_t active = lanes.active.constant().value_or(0);
  if (active < 3)
    return nullptr;
  Index first = inLane(address, 0);
  SmallVector<int64_t> offsets;
  for (int64_t lane = 0; lane < active; ++lane) {
    std::optional<int64_t> offset = (inLane(address, lane) - first).constant();
    if (!offset)
      return nullptr;
    offsets.push_back(*offset);
  }
  SmallVector<Bounds> runs;
  for (int64_t offset : std::set(offsets.begin(), offsets.end()))
    if (runs.empty() || offset - runs.back().high > longestCloseStride)
      runs.push_back({offset, offset});
    else
      runs.back().high = offset;

  int64_t piece = lanes.width, bytes = storageBytes(stored);
  for (Bounds run : runs)
    piece = std::min<int64_t>(
        piece, llvm::bit_floor(uint64_t(run.high + 1 - run.low)));
  // A run's last piece overlaps the one before it.
  SmallVector<int64_t> starts;
  for (Bounds run : runs)
    for (int64_t start = run.low; start <= run.high; start += piece)
      starts.push_back(std::min(start, run.high + 1 - piece));
  if (2 * int64_t(starts.size()) > active)
    return nullptr;
  Values parts;
  for (int64_t start : starts)
    parts.push_back(e.create<LLVM::LoadOp>(
        VectorType::get(piece, stored),
        e.pointer(buffer.base, first + start, bytes), bytes));
  parts.resize(llvm::PowerOf2Ceil(parts.size()), Value(parts.back()));
  Value all = concatenate(parts);
  return shuffle(all, all, lanes.width, [&](int64_t lane) {
    int64_t offset = offsets[std::min(lane, active - 1)];
    int64_t number = llvm::upper_bound(starts, offset) - starts.begin() - 1;
    return number * piece + offset - starts[number];
  });
}

Value Memory::load(const Buffer &buffer, Type element, ArrayRef<Index> indices,
                   const Lanes &lanes, ArrayRef<Guard> guards, Value outside) {
  Type stored = storedType(element);
  int64_t bytes = storageBytes(element);
  Index address = buffer.address(indices);
  bool varies = address.uses(Lanes::variable) ||
                (outside && isa<VectorType>(outside.getType())) ||
                llvm::any_of(guards, [](const Guard &g) {
                  return g.index.uses(Lanes::variable);
                });
  if (outside)
    outside = toStored(outside);

  if (isContiguous(address)) {
    Value pointer = e.pointer(buffer.base, inLane(address, 0), bytes);
    bool isPadded = buffer.layout.isBlocked() && guards.empty();
    Lanes read = isPadded ? Lanes{lanes.width, lanes.width} : lanes;
    Value inside = passes(guards, lanes);
    // A masked load from an unmapped page takes hundreds of cycles.
    if (inside && !isa<VectorType>(inside.getType()))
      pointer = e.create<LLVM::SelectOp>(inside, pointer, buffer.base);
    return fromStored(loadContiguous(pointer, stored, read, inside, outside),
                      element);
  }

  if (guards.empty() && varies)
    if (Value nearby = loadNearby(buffer, stored, address, lanes))
      return fromStored(nearby, element);

  Value vector = varies ? splat(e, VectorType::get(lanes.width, stored),
                                e.builder.getZeroAttr(stored))
                        : nullptr;
  int64_t count =
      varies ? std::min(lanes.width, lanes.active.bounds().high) : 1;
  for (int64_t lane = 0; lane < count; ++lane) {
    Index number = safeLane(lane, lanes);
    SmallVector<Guard> own(guards);
    for (Guard &guard : own)
      guard.index = inLane(guard.index, number);
    Value pointer = e.pointer(buffer.base, inLane(address, number), bytes);
    Value inside = passes(own, {});

    if (inside)
      pointer = e.create<LLVM::SelectOp>(inside, pointer, e.anyValidPointer());
    Value value = e.create<LLVM::LoadOp>(stored, pointer, bytes);
    if (inside)
      value = e.create<arith::SelectOp>(
          inside, value,
          isa<VectorType>(outside.getType())
              ? e.create<LLVM::ExtractElementOp>(outside, e.integer(lane))
              : outside);
    if (!varies)
      return fromStored(value, element);
    vector = e.create<LLVM::InsertElementOp>(vector, value, e.integer(lane));
  }
  return fromStored(vector, element);
}

void Memory::store(const Buffer &buffer, ArrayRef<Index> indices, Value value,
                   const Lanes &lanes) {
  int64_t bytes = storageBytes(getElementTypeOrSelf(value));
  Index address = buffer.address(indices);
  value = toStored(broadcast(value, lanes));
  if (lanes.width == 1) {
    e.create<LLVM::StoreOp>(value, e.pointer(buffer.base, address, bytes),
                            bytes);
    return;
  }
  if (std::optional<int64_t> count = lanes.active.constant();
      count && address.coefficientOf(Lanes::variable) == Index(-1)) {
    value = shuffle(value, value, lanes.width, [&](int64_t lane) {
      return std::max<int64_t>(*count - 1 - lane, 0);
    });
    address = inLane(address, *count - 1) + lanes.number();
  }
  if (!isContiguous(address)) {
    // Backwards, so that an idle lane is overwritten by the one that it
    // repeats.
    for (int64_t lane = std::min(lanes.width, lanes.active.bounds().high);
         lane-- > 0;)
      e.create<LLVM::StoreOp>(
          e.create<LLVM::ExtractElementOp>(value, e.integer(lane)),
          e.pointer(buffer.base, inLane(address, safeLane(lane, lanes)), bytes),
          bytes);
    return;
  }

  Value pointer = e.pointer(buffer.base, inLane(address, 0), bytes);
  std::optional<int64_t> active = lanes.active.constant();
  // A tile's rows may have room for the idle lanes, which spares a slow mask.
  ArrayRef<Index> strides = buffer.layout.strides;
  bool hasRoom = buffer.isScratch() && !buffer.layout.isBlocked() && !active &&
                 strides.size() > 1 &&
                 mod(strides.end()[-2], lanes.width) == 0 &&
                 mod(inLane(address, 0), lanes.width) == 0;
  if (lanes.isFull() || hasRoom) {
    e.create<LLVM::StoreOp>(value, pointer, bytes);
  } else if (buffer.layout.isBlocked()) {
    // The padding is read, and zeros keep that fast.
    Value zero = splat(e, value.getType(),
                       e.builder.getZeroAttr(getElementTypeOrSelf(value)));
    e.create<LLVM::StoreOp>(e.create<arith::SelectOp>(mask(lanes), value, zero),
                            pointer, bytes);
  } else if (active && !target.hasMaskRegisters()) {
    // Before AVX-512, masked stores are slower than a few narrow ones.
    e.create<LLVM::StoreOp>(
        shuffle(value, value, *active, [](int64_t lane) { return lane; }),
        pointer, bytes);
  } else {
    e.create<LLVM::MaskedStoreOp>(value, pointer, mask(lanes), bytes);
  }
}

void Memory::prefetch(Value pointer, bool isWrite, int locality) {
  constexpr int dataCache = 1;
  e.create<LLVM::Prefetch>(pointer, isWrite, locality, dataCache);
}

Values Memory::transpose(Values rows) {
  int64_t width = rows.size();
  Type element = getElementTypeOrSelf(rows[0]);
  for (Value &row : rows)
    row = toStored(row);
  // Swaps the off-diagonal blocks of ever smaller squares.
  for (int64_t block = width / 2; block > 0; block /= 2)
    for (int64_t i = 0; i < width; ++i) {
      if (i & block)
        continue;
      Value a = rows[i], b = rows[i + block];
      rows[i] = shuffle(a, b, width, [&](int64_t j) {
        return j & block ? width + j - block : j;
      });
      rows[i + block] = shuffle(a, b, width, [&](int64_t j) {
        return j & block ? width + j : j + block;
      });
    }
  for (Value &row : rows)
    row = fromStored(row, element);
  return rows;
}

} // namespace tw
