#include "certify/values/explorer.hpp"

namespace kinkbound {
namespace {

constexpr Index kDeepestValueSplit = 400;
/// With more variables, the simplex method is slower than descent.
constexpr Index kMostSimplexVariables = 220;
/// Up to this many inputs, boxes are halved until few kinks cross them, or for smooth units for
/// ever.
constexpr Index kMostInputsToHalveKinks = 6;
constexpr Index kMostInputsToHalveCurves = 12;
/// On a ball the relaxation is solved only roughly, so with this few inputs every other split
/// halves.
constexpr Index kMostInputsToHalveBalls = 3;
constexpr Index kKinksPerInputToHalve = 8;
/// A goal is folded anew once this share of its units' variables is left.
constexpr double kRefoldShare = 0.7;
/// The ranges are found anew after one cut in this many.
constexpr Index kCutsPerTightening = 2;
constexpr Index kHalvingsPerTightening = 3;
constexpr int kPolishingSteps = 10;
constexpr int kMostRootAttempts = 8;
constexpr int kRootIterations = 40;
constexpr int kWarmIterations = 4;
/// After each run of iterations, a value this share of the gap from the threshold decides a part.
constexpr std::array kClearShares{0.35, 0.1, 0.0, 0.0};
constexpr double kTiltStepDecay = 0.7;
constexpr double kTiltStep = 0.2;
constexpr double kFirstCaution = 0.05;
/// A root is solved once its proof is this share of the gap from the iterations' value.
constexpr double kConvergedShare = 0.03;

/// About the most that a unit's lines are off.
double largest_miss(const proof::UnitBounds& bounds, double level, double value) {
  return std::max(bounds.upper.slope * level + bounds.upper.offset - value,
                  value - bounds.lower.slope * level - bounds.lower.offset);
}

/// The kink nearest to the range's middle, or else that middle.
double cutting_level(const Activation& activation, const proof::Interval& range) {
  const double middle = range.low / 2 + range.high / 2;
  const std::vector<double>& kinks = activation.breakpoints();
  const auto nearest =
      std::ranges::min_element(kinks, {}, [&](double kink) { return std::abs(kink - middle); });
  return nearest == kinks.end() ? middle : *nearest;
}

}  // namespace

ValueExplorer::ValueExplorer(const proof::ValueProblem& problem, ValueIncumbents& incumbents,
                             bool keep_claims)
    : Cursor(std::make_unique<proof::ValueChecker>(problem), keep_claims),
      problem_(problem),
      incumbents_(incumbents),
      pass_(problem.joint().nodes) {
  const proof::GraphProblem& joint = problem.joint();
  for (const proof::Interval& side : problem.region().box()) {
    free_inputs_ += side.low < side.high ? 1 : 0;
  }
  for (Index unit = 0; unit < joint.units() && !problem.graph().is_general(); ++unit) {
    if (!problem.ranges().units[unit].stable()) {
      first_last_unit_ = joint.first_unit[joint.node_of(unit)];
    }
  }
}

Vector ValueExplorer::prove_plainly() {
  claim_.reset(proof::Claim::Kind::tilts);
  prove(claim_, 0);
  Vector point(problem_.joint().inputs());
  problem_.region().steepest_point(region().slopes().data(), region().box(), point.data());
  return point;
}

double ValueExplorer::threshold() const {
  return std::max(round_->threshold, incumbents_.settled(round_->goal));
}

bool ValueExplorer::should_halve(Index unstable) const {
  if (problem_.graph().is_general() ||
      (problem_.region().is_round() && free_inputs_ <= kMostInputsToHalveBalls &&
       depth() % 2 == 1)) {
    return true;
  }
  return problem_.graph().is_curved() ? free_inputs_ <= kMostInputsToHalveCurves
                                      : free_inputs_ <= kMostInputsToHalveKinks &&
                                            unstable > kKinksPerInputToHalve * free_inputs_;
}

// A cut through a norm's square leaves the region as large as it was, for both sides to search.
bool ValueExplorer::cuts_square_in_vain(const proof::Split& split) const {
  return free_inputs_ <= kMostInputsToHalveKinks &&
         problem_.joint().activation_of(split.index).kind() == Activation::Kind::square;
}

void ValueExplorer::offer(const Vector& point) {
  if (point.allFinite() && incumbents_.offer(pass_, point, round_->goal)) {
    incumbents_.climb(pass_, point.transpose(), {&round_->goal, 1}, kPolishingSteps, 0.05,
                      problem_.joint().stop);
  }
}

void ValueExplorer::relax(Relaxed& relaxed, Index unstable) {
  const auto variables = [&] { return relaxed.folded->variables(); };
  if (relaxed.solver && static_cast<double>(free_inputs_ + unstable) >
                            kRefoldShare * static_cast<double>(variables())) {
    return;
  }
  relaxed = {FoldedGoal::make(problem_, region(), round_->goal), nullptr};
  if (relaxed.folded) {
    const bool exact = !problem_.region().is_round() && variables() <= kMostSimplexVariables;
    relaxed.solver = (exact ? dual_simplex : multiplier_descent)(problem_, *relaxed.folded);
  }
}

void ValueExplorer::prove_solution(const FoldedGoal& folded) {
  write_tilts(folded, solution_, region().ranges(), claim_);
  prove(claim_, 0);
}

std::optional<proof::Split> ValueExplorer::halving() {
  const proof::GraphProblem& joint = problem_.joint();
  if (influence_.size() == 0) {
    std::vector<Vector> weights;
    for (const GraphNode& node : joint.nodes) {
      weights.emplace_back(
          Vector::Constant(node.size(), weights.size() + 1 == joint.nodes.size() ? 1 : 0));
    }
    for (Index index = joint.size() - 1; index > 0; --index) {
      if (joint.nodes[index].coupling()) {
        weights[index].setConstant(weights[index].mean());
      }
      for (const auto& [source, step] : joint.nodes[index].terms) {
        step.add_absolute_transposed(weights[source], weights[index]);
      }
    }
    influence_ = weights[0].allFinite() ? weights[0] : Vector::Ones(joint.inputs());
  }
  Vector costs = influence_;
  for (Index k = 0; k < costs.size(); ++k) {
    costs[k] *= region().box()[k].high - region().box()[k].low;
  }
  return halving(costs);
}

std::optional<proof::Split> ValueExplorer::halving(const Vector& costs) {
  std::optional<proof::Split> best;
  double best_score = 0;
  for (std::int32_t k = 0; k < costs.size(); ++k) {
    const auto [low, high] = region().box()[k];
    const proof::Interval& whole = problem_.region().box()[k];
    const proof::Split split{
        .value = low / 2 + high / 2, .index = k, .kind = proof::Split::Kind::coordinate};
    if (costs[k] > best_score && high - low > 0x1p-36 * (whole.high - whole.low) && allows(split)) {
      best_score = costs[k];
      best = split;
    }
  }
  return best;
}

// A unit's score is about the most that its lines, and those of its pair, can cost the bound.
std::optional<proof::Split> ValueExplorer::unit_split(const FoldedGoal& folded) {
  const proof::Ranges& ranges = region().ranges();
  std::vector<double> pair_costs(solution_.pairs.empty() ? 0 : problem_.joint().units());
  for (size_t place = 0; place < solution_.pairs.size(); ++place) {
    const proof::UnitPair& pair = *folded.pairs[place];
    const double weight = solution_.pairs[place].of_value;
    const proof::UnitBounds& delta = ranges.units[pair.delta];
    const double cost = weight * (weight > 0 ? delta.upper : delta.lower).offset;
    const Index first = weight > 0 ? pair.first : pair.second;
    pair_costs[ranges.units[first].stable() ? pair.first + pair.second - first : first] += cost;
  }
  std::optional<proof::Split> best;
  double best_score = -1;
  for (size_t place = 0; place < folded.units.size(); ++place) {
    const auto& [unit, activation, column] = folded.units[place];
    const proof::UnitBounds& bounds = ranges.units[unit];
    const double level = bounds.stable() ? NAN : cutting_level(*activation, bounds.range);
    if (!strictly_inside(level, bounds.range)) {
      continue;
    }
    const double weight = solution_.units[place].of_value;
    const double at_level = (*activation)(level);
    const proof::Line& line = weight > 0 ? bounds.upper : bounds.lower;
    const double worst = std::max(weight * (line.slope * level + line.offset - at_level), 0.0);
    const double score = worst + 1e-6 * std::abs(weight) * largest_miss(bounds, level, at_level) +
                         (pair_costs.empty() ? 0 : pair_costs[unit]);
    if (score > best_score) {
      best_score = score;
      const bool narrows = unit < first_last_unit_ || !folded.pairs.empty();
      best = {.value = level,
              .index = static_cast<std::int32_t>(unit),
              .kind = proof::Split::Kind::level,
              .skips_ranges = !narrows || depth() % kCutsPerTightening != 0};
    }
  }
  return best;
}

Index ValueExplorer::unstable_units() {
  const auto units = std::span(region().ranges().units).first(problem_.joint().units());
  return std::ssize(units) - std::ranges::count_if(units, &proof::UnitBounds::stable);
}

bool ValueExplorer::bound_part(Relaxed& relaxed) {
  const proof::Ranges& ranges = region().ranges();
  const Index unstable = unstable_units();
  const bool halve = should_halve(unstable);
  if (ranges.empty || halve || !relaxed.solver || problem_.paired()) {
    const Vector point = prove_plainly();
    if (halve && bound() > incumbents_.settled(round_->goal)) {
      offer(point);
    }
  }
  if (halve || bound() <= threshold()) {
    relaxed = {};
    return false;
  }
  relax(relaxed, unstable);
  if (!relaxed.solver) {
    return false;
  }
  const double settled = incumbents_.settled(round_->goal);
  relaxed.solver->solve(region(), settled - 1e-9 * std::abs(settled), solution_);
  if (solution_.bound > settled) {
    offer(solution_.point);
  }
  if (solution_.bound <= threshold() || depth() < 4) {
    prove_solution(*relaxed.folded);
  }
  return true;
}

std::optional<proof::Split> ValueExplorer::work_by_lines(Relaxed& relaxed) {
  const bool solved = bound_part(relaxed);
  if (bound() <= threshold()) {
    return std::nullopt;
  }
  std::optional<proof::Split> chosen = solved ? unit_split(*relaxed.folded) : std::nullopt;
  if (!chosen && (!solved || problem_.region().is_round() || solution_.bound <= threshold())) {
    chosen = halving();
  } else if (const auto half = chosen && cuts_square_in_vain(*chosen) ? halving() : std::nullopt) {
    chosen = half;
    relaxed.solver.reset();
  }
  if (solved && (!chosen || depth() >= kDeepestValueSplit)) {
    prove_solution(*relaxed.folded);
  }
  return chosen;
}

double ValueExplorer::prove_squares(SquareSolver& low_rank, double caution) {
  low_rank.propose(caution, claim_);
  const double proved = region().complete_squares(round_->goal, low_rank, claim_);
  prove(claim_, 0);
  return proved;
}

// Goes on for as long as the proof could still come much nearer to what is attained.
void ValueExplorer::solve_root(SquareSolver& low_rank) {
  double caution = kFirstCaution;
  double step = kTiltStep;
  for (int attempt = 0; attempt < kMostRootAttempts; ++attempt, step *= kTiltStepDecay) {
    const double value = low_rank.iterate(kRootIterations, step, round_->stop);
    const double before = bound();
    const double proved = round_->stop() ? HUGE_VAL : prove_squares(low_rank, caution);
    offer(low_rank.point());
    const double gap = bound() - incumbents_.found(round_->goal);
    if (bound() <= incumbents_.settled(round_->goal) ||
        std::abs(bound() - value) < kConvergedShare * gap ||
        (attempt > 0 && free_inputs_ <= kMostInputsForSquareTrees) || round_->halt()) {
      return;
    }
    const bool near = proved < before && proved - value < gap / 2;
    caution = std::min(caution * (near ? 0.5 : 3), 1.0);
  }
}

void ValueExplorer::solve_part(SquareSolver& low_rank, int count) {
  for (const double share : kClearShares) {
    const double excess =
        low_rank.iterate(std::exchange(count, kWarmIterations), kTiltStep, round_->stop) -
        threshold();
    const double margin = share * (threshold() - incumbents_.found(round_->goal));
    if (!(excess <= margin)) {
      break;
    }
    if (excess <= -margin && prove_squares(low_rank, kFirstCaution) <= threshold()) {
      return;
    }
  }
  offer(low_rank.point());
}

std::optional<proof::Split> ValueExplorer::work_by_squares(SquareState& state) {
  const proof::SquareForm* form = region().square_form();
  if (form == nullptr) {
    return depth() == 0 ? std::nullopt : halving();
  }
  const bool cold = state.adjoints.size() == 0;
  if (cold && last_squares_.first == round_->goal) {
    state = last_squares_.second;
  }
  SquareSolver low_rank(problem_, *form, round_->goal, state, random_);
  if (depth() == 0) {
    solve_root(low_rank);
  } else {
    solve_part(low_rank, cold ? 3 * kWarmIterations : kWarmIterations);
  }
  if (free_inputs_ > kMostInputsForSquareTrees) {
    return std::nullopt;
  }
  low_rank.save(state);
  if (cold) {
    last_squares_ = {round_->goal, state};
  }
  std::optional<proof::Split> chosen = halving(low_rank.input_costs());
  if (chosen) {
    chosen->skips_ranges = (depth() + 1) % kHalvingsPerTightening != 0;
  }
  return chosen;
}

void ValueExplorer::visit(Relaxed relaxed) {
  if (round_->halt()) {
    open_->push_back(node());
    return;
  }
  ++nodes_;
  // Once few kinks are left, cutting at them ends sooner.
  const bool by_squares =
      round_->by_squares && !region().ranges().empty && !relaxed.folded &&
      (depth() == 0 || unstable_units() > free_inputs_ * (problem_.paired() ? 2 : 1));
  const std::optional<proof::Split> chosen =
      by_squares ? work_by_squares(relaxed.squares) : work_by_lines(relaxed);
  if (bound() <= threshold()) {
    if (bound() > incumbents_.settled(round_->goal) && (chosen || !by_squares)) {
      open_->push_back(node());
    }
    return;
  }
  if (!chosen || depth() >= kDeepestValueSplit) {
    return;
  }
  split(*chosen);
  descend(0);
  visit({relaxed.folded, relaxed.solver ? relaxed.solver->copy() : nullptr, relaxed.squares});
  ascend(-HUGE_VAL);
  descend(1);
  visit(std::move(relaxed));
  ascend(settled_);
}

void ValueExplorer::explore(const Round& round, proof::Node* leaf,
                            std::vector<proof::Node*>& open) {
  seek(round.goal, leaf);
  round_ = &round;
  open_ = &open;
  settled_ = std::min(incumbents_.settled(round.goal), std::numeric_limits<double>::max());
  if (bound() > threshold()) {
    visit({});
  } else if (bound() > settled_) {
    open.push_back(leaf);
  }
}

}  // namespace kinkbound
