tandem_library(tandem_wire SOURCES ring.cpp PUBLIC tandem_support PRIVATE protobuf::libprotobuf)
tandem_library(tandem_wire_pump SOURCES pump.cpp PUBLIC tandem_wire tandem_messages)
tandem_library(tandem_wire_twin SOURCES twin.cpp PUBLIC tandem_messages PRIVATE tandem_support)
tandem_library(tandem_program_formats SOURCES program_binary.cpp spirv.cpp PUBLIC tandem_messages PRIVATE tandem_support)
