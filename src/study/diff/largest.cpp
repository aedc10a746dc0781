#include "study/diff/largest.hpp"

#include <algorithm>
#include <array>
#include <queue>

#include "base/parallel.hpp"
#include "proof/rounding.hpp"

namespace kinkbound::study {
namespace {

constexpr Index kMostSplitInputs = 16;
constexpr Index kMostBoxEntries = Index{1} << 23;
constexpr size_t kBoxesPerBatch = 16;
constexpr Index kFirstReview = 512;
/// The share of log(upper / lower) that doubling the number of boxes must remove.
constexpr double kLeastGain = 0.02;

struct BoundedBox {
  Vector lower;
  Vector upper;
  double bound = proof::kUnproved;

  bool operator<(const BoundedBox& other) const { return bound < other.bound; }
};

BoundedBox box_around(const Domain& domain) {
  if (domain.kind() == Domain::Kind::box) {
    return {domain.lower(), domain.upper()};
  }
  BoundedBox box{domain.center(), domain.center()};
  for (Index k = 0; k < box.lower.size(); ++k) {
    box.lower[k] = proof::below(box.lower[k] - domain.radius());
    box.upper[k] = proof::above(box.upper[k] + domain.radius());
  }
  return box;
}

bool provably_misses(const BoundedBox& box, const Domain& domain) {
  if (domain.kind() == Domain::Kind::box) {
    return false;
  }
  double nearest = 0;
  double farthest = 0;
  for (Index k = 0; k < box.lower.size(); ++k) {
    const double low = (box.lower[k] - domain.center()[k]) / domain.radius();
    const double high = (box.upper[k] - domain.center()[k]) / domain.radius();
    nearest += std::max({low, -high, 0.0}) * std::max({low, -high, 0.0});
    farthest += std::max(low * low, high * high);
  }
  const double error = proof::chain_error(box.lower.size() + 8);
  return (std::isfinite(nearest) && nearest > 1 + error) ||
         (domain.kind() == Domain::Kind::sphere && farthest < 1 - error);
}

class BoxSplitting {
 public:
  BoxSplitting(const proof::ValueBound& bound, const Network& network, const Domain& domain)
      : bound_(bound),
        domain_(domain),
        influence_(network.hidden_weight.cwiseAbs().colwise().sum().transpose()) {
    open_.push(box_around(domain));
    if (domain.kind() != Domain::Kind::box) {
      // An input that no unit reads still decides which boxes meet the domain.
      influence_.setOnes();
    }
  }

  [[nodiscard]] double upper() const { return open_.top().bound; }
  [[nodiscard]] Index boxes() const { return boxes_; }

  /// Halves the worst boxes, and returns their centers.
  Matrix split_worst() {
    std::vector<BoundedBox> halves;
    Matrix centers(std::min(open_.size(), kBoxesPerBatch), influence_.size());
    for (Index i = 0; i < centers.rows(); ++i) {
      std::array pair = {open_.top(), open_.top()};
      open_.pop();
      const proof::ValueCell cell = proof::cell_around(pair[0].lower, pair[0].upper);
      centers.row(i) = cell.center;
      Index axis = 0;
      cell.radii.cwiseProduct(influence_).maxCoeff(&axis);
      pair[0].upper[axis] = pair[1].lower[axis] = cell.center[axis];
      std::ranges::copy_if(pair, std::back_inserter(halves),
                           [&](const BoundedBox& box) { return !provably_misses(box, domain_); });
    }
    parallel_for(std::ssize(halves), [&](Index i) {
      BoundedBox& box = halves[i];
      box.bound = std::min(box.bound, bound_.on(proof::cell_around(box.lower, box.upper), false));
    });
    for (BoundedBox& box : halves) {
      open_.push(std::move(box));
    }
    boxes_ += 2 * centers.rows();
    return centers;
  }

 private:
  const proof::ValueBound& bound_;
  const Domain& domain_;
  Vector influence_;
  /// They cover the domain, so there is always one.
  std::priority_queue<BoundedBox> open_;
  Index boxes_ = 1;
};

}  // namespace

double bound_largest(const Difference& difference, const Question& checked, double gap,
                     PointSearch& search, const std::function<bool()>& stop) {
  const proof::ValueBound bound(difference.network, checked, difference.pairs);
  const double whole = bound.on(search.cell(), true);
  const Index moving = (search.cell().radii.array() > 0).count();
  if (moving > kMostSplitInputs || std::isinf(whole)) {
    return whole;
  }
  BoxSplitting splitting(bound, difference.network, checked.domain);
  const auto upper = [&] { return std::min(whole, splitting.upper()); };
  const auto lower = [&] { return search.value().size.low; };
  double reviewed_gap = proof::kUnproved;
  Index review = kFirstReview / 4;
  while (upper() > lower() * (1 + gap) && !stop() &&
         splitting.boxes() * difference.network.inputs() < kMostBoxEntries) {
    Matrix centers = splitting.split_worst();
    if (splitting.boxes() >= review) {
      search.polish(std::move(centers), 0.02);
      const double open_gap = std::log(splitting.upper()) - std::log(lower());
      if (review >= kFirstReview && !(open_gap < (1 - kLeastGain) * reviewed_gap)) {
        break;
      }
      reviewed_gap = open_gap;
      review *= 2;
    }
  }
  return upper();
}

}  // namespace kinkbound::study
