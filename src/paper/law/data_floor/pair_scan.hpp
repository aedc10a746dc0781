// One pass over all pairs of points, a tile of float32 products at a time.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

#include "paper/law/data_floor/points.hpp"

namespace kinkbound::flows {

using Pair = std::array<Index, 2>;

/// The products of the first tiles, which are the same in every scan of the same points.
using KeptProducts = std::vector<std::vector<float>>;

struct ScanOptions {
  /// If set, only pairs steeper than this matter, and a few for each point are collected.
  std::optional<double> allowed_slope{};
  /// Varies the choice among them.
  std::uint64_t seed = 0;
  /// Called from any thread with the fraction done. False ends the scan.
  std::function<bool(double)> proceed;
  /// If set, this scan keeps products there for later ones, and uses those that are there.
  KeptProducts* kept = nullptr;
};

struct Scan {
  /// The largest slope among the pairs that matter, or 0 if there is none.
  double slope = 0;
  Pair steepest{};
  /// May hold repeats.
  std::vector<Pair> too_steep{};
  bool complete = true;
};

/// A complete scan has the same result on any number of threads.
Scan scan_pairs(const Points& points, const Values& values, const ScanOptions& options);

}  // namespace kinkbound::flows
