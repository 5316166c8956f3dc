// A binary built for instructions that the processor lacks says so, instead of dying on SIGILL.

#include <cstdio>
#include <cstdlib>

#include <plait/core/config.hpp>

// A build for a device has no lanes, and its compiler lacks these built-ins.
#if defined(__x86_64__) && PLAIT_LANE_BYTES > 0

#define PLAIT_NEEDS(feature) missing = __builtin_cpu_supports(feature) ? missing : (feature)

// It runs before all other initialisers, and is itself compiled for the oldest x86-64.
extern "C" [[gnu::constructor(101), gnu::target("arch=x86-64")]] void plait_check_processor() {
  __builtin_cpu_init();
  const char* missing = nullptr;
#ifdef __AVX512ER__
  PLAIT_NEEDS("avx512er");
#endif
#ifdef __AVX512BF16__
  PLAIT_NEEDS("avx512bf16");
#endif
#ifdef __AVX512VBMI2__
  PLAIT_NEEDS("avx512vbmi2");
#endif
#ifdef __AVX512VBMI__
  PLAIT_NEEDS("avx512vbmi");
#endif
#ifdef __AVX512VNNI__
  PLAIT_NEEDS("avx512vnni");
#endif
#ifdef __AVX512VL__
  PLAIT_NEEDS("avx512vl");
#endif
#ifdef __AVX512F__
  PLAIT_NEEDS("avx512f");
#endif
#ifdef __GFNI__
  PLAIT_NEEDS("gfni");
#endif
#ifdef __SSE4A__
  PLAIT_NEEDS("sse4a");
#endif
#ifdef __BMI2__
  PLAIT_NEEDS("bmi2");
#endif
#ifdef __FMA__
  PLAIT_NEEDS("fma");
#endif
#ifdef __AVX2__
  PLAIT_NEEDS("avx2");
#endif
#ifdef __AVX__
  PLAIT_NEEDS("avx");
#endif
  if (missing == nullptr) return;
  __builtin_fprintf(stderr,
                    "plait: this program was built for '" PLAIT_ARCH
                    "' and needs %s, which this processor lacks; build it here, or with an older "
                    "preset such as haswell\n",
                    missing);
  std::_Exit(1);
}

#else

extern "C" void plait_check_processor() {}

#endif
