find_library(LIBCSV csv REQUIRED)

tandem_library(tandem_cli_parsers SOURCES expiry.cpp roster.cpp PRIVATE ${LIBCSV} fmt::fmt)

tandem_library(tandem_card_advice SOURCES doctor/advice.cpp doctor/machine.cpp PRIVATE fmt::fmt)
target_compile_options(tandem_card_advice PRIVATE -O0)

add_executable(tandem
  administration.cpp commands.cpp compile.cpp json.cpp main.cpp node.cpp table.cpp users.cpp
  doctor/checks.cpp doctor/connection_trouble.cpp doctor/doctor.cpp doctor/self_test.cpp)
target_link_libraries(tandem
  PRIVATE tandem_administration_service tandem_card_advice tandem_cli_parsers tandem_client_core tandem_service CLI11::CLI11)
# Nothing here is worth the time that optimising CLI11 takes.
target_compile_options(tandem PRIVATE -O0)
