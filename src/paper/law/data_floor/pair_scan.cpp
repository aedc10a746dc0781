#include "paper/law/data_floor/pair_scan.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace kinkbound::flows {
namespace {

constexpr Index kTile = 512;
// Of 1 MB each. With few inputs, a tile is multiplied as fast as it is fetched from memory.
constexpr Index kMostKeptTiles = 128;
constexpr Index kLeastKeptInputs = 32;
// A point keeps its steepest partner, and the winners of lotteries weighted by the excess. With
// the worst partners alone, all points would choose the same few.
constexpr Index kLotteries = 4;
constexpr Index kSlots = 1 + kLotteries;
// The relative error of a squared distance that is good enough to rank partners.
constexpr double kRankingError = 0.002;

struct Partner {
  double score = 0;
  Index point = -1;

  void offer(double other_score, Index other) {
    if (other_score > score || (other_score == score && other < point)) {
      score = other_score;
      point = other;
    }
  }
};

void offer_steepest(Scan& scan, double slope, const Pair& pair) {
  if (slope > scan.slope || (slope == scan.slope && pair < scan.steepest)) {
    scan.slope = slope;
    scan.steepest = pair;
  }
}

KINKBOUND_VECTORISED void square_steps(double value, const double* others, Index count,
                                       double* squares) {
  for (Index j = 0; j < count; ++j) {
    squares[j] = (value - others[j]) * (value - others[j]);
  }
}

KINKBOUND_VECTORISED void square_steps_from_products(double norm, const double* norms,
                                                     const double* products, Index count,
                                                     double* squares) {
  for (Index j = 0; j < count; ++j) {
    squares[j] = norm + norms[j] - 2 * products[j];
  }
}

// Turns each squared rise into a number that is positive if the pair may be steeper than `slope`.
KINKBOUND_VECTORISED Index screen_row(double norm, const double* norms, const float* products,
                                      double slope, Index count, double* squares) {
  Index passed = 0;
  for (Index j = 0; j < count; ++j) {
    const double allowed = slope * slope * (norm + norms[j] - 2.0 * products[j]);
    squares[j] -= allowed > 0 ? allowed : 0;
    passed += squares[j] > 0 ? 1 : 0;
  }
  return passed;
}

// One thread's buffers, and what it found in its current tile.
class Tile {
 public:
  Tile(const Points& points, const Values& values, const std::vector<double>& high_norms,
       const ScanOptions& options)
      : points_(points),
        values_(values),
        high_norms_(high_norms),
        options_(options),
        side_(std::min(kTile, points.size())),
        value_products_(points.outputs() > 1 ? side_ * side_ : 0),
        squares_(side_) {}

  /// The pairs of a point from `top` on with a later one from `left` on. `kept` is null, or
  /// this tile's products, or empty and to be filled with them.
  void scan(Index top, Index left, double known_slope, std::vector<float>* kept) {
    top_ = top;
    left_ = left;
    known_slope_ = known_slope;
    found_ = {};
    partners_.assign(options_.allowed_slope ? 2 * side_ * kSlots : 0, {});
    const Index bottom = std::min(top + side_, points_.size());
    const Index right = std::min(left + side_, points_.size());
    std::vector<float>& products = kept != nullptr ? *kept : own_products_;
    if (kept == nullptr || kept->empty()) {
      products.resize(side_ * side_);
      const View<const float> coarse(points_.coarse());
      multiply(View<float>(products.data(), bottom - top, right - left, side_),
               coarse.row_range(top, bottom), coarse.row_range(left, right).t());
    }
    products_ = products.data();
    if (points_.outputs() > 1) {
      const View<const double> values(values_.data(), points_.size(), points_.outputs(),
                                      points_.outputs());
      multiply(View<double>(value_products_.data(), bottom - top, right - left, side_),
               values.row_range(top, bottom), values.row_range(left, right).t());
    }
    for (Index i = top; i < bottom && i + 1 < right; ++i) {
      scan_row(i, std::max(left, i + 1), right);
    }
  }

  void merge_into(Scan& scan, std::vector<Partner>& partners) const {
    offer_steepest(scan, found_.slope, found_.steepest);
    const Index half = side_ * kSlots;
    for (Index slot = 0; slot < std::ssize(partners_); ++slot) {
      if (const Partner& partner = partners_[slot]; partner.point >= 0) {
        const Index target = slot < half ? top_ * kSlots + slot : left_ * kSlots + slot - half;
        partners[target].offer(partner.score, partner.point);
      }
    }
  }

 private:
  void scan_row(Index i, Index begin, Index end) {
    const Index count = end - begin;
    const Index offset = (i - top_) * side_ + begin - left_;
    if (points_.outputs() == 1) {
      square_steps(values_[i], &values_[begin], count, squares_.data());
    } else {
      square_steps_from_products(high_norms_[i], &high_norms_[begin], &value_products_[offset],
                                 count, squares_.data());
    }
    const std::vector<double>& norms = points_.low_norms();
    const double slope = options_.allowed_slope.value_or(std::max(known_slope_, found_.slope));
    Index left =
        screen_row(norms[i], &norms[begin], &products_[offset], slope, count, squares_.data());
    for (Index j = 0; left > 0; ++j) {
      if (squares_[j] > 0) {
        --left;
        examine(i, begin + j, norms[i] + norms[begin + j], products_[offset + j]);
      }
    }
  }

  void examine(Index i, Index j, double norms, double product) {
    const double rise = points_.rise(values_, i, j);
    const double low_square = norms - 2 * product;
    const double low = std::sqrt(std::max(low_square, 0.0));
    const double allowed = options_.allowed_slope.value_or(0);
    const bool may_lead = rise > std::max({known_slope_, found_.slope, allowed}) * low;
    const bool blurred = 2 * points_.margin() * std::abs(norms) >= kRankingError * low_square;
    const double exact =
        may_lead || (blurred && options_.allowed_slope) ? points_.distance(i, j) : 0;
    if (may_lead && rise > allowed * exact) {
      offer_steepest(found_, rise / exact, {i, j});
    }
    const double distance = blurred ? exact : low;
    if (options_.allowed_slope && rise > allowed * distance) {
      collect(i, j, rise / distance, rise - allowed * distance);
    }
  }

  void collect(Index i, Index j, double slope, double excess) {
    constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;
    std::uint64_t hash =
        (static_cast<std::uint64_t>(i * points_.size() + j) ^ (options_.seed << 44U)) * kGolden;
    hash = (hash ^ (hash >> 32U)) * kGolden;
    const double score = excess / static_cast<double>(((hash >> 32U) & 0xffffU) + 1024);
    const auto lottery = static_cast<Index>(1 + (hash >> 48U) % kLotteries);
    Partner* first = &partners_[(i - top_) * kSlots];
    Partner* second = &partners_[(side_ + j - left_) * kSlots];
    first->offer(slope, j);
    second->offer(slope, i);
    first[lottery].offer(score, j);
    second[lottery].offer(score, i);
  }

  const Points& points_;
  const Values& values_;
  const std::vector<double>& high_norms_;
  const ScanOptions& options_;
  Index side_;
  std::vector<float> own_products_;
  const float* products_ = nullptr;
  std::vector<double> value_products_;
  std::vector<double> squares_;
  Index top_ = 0;
  Index left_ = 0;
  double known_slope_ = 0;
  Scan found_;
  /// The slots of the tile's rows, then those of its columns.
  std::vector<Partner> partners_;
};

std::vector<double> high_value_norms(const Points& points, const Values& values) {
  // This only screens the pairs that the search looks at. No floor rests on it.
  const double slack = 1 + static_cast<double>(points.outputs() + 4) * 0x1p-51;
  std::vector<double> norms(points.size());
  for (Index entry = 0; entry < std::ssize(values); ++entry) {
    norms[entry / points.outputs()] += values[entry] * values[entry] * slack;
  }
  return norms;
}

}  // namespace

Scan scan_pairs(const Points& points, const Values& values, const ScanOptions& options) {
  const std::vector<double> high_norms = high_value_norms(points, values);
  const Index bands = (points.size() + kTile - 1) / kTile;
  const Index tiles = bands * (bands + 1) / 2;
  std::vector<Partner> partners(options.allowed_slope ? points.size() * kSlots : 0);
  if (options.kept != nullptr && points.coarse().cols() >= kLeastKeptInputs) {
    options.kept->resize(std::min(tiles, kMostKeptTiles));
  }
  const Index kept_tiles = options.kept != nullptr ? std::ssize(*options.kept) : 0;
  Scan scan;
  std::mutex mutex;
  Index next_band = 0;
  Index next_column = 0;
  Index next_tile = 0;
  Index done = 0;
  parallel_for(std::min<Index>(ThreadBudget::current(), tiles), [&](Index) {
    const ThreadBudget alone(1);
    Tile tile(points, values, high_norms, options);
    std::unique_lock lock(mutex);
    while (next_band < bands && scan.complete) {
      const Index band = next_band;
      const Index column = next_column++;
      const Index place = next_tile++;
      if (next_column == bands) {
        next_column = ++next_band;
      }
      const double known_slope = scan.slope;
      const double fraction = static_cast<double>(done) / static_cast<double>(tiles);
      lock.unlock();
      // The first tile is always scanned, so that no time at all still gives a floor.
      const bool proceed = column == 0 || options.proceed(fraction);
      if (proceed) {
        tile.scan(band * kTile, column * kTile, known_slope,
                  place < kept_tiles ? &(*options.kept)[place] : nullptr);
      }
      lock.lock();
      if (proceed) {
        tile.merge_into(scan, partners);
        ++done;
      }
      scan.complete = scan.complete && proceed;
    }
  });
  for (Index slot = 0; slot < std::ssize(partners); ++slot) {
    if (partners[slot].point >= 0) {
      scan.too_steep.push_back({slot / kSlots, partners[slot].point});
    }
  }
  return scan;
}

}  // namespace kinkbound::flows
