/// Brings Tilewright's fusion and Winograd to stock `mlir-opt`.
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "passes/Passes.h"
#include "script/Takeover.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Tilewright", TILEWRIGHT_VERSION,
          [](mlir::DialectRegistry *registry) {
            tw::takeOverTransformOps(*registry, tw::Wording::Upstream);
            tw::registerOwnPasses();
          }};
}
