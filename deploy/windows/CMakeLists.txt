# What `cmake --install` copies in a build for Windows.

install(TARGETS tandem tandem_sycl RUNTIME DESTINATION bin ARCHIVE DESTINATION lib)
install(TARGETS tandem_opencl RUNTIME DESTINATION bin)
configure_file(register-opencl.cmd ${PROJECT_BINARY_DIR}/bin/register-opencl.cmd NEWLINE_STYLE CRLF)
install(FILES ${PROJECT_BINARY_DIR}/bin/register-opencl.cmd DESTINATION bin)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/docs/windows.md DESTINATION .)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# A SYCL program shares these with tandem-sycl.dll, since exceptions and strings pass between them.
foreach(name libgcc_s_seh-1.dll libstdc++-6.dll libwinpthread-1.dll)
  execute_process(COMMAND x86_64-w64-mingw32-g++-posix -print-file-name=${name}
    OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND x86_64-w64-mingw32-strip ${library} -o ${PROJECT_BINARY_DIR}/bin/${name}
    COMMAND_ERROR_IS_FATAL ANY)
  install(FILES ${PROJECT_BINARY_DIR}/bin/${name} DESTINATION bin)
endforeach()

foreach(example vector_add nbody heat_equation image_pipeline conjugate_gradients cascade detached_eigenvalue)
  install(TARGETS ${example} DESTINATION bin)
endforeach()

foreach(package abseil fmtlib grpc openssl protobuf re2)
  file(GLOB terms ${TANDEM_WINDOWS_LIBRARIES}/sources/${package}-*/debian/copyright)
  install(FILES ${terms} DESTINATION licences RENAME ${package}.txt)
endforeach()
foreach(package gcc-mingw-w64-base libcli11-dev libstb-dev libtomlplusplus-dev libz-mingw-w64 mingw-w64-common
    nlohmann-json3-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION licences RENAME ${package}.txt)
endforeach()
