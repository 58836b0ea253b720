# libFuzzer programs, which only the target `fuzzers` builds. The files under test are compiled again with coverage and
# sanitizers, and take the place of their plain copies in the libraries.
add_custom_target(fuzzers)

# tandem_fuzzer(NAME TESTS files from the project's root LIBRARIES ...)
function(tandem_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "TESTS;LIBRARIES")
  list(TRANSFORM arg_TESTS PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp ${arg_TESTS})
  set(instrumented -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(fuzz_${name} PRIVATE ${instrumented} -O1 -g1)
  target_compile_definitions(fuzz_${name} PRIVATE _GLIBCXX_ASSERTIONS SPV_ENABLE_UTILITY_CODE)
  target_link_options(fuzz_${name} PRIVATE ${instrumented})
  target_link_libraries(fuzz_${name} PRIVATE ${arg_LIBRARIES})
  set_target_properties(fuzz_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

tandem_fuzzer(ring TESTS proto/wire/ring.cpp LIBRARIES tandem_support tandem_messages)
tandem_fuzzer(pump TESTS proto/wire/pump.cpp LIBRARIES tandem_wire_pump)
tandem_fuzzer(message_socket TESTS support/message_socket.cpp LIBRARIES tandem_support tandem_messages)
tandem_fuzzer(program_binary TESTS proto/wire/program_binary.cpp LIBRARIES tandem_support tandem_messages)
tandem_fuzzer(spirv TESTS proto/wire/spirv.cpp kernels/frontend/spirv_quirks.cpp LIBRARIES tandem_support tandem_llvm)
tandem_fuzzer(opencl_options
  TESTS client/cpp/core/program_source.cpp kernels/frontend/opencl_options.cpp
  LIBRARIES tandem_client_core tandem_compile_messages tandem_llvm)
tandem_fuzzer(display_name TESTS kernels/frontend/display_name.cpp LIBRARIES tandem_llvm)
tandem_fuzzer(print_format TESTS daemon/executor/print_format.cpp LIBRARIES tandem_compile_messages tandem_support)
tandem_fuzzer(command_line TESTS client/cpp/driver/command_line.cpp LIBRARIES tandem_llvm ${CLANG_CPP_LIBRARY})
tandem_fuzzer(address TESTS daemon/front/sockets.cpp LIBRARIES tandem_support)
tandem_fuzzer(cgroup_files TESTS daemon/launcher/cgroup_tree.cpp LIBRARIES tandem_launcher)
tandem_fuzzer(config TESTS daemon/front/config.cpp LIBRARIES tandem_front tomlplusplus::tomlplusplus)
tandem_fuzzer(credentials TESTS daemon/front/identity/credentials.cpp LIBRARIES tandem_front)
tandem_fuzzer(profile TESTS client/cpp/core/profile.cpp LIBRARIES tandem_client_core)
tandem_fuzzer(roster TESTS client/cpp/cli/roster.cpp LIBRARIES tandem_cli_parsers fmt::fmt)
tandem_fuzzer(expiry TESTS client/cpp/cli/expiry.cpp LIBRARIES fmt::fmt)
tandem_fuzzer(npy TESTS client/cpp/cli/detached/npy.cpp LIBRARIES fmt::fmt)
tandem_fuzzer(job_file
  TESTS
    client/cpp/cli/detached/job_file.cpp client/cpp/cli/detached/packing.cpp client/cpp/cli/detached/scope.cpp
    client/cpp/cli/detached/steps.cpp
  LIBRARIES tandem_job_files)

tandem_fuzzer(commands
  TESTS daemon/executor/decode.cpp daemon/executor/recorded/definition.cpp
  LIBRARIES $<TARGET_PROPERTY:tandem-executor,LINK_LIBRARIES>)
target_sources(fuzz_commands PRIVATE
  "$<FILTER:$<TARGET_OBJECTS:tandem-executor>,EXCLUDE,/(main|decode|definition)\\.cpp\\.o$>")
