// The network on a cell, in terms of the kinks that are still open there: each row is an affine
// function of the point, plus weights times the outputs of earlier open kinks.
//
// Rounding: every folded entry is a sum over paths of the graph, so it errs by a small share of the
// same entry in the network of absolute weights. That gives each row one number, its `error`.

struct FoldedRow {
  Affine affine;
  /// Those of the open kinks from `first` up to `last`. They lie in aligned blocks, whose other
  /// entries are 0. Both ends are 0 if there are none.
  const double* weights;
  int first;
  int last;
  /// Its row in the fold of the whole domain.
  int id;
  /// Advice: how far the kink reaches into the cell, from its nearer side.
  double depth;
  /// For a smooth unit: these hold its pre-activation.
  double low;
  double high;

  [[nodiscard, gnu::always_inline]] bool is_affine() const { return last == 0; }
  [[nodiscard, gnu::always_inline]] double weight(int kink) const { return weights[kink - first]; }
  [[nodiscard, gnu::always_inline]] const Lanes* blocks() const {
    return reinterpret_cast<const Lanes*>(weights - (first & 7));
  }
};

/// What stays the same of a row, from fold to fold.
struct RowFacts {
  /// Its error is at most <this, reach>.
  Affine rounding;
  std::int32_t kink;
  std::int32_t unit;
  double level;
  /// How many kinks lie on the longest path to it.
  int layer;
  /// Null unless it is a smooth unit.
  const Activation* smooth;
  /// Whether a later kink may read it.
  bool feeds_kinks;
};

/// The open kinks' rows, and then the outputs'.
struct Folded {
  const FoldedRow* rows;
  int kinks;
  int smooth_units;
};

struct RowTerm {
  double factor;
  const FoldedRow* row;
};

/// Builds one row, from multiples of others.
class RowSum {
 public:
  /// Leaves room for weights from `first` up to `last` besides.
  [[gnu::always_inline]] RowSum(const Affine& start, std::span<const RowTerm> terms, int first,
                                int last, Arena& arena)
      : first_(first < last ? first : std::numeric_limits<int>::max()),
        last_(first < last ? last : 0) {
    Affine affine = start;
    for (const auto [factor, row] : terms) {
      affine += factor * row->affine;
      first_ = row->is_affine() || first_ < row->first ? first_ : row->first;
      last_ = last_ > row->last ? last_ : row->last;
    }
    affine_ = affine;
    if (last_ == 0) {
      return;
    }
    const int base = first_ >> 3;
    const int count = blocks_for(last_) - base;
    auto* blocks = arena.take<Lanes>(count);
    for (int block = 0; block < count; ++block) {
      blocks[block] = Lanes{};
    }
    for (const auto [factor, row] : terms) {
      const Lanes* given = row->blocks();
      for (int block = row->first >> 3; block < blocks_for(row->last); ++block) {
        blocks[block - base] += factor * *given++;
      }
    }
    weights_ = blocks->data() + (first_ & 7);
  }

  [[gnu::always_inline]] double& weight(int kink) { return weights_[kink - first_]; }

  [[gnu::always_inline]] void write_to(FoldedRow& row) {
    for (; last_ > first_ && weight(last_ - 1) == 0; --last_) {
    }
    for (; first_ < last_ && weights_[0] == 0; ++first_, ++weights_) {
    }
    row.affine = affine_;
    row.weights = weights_;
    row.first = first_ < last_ ? first_ : 0;
    row.last = first_ < last_ ? last_ : 0;
  }

 private:
  Affine affine_;
  int first_;
  int last_;
  double* weights_ = nullptr;
};

/// Finds the sides of kinks on a cell, in order, by carrying affine bounds forward.
class SideFinder {
 public:
  SideFinder(KinkPath& path, ExactWalls& exact) : path_(path), exact_(exact) {}

  /// `cell` is null on R^d, where nothing is bounded.
  void start(const Polytope* cell) { cell_ = cell; }

  /// Fixes the side of a row's kink if it can. Otherwise the kink is open, with this number.
  KinkSide settle(FoldedRow& row, const RowFacts& facts, int number) {
    row.depth = 0;
    if (cell_ == nullptr) {
      return KinkSide::open;
    }
    const Enclosure bounds = enclose(row, facts);
    if (facts.smooth != nullptr) {
      row.low = larger(row.low, least_ratio(bounds.lower, bounds.error));
      row.high = smaller(row.high, -least_ratio(-bounds.upper, bounds.error));
      return KinkSide::open;
    }
    const Spread lower = cell_->spread(bounds.lower);
    const Spread upper = row.is_affine() ? lower : cell_->spread(bounds.upper);
    for (const KinkSide side : {KinkSide::off, KinkSide::on}) {
      const Spread seen = side == KinkSide::on ? lower : upper.negated();
      const double touching = -1e3 * bounds.error - 1e-6 * (seen.high - seen.low);
      if (seen.low >= (row.is_affine() ? touching : bounds.error) &&
          stays_on(side, row, facts, bounds, seen.lowest)) {
        path_.fix(facts.kink, side);
        return side;
      }
    }
    row.depth = joined<Reduction::most>(joined<Reduction::least>(-lower.low, lower.high),
                                        1e-9 * bounds.error);
    if (facts.feeds_kinks) {
      set_band(number, bounds, upper, lower.low + lower.high > 0);
    }
    return KinkSide::open;
  }

 private:
  /// The true value of a row is within `error` of being between these.
  struct Enclosure {
    Affine lower;
    Affine upper;
    double error;
  };
  /// An open kink's output is within <middle, point> +- <radius, point>.
  struct Band {
    Affine middle;
    Affine radius;
  };

  [[nodiscard, gnu::always_inline]] Enclosure enclose(const FoldedRow& row,
                                                      const RowFacts& facts) const {
    const Frame& frame = cell_->frame();
    const double error = dot(facts.rounding, frame.reach);
    if (row.is_affine()) {
      return {row.affine, row.affine, error};
    }
    Affine middle = row.affine;
    Affine radius{};
    double size = frame.size_of(middle);
    for (int i = row.first; i < row.last; ++i) {
      const double weight = row.weight(i);
      middle += weight * bands_[i].middle;
      radius += std::abs(weight) * bands_[i].radius;
      size += std::abs(weight) * band_sizes_[i];
    }
    // The sums' own rounding, and that of a chord made from them.
    const double share = chain_error(row.last - row.first + 8 * frame.inputs + 16);
    return {middle - radius, middle + radius, error + share * size};
  }

  bool stays_on(KinkSide side, const FoldedRow& row, const RowFacts& facts, const Enclosure& bounds,
                int vertex) {
    const bool on = side == KinkSide::on;
    const LowerBound least = cell_->prove_least(on ? bounds.lower : -bounds.upper, vertex);
    if (least.proved > bounds.error) {
      return true;
    }
    if (!row.is_affine() || !(least.unshifted >= -0.01 * (bounds.error + least.noise))) {
      return false;
    }
    std::array<WallName, kMostCoordinates> names;
    const int inputs = cell_->frame().inputs;
    for (int i = 0; i < inputs; ++i) {
      names[i] = least.corner->walls[i]->name;
    }
    return exact_.imply(std::span(names).first(inputs),
                        {WallName::Kind::unit, facts.unit, facts.level, on ? 1 : -1});
  }

  // Above is the chord over the proved range of the upper function, and below is 0 or the lower
  // one.
  [[gnu::always_inline]] void set_band(int number, const Enclosure& bounds, const Spread& upper,
                                       bool mostly_on) {
    const Frame& frame = cell_->frame();
    const double size = 1.01 * frame.size_of(bounds.upper) + bounds.error;
    const double least = cell_->prove_least(bounds.upper, upper.lowest).proved;
    const double most = -cell_->prove_least(-bounds.upper, upper.highest).proved;
    // These take `size` in place of a NaN.
    const double low = joined<Reduction::least>(least > -size ? least : -size, 0.0);
    const double high = joined<Reduction::most>(most < size ? most : size, bounds.error);
    const Affine margin = 3 * bounds.error * frame.slice;
    const Affine top = high / (high - low) * (bounds.upper - low * frame.slice) + margin;
    const Affine bottom = mostly_on ? bounds.lower - margin : Affine{};
    if (number >= std::ssize(bands_)) {
      bands_.resize(2 * number + 16);
      band_sizes_.resize(bands_.size());
    }
    bands_[number] = {0.5 * (top + bottom), 0.5 * (top - bottom)};
    band_sizes_[number] = frame.size_of(absolute(top) + absolute(bottom));
  }

  /// At most (<g, point> - error) / w on the cell.
  [[nodiscard]] double least_ratio(const Affine& g, double error) const {
    const Frame& frame = cell_->frame();
    const Affine w = axis(frame.inputs);
    Lanes ratios = filled<8>(1e6);
    for (int block = 0; block < cell_->blocks(); ++block) {
      const Lanes tops = cell_->values(g, block) - filled<8>(4 * error);
      ratios = lesser(tops / greater(cell_->values(w, block), filled<8>(1e-30)), ratios);
    }
    const double seen = reduced<Reduction::least>(ratios);
    const double level = seen - 1e-9 * std::abs(seen);
    const double needed = error + 0x1p-50 * (std::abs(level) + frame.size_of(g));
    return cell_->prove_least(g - level * w) > needed ? level : -kUnproved;
  }

  KinkPath& path_;
  ExactWalls& exact_;
  const Polytope* cell_ = nullptr;
  std::vector<Band> bands_;
  std::vector<double> band_sizes_;
};

/// Folds a network again on a smaller cell: it drops the kinks that are off, substitutes those that
/// are on, and settles the others, all in one pass.
class Folder {
 public:
  Folder(std::span<const RowFacts> facts, int outputs, KinkPath& path, ExactWalls& exact)
      : facts_(facts),
        outputs_(outputs),
        path_(path),
        finder_(path, exact),
        kept_(facts.size()),
        counts_(facts.size() + 1),
        on_rows_(facts.size()),
        on_places_(facts.size()),
        terms_(facts.size()) {}

  Folded fold(const Folded& from, const Polytope* cell, Arena& arena) {
    finder_.start(cell);
    auto* rows = arena.take<FoldedRow>(from.kinks + outputs_);
    Counts count{0, 0};
    for (int j = 0; j < from.kinks; ++j) {
      counts_[j] = count;
      const FoldedRow& old = from.rows[j];
      const RowFacts& facts = facts_[old.id];
      KinkSide side = path_[facts.kink];
      if (side == KinkSide::off) {
        continue;
      }
      const Arena::Mark mark = arena.mark();
      FoldedRow& row = rows[count.kept];
      substitute(old, row, arena);
      side = side == KinkSide::open ? finder_.settle(row, facts, count.kept) : side;
      if (side == KinkSide::off) {
        arena.release(mark);
      } else if (side == KinkSide::on) {
        on_rows_[count.on] = row;
        on_places_[count.on++] = j;
      } else {
        kept_[count.kept++] = j;
      }
    }
    counts_[from.kinks] = count;
    for (int o = 0; o < outputs_; ++o) {
      substitute(from.rows[from.kinks + o], rows[count.kept + o], arena);
    }
    return {rows, count.kept, from.smooth_units};
  }

 private:
  /// Of the old rows before some place: how many stay open, and how many are on.
  struct Counts {
    int kept;
    int on;
  };

  [[gnu::always_inline]] void substitute(const FoldedRow& old, FoldedRow& row, Arena& arena) {
    row = old;
    if (old.is_affine()) {
      return;
    }
    const Counts begin = counts_[old.first];
    const Counts end = counts_[old.last];
    size_t count = 0;
    for (int m = begin.on; m < end.on; ++m) {
      terms_[count] = {old.weight(on_places_[m]), &on_rows_[m]};
      count += terms_[count].factor != 0 ? 1 : 0;
    }
    RowSum sum(old.affine, {terms_.data(), count}, begin.kept, end.kept, arena);
    for (int i = begin.kept; i < end.kept; ++i) {
      sum.weight(i) += old.weight(kept_[i]);
    }
    sum.write_to(row);
  }

  std::span<const RowFacts> facts_;
  int outputs_;
  KinkPath& path_;
  SideFinder finder_;
  std::vector<int> kept_;
  std::vector<Counts> counts_;
  std::vector<FoldedRow> on_rows_;
  std::vector<int> on_places_;
  std::vector<RowTerm> terms_;
};
