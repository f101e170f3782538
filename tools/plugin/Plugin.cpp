/// Brings Tilewright's fusion and Winograd to stock `mlir-opt`.
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "script/Passes.h"
#include "script/Takeover.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Tilewright", TILEWRIGHT_VERSION,
          [](mlir::DialectRegistry *registry) {
            tw::takeOverTransformOps(*registry);
            mlir::registerPass(tw::createMarkedFusionPass);
            // Stock mlir-opt has a pass by the name that tilewright-opt uses.
            mlir::registerPass(
                [] { return tw::createWinogradPass("tilewright-winograd"); });
          }};
}
