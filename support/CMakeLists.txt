tandem_library(tandem_support
  SOURCES files.cpp hash.cpp stream_copy.cpp platform/${TANDEM_PLATFORM}.cpp
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE OpenSSL::Crypto protobuf::libprotobuf ${CMAKE_DL_LIBS})
if(WIN32)
  target_link_libraries(tandem_support PRIVATE synchronization)
else()
  target_sources(tandem_support PRIVATE descriptor.cpp message_socket.cpp open_descriptors.cpp shared_object.cpp)
endif()
