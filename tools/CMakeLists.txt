# Each folder here is one command.
file(GLOB mains CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */Main.cpp)
foreach(main ${mains})
  cmake_path(GET main PARENT_PATH tool)
  file(GLOB sources CONFIGURE_DEPENDS ${tool}/*.cpp)
  add_executable(${tool} ${sources})
  tilewright_use_core(${tool})
endforeach()

# By file, as some of their targets would bring in a second, static copy of MLIR.
file(GLOB test_libraries ${LLVM_LIBRARY_DIR}/libMLIR*Test*.a)
target_link_libraries(tilewright-opt PRIVATE ${test_libraries})

add_library(TilewrightPlugin MODULE plugin/Plugin.cpp)
tilewright_use_core(TilewrightPlugin)
set_target_properties(TilewrightPlugin PROPERTIES PREFIX "")
# A symbol that is missing should fail the link, not the user's mlir-opt.
target_link_options(TilewrightPlugin PRIVATE LINKER:-z,defs)
