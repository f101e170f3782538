include(${CMAKE_CURRENT_LIST_DIR}/TilewrightTargets.cmake)

# tilewright_add_library(NAME PROGRAM [ENTRY function] [SCHEDULE file] [OPTIONS flag...])
#
# Compiles PROGRAM into libNAME.so and NAME.h, which the targets that link NAME can use.
function(tilewright_add_library name program)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "ENTRY;SCHEDULE" OPTIONS)
  if(given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tilewright_add_library: unknown arguments: ${given_UNPARSED_ARGUMENTS}")
  endif()
  cmake_path(ABSOLUTE_PATH program)
  if(given_ENTRY)
    list(APPEND given_OPTIONS --entry ${given_ENTRY})
  endif()
  if(given_SCHEDULE)
    cmake_path(ABSOLUTE_PATH given_SCHEDULE)
    list(APPEND given_OPTIONS --schedule ${given_SCHEDULE})
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}.tilewright)
  set(library ${folder}/lib${name}.so)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${library} ${folder}/${name}.h
    COMMAND Tilewright::tilewright compile ${program} -o ${library} ${given_OPTIONS}
    DEPENDS Tilewright::tilewright ${program} ${given_SCHEDULE}
    COMMENT "Compiling lib${name}.so with Tilewright" VERBATIM)
  add_custom_target(${name}-compile ALL DEPENDS ${library})
  add_library(${name} SHARED IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION ${library} IMPORTED_NO_SONAME ON INTERFACE_INCLUDE_DIRECTORIES ${folder})
  add_dependencies(${name} ${name}-compile)
endfunction()
