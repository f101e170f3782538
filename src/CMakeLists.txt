file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tw_core STATIC ${sources})
target_link_libraries(tw_core PUBLIC tw_settings PRIVATE tw_identity tw_machine tw_runtime_images
  ${TILEWRIGHT_LLD_LIBRARIES})
target_precompile_headers(tw_core PRIVATE ${TILEWRIGHT_PRECOMPILED_HEADERS})

file(GLOB_RECURSE others CONFIGURE_DEPENDS *.h ${PROJECT_SOURCE_DIR}/runtime/*.[ch])
set(list ${CMAKE_CURRENT_BINARY_DIR}/sources.txt)
set(identity ${CMAKE_CURRENT_BINARY_DIR}/BuildIdentity.c)
string(JOIN "\n" names ${sources} ${others})
file(CONFIGURE OUTPUT ${list} CONTENT "${names}")
add_custom_command(OUTPUT ${identity} DEPENDS ${list} ${sources} ${others}
  COMMAND ${CMAKE_COMMAND} -DLIST=${list} -DVERSIONS=${PROJECT_VERSION}-${LLVM_PACKAGE_VERSION}
          -DOUTPUT=${identity} -P ${PROJECT_SOURCE_DIR}/cmake/BuildIdentity.cmake)
add_library(tw_identity STATIC ${identity})
set_target_properties(tw_identity PROPERTIES POSITION_INDEPENDENT_CODE ON)
