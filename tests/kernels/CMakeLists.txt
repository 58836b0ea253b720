tandem_test(frontend_test
  SOURCES build_test.cpp extract_test.cpp formats_test.cpp harness.cpp library_test.cpp maths_test.cpp
          specialise_test.cpp
  LIBRARIES tandem_cpu_test_kernel tandem_device_library tandem_frontend tandem_portable tandem_program_formats
            tandem_test_harness)
cmake_path(GET OPENCL_BASE_HEADER PARENT_PATH clang_headers)
target_compile_definitions(frontend_test PRIVATE
  TANDEM_BENCH="${PROJECT_SOURCE_DIR}/bench" TANDEM_DEVICE_CLANG="${DEVICE_CLANG}" TANDEM_CLANG_HEADERS="${clang_headers}")

tandem_test(compiler_process_test
  SOURCES compiler_process_test.cpp
  LIBRARIES tandem_compiler_server tandem_test_harness
  NEEDS tandem-compiler)
target_compile_definitions(compiler_process_test PRIVATE TANDEM_COMPILER="$<TARGET_FILE:tandem-compiler>")

tandem_test(language_test
  SOURCES language_test.cpp
  LIBRARIES tandem_client_core tandem_test_harness
  NEEDS tandemd tandem)
