tandem_protos(tandem_messages ROOT ${CMAKE_CURRENT_SOURCE_DIR}
  FILES tandem/v1/device.proto tandem/v1/commands.proto tandem/v1/node.proto)
tandem_protos(tandem_trace_messages ROOT ${CMAKE_CURRENT_SOURCE_DIR} FILES tandem/v1/trace.proto)
tandem_protos(tandem_service GRPC ROOT ${CMAKE_CURRENT_SOURCE_DIR}
  FILES tandem/v1/node.proto
  PUBLIC tandem_messages PkgConfig::grpc)
tandem_protos(tandem_administration_messages ROOT ${CMAKE_CURRENT_SOURCE_DIR}
  FILES tandem/v1/administration.proto
  PUBLIC tandem_messages)
tandem_protos(tandem_administration_service GRPC ROOT ${CMAKE_CURRENT_SOURCE_DIR}
  FILES tandem/v1/administration.proto
  PUBLIC tandem_administration_messages PkgConfig::grpc)
tandem_protos(tandem_detached_messages ROOT ${CMAKE_CURRENT_SOURCE_DIR}
  FILES tandem/v1/detached.proto
  PUBLIC tandem_messages)
tandem_protos(tandem_detached_service GRPC ROOT ${CMAKE_CURRENT_SOURCE_DIR}
  FILES tandem/v1/detached.proto
  PUBLIC tandem_detached_messages PkgConfig::grpc)

add_subdirectory(wire)
