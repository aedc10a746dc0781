#include "certify/ridge/explorer.hpp"

#include <algorithm>

#include "certify/ridge/branching.hpp"
#include "certify/ridge/root_bound.hpp"
#include "certify/ridge/sphere_claims.hpp"

namespace kinkbound {
namespace {

using proof::Claim;
using proof::Split;

constexpr size_t kDeepestRecursion = 1000;
/// A dive that holds more ends, and its open nodes start anew with one level each.
constexpr Index kMostEntriesInADive = Index{1} << 20;
/// Below this many entries in the factors, solving afresh is cheaper than storing a warm start.
constexpr Index kLeastEntriesToKeepWarm = 4000;
/// A warm start of this many entries is shared until splits have touched one ridge in so many.
constexpr Index kBulkyStart = 4096;
constexpr Index kRidgesPerSplit = 256;
constexpr double kTightest = 1e-13;
/// A leaf that stalls this far over the target holds a cell that no witness search has reached.
constexpr double kFarAbove = 1.5;

/// About how many steps of the relaxation take as long as one attempt at a proof.
int steps_per_proof(const proof::Factors& factors, Index rank) {
  return static_cast<int>((factors.a_size() + factors.b_size()) / (4 * rank));
}

}  // namespace

Explorer::Explorer(proof::RidgeCursor& cursor, Incumbent& incumbent, std::function<bool()> stop)
    : Dive(cursor, incumbent, std::move(stop)), cell_(cursor.region(), stop_), points_(1) {}

void Explorer::dive() {
  points_[0] = *static_cast<const LowRank*>(open_->warm_start.get());
  if (!is_empty(cell_.rebuild())) {
    // Smooth ridges never leave a single cell, so their regions are tried as they come.
    if (!cursor_.region().form().kinks) {
      offer_point();
    }
    visit(0);
  }
}

bool Explorer::is_empty(Cell::Verdict verdict) {
  claim_.reset(Claim::Kind::empty);
  if (verdict == Cell::Verdict::empty) {
    claim_.multipliers = cell_.multipliers();
  }
  // On the sphere a box inside it is empty with no multipliers.
  const bool may_be_empty =
      verdict == Cell::Verdict::empty || cursor_.task().goal == proof::Goal::tangential;
  if (may_be_empty && cursor_.prove(claim_, 0)) {
    return true;
  }
  if (verdict != Cell::Verdict::inhabited) {
    cell_.ignore_last();
  }
  return false;
}

void Explorer::visit(size_t level) {  // NOLINT(misc-no-recursion): bounded by kDeepestRecursion
  int implied = 0;
  while (true) {
    if (!has_nodes_left() || level >= kDeepestRecursion ||
        cell_.entries_held() > kMostEntriesInADive || stop_()) {
      leave_open(level);
      break;
    }
    ++expansion_->nodes;
    if (!on_cone() && prove_by_relaxation(level)) {
      leave_open(level);
      break;
    }
    std::optional<Split> split =
        on_cone() ? std::nullopt : profitable_box_split(cursor_.region(), relaxation_);
    if (!split) {
      rank_candidates();
      if (const int fixed = fix_implied_sides(); fixed > 0) {
        implied += fixed;
        continue;
      }
      split = choose_split();
    }
    if (split && can_split()) {
      branch(*split, [&] { visit_side(*split, level); });
    } else {
      give_up();
    }
    break;
  }
  ascend(implied);
}

void Explorer::visit_side(const Split& split, size_t level) {  // NOLINT(misc-no-recursion)
  points_.resize(std::max(points_.size(), level + 2));
  if (!is_empty(cell_.push(split))) {
    points_[level + 1] = points_[level];
    visit(level + 1);
  }
  cell_.pop();
}

// The value only rises, so once it passes the threshold the node must be split. Until then a proof
// is tried whenever the value's gain is small beside the room that is left.
bool Explorer::prove_by_relaxation(size_t level) {
  constexpr int kLeastSteps = 3;
  constexpr int kMostSteps = 80;
  constexpr int kMostAttempts = 5;
  constexpr double kFirstPatience = 60;
  constexpr double kPatienceGrowth = 5;
  // A bound well under the threshold spares the leaf from the next pass.
  constexpr double kRoomShare = 0.5;
  relaxation_.start(cursor_.task().factors, cursor_.region(), points_[level]);
  value_ = 0;
  double patience = kFirstPatience;
  const int spacing = steps_per_proof(cursor_.task().factors, points_[level].q.cols());
  int next_attempt = relaxation_.free_ridges().empty() ? 0 : spacing;
  int attempts = 0;
  bool proved = false;
  for (int step = 1; step <= kMostSteps + 4 * spacing && !proved && attempts < kMostAttempts;
       ++step) {
    const double before = value_;
    value_ = std::max(value_, relaxation_.step());
    const double room = threshold() - value_;
    if (room < 0 ? step >= kLeastSteps + spacing / 4 : (step % 8 == 0 && stop_())) {
      break;
    }
    const double goal = attempts > 0 ? threshold() : std::max(target(), value_ + kRoomShare * room);
    if (room > 0 && step >= next_attempt && (value_ - before) * patience < goal - value_) {
      relaxation_.propose(claim_);
      claim_.bound = goal;
      proved = cursor_.prove(claim_, goal);
      patience *= kPatienceGrowth;
      ++attempts;
      next_attempt = step + spacing;
    }
  }
  relaxation_.save(points_[level]);
  if (!proved && relaxation_.free_ridges().empty()) {
    proved = prove_single_cell();
  }
  return proved || (cursor_.task().goal == proof::Goal::tangential &&
                    prove_tangential(cursor_, cell_, relaxation_, value_, threshold()));
}

void Explorer::offer_point() {
  if (const std::optional<Vector> point = cell_.inner_point()) {
    incumbent_.offer(*point);
  }
}

// The Jacobian is known here, and it is steep: the cell should raise the lower end.
bool Explorer::prove_single_cell() {
  offer_point();
  claim_.reset(Claim::Kind::triangle);
  if (cursor_.prove(claim_, threshold())) {
    return true;
  }
  relaxation_.propose(claim_);
  claim_.bound = target();
  return cursor_.prove(claim_, threshold());
}

void Explorer::rank_candidates() {
  const proof::Region& region = cursor_.region();
  candidates_.clear();
  if (on_cone()) {
    for (Index j = 0; j < region.form().size(); ++j) {
      if (const std::optional<Split> split = split_of_ridge(region, j)) {
        candidates_.push_back({0, *split, 1 - cell_.side_of_point(*split), false});
      }
    }
    return;
  }
  // Where walls rule sides out, a ridge that the cell resists tightens it most. Elsewhere only the
  // relaxation can fall, and it falls on both sides of a ridge that it has not made up its mind on.
  constexpr float kDisagreementBonus = 2.5F;
  constexpr float kSidePreferencePenalty = 0.8F;
  const bool walls_bind = all_probes_.pays();
  const std::span<const Index> free = relaxation_.free_ridges();
  for (Index i = 0; i < std::ssize(free); ++i) {
    if (const std::optional<Split> split = split_of_ridge(region, free[i])) {
      const float preferred_side = relaxation_.preferred_side(i);
      const bool kinked = split->kind == Split::Kind::kink;
      const int side =
          kinked ? steeper_side(region.form(), *split) ^ (preferred_side < 0 ? 1 : 0) : 0;
      const bool agrees = !kinked || cell_.side_of_point(*split) == side;
      const float preference = walls_bind ? (agrees ? 1 : kDisagreementBonus)
                                          : 1 - kSidePreferencePenalty * std::abs(preferred_side);
      candidates_.push_back({relaxation_.score(i) * preference, *split, side, agrees});
    }
  }
  std::ranges::sort(candidates_, std::greater(), &Candidate::score);
}

// A ridge whose favoured side misses the cell lowers the bound by all of its stake, at no cost in
// nodes. Probing goes on at a depth only while it pays there.
int Explorer::fix_implied_sides() {
  const size_t depth = cursor_.region().depth();
  probe_record_.resize(std::max(probe_record_.size(), depth + 1));
  ProbeRecord& record = probe_record_[depth];
  int fixed = 0;
  for (auto candidate = candidates_.begin(); candidate != candidates_.end(); ++candidate) {
    if (candidate->seen_on_both_sides) {
      continue;
    }
    if (!record.worth_trying() || stop_()) {
      break;
    }
    const Cell::Verdict verdict = cell_.probe(candidate->split, candidate->favoured_side);
    bool hit = false;
    if (verdict == Cell::Verdict::inhabited) {
      for (auto later = candidate + 1; later != candidates_.end(); ++later) {
        later->seen_on_both_sides =
            later->seen_on_both_sides || cell_.side_of_probe(later->split) == later->favoured_side;
      }
    } else if (verdict == Cell::Verdict::empty) {
      claim_.reset(Claim::Kind::empty);
      claim_.multipliers = cell_.multipliers();
      hit = cursor_.rule_out(candidate->split, candidate->favoured_side, claim_);
    }
    fixed += hit ? 1 : 0;
    record.note(hit);
    all_probes_.note(hit);
  }
  return fixed;
}

std::optional<Split> Explorer::choose_split() const {
  if (!candidates_.empty()) {
    return candidates_.front().split;
  }
  return cursor_.task().goal == proof::Goal::tangential ? longest_side_split(cursor_.region())
                                                        : std::nullopt;
}

void Explorer::give_up() {
  offer_point();
  if (on_cone()) {
    prove_cone(cursor_, cell_);
  } else {
    relaxation_.propose(claim_);
    prove_tightly(cursor_, claim_, threshold(), kTightest);
    const proof::Region& region = cursor_.region();
    if (cursor_.bound() > kFarAbove * target() && region.constraint_count() > region.face_count()) {
      std::vector<double> wall(region.input_count() + 1);
      region.constraint(region.face_count(), wall.data());
      incumbent_.offer_wall(wall, region);
    }
  }
  stall(open_->bound);
}

bool Explorer::worth_own_start(size_t level) const {
  const Matrix& rows = *cursor_.task().factors.a;
  const Index splits = cursor_.region().depth() - open_->start_depth;
  return !on_cone() && rows.size() >= kLeastEntriesToKeepWarm &&
         (points_[level].q.size() < kBulkyStart || splits >= rows.rows() / kRidgesPerSplit);
}

void Explorer::leave_open(size_t level) {
  if (OpenNode* open = hand_back(open_->bound); open != nullptr && worth_own_start(level)) {
    open->warm_start = std::make_shared<const LowRank>(points_[level]);
    const Index floats = points_[level].q.size() + points_[level].p.size();
    open->start_bytes = static_cast<std::int32_t>(floats * sizeof(float));
    open->start_depth = static_cast<std::int32_t>(cursor_.region().depth());
  }
}

}  // namespace kinkbound
