file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tw_core STATIC ${sources})
target_link_libraries(tw_core PUBLIC tw_settings PRIVATE tw_runtime_images lldELF lldCommon)
target_precompile_headers(tw_core PRIVATE ${TILEWRIGHT_PRECOMPILED_HEADERS})
