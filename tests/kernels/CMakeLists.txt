tandem_test(frontend_test
  SOURCES build_test.cpp extract_test.cpp harness.cpp library_test.cpp maths_test.cpp specialise_test.cpp
  LIBRARIES tandem_device_library tandem_frontend tandem_portable)
cmake_path(GET OPENCL_BASE_HEADER PARENT_PATH clang_headers)
target_compile_definitions(frontend_test PRIVATE
  TANDEM_DEVICE_CLANG="${DEVICE_CLANG}" TANDEM_CLANG_HEADERS="${clang_headers}")

tandem_test(compiler_process_test
  SOURCES compiler_process_test.cpp
  LIBRARIES tandem_compiler_server
  NEEDS tandem-compiler)
target_compile_definitions(compiler_process_test PRIVATE TANDEM_COMPILER="$<TARGET_FILE:tandem-compiler>")
