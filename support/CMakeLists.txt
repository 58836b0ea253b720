tandem_library(tandem_support
  SOURCES descriptor.cpp files.cpp hash.cpp message_socket.cpp open_descriptors.cpp shared_object.cpp stream_copy.cpp
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE OpenSSL::Crypto protobuf::libprotobuf ${CMAKE_DL_LIBS})
