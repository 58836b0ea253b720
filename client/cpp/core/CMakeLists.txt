tandem_library(tandem_client_core
  SOURCES
    address_space.cpp connection.cpp job.cpp kernel.cpp job_terms.cpp ledger.cpp profile.cpp progress.cpp
    program_source.cpp region.cpp remote_transport.cpp server.cpp session.cpp task_pool.cpp text.cpp transfers.cpp
    describe.cpp graph.cpp mirrors.cpp sharing.cpp
  PUBLIC tandem_messages tandem_program_formats tandem_support
  PRIVATE tandem_service tandem_wire_pump tandem_wire_twin OpenSSL::Crypto)
add_subdirectory(platform)
add_subdirectory(trace)

tandem_library(tandem_client_detached
  SOURCES detached/depot.cpp detached/depots.cpp detached/parcel.cpp
  PUBLIC tandem_client_core tandem_detached_messages
  PRIVATE tandem_detached_service tandem_service)
