find_library(LIBCSV csv REQUIRED)

tandem_library(tandem_cli_parsers SOURCES expiry.cpp roster.cpp PRIVATE ${LIBCSV} fmt::fmt)

add_executable(tandem administration.cpp commands.cpp compile.cpp json.cpp main.cpp node.cpp table.cpp users.cpp)
target_link_libraries(tandem
  PRIVATE tandem_administration_service tandem_cli_parsers tandem_client_core tandem_service CLI11::CLI11)
# Nothing here is worth the time that optimising CLI11 takes.
target_compile_options(tandem PRIVATE -O0)
