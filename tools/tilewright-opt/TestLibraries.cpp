#include "TestLibraries.h"
#include "mlir/Pass/PassRegistry.h"
#include "script/Passes.h"

// The libraries come without headers, so their functions are declared here.
// clang-format off
#define TW_IN_MLIR(X) \
  X(CloneTestPasses) X(ConvertToTargetEnvPass) X(LazyLoadingTestPasses) \
  X(LoopLikeInterfaceTestPasses) X(PassManagerTestPass) \
  X(PrintSpirvAvailabilityPass) X(PrintTosaAvailabilityPass) \
  X(RegionTestPasses) X(ShapeFunctionTestPasses) X(SideEffectTestPasses) \
  X(SliceAnalysisTestPass) X(SymbolTestPasses) X(TestAffineAccessAnalysisPass) \
  X(TestAffineDataCopyPass) X(TestAffineLoopUnswitchingPass) \
  X(TestAffineReifyValueBoundsPass) X(TestAffineWalk) \
  X(TestBytecodeRoundtripPasses) X(TestDecomposeAffineOpPass) X(TestFunc) \
  X(TestGpuLoweringPasses) X(TestGpuMemoryPromotionPass) \
  X(TestLoopPermutationPass) X(TestMatchers) X(TestOperationEqualPass) \
  X(TestPreserveUseListOrders) X(TestPrintDefUsePass) X(TestPrintInvalidPass) \
  X(TestPrintNestingPass) X(TestReducer) X(TestSpirvEntryPointABIPass) \
  X(TestSpirvModuleCombinerPass) X(TestTraitsPass) X(TosaTestQuantUtilAPIPass) \
  X(VectorizerTestPass)
#define TW_IN_MLIR_TEST(X) \
  X(CommutativityUtils) X(ConvertCallOpPass) X(ConvertFuncOpPass) X(Inliner) \
  X(InlinerCallback) X(MemRefBoundCheck) X(PatternsTestPass) \
  X(SimpleParametricTilingPass) X(TestAffineLoopParametricTilingPass) \
  X(TestAliasAnalysisPass) X(TestArithEmulateWideIntPass) \
  X(TestBuiltinAttributeInterfaces) X(TestBuiltinDistinctAttributes) \
  X(TestCFGLoopInfoPass) X(TestCallGraphPass) X(TestCfAssertPass) \
  X(TestComposeSubView) X(TestCompositePass) X(TestControlFlowSink) \
  X(TestConvertToSPIRVPass) X(TestDataLayoutPropagation) \
  X(TestDataLayoutQuery) X(TestDeadCodeAnalysisPass) \
  X(TestDecomposeCallGraphTypes) X(TestDiagnosticsMetadataPass) \
  X(TestDiagnosticsPass) X(TestDialectConversionPasses) X(TestDominancePass) \
  X(TestDynamicPipelinePass) X(TestEmulateNarrowTypePass) \
  X(TestFooAnalysisPass) X(TestGenericIRVisitorsPass) X(TestIRVisitorsPass) \
  X(TestInterfaces) X(TestIrdlTestDialectConversionPass) \
  X(TestLLVMLegalizePatternsPass) X(TestLastModifiedPass) \
  X(TestLinalgDecomposeOps) X(TestLinalgDropUnitDims) \
  X(TestLinalgElementwiseFusion) X(TestLinalgGreedyFusion) \
  X(TestLinalgRankReduceContractionOps) X(TestLinalgTransforms) \
  X(TestLivenessAnalysisPass) X(TestLivenessPass) X(TestLoopFusion) \
  X(TestLoopMappingPass) X(TestLoopUnrollingPass) X(TestLowerToArmSME) \
  X(TestLowerToLLVM) X(TestMakeIsolatedFromAbovePass) \
  X(TestMatchReductionPass) X(TestMathAlgebraicSimplificationPass) \
  X(TestMathPolynomialApproximationPass) X(TestMathToVCIXPass) \
  X(TestMemRefDependenceCheck) X(TestMemRefStrideCalculation) \
  X(TestMemRefToLLVMWithTransforms) X(TestMultiBuffering) \
  X(TestNVGPULowerings) X(TestNextAccessPass) \
  X(TestOneShotModuleBufferizePass) X(TestOpLoweringPasses) X(TestOpaqueLoc) \
  X(TestOpenACC) X(TestPDLByteCodePass) X(TestPDLLPasses) X(TestPadFusion) \
  X(TestParallelLoopUnrollingPass) X(TestPassStateExtensionCommunication) \
  X(TestRecursiveTypesPass) X(TestRemarkPass) X(TestReshardingPartitionPass) \
  X(TestSCFUpliftWhileToFor) X(TestSCFUtilsPass) X(TestSCFWhileOpBuilderPass) \
  X(TestSCFWrapInZeroTripCheckPasses) X(TestSPIRVCPURunnerPipeline) \
  X(TestSPIRVFuncSignatureConversion) X(TestSPIRVVectorUnrolling) \
  X(TestShapeMappingPass) X(TestShardSimplificationsPass) X(TestSingleFold) \
  X(TestSliceAnalysisPass) X(TestStridedMetadataRangeAnalysisPass) \
  X(TestTensorCopyInsertionPass) X(TestTensorLikeAndBufferLikePass) \
  X(TestTensorTransforms) X(TestTopologicalSortAnalysisPass) \
  X(TestTransformDialectEraseSchedulePass) X(TestVectorLowerings) \
  X(TestVectorReductionToSPIRVDotProd) X(TestVulkanRunnerPipeline) \
  X(TestWrittenToPass) X(TestXeGPULowerings)
// clang-format on

#define TW_DECLARE(Name) void register##Name();
namespace mlir {
TW_IN_MLIR(TW_DECLARE)
namespace test {
TW_IN_MLIR_TEST(TW_DECLARE)
} // namespace test
} // namespace mlir

namespace test {
void registerIrdlTestDialect(mlir::DialectRegistry &);
void registerTestDialect(mlir::DialectRegistry &);
void registerTestDynDialect(mlir::DialectRegistry &);
void registerTestTilingInterfaceTransformDialectExtension(
    mlir::DialectRegistry &);
void registerTestTransformDialectExtension(mlir::DialectRegistry &);
void registerTestTransformsTransformDialectExtension(mlir::DialectRegistry &);
} // namespace test

namespace tw {
namespace {

/// Sends the Winograd options of upstream's pass of Linalg patterns to our
/// pass. A name can be registered only once, so the entry is overwritten.
void takeOverWinogradOptions() {
  constexpr StringLiteral flag = "test-linalg-transform-patterns";
  auto &entry = const_cast<PassInfo &>(*PassInfo::lookup(flag));
  auto add = [stock = entry](OpPassManager &passes, StringRef options,
                             function_ref<LogicalResult(const Twine &)> fail) {
    std::string ours, theirs;
    for (StringRef option : llvm::split(options, ' '))
      (option.contains("winograd") ? ours : theirs) += option.str() + " ";
    if ((ours.empty() || !theirs.empty()) &&
        failed(stock.addToPipeline(passes, StringRef(theirs).trim(), fail)))
      return failure();
    return ours.empty()
               ? success()
               : PassInfo::lookup(createWinogradPass()->getArgument())
                     ->addToPipeline(passes, StringRef(ours).trim(), fail);
  };
  static_cast<PassRegistryEntry &>(entry) = PassPipelineInfo(
      flag, "Test Linalg patterns; the options are those of mlir-opt", add,
      [](auto describeOptions) {});
}

} // namespace

void registerTestLibraries(DialectRegistry &registry) {
#define TW_CALL(Name) mlir::register##Name();
  TW_IN_MLIR(TW_CALL)
#define TW_CALL_IN_TEST(Name) mlir::test::register##Name();
  TW_IN_MLIR_TEST(TW_CALL_IN_TEST)
  ::test::registerIrdlTestDialect(registry);
  ::test::registerTestDialect(registry);
  ::test::registerTestDynDialect(registry);
  ::test::registerTestTilingInterfaceTransformDialectExtension(registry);
  ::test::registerTestTransformDialectExtension(registry);
  ::test::registerTestTransformsTransformDialectExtension(registry);
  takeOverWinogradOptions();
}

} // namespace tw
