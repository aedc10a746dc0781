#pragma once

// Compiles a function once for each vector width; the loader picks the widest that the processor
// has. Sanitizer runtimes are not yet set up when the loader makes that choice.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && \
    !defined(KINKBOUND_SANITIZED)
#define KINKBOUND_VECTORISED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define KINKBOUND_VECTORISED
#endif
