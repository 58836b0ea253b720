find_package(prometheus-cpp REQUIRED)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

tandem_library(tandem_front
  SOURCES
    daemon.cpp places.cpp probe.cpp sockets.cpp

    config.cpp log.cpp
    identity/certificates.cpp identity/credentials.cpp identity/user.cpp
    jobs/handover.cpp jobs/job.cpp jobs/job_table.cpp jobs/status_reader.cpp
    service/metrics.cpp service/node_service.cpp service/servers.cpp
    sharing/grants.cpp
  PUBLIC tandem_launcher tandem_worker_messages tandem_wire_pump
  PRIVATE
    tandem_service ${GRPC_REFLECTION} OpenSSL::Crypto prometheus-cpp::pull spdlog::spdlog tomlplusplus::tomlplusplus)
target_sources(tandem_front PRIVATE privileges.cpp service_manager.cpp)
target_link_libraries(tandem_front PRIVATE PkgConfig::systemd)

add_executable(tandemd main.cpp)
target_link_libraries(tandemd PRIVATE tandem_front CLI11::CLI11)
# Parsing a command line is not worth the time that optimising CLI11 takes.
target_compile_options(tandemd PRIVATE -O0)
add_dependencies(tandemd tandem-executor tandem-compiler)
