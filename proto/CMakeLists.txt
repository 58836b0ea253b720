tandem_protos(tandem_messages ROOT ${CMAKE_CURRENT_SOURCE_DIR}
  FILES tandem/v1/device.proto tandem/v1/commands.proto tandem/v1/node.proto)
tandem_protos(tandem_service GRPC ROOT ${CMAKE_CURRENT_SOURCE_DIR}
  FILES tandem/v1/node.proto
  PUBLIC tandem_messages PkgConfig::grpc)

add_subdirectory(wire)
