# clang and lld for 64-bit Windows, with MinGW-w64's headers and GCC's C++ library.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
foreach(language C CXX)
  set(CMAKE_${language}_COMPILER_TARGET x86_64-w64-mingw32)
  # GCC's C++ library emulates thread-local storage, and std::call_once shares such variables with it.
  set(CMAKE_${language}_FLAGS_INIT "-femulated-tls -ffunction-sections")
endforeach()
# A DLL's static objects are never destroyed. Windows would do that after it has killed the threads that use them, and a
# thread that registered a destructor would wait for the exit that waits for the thread.
string(APPEND CMAKE_CXX_FLAGS_INIT " -fc++-static-destructors=thread-local")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-fuse-ld=lld -pthread")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
