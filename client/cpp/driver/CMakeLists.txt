find_library(CLANG_CPP_LIBRARY clang-cpp PATHS ${LLVM_LIBRARY_DIR} NO_DEFAULT_PATH REQUIRED)
set(TANDEM_CLANG ${LLVM_TOOLS_BINARY_DIR}/clang++ CACHE STRING
  "The clang++ that tandem-c++ runs: an absolute path, or one from the installation's root")

add_executable(tandem-c++
  attributes.cpp command_line.cpp device_pass.cpp image.cpp long_double.cpp main.cpp restrictions.cpp windows.cpp)
target_compile_definitions(tandem-c++ PRIVATE TANDEM_CLANG="${TANDEM_CLANG}")
target_link_libraries(tandem-c++ PRIVATE tandem_support tandem_llvm ${CLANG_CPP_LIBRARY})
