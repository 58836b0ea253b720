# The quick checks. `./dev test-install` runs the other scripts here.
if(TANDEM_SANITIZE)
  return()
endif()
foreach(script from-prefix as-subproject)
  string(REPLACE - _ name install_${script})
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()

# Never built: it puts the jobs into compile_commands.json, for clang-tidy and editors.
add_library(install_jobs OBJECT EXCLUDE_FROM_ALL project/main.cpp project/squares.cpp project/threads.cpp)
target_link_libraries(install_jobs PRIVATE tandem_sycl)
target_compile_definitions(install_jobs PRIVATE TANDEM_IMAGE_ASSEMBLY="/dev/null" OFFSET=7)
target_compile_options(install_jobs PRIVATE -fopenmp "SHELL:-Xclang -fsycl-is-host")
