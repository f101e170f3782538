# Copies the shared libraries that `command` needs into the wheel. A wheel cannot hold links, so
# each goes under the one name that the loader asks for.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${command} RESOLVED_DEPENDENCIES_VAR libraries
  CONFLICTING_DEPENDENCIES_PREFIX twice
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
# One library may be found by two paths.
foreach(name ${twice_FILENAMES})
  list(GET twice_${name} 0 library)
  list(APPEND libraries ${library})
endforeach()
foreach(library ${libraries})
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} file)
  file(COPY_FILE ${file} ${CMAKE_INSTALL_PREFIX}/tilewright/lib/${name})
  # Its licence goes with it. Debian may know the file by its path from before /usr was merged.
  cmake_path(GET file FILENAME real_name)
  execute_process(COMMAND dpkg-query --search */${real_name} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:,]+" owner "${owner}")
  if(EXISTS /usr/share/doc/${owner}/copyright)
    file(COPY_FILE /usr/share/doc/${owner}/copyright ${CMAKE_INSTALL_PREFIX}/tilewright/lib/${owner}.copyright)
  endif()
endforeach()
