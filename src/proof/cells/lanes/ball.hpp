// A ball's cells are those of the box around it, less the ones that a plane keeps from the ball.

class BallTest {
 public:
  /// The cell's w must be 1.
  BallTest(const Domain& ball, const Polytope& cell) : cell_(cell), radius_(ball.radius()) {
    const int inputs = cell.frame().inputs;
    center_ = axis(inputs);
    for (int k = 0; k < inputs; ++k) {
      center_[k] = ball.center()[k];
    }
    middle_ = nearest_ = cell.center() - center_;
    middle_[inputs] = nearest_[inputs] = 0;
  }

  /// True only if the cell has no point of the ball. It looks for the cell's nearest point by
  /// Frank-Wolfe steps between pairs of vertices (Lacoste-Julien and Jaggi, 2015).
  bool proves_outside(int steps, Arena& scratch) {
    constexpr double kWellInside = 0.98;
    if (length(nearest_) < kWellInside * radius_) {
      return false;
    }
    const Arena::Mark mark = scratch.mark();
    const std::span shares(scratch.take<std::pair<int, double>>(steps + 1), steps + 1);
    shares[0] = {cell_.spread(nearest_).lowest, 1};
    nearest_ = offset(shares[0].first);
    size_t used = 1;
    bool outside = false;
    for (int step = 0; step < steps && length(nearest_) >= kWellInside * radius_; ++step) {
      const int toward = cell_.spread(nearest_).lowest;
      const double least = dot(nearest_, offset(toward));
      outside = least > radius_ * length(nearest_) && is_beyond(nearest_);
      if (outside || !(least < (1 - 1e-12) * dot(nearest_, nearest_))) {
        break;
      }
      used = move(shares, used, toward);
    }
    scratch.release(mark);
    return outside;
  }

  /// Advice, after `proves_outside`: from the nearest point, part of the way to the cell's center.
  [[nodiscard]] Affine inner_point() const {
    const Affine way = middle_ - nearest_;
    const double room = radius_ - length(nearest_);
    const double share = length(middle_) < 0.99 * radius_ ? 1 : room / 2 / length(way);
    return center_ + nearest_ + (share > 0 ? std::fmin(share, 1) : 0) * way;
  }

 private:
  static double length(const Affine& way) { return std::sqrt(dot(way, way)); }

  [[nodiscard]] Affine offset(int v) const {
    Affine way = cell_.vertex(v) - center_;
    way[cell_.frame().inputs] = 0;
    return way;
  }

  /// Moves a share from the worst vertex in use to another. Returns how many are then in use.
  size_t move(std::span<std::pair<int, double>> shares, size_t used, int toward) {
    size_t worst = 0;
    size_t own = used;
    double highest = -kUnproved;
    for (size_t i = 0; i < used; ++i) {
      const double height = dot(nearest_, offset(shares[i].first));
      worst = height > highest ? i : worst;
      highest = std::fmax(highest, height);
      own = shares[i].first == toward ? i : own;
    }
    const Affine way = offset(toward) - offset(shares[worst].first);
    const double moved = std::fmin(-dot(nearest_, way) / dot(way, way), shares[worst].second);
    nearest_ += moved * way;
    if (own == used) {
      shares[used++] = {toward, 0};
    }
    shares[own].second += moved;
    if (!((shares[worst].second -= moved) > 0) && used > 1) {
      shares[worst] = shares[--used];
    }
    return used;
  }

  /// Whether <normal, x - center> is over radius * |normal| throughout the cell.
  [[nodiscard]] bool is_beyond(const Affine& normal) const {
    const int inputs = cell_.frame().inputs;
    const double reach = above(radius_ * norm_above(normal.data(), inputs));
    const double error =
        chain_error(inputs + 4) * (dot(absolute(normal), absolute(center_)) + reach);
    return cell_.prove_least(normal) > above(dot(normal, center_) + reach + error);
  }

  const Polytope& cell_;
  double radius_;
  Affine center_;
  /// From the ball's center to the cell's, and to its nearest point so far.
  Affine middle_;
  Affine nearest_;
};
