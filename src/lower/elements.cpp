#include "lower/elements.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/large_matrix.hpp"
#include "base/require.hpp"

namespace kinkbound::io {
namespace {

static_assert(std::endian::native == std::endian::little);

struct Half {
  std::uint16_t bits;
  explicit operator double() const {
    const std::uint32_t magnitude = bits & 0x7fffU;
    // No step here is subnormal in float64, so flush-to-zero cannot lose a small weight.
    constexpr std::uint64_t kBiasChange = std::uint64_t{1023 - 15} << 52U;
    double value = magnitude < 0x400U
                       ? magnitude * 0x1p-24
                       : std::bit_cast<double>((std::uint64_t{magnitude} << 42U) + kBiasChange);
    if (magnitude >= 0x7c00U) {
      value = magnitude == 0x7c00U ? HUGE_VAL : std::nan("");
    }
    return bits == magnitude ? value : -value;
  }
};

/// The processor's own conversion gives 0 for a subnormal float if denormals-are-zero is set.
struct Single {
  std::uint32_t bits;
  explicit operator double() const {
    const auto magnitude = static_cast<std::int32_t>(bits & 0x7fffffffU);
    const double small = magnitude * ((bits >> 31U) != 0 ? -0x1p-149 : 0x1p-149);
    return magnitude < 0x800000 ? small : std::bit_cast<float>(bits);
  }
};

struct BrainFloat {
  std::uint16_t bits;
  explicit operator double() const {
    return static_cast<double>(Single{std::uint32_t{bits} << 16U});
  }
};

enum class Specials : std::uint8_t { ieee, nan_at_top, nan_at_minus_zero };

template <unsigned FractionBits, int Bias, Specials Kind>
struct ByteFloat {
  std::uint8_t bits;
  explicit operator double() const {
    const unsigned magnitude = bits & 0x7fU;
    const unsigned exponent = magnitude >> FractionBits;
    const unsigned fraction = magnitude - (exponent << FractionBits);
    double value = std::ldexp(fraction + (exponent == 0 ? 0 : 1U << FractionBits),
                              std::max<int>(exponent, 1) - Bias - int{FractionBits});
    if (Kind == Specials::ieee && exponent == 0x7fU >> FractionBits) {
      value = fraction == 0 ? HUGE_VAL : std::nan("");
    }
    if (Kind == Specials::nan_at_minus_zero ? bits == 0x80U : magnitude == 0x7fU) {
      value = std::nan("");
    }
    return bits == magnitude ? value : -value;
  }
};

template <typename Stored>
void widen(std::string_view bytes, double* out) {
  for (size_t i = 0; i < bytes.size() / sizeof(Stored); ++i) {
    Stored value{};
    std::memcpy(&value, bytes.data() + i * sizeof(Stored), sizeof(Stored));
    out[i] = static_cast<double>(value);
  }
}

struct Codec {
  Index size;
  void (*widen)(std::string_view, double*);
};

template <typename... Stored>
constexpr std::array<Codec, sizeof...(Stored)> kCodecsOf{Codec{sizeof(Stored), widen<Stored>}...};

// In the order of Element.
constexpr auto kCodecs =
    kCodecsOf<double, Single, Half, ByteFloat<3, 7, Specials::nan_at_top>,
              ByteFloat<2, 15, Specials::ieee>, ByteFloat<3, 8, Specials::nan_at_minus_zero>,
              ByteFloat<2, 16, Specials::nan_at_minus_zero>, BrainFloat, std::int64_t, std::int32_t,
              std::int16_t, std::int8_t, std::uint64_t, std::uint32_t, std::uint16_t, std::uint8_t>;

}  // namespace

Index element_count(std::span<const Index> shape) {
  require(shape.size() <= kMaxRank, "a tensor has {} axes, over the limit of {}", shape.size(),
          kMaxRank);
  Index count = 1;
  bool empty = false;
  for (const Index length : shape) {
    if (length < 0) {
      refuse("the shape {} has a negative length", shape_text(shape));
    }
    if (length > kMaxElements / count) {
      refuse("the shape {} is over the limit of {} elements", shape_text(shape), kMaxElements);
    }
    count *= std::max<Index>(length, 1);
    empty = empty || length == 0;
  }
  return empty ? 0 : count;
}

std::string shape_text(std::span<const Index> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

Index byte_size(Element element) { return kCodecs.at(static_cast<size_t>(element)).size; }

void decode(Element element, std::string_view bytes, double* out) {
  const Codec& codec = kCodecs.at(static_cast<size_t>(element));
  const Index count = std::ssize(bytes) / codec.size;
  prefer_huge_pages(out, count * sizeof(double));
  const auto share = [&](Index begin, Index end) {
    codec.widen(bytes.substr(begin * codec.size, (end - begin) * codec.size), out + begin);
  };
  parallel_passes(count, count, share);
}

void require_finite_values(std::span<const double> values, std::string_view owner) {
  const auto bad = std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
  if (bad != values.end()) {
    refuse("entry {} of {} is {}: every value must be finite", bad - values.begin(), owner,
           std::isnan(*bad) ? "NaN" : "infinite");
  }
}

}  // namespace kinkbound::io
