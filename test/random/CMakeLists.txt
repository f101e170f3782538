file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(random-tests ${sources})
tilewright_use_core(random-tests)
set_target_properties(random-tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
add_test(NAME random COMMAND random-tests)
add_test(NAME random-schedules COMMAND random-tests --schedules --programs=1000)
