/// The loads of `Memory` whose positions depend on data.
#include "codegen/Arithmetic.h"
#include "codegen/Memory.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace tw {

using arith::CmpIPredicate;

Value Memory::gather(const Buffer &buffer, Type element, const Index &first,
                     Value offsets) {
  Type stored = storedType(element);
  int64_t bytes = storageBytes(element);
  Value start = e.pointer(buffer.base, first, bytes);
  auto type = cast<VectorType>(offsets.getType());
  if (target.gathersFast && bytes >= 4) {
    Value pointers = e.create<LLVM::GEPOp>(type.clone(e.pointerType()), stored,
                                           start, ValueRange{offsets});
    Value all = e.create<arith::ConstantOp>(
        DenseElementsAttr::get(type.clone(e.builder.getI1Type()), true));
    return fromStored(e.create<LLVM::masked_gather>(type.clone(stored),
                                                    pointers, all, ValueRange(),
                                                    bytes),
                      element);
  }
  Value vector = e.create<LLVM::PoisonOp>(type.clone(stored));
  for (int64_t lane = 0; lane < type.getNumElements(); ++lane) {
    Value offset = e.create<LLVM::ExtractElementOp>(offsets, e.integer(lane));
    Value pointer = e.create<LLVM::GEPOp>(e.pointerType(), stored, start,
                                          ValueRange{offset});
    vector = e.create<LLVM::InsertElementOp>(
        vector, e.create<LLVM::LoadOp>(stored, pointer, bytes),
        e.integer(lane));
  }
  return fromStored(vector, element);
}

Value Memory::permute(Value vector, Value picks) {
  auto type = cast<VectorType>(picks.getType());
  int64_t width = type.getNumElements();
  // LLVM finds these itself only while the picks stay in the loop.
  if (width >= 8 && width <= target.permutedLanes) {
    StringRef name =
        width == 8 ? "llvm.x86.avx2.permd" : "llvm.x86.avx512.permvar.si.512";
    Value words = e.create<LLVM::BitcastOp>(type, vector);
    return e.create<LLVM::BitcastOp>(
        vector.getType(),
        e.create<LLVM::CallIntrinsicOp>(type, e.builder.getStringAttr(name),
                                        ValueRange{words, picks})
            .getResults());
  }
  Value result = vector;
  for (int64_t lane = 0; lane < width; ++lane) {
    Value pick = e.create<LLVM::ExtractElementOp>(picks, e.integer(lane));
    result = e.create<LLVM::InsertElementOp>(
        result, e.create<LLVM::ExtractElementOp>(vector, pick),
        e.integer(lane));
  }
  return result;
}

Value Memory::gatherInRow(const Buffer &buffer, Type element,
                          const Index &first, const Index &length,
                          Value offsets, const Lanes &lanes) {
  int64_t bytes = storageBytes(element), width = lanes.width;
  auto type = cast<VectorType>(offsets.getType());
  // Few CPUs permute narrower elements by data.
  if (bytes != 4 || width < 4 || !type.getElementType().isInteger(32) ||
      length.bounds().high < width)
    return gather(buffer, element, first, offsets);
  auto narrow = [&](const Index &index) -> Value {
    return e.create<arith::TruncIOp>(type.getElementType(), e.index(index));
  };
  Value row = e.pointer(buffer.base, first, bytes);
  auto vector = type.clone(storedType(element));
  auto splatOf = [&](int64_t number) {
    return broadcast(narrow(number), lanes);
  };
  auto pickFrom = [&](Value start, Value picks) {
    Value window = e.create<LLVM::LoadOp>(
        vector,
        e.create<LLVM::GEPOp>(e.pointerType(), vector.getElementType(), row,
                              ValueRange{start}),
        bytes);
    return permute(window, picks);
  };
  auto within = [&](int64_t span, function_ref<Value()> otherwise) -> Value {
    if (length.bounds().high < span)
      return otherwise();
    // Positions mostly rise, so the window starts at the first.
    Value start = e.create<arith::MinSIOp>(
        e.create<LLVM::ExtractElementOp>(offsets, e.integer(0)),
        narrow(min(length, INT32_MAX) - span));
    Value picks = e.create<arith::SubIOp>(offsets, broadcast(start, lanes));
    Value misses = anyLane(
        e, e.create<arith::AndIOp>(
               mask(lanes), e.create<arith::CmpIOp>(CmpIPredicate::uge, picks,
                                                    splatOf(span))));
    if (!provablyAtMost(span, length))
      misses = e.create<arith::OrIOp>(misses, e.isLess(length, span));
    auto pick = [&] {
      Value low = span == width && lanes.isFull()
                      ? picks
                      : e.create<arith::AndIOp>(picks, splatOf(width - 1));
      Value result = pickFrom(start, low);
      if (span > width)
        result = e.create<arith::SelectOp>(
            e.create<arith::CmpIOp>(CmpIPredicate::ult, picks, splatOf(width)),
            result,
            pickFrom(e.create<arith::AddIOp>(start, narrow(width)), low));
      return Values{fromStored(result, element)};
    };
    return e.branch(misses, [&] { return Values{otherwise()}; }, pick)[0];
  };
  return within(width, [&] {
    return within(2 * width,
                  [&] { return gather(buffer, element, first, offsets); });
  });
}

} // namespace tw
