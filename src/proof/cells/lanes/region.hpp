// What a claim about a cell proves, and what the search is told of the cell.

class FoldedRegion : public CellRegion {
 public:
  explicit FoldedRegion(const RootFold& root)
      : low_rank_(root.facts), root_(root), problem_(root.kinks.problem()), path_(root) {}

  [[nodiscard]] bool allows(const Split& split) const override { return path_.allows(split); }
  void enter(const Split& split, int side) override {
    path_.enter(split, side);
    level_ = nullptr;
  }
  void leave() override {
    path_.leave();
    level_ = nullptr;
  }
  [[nodiscard]] std::int64_t path_bytes() const override { return path_.bytes(); }
  void allow_splits(std::int64_t splits) override { allowed_splits_ = splits; }

  double proved_bound(size_t /*tree*/, const Claim& claim) override {
    splits_left_ = allowed_splits_;
    return claim.kind == Claim::Kind::cell && claim.bound >= 0 ? prove(claim.bound, 0) : kUnproved;
  }

  double relax(double goal) override {
    if (!arrive()) {
      return kUnproved;
    }
    if (is_gone_) {
      return 0;
    }
    const double allowance = allowance_for(goal);
    // With many kinks a test costs many iterations, and a cut gains little, so the iterations
    // settle first.
    const int least = kFirstIterations + (is_stale_ ? kIterationsToCatchUp : 0);
    const int most =
        least + larger(level_->folded.kinks - kKinksOfACheapTest, 0) / kKinksPerIteration;
    const auto unsettled = [&] {
      return kPatience * low_rank_.gain() > smaller(goal - low_rank_.value(), low_rank_.value());
    };
    while (low_rank_.steps() == 0 ||
           (low_rank_.value() + allowance <= goal &&
            (low_rank_.steps() < least || (low_rank_.steps() < most && unsettled())))) {
      low_rank_.step();
    }
    return level_->absolute_jacobian == 0 ? 0 : low_rank_.value() + allowance;
  }

  double rounding() override { return root_.share * absolute_bound(); }
  double absolute_bound() override { return arrive() ? level_->absolute_jacobian : kUnproved; }
  Index open_kinks() override {
    return arrive() ? level_->folded.kinks - level_->folded.smooth_units : 0;
  }

  double pass_work() override {
    Index work = 0;
    if (arrive()) {
      const Folded& folded = level_->folded;
      for (const FoldedRow& row : std::span(folded.rows, folded.kinks + problem_.outputs())) {
        work += problem_.inputs() + row.last - row.first;
      }
    }
    return static_cast<double>(work);
  }

  // Slices that are rows or columns come first, since their common bound is far too high. Signs
  // come last, since theirs is not.
  std::optional<Branch> branch() override {
    constexpr Index kFewKinks = 2;
    if (!arrive() || is_gone_) {
      return std::nullopt;
    }
    const SliceRange slices = level_->slices;
    if (slices.size() > 1 && (!problem_.slices.by_signs() || open_kinks() <= kFewKinks)) {
      const auto middle = static_cast<std::int32_t>(slices.first + slices.size() / 2);
      return Branch{{.index = middle, .kind = Split::Kind::slice}, 0};
    }
    if (low_rank_.steps() == 0) {
      low_rank_.step();
    }
    const std::optional<Branch> of_kink = steepest_kink();
    const std::optional<Branch> of_smooth_unit = widest_smooth_unit(of_kink.has_value());
    return of_smooth_unit ? of_smooth_unit : of_kink;
  }

  bool find_inner_point(Vector& point) override {
    if (!arrive() || is_gone_ || level_->cell == nullptr) {
      return false;
    }
    const Affine inner =
        path_.centered(problem_.domain.radius() > 0 ? point_in_ball_ : level_->cell->center());
    point.resize(problem_.inputs());
    for (Index k = 0; k < point.size(); ++k) {
      point[k] = inner[k] / inner[point.size()];
    }
    return inner[point.size()] > 0 && point.allFinite();
  }

  bool find_steep_point(double least, Vector& point) override {
    const Index depth = path_.depth();
    bool promising = true;
    for (std::optional<Branch> next; promising && open_kinks() > 0 &&
                                     path_.depth() < depth + kDeepestOwnSplit &&
                                     (next = branch());) {
      std::array<double, 2> values{};
      for (const int side : {1 - next->first_side, next->first_side}) {
        enter(next->split, side);
        values[side] = relax(kUnproved);
        if (side != next->first_side || values[side] < values[1 - side]) {
          leave();
        }
      }
      if (values[next->first_side] < values[1 - next->first_side]) {
        enter(next->split, 1 - next->first_side);
      }
      promising = larger(values[0], values[1]) > least;
    }
    const bool found = promising && find_inner_point(point);
    while (path_.depth() > depth) {
      leave();
    }
    return found;
  }

  void find_jacobian(const Vector& point, Matrix& jacobian) override {
    jacobian.setZero(problem_.outputs(), problem_.inputs());
    if (!arrive()) {
      return;
    }
    Affine at = axis(static_cast<int>(point.size()));
    std::copy_n(point.data(), point.size(), at.data());
    const Folded& folded = level_->folded;
    pieces_.resize(root_.facts.size());
    for (int j = 0; j < folded.kinks + problem_.outputs(); ++j) {
      const FoldedRow& row = folded.rows[j];
      Affine piece = row.affine;
      Affine other{};
      int i = row.first;
      for (; i + 1 < row.last; i += 2) {
        piece += row.weight(i) * pieces_[i];
        other += row.weight(i + 1) * pieces_[i + 1];
      }
      piece += i < row.last ? other + row.weight(i) * pieces_[i] : other;
      if (j < folded.kinks) {
        const double value = dot(piece, at);
        const Activation* smooth = root_.facts[row.id].smooth;
        pieces_[j] =
            (smooth != nullptr ? smooth->slope(value) : static_cast<double>(value > 0)) * piece;
      } else {
        for (Index k = 0; k < point.size(); ++k) {
          jacobian(j - folded.kinks, k) = piece[k] * problem_.slices.input_scales()[k];
        }
      }
    }
  }

 private:
  /// A test follows each count of iterations. A claim that may split takes more before it does.
  static constexpr int kFirstIterations = 2;
  static constexpr int kIterationsBetweenTests = 3;
  static constexpr int kIterationsToCatchUp = 3;
  static constexpr int kKinksOfACheapTest = 32;
  static constexpr int kKinksPerIteration = 6;
  static constexpr double kPatience = 6;
  static constexpr int kTests = 2;
  static constexpr int kPatientTests = 12;
  static constexpr int kDeepestOwnSplit = 200;

  /// Readies the iterations for the present region. False if it cannot be worked out.
  bool arrive() {
    if (level_ != nullptr) {
      return true;
    }
    if ((level_ = path_.top()) == nullptr) {
      return false;
    }
    is_stale_ = path_.depth() == 0 || path_.depth() > iterated_depth_ + 1;
    iterated_depth_ = path_.depth();
    flatness_tested_ = false;
    is_gone_ = level_->is_void || misses_ball();
    if (!is_gone_) {
      start_iterations();
    }
    return true;
  }

  bool misses_ball() {
    constexpr int kStepsInACell = 12;
    constexpr int kStepsInALeaf = 400;
    if (problem_.domain.radius() == 0 || level_->cell == nullptr) {
      return false;
    }
    BallTest test(problem_.domain, *level_->cell);
    const bool leaf = level_->folded.kinks - level_->folded.smooth_units <= 1;
    const bool outside = test.proves_outside(leaf ? kStepsInALeaf : kStepsInACell, path_.scratch());
    point_in_ball_ = test.inner_point();
    return outside;
  }

  void start_iterations() {
    const JacobianSlices& slices = problem_.slices;
    if (level_->slices.first != slices_.first || level_->slices.last != slices_.last) {
      slices_ = level_->slices;
      inputs_ = slices.inputs(slices_);
      outputs_ = slices.outputs(slices_);
    }
    seen_memory_.release({});
    network_ = {std::span(level_->folded.rows, level_->folded.kinks),
                seen_outputs(level_->folded, root_.facts, outputs_, seen_memory_), &inputs_,
                slices.input_norm() == Norm::linf, slices.output_norm() == Norm::l1};
    low_rank_.start(network_);
  }

  /// At least how far the folded Jacobian is off. It is worked out anew if that matters to `goal`.
  double allowance_for(double goal) {
    constexpr double kHarmlessShare = 1e-5;
    const double room = open_kinks() == 0 ? std::abs(goal - low_rank_.value()) / 8 : goal;
    if (root_.share * level_->absolute_jacobian > std::fmin(kHarmlessShare * goal, room) &&
        (goal > 0 || open_kinks() == 0 || path_.depth() % 4 == 0)) {
      path_.refresh_absolute_jacobian();
    }
    return above(root_.share * level_->absolute_jacobian);
  }

  bool relaxation_proves(double bound) {
    const int tests = allowed_splits_ > 0 ? kPatientTests : kTests;
    if (relax(bound) > bound && open_kinks() > 0) {
      return false;
    }
    const double goal = smaller(below(bound - allowance_for(bound)), kLargestAbsoluteValue);
    for (int test = 1; low_rank_.value() < goal; ++test) {
      low_rank_.propose(goal, multipliers_);
      if (test_.bound(network_, multipliers_, path_.scratch()) <= goal) {
        return true;
      }
      // With no open kink an iteration is cheap, and no split is left to try.
      if (test >= (open_kinks() == 0 ? 2 * kPatientTests : tests)) {
        break;
      }
      for (int step = 0; step < kIterationsBetweenTests * test && low_rank_.value() < goal;
           ++step) {
        low_rank_.step();
      }
    }
    return false;
  }

  double prove(double bound, int own_depth) {  // NOLINT(misc-no-recursion)
    if (!arrive()) {
      return kUnproved;
    }
    if (is_gone_) {
      return 0;
    }
    if (level_->absolute_jacobian > bound && relaxation_proves(bound)) {
      return bound;
    }
    if (level_->absolute_jacobian <= bound) {
      return level_->absolute_jacobian;
    }
    if (open_kinks() == 0 && !std::exchange(flatness_tested_, true) && path_.is_flat()) {
      is_gone_ = true;
      return 0;
    }
    if (allowed_splits_ > 0) {
      path_.refresh_absolute_jacobian();
    }
    return level_->absolute_jacobian <= bound ? bound : prove_by_splitting(bound, own_depth);
  }

  double prove_by_splitting(double bound, int own_depth) {  // NOLINT(misc-no-recursion)
    if (--splits_left_ < 0 || own_depth == kDeepestOwnSplit || problem_.stop()) {
      return kUnproved;
    }
    const std::optional<Branch> next = branch();
    bool proved = next && allows(next->split);
    for (int turn = 0; turn < 2 && proved; ++turn) {
      enter(next->split, turn ^ next->first_side);
      proved = prove(bound, own_depth + 1) <= bound;
      leave();
    }
    return proved ? bound : kUnproved;
  }

  // Only a kink that no open one feeds cuts the cell along a plane.
  [[nodiscard]] std::optional<Branch> steepest_kink() const {
    int best = -1;
    double top = 0;
    for (int j = 0; j < level_->folded.kinks; ++j) {
      const FoldedRow& row = level_->folded.rows[j];
      const double merit = low_rank_.score(j) * row.depth;
      if (row.is_affine() && (best < 0 || merit > top) && root_.facts[row.id].smooth == nullptr) {
        best = j;
        top = merit;
      }
    }
    if (best < 0) {
      return std::nullopt;
    }
    const RowFacts& facts = root_.facts[level_->folded.rows[best].id];
    const auto kink = static_cast<std::int32_t>(facts.kink - root_.kinks.first(facts.unit));
    return Branch{{.index = facts.unit, .kink = kink}, low_rank_.leans_on(best) ? 1 : 0};
  }

  [[nodiscard]] std::optional<Branch> widest_smooth_unit(bool beside_kinks) const {
    constexpr double kLeastShare = 1e-9;
    if (level_->folded.smooth_units == 0 || level_->cell == nullptr) {
      return std::nullopt;
    }
    std::optional<Branch> best;
    double top = (beside_kinks ? 1 : kLeastShare) * low_rank_.value();
    for (int j = 0; j < level_->folded.kinks; ++j) {
      const FoldedRow& row = level_->folded.rows[j];
      const RowFacts& facts = root_.facts[row.id];
      const double level = bending_middle({row.low, row.high});
      if (facts.smooth != nullptr && row.is_affine() && low_rank_.score(j) > top &&
          row.low < level && level < row.high && std::abs(level) < 1e6) {
        top = low_rank_.score(j);
        best = {{level, facts.unit, 0, Split::Kind::level}, level < 0 ? 1 : 0};
      }
    }
    return best;
  }

  FoldedLowRankSolver low_rank_;
  Affine point_in_ball_{};
  const RootFold& root_;
  const GraphProblem& problem_;
  CellPath path_;
  /// Null until the present region has been arrived at.
  const CellPath::Level* level_ = nullptr;
  bool is_gone_ = false;
  bool flatness_tested_ = false;
  /// Whether the iterations were last in a region far above this one.
  bool is_stale_ = true;
  Index iterated_depth_ = 0;
  SliceRange slices_{0, 0};
  SidePart inputs_;
  SidePart outputs_;
  Arena seen_memory_;
  TangentNetwork network_{};
  Multipliers multipliers_;
  DefiniteTest test_;
  std::vector<Affine> pieces_;
  std::int64_t allowed_splits_ = 0;
  std::int64_t splits_left_ = 0;
};

class FoldedProblem : public CellProblem {
 public:
  FoldedProblem(const GraphProblem& problem, CellSettings settings) : root(problem, settings) {}

  [[nodiscard]] std::unique_ptr<CellRegion> new_region() const override {
    return std::make_unique<FoldedRegion>(root);
  }

  RootFold root;
};

inline std::unique_ptr<CellProblem> fold_problem(const GraphProblem& problem,
                                                 CellSettings settings) {
  auto folded = std::make_unique<FoldedProblem>(problem, settings);
  return folded->root.build() ? std::move(folded) : nullptr;
}
