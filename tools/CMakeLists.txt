# Each folder here is one command.
file(GLOB mains CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */Main.cpp)
foreach(main ${mains})
  cmake_path(GET main PARENT_PATH tool)
  file(GLOB sources CONFIGURE_DEPENDS ${tool}/*.cpp)
  add_executable(${tool} ${sources})
  tilewright_use_core(${tool})
endforeach()
