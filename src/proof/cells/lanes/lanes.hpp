// Short vectors of doubles, made of the processor's own. No result depends on kWidth.

using Native = double __attribute__((vector_size(8 * kWidth)));

using NativeBits = std::int64_t __attribute__((vector_size(8 * kWidth)));

template <int Count>
struct alignas(8 * Count < 64 ? 8 * Count : 64) Packed {
  static constexpr int kParts = Count / kWidth;
  Native parts[kParts];

  [[gnu::always_inline]] double* data() { return reinterpret_cast<double*>(parts); }
  [[nodiscard, gnu::always_inline]] const double* data() const {
    return reinterpret_cast<const double*>(parts);
  }
  [[gnu::always_inline]] double& operator[](Index lane) { return data()[lane]; }
  [[gnu::always_inline]] double operator[](Index lane) const { return data()[lane]; }
};

/// Eight numbers that go through the same steps: vertices, weights, or the iterations' columns.
using Lanes = Packed<8>;
/// A point (x, w), or a linear function of one. The lanes after w are 0.
using Affine = Packed<kAffineLanes>;

enum class Reduction : std::uint8_t { sum, least, most };

/// The least or the most is `b` if either is NaN, as in the processor's own instructions, which the
/// compiler does not find by itself.
template <Reduction How, typename Part>
[[gnu::always_inline]] inline Part joined(Part a, Part b) {
  if constexpr (How == Reduction::sum) {
    return a + b;
#ifdef KINKBOUND_WIDE_CELLS
  } else if constexpr (sizeof(Part) == 64) {
    return How == Reduction::least ? _mm512_maskz_min_pd(255, a, b)
                                   : _mm512_maskz_max_pd(255, a, b);
  } else if constexpr (sizeof(Part) == 32) {
    return How == Reduction::least ? _mm256_min_pd(a, b) : _mm256_max_pd(a, b);
  } else if constexpr (sizeof(Part) == 16) {
    return How == Reduction::least ? _mm_min_pd(a, b) : _mm_max_pd(a, b);
#endif
  } else if constexpr (How == Reduction::least) {
    return a < b ? a : b;
  } else {
    return a > b ? a : b;
  }
}

/// Calls work(inputs). In the commonest build that is a constant, so that its loops unroll.
template <typename Work>
[[gnu::always_inline]] inline auto with_count_of_inputs(int inputs, const Work& work) {
  if constexpr (kAffineLanes == 8) {
    switch (inputs) {
      case 2:
        return work(std::integral_constant<int, 2>());
      case 3:
        return work(std::integral_constant<int, 3>());
      case 4:
        return work(std::integral_constant<int, 4>());
      case 5:
        return work(std::integral_constant<int, 5>());
      case 6:
        return work(std::integral_constant<int, 6>());
      default:
        break;
    }
  }
  return work(inputs);
}

// Defines a function that works lane by lane, where `i` numbers the parts.
// NOLINTBEGIN(bugprone-macro-parentheses): a signature takes none
#define KINKBOUND_LANEWISE(signature, expression)                             \
  template <int Count>                                                        \
  [[gnu::always_inline]] inline Packed<Count> signature {                     \
    Packed<Count> result;                                                     \
    _Pragma("GCC unroll 8") for (int i = 0; i < Packed<Count>::kParts; ++i) { \
      result.parts[i] = (expression);                                         \
    }                                                                         \
    return result;                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

KINKBOUND_LANEWISE(operator+(const Packed<Count>& a, const Packed<Count>& b),
                   a.parts[i] + b.parts[i])
KINKBOUND_LANEWISE(operator-(const Packed<Count>& a, const Packed<Count>& b),
                   a.parts[i] - b.parts[i])
KINKBOUND_LANEWISE(operator*(const Packed<Count>& a, const Packed<Count>& b),
                   a.parts[i] * b.parts[i])
KINKBOUND_LANEWISE(operator/(const Packed<Count>& a, const Packed<Count>& b),
                   a.parts[i] / b.parts[i])
KINKBOUND_LANEWISE(operator*(double a, const Packed<Count>& b), a* b.parts[i])
KINKBOUND_LANEWISE(operator-(const Packed<Count>& a), -a.parts[i])
KINKBOUND_LANEWISE(filled(double value), value - Native{})
// These two may drop a NaN, so they serve only advice.
KINKBOUND_LANEWISE(lesser(const Packed<Count>& a, const Packed<Count>& b),
                   joined<Reduction::least>(a.parts[i], b.parts[i]))
KINKBOUND_LANEWISE(greater(const Packed<Count>& a, const Packed<Count>& b),
                   joined<Reduction::most>(a.parts[i], b.parts[i]))
KINKBOUND_LANEWISE(where_less(const Packed<Count>& a, const Packed<Count>& b, double then,
                              const Packed<Count>& otherwise),
                   a.parts[i] < b.parts[i] ? then - Native{} : otherwise.parts[i])

#undef KINKBOUND_LANEWISE

template <int Count>
[[gnu::always_inline]] inline void operator+=(Packed<Count>& sum, const Packed<Count>& term) {
  sum = sum + term;
}

/// Keeps a NaN, since both choices are one.
template <int Count>
[[gnu::always_inline]] inline Packed<Count> absolute(const Packed<Count>& a) {
  return greater(a, -a);
}

template <Reduction How, typename Part>
[[gnu::always_inline]] inline auto reduced_part(Part a) {
  if constexpr (sizeof(Part) == 64) {
    return reduced_part<How>(joined<How>(__builtin_shufflevector(a, a, 0, 1, 2, 3),
                                         __builtin_shufflevector(a, a, 4, 5, 6, 7)));
  } else if constexpr (sizeof(Part) == 32) {
    return reduced_part<How>(
        joined<How>(__builtin_shufflevector(a, a, 0, 1), __builtin_shufflevector(a, a, 2, 3)));
  } else {
    return joined<How>(+a[0], +a[1]);
  }
}

/// Joins the two halves until one lane is left.
template <Reduction How, int Count>
[[gnu::always_inline]] inline double reduced(const Packed<Count>& a) {
  if constexpr (Count == kWidth) {
    return reduced_part<How>(a.parts[0]);
  } else {
    Packed<Count / 2> half;
#pragma GCC unroll 8
    for (int i = 0; i < Packed<Count / 2>::kParts; ++i) {
      half.parts[i] = joined<How>(a.parts[i], a.parts[i + Packed<Count / 2>::kParts]);
    }
    return reduced<How>(half);
  }
}

template <int Count>
[[gnu::always_inline]] inline double dot(const Packed<Count>& a, const Packed<Count>& b) {
  return reduced<Reduction::sum>(a * b);
}

template <int Count>
[[gnu::always_inline]] inline Packed<Count> lane_numbers() {
  static constexpr double kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  Packed<Count> numbers;
  std::memcpy(&numbers, kNumbers, sizeof numbers);
  return numbers;
}

[[gnu::always_inline]] inline Affine axis(int lane, double length = 1) {
  const Affine distances = absolute(lane_numbers<kAffineLanes>() - filled<kAffineLanes>(lane));
  return where_less(distances, filled<kAffineLanes>(1), length, Affine{});
}

/// Replaces the last bits of each value, those of `mask`, by `first` plus its lane.
[[gnu::always_inline]] inline Lanes tagged(const Lanes& values, std::int64_t first,
                                           std::int64_t mask) {
  static constexpr std::int64_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  Lanes result;
#pragma GCC unroll 8
  for (int i = 0; i < Lanes::kParts; ++i) {
    NativeBits numbers;
    std::memcpy(&numbers, kNumbers + i * kWidth, sizeof numbers);
    result.parts[i] = reinterpret_cast<Native>(
        (reinterpret_cast<NativeBits>(values.parts[i]) & ~mask) | (numbers + first));
  }
  return result;
}

/// Bit i is set if others[i] has all the bits of `mask` but one, for eight of them.
[[gnu::always_inline]] inline unsigned lack_one_bit(std::uint64_t mask,
                                                    const std::uint64_t* others) {
  static constexpr std::int64_t kBits[] = {1, 2, 4, 8, 16, 32, 64, 128};
  using Masks = std::uint64_t __attribute__((vector_size(8 * kWidth)));
  NativeBits hits{};
#pragma GCC unroll 8
  for (int i = 0; i < Lanes::kParts; ++i) {
    Masks lacking;
    NativeBits bits;
    std::memcpy(&lacking, others + i * kWidth, sizeof lacking);
    std::memcpy(&bits, kBits + i * kWidth, sizeof bits);
    lacking = mask & ~lacking;
    // This holds just for a power of two.
    hits |= (lacking ^ (lacking - 1)) > lacking - 1 ? bits : NativeBits{};
  }
  return static_cast<unsigned>(reduced_part<Reduction::sum>(hits));
}

/// How many blocks of eight hold this many entries.
constexpr int blocks_for(int entries) { return (entries + 7) / 8; }
