find_package(GTest REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${sources})
tilewright_use_core(unit-tests)
target_link_libraries(unit-tests PRIVATE GTest::gtest_main)
set_target_properties(unit-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(unit-tests PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
add_test(NAME unit COMMAND unit-tests)

find_program(TILEWRIGHT_LIT lit-22 REQUIRED)
add_test(NAME lit COMMAND ${TILEWRIGHT_LIT} -sv ${CMAKE_CURRENT_SOURCE_DIR}/lit
  -Dbuild=${PROJECT_BINARY_DIR})
add_subdirectory(fuzz)
add_subdirectory(random)
add_subdirectory(threads)

if(TILEWRIGHT_BUILD_PYTHON)
  add_test(NAME python COMMAND ${Python_EXECUTABLE} -m pytest -m "not models"
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
