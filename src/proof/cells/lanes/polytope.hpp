// A cell as a list of vertices, and proved lower bounds over it.
//
// The vertices are only advice. They choose the walls from which a bound is put together, and that
// sum is then checked. Wherever they make no sense, a bound is merely weak.

constexpr int kMostCoordinates = smaller<int>(kAffineLanes, kMostCellInputs + 1);

/// Each point x of a region is written as (x w, w), with the w > 0 that makes <slice, point> = 1.
/// Its entries are then at most `reach` in size. In a bounded domain w is 1.
struct Frame {
  Affine slice;
  Affine reach;
  int inputs;
  /// As in CellSettings.
  double spoiler;

  /// About the most that <g, point> can be in size.
  [[nodiscard, gnu::always_inline]] double size_of(const Affine& g) const {
    return dot(absolute(g), reach);
  }
};

/// <normal, point> >= 0 on the region. It is the named wall, moved outwards by about `shift`.
struct Wall {
  Affine normal;
  double size;
  double shift;
  WallName name;
};

/// `error` is at least how far <g, point> is from the named wall's value, and 16 roundings of it.
/// Walls move by amounts that differ with `salt`, so that only d of them meet in a vertex.
inline const Wall* make_wall(const Frame& frame, const Affine& g, double error, WallName name,
                             std::uint32_t salt, Arena& arena) {
  const double shift = error * (1.5 + 0x1p-32 * (salt * 0x9e3779b1U));
  const Affine moved = g + shift * frame.slice;
  // A power of two keeps the wall, and the inverse of a corner needs walls of one size.
  const double size = frame.size_of(moved);
  const double scale = size > 1e-200 && size < 1e200 ? std::ldexp(1.0, -std::ilogb(size)) : 1;
  return arena.keep(Wall{scale * moved, scale * size, scale * shift, name});
}

/// The inverse of a vertex's walls and the slice. It is worked out when first needed, and shared by
/// all cells that keep the vertex.
struct Corner {
  bool ready;
  std::array<const Wall*, kMostCoordinates - 1> walls;
  Affine inverse[kMostCoordinates];
};

/// A function's least and greatest value at the vertices, and where it takes them.
struct Spread {
  double low;
  double high;
  int lowest;
  int highest;

  [[nodiscard]] Spread negated() const { return {-high, -low, highest, lowest}; }
};

struct LowerBound {
  /// May be NaN.
  double proved;
  /// Estimates: the value at the corner if its walls had not been moved, and how much was given up.
  double unshifted;
  double noise;
  const Corner* corner;
};

class Polytope {
 public:
  /// The points of the slice whose inputs lie between two corners. Walls 2k and 2k + 1 are the
  /// faces of input k, and must hold on the region.
  Polytope(const Frame& frame, const Affine& lower, const Affine& upper,
           std::span<const Wall* const> faces, Arena& arena)
      : frame_(&frame) {
    std::ranges::copy(faces, walls_.begin());
    allocate(1 << frame.inputs, 0, arena);
    for (int v = 0; v < count_; ++v) {
      Affine point{};
      masks_[v] = 0;
      for (int k = 0; k < frame.inputs; ++k) {
        const int side = (v >> k) & 1;
        point[k] = side == 0 ? lower[k] : upper[k];
        masks_[v] |= std::uint64_t{1} << (2 * k + side);
      }
      point[frame.inputs] = 1 - dot(frame.slice, point);
      for (int c = 0; c <= frame.inputs; ++c) {
        coordinate(v, c) = point[c];
      }
    }
    pad();
  }

  [[nodiscard]] const Frame& frame() const { return *frame_; }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] int blocks() const { return blocks_for(count_); }
  [[nodiscard]] Affine vertex(int v) const {
    Affine point{};
    for (int c = 0; c <= frame_->inputs; ++c) {
      point[c] = coordinate(v, c);
    }
    return point;
  }

  /// <g, vertex> for eight vertices.
  [[nodiscard]] Lanes values(const Affine& g, int block) const {
    return values(g, block, frame_->inputs);
  }

  // Each value carries its vertex's number in its last bits.
  [[nodiscard, gnu::flatten]] Spread spread(const Affine& g) const {
    return with_count_of_inputs(frame_->inputs, [&](auto inputs) {
      Lanes low = tagged(values(g, 0, inputs), 0, tag_mask_);
      Lanes high = low;
      for (int block = 1; block < blocks(); ++block) {
        const Lanes next = tagged(values(g, block, inputs), 8 * block, tag_mask_);
        low = lesser(low, next);
        high = greater(high, next);
      }
      const double least = reduced<Reduction::least>(low);
      const double most = reduced<Reduction::most>(high);
      return Spread{least, most, static_cast<int>(std::bit_cast<std::int64_t>(least) & tag_mask_),
                    static_cast<int>(std::bit_cast<std::int64_t>(most) & tag_mask_)};
    });
  }

  [[nodiscard]] Affine center() const {
    Affine point{};
    for (int c = 0; c <= frame_->inputs; ++c) {
      Lanes sum{};
      for (int block = 0; block < blocks(); ++block) {
        sum += points_[block * (frame_->inputs + 1) + c];
      }
      point[c] = reduced<Reduction::sum>(sum) / (8 * blocks());
    }
    return point;
  }

  /// `lowest` is the vertex at which g seems least.
  [[nodiscard]] LowerBound prove_least(const Affine& g, int lowest) const {
    const Corner& at = corner(lowest);
    return with_count_of_inputs(frame_->inputs,
                                [&](auto inputs) { return decompose(g, at, inputs); });
  }
  [[nodiscard]] double prove_least(const Affine& g) const {
    return prove_least(g, spread(g).lowest).proved;
  }

  /// The part where a wall holds, or all of it if the vertices make no sense. Two vertices span an
  /// edge if they share all walls but one.
  [[nodiscard]] const Polytope* clipped(const Wall* wall, Arena& arena, Arena& scratch) const {
    const Arena::Mark mark = scratch.mark();
    Sorting sorting = sort_by(*wall, scratch);
    const Polytope* result = this;
    if (sorting.inside > 0 && sorting.inside < count_ && ~sorting.used != 0 &&
        find_edges(sorting, scratch)) {
      Polytope* part = arena.keep(*this);
      part->fill(*this, sorting, wall, arena);
      result = part;
    }
    scratch.release(mark);
    return result;
  }

 private:
  /// More than underflow can add, at the largest reach.
  static constexpr double kLeastLoss = 1e-250;
  static constexpr int kMostVertices = 1 << 15;

  struct Sorting {
    const double* values;
    /// The vertices that stay, and from the far end those that go.
    int* order;
    std::uint64_t* inside_masks;
    int inside;
    /// The walls on which a vertex stays.
    std::uint64_t used;
    /// Each has a vertex that stays, and one that goes.
    std::array<int, 2>* edges;
    int edge_count;
  };

  [[nodiscard, gnu::always_inline]] Lanes values(const Affine& g, int block, int inputs) const {
    const Lanes* points = points_ + block * (inputs + 1);
    Lanes sum = g[inputs] * points[inputs];
#pragma GCC unroll 6
    for (int c = 0; c < inputs; ++c) {
      sum += g[c] * points[c];
    }
    return sum;
  }

  /// The one trusted step: g = (weights >= 0) * walls + constant * slice + a residual.
  [[nodiscard, gnu::always_inline]] LowerBound decompose(const Affine& g, const Corner& at,
                                                         int inputs) const {
    Affine weights{};
#pragma GCC unroll 7
    for (int c = 0; c <= inputs; ++c) {
      weights += g[c] * at.inverse[c];
    }
    const double constant = weights[inputs];
    weights = greater(weights, Affine{});
    Affine residual = g - constant * frame_->slice;
    double size = std::abs(constant) * (inputs + 1);
    double shift = 0;
#pragma GCC unroll 7
    for (int i = 0; i < inputs; ++i) {
      const Wall& wall = *at.walls[i];
      residual = residual - weights[i] * wall.normal;
      size += weights[i] * wall.size;
      shift += weights[i] * wall.shift;
    }
    const double share = chain_error(2 * inputs + 4);
    const double loss = dot((1 + share) * absolute(residual) + share * absolute(g), frame_->reach) +
                        share * size + kLeastLoss;
    return {constant - loss, constant + shift, shift + loss, &at};
  }

  [[nodiscard]] double& coordinate(int v, int c) const {
    return points_[(v >> 3) * (frame_->inputs + 1) + c][v & 7];
  }

  /// All but the first `inherited` vertices get corners of their own.
  void allocate(int count, int inherited, Arena& arena) {
    count_ = count;
    points_ = arena.take<Lanes>(blocks() * (frame_->inputs + 1));
    masks_ = arena.take<std::uint64_t>(8 * blocks());
    corners_ = arena.take<Corner*>(8 * blocks());
    tag_mask_ = static_cast<int>(std::bit_ceil(8U * blocks()) - 1);
    auto* fresh = arena.take<Corner>(count - inherited);
    for (int v = inherited; v < count; ++v) {
      (corners_[v] = fresh++)->ready = false;
    }
  }

  void pad() {
    for (int v = count_; v % 8 != 0; ++v) {
      const int repeated = count_ < 8 ? v - count_ : v - 8;
      for (int c = 0; c <= frame_->inputs; ++c) {
        coordinate(v, c) = coordinate(repeated, c);
      }
      masks_[v] = masks_[repeated];
      corners_[v] = corners_[repeated];
    }
  }

  Sorting sort_by(const Wall& wall, Arena& scratch) const {
    auto* found = scratch.take<Lanes>(blocks());
    for (int block = 0; block < blocks(); ++block) {
      found[block] = values(wall.normal, block);
    }
    Sorting sorting{found->data(),
                    scratch.take<int>(count_),
                    scratch.take<std::uint64_t>(count_ + 8),
                    0,
                    0,
                    nullptr,
                    0};
    for (int v = 0; v < count_; ++v) {
      const bool stays = sorting.values[v] >= 0;
      sorting.order[stays ? sorting.inside : count_ - 1 - v + sorting.inside] = v;
      sorting.inside_masks[sorting.inside] = masks_[v];
      sorting.used |= stays ? masks_[v] : 0;
      sorting.inside += stays ? 1 : 0;
    }
    std::fill_n(sorting.inside_masks + sorting.inside, 8, ~std::uint64_t{0});
    return sorting;
  }

  bool find_edges(Sorting& sorting, Arena& scratch) const {
    const int most = smaller(kMostVertices, 2 * frame_->inputs * count_) - sorting.inside;
    sorting.edges = scratch.take<std::array<int, 2>>(most + sorting.inside);
    int found = 0;
    for (int place = sorting.inside; place < count_ && found < most; ++place) {
      const int gone = sorting.order[place];
      const std::uint64_t mask = masks_[gone];
      for (int first = 0; first < sorting.inside; first += 8) {
        for (unsigned hits = lack_one_bit(mask, sorting.inside_masks + first); hits != 0;
             hits &= hits - 1) {
          sorting.edges[found++] = {sorting.order[first + std::countr_zero(hits)], gone};
        }
      }
    }
    sorting.edge_count = found;
    return found < most;
  }

  void fill(const Polytope& whole, const Sorting& sorting, const Wall* wall, Arena& arena) {
    const int slot = std::countr_one(sorting.used);
    const int inputs = frame_->inputs;
    walls_[slot] = wall;
    allocate(sorting.inside + sorting.edge_count, sorting.inside, arena);
    int v = 0;
    for (; v < sorting.inside; ++v) {
      const int kept = sorting.order[v];
      const double* from = &whole.coordinate(kept, 0);
      double* to = &coordinate(v, 0);
      for (int c = 0; c <= inputs; ++c) {
        to[8 * c] = from[8 * c];
      }
      masks_[v] = whole.masks_[kept];
      corners_[v] = whole.corners_[kept];
    }
    for (const auto [kept, gone] : std::span(sorting.edges, sorting.edge_count)) {
      const double share = sorting.values[kept] / (sorting.values[kept] - sorting.values[gone]) +
                           frame_->spoiler * ((kept + 3 * gone) % 5 - 2);
      const double* from = &whole.coordinate(kept, 0);
      const double* towards = &whole.coordinate(gone, 0);
      double* to = &coordinate(v, 0);
      for (int c = 0; c <= inputs; ++c) {
        to[8 * c] = from[8 * c] + share * (towards[8 * c] - from[8 * c]);
      }
      masks_[v++] = (whole.masks_[kept] & whole.masks_[gone]) | std::uint64_t{1} << slot;
    }
    pad();
  }

  [[nodiscard, gnu::always_inline]] const Corner& corner(int v) const {
    Corner& made = *corners_[v];
    if (!made.ready) {
      with_count_of_inputs(frame_->inputs, [&](auto inputs) { invert(masks_[v], made, inputs); });
    }
    return made;
  }

  // Gauss-Jordan elimination. Every mask has d bits.
  template <typename Count>
  [[gnu::noinline]] void invert(std::uint64_t mask, Corner& made, Count inputs) const {
    Affine rows[kMostCoordinates];
    Affine* inverse = made.inverse;
    for (int i = 0; i <= inputs; ++i, mask &= mask - 1) {
      if (i < inputs) {
        made.walls[i] = walls_[std::countr_zero(mask)];
      }
      rows[i] = i < inputs ? made.walls[i]->normal : frame_->slice;
      inverse[i] = axis(i);
    }
    for (int p = 0; p <= inputs; ++p) {
      // As a maximum of integers, this takes no branch that could be mispredicted.
      std::uint64_t largest = 0;
      for (int i = p; i <= inputs; ++i) {
        largest =
            larger(largest, (std::bit_cast<std::uint64_t>(std::abs(rows[i][p])) & ~15ULL) | i);
      }
      const auto pivot = static_cast<int>(largest & 15);
      const double scale = 1 / rows[pivot][p];
      const Affine row = scale * rows[pivot];
      const Affine inverse_row = scale * inverse[pivot];
      rows[pivot] = rows[p];
      inverse[pivot] = inverse[p];
      for (int i = 0; i <= inputs; ++i) {
        const double factor = rows[i][p];
        rows[i] = rows[i] - factor * row;
        inverse[i] = inverse[i] - factor * inverse_row;
      }
      rows[p] = row;
      inverse[p] = inverse_row;
    }
    made.ready = true;
  }

  const Frame* frame_;
  int count_ = 0;
  int tag_mask_ = 0;
  /// Coordinate c of vertex v is points_[v / 8 * (d + 1) + c][v % 8]. Repeats fill the last block.
  Lanes* points_ = nullptr;
  /// The d slots of `walls_` on which each vertex lies.
  std::uint64_t* masks_ = nullptr;
  Corner** corners_ = nullptr;
  std::array<const Wall*, 64> walls_{};
};
