find_package(prometheus-cpp REQUIRED)
find_package(SQLite3 3.38 REQUIRED)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

tandem_library(tandem_front
  SOURCES
    allocation.cpp
    config.cpp daemon.cpp log.cpp node.cpp places.cpp privileges.cpp probe.cpp service_manager.cpp sockets.cpp
    detached/contents.cpp detached/database.cpp detached/detached_jobs.cpp detached/driver.cpp detached/job_queue.cpp
    detached/journal.cpp detached/journal_file.cpp detached/journal_intake.cpp detached/records.cpp
    detached/reply_listener.cpp detached/runner.cpp detached/submission.cpp
    identity/audit.cpp identity/certificates.cpp identity/credentials.cpp identity/directory.cpp
    identity/unix_accounts.cpp
    jobs/admission.cpp jobs/client_link.cpp jobs/job.cpp jobs/job_table.cpp jobs/status_reader.cpp jobs/waiting_room.cpp
    service/administration_service.cpp service/detached_service.cpp service/handover.cpp service/health.cpp
    service/metrics.cpp
    service/node_service.cpp service/profiles.cpp service/reception.cpp service/servers.cpp service/tls_port.cpp
    sharing/arbiter.cpp sharing/keeper.cpp sharing/keeper_process.cpp sharing/shared_cpu.cpp sharing/shared_gpu.cpp
    sharing/usage_book.cpp
  PUBLIC
    tandem_administration_messages tandem_detached_messages tandem_fair_share tandem_launcher tandem_worker_messages tandem_wire_pump
  PRIVATE
    tandem_administration_service tandem_detached_service tandem_service ${GRPC_REFLECTION} OpenSSL::Crypto
    PkgConfig::systemd SQLite::SQLite3 prometheus-cpp::pull spdlog::spdlog tomlplusplus::tomlplusplus)

add_executable(tandemd main.cpp)
target_link_libraries(tandemd PRIVATE tandem_front CLI11::CLI11)
# Parsing a command line is not worth the time that optimising CLI11 takes.
target_compile_options(tandemd PRIVATE -O0)
add_dependencies(tandemd tandem-executor tandem-compiler)
