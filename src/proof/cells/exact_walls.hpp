// The walls of a cell with no rounding, for kinks that only touch it and for cells with no volume.
// Duplicate units, ties and kinks that meet in a point make both common.
#pragma once

#include <gmpxx.h>

#include <unordered_map>

#include "proof/cells/kinks.hpp"

namespace kinkbound::proof {

/// sign * (v - level * w) >= 0, where v is an input or the pre-activation of a unit.
struct WallName {
  enum class Kind : std::uint8_t { input, unit, auxiliary };
  Kind kind = Kind::auxiliary;
  std::int32_t index = 0;
  double level = 0;
  int sign = 1;
};

class ExactWalls {
 public:
  ExactWalls(const Kinks& kinks, const KinkPath& path) : kinks_(kinks), path_(path) {}

  /// True only if the points that meet all of `walls` have no volume.
  bool leave_no_volume(std::span<const WallName> walls);
  /// True only if `wall` holds almost everywhere that all of `walls` do.
  bool imply(std::span<const WallName> walls, WallName wall);

 private:
  /// mantissa * 2^exponent.
  struct Dyadic {
    mpz_class mantissa;
    long exponent = 0;

    void add_product(double factor, const Dyadic& other, mpz_class& scratch);
  };
  /// A unit's pre-activation over (x, w). It holds below the region of this depth and stamp.
  struct Form {
    std::vector<Dyadic> entries;
    std::int32_t depth = 0;
    std::int64_t stamp = -2;
  };
  using WholeRow = std::vector<mpz_class>;

  const Form* form_of(Index unit);
  bool substitute(Index node, Index entry, const Dyadic& weight, Form& form);
  [[gnu::noinline]] void add_weight(Index value, double factor, const Dyadic& weight);
  bool pass_unit(Index node, Index entry, Dyadic& weight, Form& form);
  /// Up to a positive factor. Empty if the wall is not known to be affine.
  WholeRow row_of(const WallName& wall);

  const Kinks& kinks_;
  const KinkPath& path_;
  std::unordered_map<Index, Form> forms_;
  /// For the pass back: the weight of each value, and a heap of the values that have one.
  std::vector<Dyadic> weights_;
  std::vector<bool> listed_;
  std::vector<Index> pending_;
  Index work_left_ = 0;
  mpz_class scratch_;
};

}  // namespace kinkbound::proof
