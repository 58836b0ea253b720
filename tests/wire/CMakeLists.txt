tandem_test(wire_test SOURCES pump_test.cpp ring_test.cpp stream_copy_test.cpp twin_test.cpp
  LIBRARIES tandem_wire_pump tandem_wire_twin)
