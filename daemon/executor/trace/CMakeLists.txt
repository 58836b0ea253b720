target_sources(tandem-executor PRIVATE tracer.cpp)
target_link_libraries(tandem-executor PRIVATE tandem_trace_messages)
