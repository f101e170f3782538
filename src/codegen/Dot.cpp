#include "codegen/Dot.h"
#include "codegen/Arithmetic.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace tw {

Value emitDot(Emitter &e, const Target &target, Expr dot, Value sums,
              Value rows, Value columns) {
  Product product = *llvm::find_if(
      target.products, [&](Product each) { return each.row == dot->id; });
  int64_t lanes = cast<VectorType>(sums.getType()).getNumElements();
  if (4 * lanes > product.widestBytes) {
    Memory memory(e, target);
    auto half = [&](int64_t first) {
      auto of = [&](Value all) {
        return memory.shuffle(all, all, lanes / 2,
                              [&](int64_t lane) { return first + lane; });
      };
      Value own = of(sums), left = of(rows);
      return emitDot(e, target, dot, own, left, of(columns));
    };
    Value low = half(0);
    return memory.shuffle(low, half(lanes / 2), lanes,
                          [](int64_t lane) { return lane; });
  }

  auto elements = [&](int64_t depth, int bits) {
    return VectorType::get(lanes * depth, e.builder.getIntegerType(bits));
  };
  auto call = [&](const ProductInstruction &row, Type result,
                  ValueRange operands) {
    StringRef name = row.intrinsics[llvm::Log2_64(lanes / 4)];
    return e
        .create<LLVM::CallIntrinsicOp>(
            result, e.builder.getStringAttr("llvm." + name), operands)
        .getResults();
  };
  const ProductInstruction &row = productInstructions()[dot->id];
  rows = e.create<LLVM::BitcastOp>(elements(row.depth, row.rowBits()), rows);
  columns =
      e.create<LLVM::BitcastOp>(elements(row.depth, row.columnBits), columns);
  if (row.columnBits < row.rowBits())
    columns = e.create<arith::ExtSIOp>(rows.getType(), columns);
  if (row.accumulates)
    return call(row, sums.getType(), {sums, rows, columns});
  Value terms = call(row, row.saturates ? elements(2, 16) : sums.getType(),
                     {rows, columns});
  if (row.saturates)
    terms = call(
        productInstructions().front(), sums.getType(),
        {terms, splat(e, terms.getType(), e.builder.getI16IntegerAttr(1))});
  // Left free, LLVM regroups these additions until the sums spill.
  return e
      .create<LLVM::InlineAsmOp>(
          sums.getType(), Value(e.create<arith::AddIOp>(sums, terms)), "",
          "=v,0", /*has_side_effects=*/true,
          /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr)
      .getRes();
}

} // namespace tw
