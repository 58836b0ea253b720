tandem_library(tandem_job_files
  SOURCES
    program_file.cpp table.cpp
    detached/arguments.cpp detached/input_files.cpp detached/job_file.cpp detached/npy.cpp detached/packing.cpp
    detached/results.cpp detached/scope.cpp detached/steps.cpp
  PUBLIC tandem_client_detached tomlplusplus::tomlplusplus)

add_executable(tandem
  detached/command_line.cpp detached/following.cpp detached/listing.cpp detached/submit.cpp
  administration.cpp commands.cpp compile.cpp json.cpp main.cpp node.cpp
  doctor/checks.cpp doctor/connection_trouble.cpp doctor/doctor.cpp doctor/self_test.cpp)
target_link_libraries(tandem PRIVATE tandem_administration_service tandem_job_files tandem_service CLI11::CLI11)
# Nothing here is worth the time that optimising CLI11 takes.
target_compile_options(tandem PRIVATE -O0)

if(WIN32)
  target_link_libraries(tandem PRIVATE -static)
  # The rest is for a machine that has a daemon.
  return()
endif()
find_library(LIBCSV csv REQUIRED)
tandem_library(tandem_cli_parsers SOURCES expiry.cpp roster.cpp PRIVATE ${LIBCSV} fmt::fmt)

tandem_library(tandem_card_advice SOURCES doctor/advice.cpp doctor/machine.cpp doctor/platform.cpp PRIVATE tandem_support)
target_compile_options(tandem_card_advice PRIVATE -O0)

target_sources(tandem PRIVATE users.cpp slurm/arrays.cpp slurm/commands.cpp slurm/run.cpp slurm/sweep.cpp)
target_link_libraries(tandem PRIVATE tandem_card_advice tandem_cli_parsers)
