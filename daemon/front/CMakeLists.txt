find_package(prometheus-cpp REQUIRED)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

tandem_library(tandem_front
  SOURCES
    certificates.cpp config.cpp credentials.cpp daemon.cpp grants.cpp handover.cpp job.cpp job_table.cpp log.cpp
    metrics.cpp node_service.cpp places.cpp probe.cpp servers.cpp sockets.cpp status_reader.cpp user.cpp
  PUBLIC tandem_launcher tandem_worker_messages tandem_wire_pump
  PRIVATE
    tandem_service ${GRPC_REFLECTION} OpenSSL::Crypto prometheus-cpp::pull spdlog::spdlog tomlplusplus::tomlplusplus)

add_executable(tandemd main.cpp)
target_link_libraries(tandemd PRIVATE tandem_front CLI11::CLI11)
# Parsing a command line is not worth the time that optimising CLI11 takes.
target_compile_options(tandemd PRIVATE -O0)
add_dependencies(tandemd tandem-executor tandem-compiler)
