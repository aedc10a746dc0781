// The cells along a path of splits. Those of a split cover their parent almost everywhere, and
// overlap a little. None is worked out until it is needed.

/// A cut's wall, and those before it.
struct WallList {
  const Wall* wall;
  const WallList* earlier;
};

class CellPath {
 public:
  struct Level {
    Split split;
    int side = 0;
    SliceRange slices{};
    Orthant orthant{};
    bool is_cut = false;

    // Once it is prepared:
    Arena::Mark mark{};
    /// Another region holds all of its volume.
    bool is_void = false;
    /// Null on R^d, outside the orthants.
    const Polytope* cell = nullptr;
    const WallList* cuts = nullptr;
    Folded folded{};
    /// As `Kinks::absolute_jacobian`, here or on a larger region.
    double absolute_jacobian = 0;
    bool absolute_is_own = false;
  };

  explicit CellPath(const RootFold& root)
      : root_(root),
        problem_(root.kinks.problem()),
        sides_(root.path),
        exact_(root.kinks, sides_),
        folder_(root.facts, static_cast<int>(problem_.outputs()), sides_, exact_),
        levels_(1) {
    Level& level = levels_[0];
    level.slices = {0, problem_.slices.count()};
    level.cell = first_cell(problem_, {}, root.settings.spoiler, arena_, scratch_);
    level.folded = root.folded;
    level.absolute_jacobian = root.absolute_jacobian;
    level.absolute_is_own = true;
  }

  [[nodiscard]] bool allows(const Split& split) const {
    const Level& level = levels_.back();
    if (split.skips_ranges || split.index < 0) {
      return false;
    }
    if (split.kind == Split::Kind::slice) {
      return level.slices.first < split.index && split.index < level.slices.last;
    }
    if (split.kind == Split::Kind::chart) {
      return !level.is_cut && problem_.domain.radius() == 0 && split.index < problem_.inputs() &&
             level.orthant[split.index] == 0 && is_chart_size(split.value);
    }
    if (split.index >= problem_.units()) {
      return false;
    }
    const Activation& activation = problem_.activation_of(split.index);
    return split.kind == Split::Kind::level
               ? !activation.is_piecewise_linear() && std::abs(split.value) < kLargestAbsoluteValue
               : split.kind == Split::Kind::kink && split.kink >= 0 &&
                     split.kink < std::ssize(activation.breakpoints());
  }

  void enter(const Split& split, int side) {
    Level level{split, side, levels_.back().slices, levels_.back().orthant, levels_.back().is_cut};
    if (split.kind == Split::Kind::slice) {
      (side == 0 ? level.slices.last : level.slices.first) = split.index;
    } else if (split.kind == Split::Kind::chart) {
      level.orthant[split.index] = side == 0 ? -split.value : split.value;
    } else {
      level.is_cut = true;
    }
    levels_.push_back(level);
  }

  void leave() {
    if (prepared_ == levels_.size()) {
      --prepared_;
      arena_.release(levels_.back().mark);
      sides_.ascend();
    }
    levels_.pop_back();
  }

  /// The present region. Null if the path to it takes too much memory.
  const Level* top() {
    constexpr std::int64_t kMostBytes = std::int64_t{1} << 30;
    for (; prepared_ < levels_.size() && arena_.bytes() < kMostBytes; ++prepared_) {
      prepare(levels_[prepared_ - 1], levels_[prepared_]);
    }
    return prepared_ == levels_.size() ? &levels_.back() : nullptr;
  }

  /// Leaves the kinks that are off here out of the top's absolute Jacobian.
  void refresh_absolute_jacobian() {
    Level& level = levels_.back();
    if (!std::exchange(level.absolute_is_own, true)) {
      level.absolute_jacobian =
          smaller(level.absolute_jacobian, root_.kinks.absolute_jacobian(sides_.sides()));
    }
  }

  /// Whether the top is proved to have no volume. Only a cell whose center is near a wall is tried.
  bool is_flat() {
    constexpr double kShiftsInAThinCell = 8;
    const Level& level = levels_.back();
    if (level.cell == nullptr) {
      return false;
    }
    const Affine center = level.cell->center();
    std::vector<WallName> names;
    bool thin = false;
    for (const WallList* cut = level.cuts; cut != nullptr; cut = cut->earlier) {
      thin =
          thin || !(dot(cut->wall->normal, center) > kShiftsInAThinCell * cut->wall->shift + 1e-11);
      names.push_back(cut->wall->name);
    }
    for (int k = 0; k < problem_.inputs() && thin; ++k) {
      const Interval bounds = bounds_of_input(problem_.domain, k);
      if (std::isfinite(bounds.low)) {
        names.push_back({WallName::Kind::input, k, bounds.low, 1});
        names.push_back({WallName::Kind::input, k, bounds.high, -1});
      }
      if (level.orthant[k] != 0) {
        names.push_back({WallName::Kind::input, k, 0, level.orthant[k] > 0 ? 1 : -1});
      }
    }
    return thin && exact_.leave_no_volume(names);
  }

  /// Advice: moves a point to the middle of a cell that is thinner than its walls' shifts.
  [[nodiscard]] Affine centered(const Affine& start) const {
    constexpr int kRounds = 3;
    const Level& level = levels_.back();
    const Frame& frame = level.cell->frame();
    Affine point = start;
    const auto room = [&](const Wall& wall) { return dot(wall.normal, point) - wall.shift; };
    for (int round = 0; round < kRounds; ++round) {
      const Wall* nearest = nullptr;
      for (const WallList* cut = level.cuts; cut != nullptr; cut = cut->earlier) {
        nearest = nearest == nullptr || room(*cut->wall) < room(*nearest) ? cut->wall : nearest;
      }
      if (nearest == nullptr || room(*nearest) > nearest->shift) {
        break;
      }
      Affine way = nearest->normal * frame.reach * frame.reach;
      way[frame.inputs] = 0;
      double low = -kUnproved;
      double high = kUnproved;
      for (const WallList* cut = level.cuts; cut != nullptr; cut = cut->earlier) {
        const double rate = dot(cut->wall->normal, way);
        low = rate > 0 ? std::fmax(low, -room(*cut->wall) / rate) : low;
        high = rate < 0 ? std::fmin(high, -room(*cut->wall) / rate) : high;
      }
      point += (std::isfinite(low + high) ? (low + high) / 2 : 0) * way;
    }
    return point;
  }

  [[nodiscard]] Index depth() const { return std::ssize(levels_) - 1; }
  [[nodiscard]] std::int64_t bytes() const { return arena_.bytes(); }
  /// What is taken from this lasts until the top is left.
  Arena& arena() { return arena_; }
  Arena& scratch() { return scratch_; }

 private:
  void prepare(const Level& parent, Level& level) {
    level.mark = arena_.mark();
    level.is_void = parent.is_void;
    level.cell = parent.cell;
    level.cuts = parent.cuts;
    level.folded = parent.folded;
    level.absolute_jacobian = parent.absolute_jacobian;
    level.absolute_is_own = parent.absolute_is_own;
    sides_.descend();
    if (level.is_void || level.split.kind == Split::Kind::slice) {
      return;
    }
    if (level.split.kind == Split::Kind::chart ? enter_orthant(level) : cut(level)) {
      level.folded = folder_.fold(level.folded, level.cell, arena_);
      level.absolute_is_own = false;
    }
  }

  // These two return whether there is anything new to fold.
  bool enter_orthant(Level& level) {
    const Interval bounds = bounds_of_input(problem_.domain, level.split.index);
    level.is_void = level.side == 0 ? bounds.low >= 0 : bounds.high <= 0;
    level.cell = first_cell(problem_, level.orthant, root_.settings.spoiler, arena_, scratch_);
    return !level.is_void && level.cell != nullptr;
  }

  bool cut(Level& level) {
    const Split& split = level.split;
    const bool smooth = split.kind == Split::Kind::level;
    const Index kink = root_.kinks.first(split.index) + (smooth ? 0 : split.kink);
    const auto side = static_cast<KinkSide>(level.side);
    if (sides_[kink] != KinkSide::open) {
      level.is_void = sides_[kink] != side;
      return false;
    }
    const std::span rows(level.folded.rows, level.folded.kinks);
    const auto place = std::ranges::lower_bound(
        rows, kink, {}, [&](const FoldedRow& row) -> Index { return root_.facts[row.id].kink; });
    if (smooth) {
      narrow_smooth_unit(level, place - rows.begin());
    } else {
      sides_.fix(kink, side);
    }
    if (level.cell != nullptr && place->is_affine()) {
      add_wall(level, *place, smooth ? split.value : 0);
    }
    return true;
  }

  void narrow_smooth_unit(Level& level, Index place) {
    const Index count = level.folded.kinks + problem_.outputs();
    auto* rows = arena_.take<FoldedRow>(count);
    std::copy_n(level.folded.rows, count, rows);
    FoldedRow& row = rows[place];
    if (level.side == 0) {
      row.high = smaller(row.high, level.split.value);
    } else {
      row.low = larger(row.low, level.split.value);
    }
    level.folded.rows = rows;
  }

  void add_wall(Level& level, const FoldedRow& row, double height) {
    const Frame& frame = level.cell->frame();
    const RowFacts& facts = root_.facts[row.id];
    const int sign = level.side == 0 ? -1 : 1;
    const Wall* wall = make_wall(frame, sign * (row.affine - axis(frame.inputs, height)),
                                 dot(facts.rounding, frame.reach) + 0x1p-48 * std::abs(height),
                                 {WallName::Kind::unit, facts.unit, facts.level + height, sign},
                                 static_cast<std::uint32_t>(facts.kink + 7919 * prepared_), arena_);
    level.cuts = arena_.keep(WallList{wall, level.cuts});
    level.cell = level.cell->clipped(wall, arena_, scratch_);
  }

  const RootFold& root_;
  const GraphProblem& problem_;
  KinkPath sides_;
  ExactWalls exact_;
  Folder folder_;
  Arena arena_;
  Arena scratch_;
  std::vector<Level> levels_;
  size_t prepared_ = 1;
};
