#include "passes/Advice.h"
#include "mlir/IR/IRMapping.h"
#include "script/Schedule.h"
#include "script/WinogradRewrite.h"
#include "support/Diagnostics.h"

namespace tw {
namespace {

llvm::Expected<Compiled> compileQuietly(ModuleOp copy, CompileOptions options) {
  std::string cause;
  ScopedDiagnosticHandler keep(copy.getContext(), [&](Diagnostic &diagnostic) {
    if (cause.empty() && diagnostic.getSeverity() == DiagnosticSeverity::Error)
      cause = diagnostic.str();
  });
  options.emit = Emit::Mlir;
  FailureOr<Compiled> compiled = compile(copy, options);
  if (failed(compiled))
    return makeError(cause);
  return std::move(*compiled);
}

/// A kernel's loops may be in another order than the op's, or be more, so they
/// are told by their extents.
SmallVector<int64_t> tileSizesFor(linalg::LinalgOp op,
                                  const KernelReport &kernel) {
  SmallVector<int64_t> sizes;
  std::vector<int64_t> unmatched = kernel.extents;
  for (auto [extent, type] :
       llvm::zip_equal(op.getStaticLoopRanges(), op.getIteratorTypesArray())) {
    sizes.push_back(0);
    auto match = llvm::find(unmatched, std::max<int64_t>(extent, -1));
    if (type != utils::IteratorType::parallel || match == unmatched.end())
      continue;
    if (int64_t size = kernel.tileSizes[match - unmatched.begin()];
        size != extent)
      sizes.back() = size;
    *match = 0;
  }
  return sizes;
}

} // namespace

llvm::Expected<std::vector<Group>> adviseGroups(func::FuncOp function,
                                                CompileOptions options) {
  IRMapping copies;
  OwningOpRef<ModuleOp> copy =
      cast<ModuleOp>(function->getParentOfType<ModuleOp>()->clone(copies));
  eraseScripts(*copy);
  // A report names ops by their places.
  llvm::StringMap<Operation *> opAt;
  SmallVector<Operation *> ops;
  function.getBody().walk([&](Operation *op) {
    Location place =
        FileLineColLoc::get(op->getContext(), "<op>", ops.size() + 1, 1);
    copies.lookup(op)->setLoc(place);
    opAt[formatLocation(place)] = ops.emplace_back(op);
  });
  options.entry = function.getSymName();
  options.winograd = "off";
  options.slidesTiles = false;
  llvm::Expected<Compiled> compiled = compileQuietly(*copy, options);
  if (!compiled)
    return compiled.takeError();

  // A kernel that packs an operand names the product's ops too, and runs first.
  DenseMap<Operation *, Group> byRoot;
  for (const KernelReport &kernel : compiled->report.kernels) {
    Group group;
    for (const SourceOp &source : kernel.ops) {
      Operation *op = opAt.lookup(source.location);
      group.producers.insert(op);
      if (auto structured = dyn_cast_or_null<linalg::LinalgOp>(op))
        group.root = structured;
    }
    if (!group.root)
      continue;
    group.producers.erase(group.root);
    group.tileSizes = tileSizesFor(group.root, kernel);
    byRoot[group.root] = group;
  }
  std::vector<Group> groups;
  for (Operation *op : ops)
    if (auto group = byRoot.find(op); group != byRoot.end())
      groups.push_back(std::move(group->second));
  return groups;
}

std::optional<linalg::WinogradConv2DFmr>
adviseWinograd(linalg::LinalgOp op, const CompileOptions &options) {
  using enum linalg::WinogradConv2DFmr;
  bool hasThreeTaps = !whyNoWinograd(op, F_2_3);
  if (!hasThreeTaps && whyNoWinograd(op, F_2_5))
    return std::nullopt;

  OwningOpRef<ModuleOp> alone = ModuleOp::create(op.getLoc());
  auto builder = OpBuilder::atBlockEnd(alone->getBody());
  auto function = func::FuncOp::create(
      builder, op.getLoc(), "layer",
      builder.getFunctionType(op->getOperandTypes(), op->getResultTypes()));
  builder.setInsertionPointToStart(function.addEntryBlock());
  Operation *layer = builder.clone(*op);
  layer->setOperands(function.getArguments());
  func::ReturnOp::create(builder, op.getLoc(), layer->getResults());
  std::optional<Compiled> compiled =
      expectedToOptional(compileQuietly(*alone, options));
  if (!compiled || compiled->decisions.winograd.empty())
    return std::nullopt;
  StringRef choice = compiled->decisions.winograd.begin()->second;
  if (choice == "off")
    return std::nullopt;
  return !hasThreeTaps ? F_2_5 : choice.starts_with("F_2_") ? F_2_3 : F_4_3;
}

} // namespace tw
