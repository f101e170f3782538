find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)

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

# Python would prefer a module that an older checkout built for one version.
file(GLOB older ${package}/_native.cpython-*)
if(older)
  file(REMOVE ${older})
endif()

Python_add_library(_native MODULE native/Arrays.cpp native/Module.cpp)
target_link_libraries(_native PRIVATE tilewright-library Python::NumPy ${TILEWRIGHT_SYSTEM_LIBRARIES})
target_compile_definitions(_native PRIVATE Py_LIMITED_API=0x030b0000 PY_SSIZE_T_CLEAN
  NPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION)
target_compile_options(_native PRIVATE -O2 -Wall -fvisibility=hidden)
set_target_properties(_native PROPERTIES SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH $ORIGIN/lib)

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
install(TARGETS tilewright-library tilewright
  RUNTIME DESTINATION tilewright/bin COMPONENT wheel
  LIBRARY DESTINATION tilewright/lib COMPONENT wheel)
if(TILEWRIGHT_PORTABLE_PREFIX)
  set(tools ${PROJECT_SOURCE_DIR}/tools)
  set_property(SOURCE ${tools}/tilewright/Main.cpp DIRECTORY ${tools}
    PROPERTY COMPILE_DEFINITIONS main=tilewrightMain)
  set_property(SOURCE ${tools}/tilewright-opt/Main.cpp DIRECTORY ${tools}
    PROPERTY COMPILE_DEFINITIONS main=tilewrightOptMain)
  get_target_property(sources tilewright-opt SOURCES)
  get_target_property(libraries tilewright-opt LINK_LIBRARIES)
  target_sources(tilewright PRIVATE ${sources} ${PROJECT_SOURCE_DIR}/cmake/BothCommands.cpp)
  target_link_libraries(tilewright PRIVATE ${libraries})
  # These are linked in, and so their licences go with them.
  foreach(owner libllvm22 libzstd1 zlib1g)
    install(FILES /usr/share/doc/${owner}/copyright RENAME ${owner}.copyright DESTINATION tilewright/lib
      COMPONENT wheel)
  endforeach()
else()
  add_dependencies(_native tilewright-opt)
  install(TARGETS tilewright-opt DESTINATION tilewright/bin COMPONENT wheel)
  install(CODE "set(command $<TARGET_FILE:tilewright>)" COMPONENT wheel)
  install(SCRIPT BundleLibraries.cmake COMPONENT wheel)
endif()
