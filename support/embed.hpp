#pragma once

/// At file scope: puts a file's bytes into the object, from NAME_begin up to NAME_end. Compile the source with
/// TANDEM_EMBEDDING_OPTIONS.
#define TANDEM_EMBED(name, path)                                                                               \
  asm(".pushsection .rodata\n.balign 8\n" #name "_begin:\n.incbin \"" path "\"\n" #name "_end:\n.popsection"); \
  extern "C" __attribute__((visibility("hidden"))) const char name##_begin[], name##_end[]
