#pragma once

#include "base/random.hpp"
#include "paper/fit/adam.hpp"

namespace kinkbound::fitting {

/// A trainable matrix of norm at most 1. For the spectral norm it is a block of a wider frame with
/// orthonormal rows, as every such matrix is; so training moves on a smooth manifold, and meets no
/// corner where singular values tie.
class Contraction {
 public:
  enum class Measure { spectral, frobenius };

  Contraction(Index rows, Index cols, Measure measure, Random& random);

  /// Transposed views, if there are more rows than columns.
  [[nodiscard]] View<const float> matrix() const { return block<const float>(frame_); }
  /// The caller overwrites this before each step.
  [[nodiscard]] View<float> gradient() { return block<float>(gradient_); }

  /// One step of Adam along the manifold. `rate` is relative to the size of an entry.
  void step(float rate);

 private:
  template <typename T, typename M>
  [[nodiscard]] View<T> block(M& whole) const {
    const View<T> part = View<T>(whole).col_range(0, length_);
    return transposed_ ? part.t() : part;
  }
  void project_gradient();
  void retract();

  bool spectral_;
  bool transposed_;
  Index length_;
  FloatMatrix frame_;
  FloatMatrix gradient_;
  /// Square work space, of the frame's rows.
  FloatMatrix small_;
  FloatMatrix gram_;
  FloatMatrix correction_;
  FloatMatrix scratch_;
  Adam adam_;
};

}  // namespace kinkbound::fitting
