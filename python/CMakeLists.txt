find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# With PYTHONPATH=BUILD/python, the package runs from the build tree.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tilewright)
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tilewright tilewright/*.* tilewright/_torch)
foreach(file ${files})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tilewright/${file} ${package}/${file} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
# PyTorch finds its backends among the entry points of installed packages.
file(WRITE ${package}.dist-info/METADATA "Metadata-Version: 2.1\nName: tilewright\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${package}.dist-info/entry_points.txt "[torch_dynamo_backends]\ntilewright = tilewright._dynamo:backend\n")

nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS native/Module.cpp)
target_link_libraries(_native PRIVATE tilewright-library)
target_compile_options(_native PRIVATE -O2)
target_compile_options(nanobind-static PRIVATE -O2)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)

if(NOT SKBUILD)
  return()
endif()

# The wheel carries MLIR, LLVM, and what they need that a bare system lacks. Unlike a RUNPATH, an
# RPATH serves those indirect needs too.
foreach(target _native tilewright-library tilewright tilewright-opt)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endforeach()
set_target_properties(tilewright-library tilewright tilewright-opt PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS _native DESTINATION tilewright COMPONENT wheel)
install(TARGETS tilewright-library tilewright tilewright-opt
  RUNTIME DESTINATION tilewright/bin COMPONENT wheel
  LIBRARY DESTINATION tilewright/lib COMPONENT wheel)
install(CODE "set(command $<TARGET_FILE:tilewright>)" COMPONENT wheel)
install(SCRIPT BundleLibraries.cmake COMPONENT wheel)
