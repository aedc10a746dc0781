#include "certify/graph/ascent_node.hpp"

#include <bit>

#include "certify/couplings/ascent_node.hpp"

namespace kinkbound {
namespace {

/// e^-t for t >= 0. In float it vectorises, and it stays far from subnormal numbers, which are
/// slow.
template <typename T>
[[gnu::always_inline]] inline T falling_exponential(T t) {
  if constexpr (std::is_same_v<T, double>) {
    return std::exp(-std::min(t, 600.0));
  } else {
    t = t < 27 ? t : 27;
    const int k = static_cast<int>(t * std::numbers::log2e_v<T> + T{0.5});
    const T r = static_cast<T>(k) * std::numbers::ln2_v<T> - t;
    const T tail = 1 + r * (1.0F / 4) * (1 + r * (1.0F / 5) * (1 + r * (1.0F / 6)));
    return (1 + r * (1 + r / 2 * (1 + r * (1.0F / 3) * tail))) * std::bit_cast<T>((127 - k) << 23);
  }
}

template <typename T>
struct CurvePoint {
  T value;
  T slope;
  /// The second derivative. Only curves that saturate give it.
  T bend = 0;
};

template <typename T>
[[gnu::always_inline]] inline CurvePoint<T> sigmoid_point(T u) {
  const T e = falling_exponential(std::abs(u));
  const T share = 1 / (1 + e);
  const T value = (u < 0 ? e : 1) * share;
  return {value, e * share * share, e * share * share * (1 - 2 * value)};
}

template <typename T>
[[gnu::always_inline]] inline CurvePoint<T> tanh_point(T u) {
  const auto [value, slope, bend] = sigmoid_point(2 * u);
  // Near 0 the difference would lose all its digits.
  return {std::abs(u) < T{0.01} ? u * (1 - u * u / 3) : 2 * value - 1, 4 * slope, 8 * bend};
}

template <typename T>
[[gnu::always_inline]] inline CurvePoint<T> softsign_point(T u) {
  const T share = 1 / (1 + std::abs(u));
  return {u * share, share * share, (u < 0 ? 2 * share : -2 * share) * share * share};
}

/// u sigmoid(linear u + cubic u^3).
template <typename T>
[[gnu::always_inline]] inline CurvePoint<T> gated_point(T u, T linear, T cubic) {
  const T near = std::abs(u) < 1000 ? u : std::copysign(T{1000}, u);
  const CurvePoint<T> gate = sigmoid_point(near * (linear + cubic * near * near));
  return {u * gate.value, gate.value + near * gate.slope * (linear + 3 * cubic * near * near)};
}

template <typename T>
[[gnu::always_inline]] inline CurvePoint<T> softplus_point(T u) {
  const T e = falling_exponential(std::abs(u));
  const T t = e / (2 + e);
  const T s = t * t;
  const T series = 1 + s * (T{1} / 3 + s * (T{1} / 5 + s * (T{1} / 7 + s * (T{1} / 9))));
  return {(u > 0 ? u : 0) + 2 * t * series, (u < 0 ? e : 1) / (1 + e)};
}

template <typename T>
[[gnu::always_inline]] inline CurvePoint<T> elu_point(T u, T alpha) {
  const T e = alpha * falling_exponential(std::abs(u));
  return {u > 0 ? u : e - alpha, u > 0 ? 1 : e};
}

/// A node whose entries each pass through an activation, so that D is diagonal.
template <typename T>
class UnitsNode : public AscentNode<T> {
 public:
  explicit UnitsNode(const GraphNode& node) : node_(node) {}

  void activate(MatrixOf<T>& values, const Smoothing<T>& smoothing) override {
    if (gains_.size() != values.size()) {
      for (MatrixOf<T>* batch : {&slopes_, &upright_slopes_, &bends_, &gains_}) {
        batch->setZero(values.rows(), values.cols());
      }
    }
    const Index run = node_.activations().size() == 1 ? node_.size() : 1;
    for (Index first = 0; first < node_.size(); first += run) {
      activate_rows({values, first, first + run, smoothing}, node_.activation(first));
    }
  }

  void push_tangents(MatrixOf<T>& tangents, bool for_gradient) override {
    if (for_gradient) {
      gains_ = tangents;
    }
    multiply_entries(tangents, slopes_);
  }

  void pull_gradient(MatrixOf<T>& gradient, const MatrixOf<T>& adjoints) override {
    for_each_entry(gradient, [to = gradient.data(), adjoint = adjoints.data(), all = entries()](
                                 Index /*row*/, Index /*column*/, Index k) {
      all.gains[k] *= adjoint[k];
      to[k] = to[k] * all.upright_slopes[k] + all.gains[k] * all.bends[k];
    });
  }

  void pull_adjoints(MatrixOf<T>& adjoints) override { multiply_entries(adjoints, slopes_); }

 private:
  struct Rows {
    MatrixOf<T>& values;
    Index first;
    Index last;
    Smoothing<T> smoothing;
  };
  struct Entries {
    T* slopes;
    T* upright_slopes;
    T* bends;
    T* gains;
  };

  Entries entries() {
    return {slopes_.data(), upright_slopes_.data(), bends_.data(), gains_.data()};
  }

  /// Calls body(entries, place in the batch, pre-activation, smoothing, lean), and keeps what it
  /// returns as the value. The lean is a distance, with the sign of the gain.
  template <typename Body>
  void for_each_unit(const Rows& rows, Body body) {
    for_each_entry(rows.values, rows.first, rows.last,
                   [body, all = entries(), values = rows.values.data(), smoothing = rows.smoothing](
                       Index row, Index column, Index k) {
                     const T width = smoothing.spreads[row] * smoothing.columns[column];
                     const T lean = smoothing.lean * width;
                     const T gain = all.gains[k];
                     values[k] =
                         body(all, k, values[k], width, gain > 0 ? lean : (gain < 0 ? -lean : 0));
                   });
  }

  template <typename Curve>
  void activate_exactly(const Rows& rows, Curve curve) {
    for_each_entry(rows.values, rows.first, rows.last,
                   [curve, values = rows.values.data(), slopes = slopes_.data()](
                       Index /*row*/, Index /*column*/, Index k) {
                     const CurvePoint<T> point = curve(values[k]);
                     values[k] = point.value;
                     slopes[k] = point.slope;
                   });
  }

  /// The slope's bump is made wider and lower. It has no side to lean to.
  template <typename Curve>
  void activate_saturating(const Rows& rows, Curve curve) {
    if (rows.smoothing.spreads == nullptr) {
      return activate_exactly(rows, curve);
    }
    for_each_unit(rows, [curve](Entries all, Index k, T u, T width, T /*lean*/) {
      const T squeeze = 1 / std::sqrt(1 + width * width);
      const CurvePoint<T> point = curve(squeeze * u);
      all.slopes[k] = all.upright_slopes[k] = squeeze * point.slope;
      all.bends[k] = squeeze * squeeze * point.bend;
      return curve(u).value;
    });
  }

  /// For curves like a ReLU, by differences over the smoothing's width.
  template <typename Curve>
  void activate_ramp(const Rows& rows, Curve curve) {
    if (rows.smoothing.spreads == nullptr) {
      return activate_exactly(rows, curve);
    }
    for_each_unit(rows, [curve](Entries all, Index k, T u, T width, T lean) {
      const T step = width + T{0.02} + T{1e-3} * std::abs(u);
      const T inverse = 1 / step;
      const T middle = curve(u + lean).value;
      const T after = (curve(u + lean + step).value - middle) * inverse;
      const T before = (middle - curve(u + lean - step).value) * inverse;
      all.slopes[k] = (after + before) / 2;
      all.bends[k] = (after - before) * inverse;
      all.upright_slopes[k] = (curve(u + step).value - curve(u - step).value) * inverse / 2;
      return curve(u).value;
    });
  }

  /// For the elementary functions, which have no steps to smooth, and any other. Their bend is a
  /// difference.
  void activate_unsmoothed(const Rows& rows, const Activation& activation) {
    for (Index k = rows.first * slopes_.cols(); k < rows.last * slopes_.cols(); ++k) {
      const double u = rows.values.data()[k];
      const double step = 1e-6 * std::abs(u) + 1e-12;
      const double slope = activation.slope(u);
      rows.values.data()[k] = static_cast<T>(activation(u));
      slopes_.data()[k] = upright_slopes_.data()[k] = static_cast<T>(slope);
      bends_.data()[k] = static_cast<T>((activation.slope(u + step) - slope) / step);
    }
  }

  /// The step from 0 to 1 at u = 0, smoothed to (1 + u / hypot(u, width)) / 2, and its slope.
  [[gnu::always_inline]] static std::pair<T, T> smooth_step(T u, T width) {
    const T inverse = 1 / (std::is_same_v<T, float> ? std::sqrt(u * u + width * width + T{1e-24})
                                                    : std::hypot(u, width) + T{0x1p-1022});
    return {(1 + u * inverse) / 2, (width * inverse) * (width * inverse) * inverse / 2};
  }

  /// As the first piece's line, plus one ReLU for each kink.
  void activate_kinked(const Rows& rows, const Activation& activation) {
    const std::vector<double>& kinks = activation.breakpoints();
    const std::vector<double>& pieces = activation.slopes();
    const auto left = static_cast<T>(pieces[0]);
    const auto start = static_cast<T>(activation.parameter());
    const auto origin = static_cast<T>(kinks.empty() ? 0 : kinks[0]);
    const auto jump = static_cast<T>(kinks.empty() ? 0 : pieces[1] - pieces[0]);
    const auto first_kink = [=](T u) {
      const T slope = u > origin ? left + jump : left;
      return CurvePoint<T>{start + slope * (u - origin), slope};
    };
    if (kinks.size() > 1) {
      inputs_.resize(rows.values.rows(), rows.values.cols());
      inputs_.middleRows(rows.first, rows.last - rows.first) =
          rows.values.middleRows(rows.first, rows.last - rows.first);
    }
    if (rows.smoothing.spreads == nullptr) {
      activate_exactly(rows, first_kink);
    } else {
      for_each_unit(rows, [=](Entries all, Index k, T u, T width, T lean) {
        const auto [step, bend] = smooth_step(u - origin + (jump < 0 ? -lean : lean), width);
        all.slopes[k] = left + jump * step;
        all.bends[k] = jump * bend;
        all.upright_slopes[k] = left + jump * smooth_step(u - origin, width).first;
        return first_kink(u).value;
      });
    }
    for (size_t i = 1; i < kinks.size(); ++i) {
      add_kink(rows, static_cast<T>(kinks[i]), static_cast<T>(pieces[i + 1] - pieces[i]));
    }
  }

  void add_kink(const Rows& rows, T kink, T jump) {
    const T* inputs = inputs_.data();
    if (rows.smoothing.spreads == nullptr) {
      for_each_entry(rows.values, rows.first, rows.last,
                     [=, values = rows.values.data(), slopes = slopes_.data()](
                         Index /*row*/, Index /*column*/, Index k) {
                       const T slope = inputs[k] > kink ? jump : 0;
                       values[k] += slope * (inputs[k] - kink);
                       slopes[k] += slope;
                     });
      return;
    }
    for_each_unit(rows, [=](Entries all, Index k, T value, T width, T lean) {
      const T u = inputs[k] - kink;
      const auto [step, bend] = smooth_step(u + (jump < 0 ? -lean : lean), width);
      all.slopes[k] += jump * step;
      all.bends[k] += jump * bend;
      all.upright_slopes[k] += jump * smooth_step(u, width).first;
      return value + (u > 0 ? jump * u : 0);
    });
  }

  void activate_rows(const Rows& rows, const Activation& activation) {
    using enum Activation::Kind;
    const auto gated = [&](T linear, T cubic) {
      activate_ramp(rows, [=](T u) { return gated_point(u, linear, cubic); });
    };
    switch (activation.kind()) {
      case piecewise_linear:
        return activate_kinked(rows, activation);
      case tanh:
        return activate_saturating(rows, [](T u) { return tanh_point(u); });
      case sigmoid:
        return activate_saturating(rows, [](T u) { return sigmoid_point(u); });
      case softsign:
        return activate_saturating(rows, [](T u) { return softsign_point(u); });
      // The two differ by less than a search can notice.
      case gelu:
      case gelu_tanh:
        return gated(1.5957691, 0.0713548);
      case silu:
        return gated(1, 0);
      case softplus:
        return activate_ramp(rows, [](T u) { return softplus_point(u); });
      case elu:
        return activate_ramp(rows, [alpha = static_cast<T>(activation.parameter())](T u) {
          return elu_point(u, alpha);
        });
      default:
        return activate_unsmoothed(rows, activation);
    }
  }

  const GraphNode& node_;
  MatrixOf<T> slopes_;
  /// The same with no lean. The gradient passes back through these.
  MatrixOf<T> upright_slopes_;
  /// The derivatives of `slopes_`.
  MatrixOf<T> bends_;
  /// Tangent times adjoint: what p' J q gains from each slope.
  MatrixOf<T> gains_;
  /// The pre-activations, where an activation has several kinks.
  MatrixOf<T> inputs_;
};

}  // namespace

template <typename T>
std::unique_ptr<AscentNode<T>> AscentNode<T>::make(const GraphNode& node) {
  using Made = std::unique_ptr<AscentNode>;
  return node.rule.visit(
      [](Affine) -> Made { return nullptr; },
      [&](const Units&) -> Made { return std::make_unique<UnitsNode<T>>(node); },
      [](const Coupling& rule) -> Made { return std::make_unique<CoupledAscentNode<T>>(rule); });
}

template class AscentNode<float>;
template class AscentNode<double>;

}  // namespace kinkbound
