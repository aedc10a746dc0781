// In a box the walls are loosened by more than their rounding, so that a conflict among them leaves
// the checker a margin. A cell that is then thin may be flat, and is tested again as it is.
#include "certify/graph/cell_tester.hpp"

#include "certify/graph/cost.hpp"

namespace kinkbound {

CellTester::CellTester(proof::GraphCursor& cursor, double scale, const std::function<bool()>& stop)
    : cursor_(cursor),
      region_(cursor.region()),
      stop_(stop),
      substitution_(region_.problem(), 1),
      cell_(region_, scale, stop),
      strict_cell_(region_, scale, stop) {
  const proof::GraphProblem& problem = region_.problem();
  // The walls take a column of every node for each.
  constexpr Index kMostValues = 100'000;
  if (problem.inputs() > kMostInputsToProbe && problem.domain.kind() == Domain::Kind::box &&
      problem.first_value.back() <= kMostValues) {
    box_cell_.emplace(region_);
  }
}

bool CellTester::is_quick() const {
  return is_rough() || region_.input_count() <= kMostInputsToProbe;
}

void CellTester::find_walls(std::span<const proof::Split> splits) {
  walls_.compute(region_, cursor_.ranges(), splits, substitution_);
}

bool CellTester::prove_empty(std::span<const proof::Multiplier> multipliers) {
  claim_.reset(proof::Claim::Kind::empty);
  claim_.multipliers.assign(multipliers.begin(), multipliers.end());
  return cursor_.prove(claim_, 0);
}

template <typename AnyCell>
void CellTester::load(AnyCell& cell, bool loosened) {
  cell.clear();
  for (Index cut = 0; cut < walls_.cut_count(); ++cut) {
    const double* wall = walls_.of_cut(cut);
    if (walls_.is_proper(wall) && std::ranges::count(ignored_, region_.face_count() + cut) == 0) {
      cell.add_wall(region_.face_count() + cut, loosened ? walls_.loosened(wall) : wall);
    }
  }
}

CellTester::Conflict CellTester::conflict_of_flat_cell(const double* extra_wall) {
  load(strict_cell_, false);
  if (extra_wall != nullptr) {
    strict_cell_.add_wall(region_.face_count() + walls_.cut_count(), extra_wall);
  }
  return strict_cell_.solve_afresh() == Cell::Verdict::empty
             ? std::optional(strict_cell_.multipliers())
             : std::nullopt;
}

bool CellTester::has_empty_constant_cut() {
  for (Index cut = 0; cut < walls_.cut_count(); ++cut) {
    const double* wall = walls_.of_cut(cut);
    const double constant = wall[region_.input_count()];
    if (!walls_.is_proper(wall) &&
        (constant < 0 || (constant == 0 && region_.cuts()[cut].side == 1)) &&
        prove_empty({{{static_cast<std::int32_t>(region_.face_count() + cut), 1}}})) {
      return true;
    }
  }
  return false;
}

Cell::Verdict CellTester::test_roughly() {
  load(*box_cell_, false);
  const Cell::Verdict verdict = box_cell_->solve_afresh();
  points_.assign(1, box_cell_->point());
  const bool unproved = verdict == Cell::Verdict::empty && !prove_empty(box_cell_->multipliers());
  return unproved ? Cell::Verdict::undecided : verdict;
}

Cell::Verdict CellTester::test(bool thorough) {
  constexpr int kMostRetries = 4;
  points_.clear();
  ignored_.clear();
  if (has_empty_constant_cut()) {
    return Cell::Verdict::empty;
  }
  if (box_cell_) {
    const Cell::Verdict verdict = test_roughly();
    roughly_tested_ = verdict != Cell::Verdict::undecided || !thorough;
    if (roughly_tested_) {
      return verdict;
    }
    points_.clear();
  }
  for (int attempt = 0; attempt < kMostRetries; ++attempt) {
    load(cell_, true);
    const Cell::Verdict verdict = cell_.solve_afresh();
    if (verdict == Cell::Verdict::empty && prove_empty(cell_.multipliers())) {
      return verdict;
    }
    if (walls_.loosens() && (verdict != Cell::Verdict::inhabited || cell_.is_thin())) {
      if (const auto conflict = conflict_of_flat_cell(nullptr);
          conflict && prove_empty(*conflict)) {
        return Cell::Verdict::empty;
      }
    }
    if (verdict != Cell::Verdict::empty) {
      points_.push_back(cell_.point());
      return verdict;
    }
    if (cell_.multipliers().empty()) {
      break;
    }
    // Rounding may have made a wall of a constant, or closed a thin cell.
    ignored_.push_back(
        std::ranges::max(cell_.multipliers(), {}, &proof::Multiplier::constraint).constraint);
  }
  return Cell::Verdict::undecided;
}

// Notes the point that it finds, if there is no conflict.
CellTester::Conflict CellTester::probe(const double* wall) {
  const Index constraint = region_.face_count() + walls_.cut_count();
  if (roughly_tested_) {
    if (box_cell_->probe_wall(constraint, wall) == Cell::Verdict::empty) {
      return box_cell_->multipliers();
    }
    points_.push_back(box_cell_->point());
    return std::nullopt;
  }
  const Cell::Verdict verdict = cell_.probe_wall(constraint, walls_.loosened(wall));
  if (verdict == Cell::Verdict::empty) {
    return cell_.multipliers();
  }
  if (walls_.loosens() && (verdict != Cell::Verdict::inhabited || cell_.probe_is_thin())) {
    return conflict_of_flat_cell(wall);
  }
  if (verdict == Cell::Verdict::inhabited) {
    points_.push_back(cell_.probe_point());
  }
  return std::nullopt;
}

// A unit one of whose sides misses the cell loses slopes at no cost in nodes.
int CellTester::fix_implied_sides(std::span<const proof::Split> splits) {
  const auto probed = static_cast<std::int32_t>(region_.face_count() + walls_.cut_count());
  int fixed = 0;
  const auto rules_out = [&](Index i, int side) {
    const double* wall = walls_.of_side(i, side);
    const auto holds = [&](const Vector& point) { return Walls::holds_at(wall, point); };
    if (!walls_.is_proper(wall) || std::ranges::any_of(points_, holds)) {
      return false;
    }
    const Conflict conflict = probe(wall);
    if (!conflict) {
      return false;
    }
    claim_.reset(proof::Claim::Kind::empty);
    for (const auto& [constraint, weight] : *conflict) {
      claim_.multipliers.push_back({constraint == probed ? probed + fixed : constraint, weight});
    }
    proof::Split split = splits[i];
    split.skips_ranges = fixed > 0;
    return cursor_.rule_out(split, side, claim_);
  };
  for (Index i = 0; i < std::ssize(splits) && !stop_(); ++i) {
    fixed += rules_out(i, 0) || rules_out(i, 1) ? 1 : 0;
  }
  return fixed;
}

// Of the walls in conflict, the least important is given up.
template <typename AnyCell>
std::optional<Vector> CellTester::point_past_conflicts(AnyCell& cell) {
  constexpr int kMostConflicts = 8;
  ignored_.clear();
  for (int conflict = 0; conflict <= kMostConflicts; ++conflict) {
    load(cell, false);
    const Cell::Verdict verdict = cell.solve_afresh();
    if (verdict == Cell::Verdict::inhabited) {
      return cell.point();
    }
    if (verdict != Cell::Verdict::empty || cell.multipliers().empty()) {
      break;
    }
    ignored_.push_back(
        std::ranges::max(cell.multipliers(), {}, &proof::Multiplier::constraint).constraint);
  }
  return std::nullopt;
}

// With every unit on its wanted side the walls are true half-spaces.
std::optional<Vector> CellTester::realise(std::span<const proof::UnitCut> wanted) {
  proof::Ranges pattern = cursor_.ranges();
  std::vector<proof::UnitCut> cuts = region_.cuts();
  for (const proof::UnitCut& cut : wanted) {
    const proof::Interval range = pattern.units[cut.unit].range.side_of(cut.level, cut.side);
    pattern.units[cut.unit] = proof::unit_bounds(region_.problem().activation_of(cut.unit), range);
    cuts.push_back(cut);
  }
  walls_.compute_cuts(region_, pattern, std::move(cuts), substitution_);
  return box_cell_ ? point_past_conflicts(*box_cell_) : point_past_conflicts(cell_);
}

}  // namespace kinkbound
