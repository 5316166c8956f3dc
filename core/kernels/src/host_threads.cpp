#include <plait/core/detail/team_engine.hpp>

// nvcc would take the calls of the model below for host calls in device code.
#ifndef PLAIT_DEVICE_PASS

namespace plait::detail {
namespace {

constexpr int warp_lanes = 32;

/// A warp's mma instructions, as "Matrix Fragments for mma.m16n8k8" and "... for mma.m16n8k16 with
/// floating point type" in the PTX ISA lay them out. Lanes hand in their registers one after
/// another, and `run` then does what they would have done together.
class TensorCoreModel {
 public:
  static constexpr bool exist = true;

  void start_lane(int lane) {
    lane_ = lane;
    count_ = 0;
  }

  template <Multiply Format>
  void add(const Fragments& in, float& c0, float& c1, float& c2, float& c3) {
    Instruction& instruction = instructions_[count_++];
    const int group = lane_ >> 2;
    const int member = lane_ % 4;
    if constexpr (Format == Multiply::tf32) {
      instruction.depth = 8;
      for (int i = 0; i < 4; ++i) {
        instruction.a[i == 0 || i == 2 ? group : group + 8][i < 2 ? member : member + 4] =
            tf32_of(in.a[i]);
      }
      for (int i = 0; i < 2; ++i) {
        instruction.b[i == 0 ? member : member + 4][group] = tf32_of(in.b[i]);
      }
    } else {
      instruction.depth = 16;
      for (int i = 0; i < 8; ++i) {
        const int row = i < 2 || (4 <= i && i < 6) ? group : group + 8;
        instruction.a[row][member * 2 + (i & 1) + (i < 4 ? 0 : 8)] = bf16_of(in.a, i);
      }
      for (int i = 0; i < 4; ++i) {
        instruction.b[member * 2 + (i & 1) + (i < 2 ? 0 : 8)][group] = bf16_of(in.b, i);
      }
    }
    float* const c[] = {&c0, &c1, &c2, &c3};
    for (int i = 0; i < 4; ++i)
      instruction.c[i < 2 ? group : group + 8][member * 2 + (i & 1)] = c[i];
  }

  void run() const {
    for (int number = 0; number < count_; ++number) {
      const Instruction& instruction = instructions_[number];
      for (int m = 0; m < 16; ++m) {
        float row[8] = {};
        for (int k = 0; k < instruction.depth; ++k) {
          for (int n = 0; n < 8; ++n) row[n] += instruction.a[m][k] * instruction.b[k][n];
        }
        for (int n = 0; n < 8; ++n) *instruction.c[m][n] += row[n];
      }
    }
  }

 private:
  struct Instruction {
    int depth;
    float a[16][16];
    float b[16][8];
    float* c[16][8];
  };

  /// The hardware ignores the low bits, so an operand that was not rounded is cut.
  static float tf32_of(float word) {
    return simd::bit_cast<float>(simd::bit_cast<std::uint32_t>(word) & ~0x1FFFU);
  }

  /// Elements count from the low half of the first register.
  static float bf16_of(const float* words, int i) {
    const auto word = simd::bit_cast<std::uint32_t>(words[i / 2]);
    return simd::bit_cast<float>(i % 2 == 0 ? word << 16U : word & 0xFFFF0000U);
  }

  /// Four for each square, twice in a panel of tf32.
  Instruction instructions_[32];
  int lane_ = 0;
  int count_ = 0;
};

}  // namespace

template <class Thread>
HostThreads<Thread>::HostThreads(int rank, int team_size)
    : count_(Thread::threads / team_size), begin_(rank * count_) {}

template <class Thread>
void HostThreads<Thread>::clear() {
  for (int i = 0; i < count_; ++i) own_[i].clear();
}

template <class Thread>
void HostThreads<Thread>::pack(const TeamTile& tile, T* panel) const {
  for (int i = 0; i < count_; ++i) own_[i].template pack<TensorCoreModel>(begin_ + i, tile, panel);
}

template <class Thread>
void HostThreads<Thread>::micro_kernel(const TeamTile& tile, const T* panel) {
  TensorCoreModel cores;
  for (int warp = 0; warp < count_; warp += warp_lanes) {
    for (int lane = 0; lane < warp_lanes; ++lane) {
      cores.start_lane(lane);
      own_[warp + lane].micro_kernel(begin_ + warp + lane, tile, panel, cores);
    }
    cores.run();
  }
}

template <class Thread>
void HostThreads<Thread>::hand_over(int square, T* target) const {
  for (int i = 0; i < count_; ++i) own_[i].hand_over(begin_ + i, square, target);
}

template class HostThreads<TeamThread<float, 1, 1>>;
template class HostThreads<TeamThread<float, 1, 2>>;
template class HostThreads<TeamThread<float, 2, 2>>;
template class HostThreads<TeamThread<double, 1, 1>>;
template class HostThreads<TeamThread<double, 1, 2>>;
template class HostThreads<TeamThread<double, 2, 1>>;

}  // namespace plait::detail

#endif
