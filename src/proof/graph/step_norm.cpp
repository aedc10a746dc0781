#include "proof/graph/step_norm.hpp"

#include <complex>
#include <map>
#include <optional>

#include "base/parallel.hpp"
#include "base/simd.hpp"
#include "proof/arithmetic/big_float.hpp"
#include "proof/arithmetic/definite.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/arithmetic/spectral_norm.hpp"

namespace kinkbound::proof {
namespace {

constexpr Index kMostGramEntries = Index{1} << 25;
constexpr int kMostRaises = 400;
/// A trigonometric polynomial of degree n is at most 1 / cos(pi n / N) times its largest size at N
/// even samples (Ehlich and Zeller, 1964). Large images are sampled with N = 32 n.
constexpr Index kSamplesPerDegree = 32;
constexpr double kExcessBetweenSamples = 1.00484;

/// The frequencies along one axis of a convolution's output.
struct FrequencyAxis {
  explicit FrequencyAxis(const Convolution::Axis& axis)
      : degree(smaller((axis.kernel - 1) * axis.dilation / axis.stride, axis.output - 1)),
        count(degree == 0 ? 1 : smaller(axis.output + degree, kSamplesPerDegree * degree)),
        excess(degree == 0 || count == axis.output + degree ? 1 : kExcessBetweenSamples) {}

  /// exp(2 pi i k / count), correctly rounded but for the angle's last bits.
  [[nodiscard]] std::vector<std::complex<double>> roots() const {
    constexpr long kBits = 96;
    std::vector<std::complex<double>> values;
    BigFloat angle(kBits);
    BigFloat sine(kBits);
    BigFloat cosine(kBits);
    for (Index k = 0; k < count; ++k) {
      mpfr_const_pi(angle, MPFR_RNDN);
      mpfr_mul_si(angle, angle, 2 * k, MPFR_RNDN);
      mpfr_div_si(angle, angle, count, MPFR_RNDN);
      mpfr_sin_cos(sine, cosine, angle, MPFR_RNDN);
      values.emplace_back(mpfr_get_d(cosine, MPFR_RNDN), mpfr_get_d(sine, MPFR_RNDN));
    }
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
    return values;
  }

  /// The farthest that two outputs with an input in common lie apart.
  Index degree;
  Index count;
  double excess;
};

using Offset = std::pair<Index, Index>;

/// The blocks of C C' between outputs that lie an offset apart. Of two opposite offsets, whose
/// blocks are each other's transposes, only the one from (0, 0) up is kept.
std::map<Offset, Matrix> autocorrelation(const Convolution& shape, const Matrix& kernel) {
  const Index area = shape.kernel_area();
  std::vector<Matrix> taps;
  for (Index tap = 0; tap < area; ++tap) {
    taps.emplace_back(kernel(Eigen::all, Eigen::seqN(tap, kernel.cols() / area, area)));
  }
  const auto apart = [](const Convolution::Axis& axis, Index entries) -> std::optional<Index> {
    const Index offset = entries * axis.dilation / axis.stride;
    const bool meet = entries * axis.dilation % axis.stride == 0 && std::abs(offset) < axis.output;
    return meet ? std::optional(offset) : std::nullopt;
  };
  std::map<Offset, Matrix> blocks;
  const Index width = shape.axes[1].kernel;
  for (Index one = 0; one < area; ++one) {
    for (Index other = 0; other <= one; ++other) {
      const std::optional<Index> down = apart(shape.axes[0], one / width - other / width);
      const std::optional<Index> across = apart(shape.axes[1], one % width - other % width);
      if (down && across) {
        Matrix& block = blocks[{*down, *across}];
        block.conservativeResizeLike(Matrix::Zero(kernel.rows(), kernel.rows()));
        multiply(block, taps[one], transposed(taps[other]), 1, 1);
      }
    }
  }
  return blocks;
}

/// A square block of `to`, from row `first` on, loses factor * from; or only its lower triangle.
KINKBOUND_VECTORISED void subtract_multiple(Matrix& to, Index first, double factor,
                                            const Matrix& from, bool lower) {
  for (Index i = 0; i < from.rows(); ++i) {
    double* __restrict row = to.data() + (first + i) * to.cols();
    const double* given = from.data() + i * from.cols();
    const Index count = lower ? i + 1 : from.cols();
    for (Index j = 0; j < count; ++j) {
      row[j] -= factor * given[j];
    }
  }
}

/// One group of a convolution, at each frequency.
class Spectrum {
 public:
  Spectrum(const Convolution& shape, const Matrix& kernel)
      : down_(shape.axes[0]), across_(shape.axes[1]), size_(kernel.rows()) {
    for (auto& [offset, block] : autocorrelation(shape, kernel)) {
      const bool own = offset == Offset();
      parts_.push_back({offset, own ? block : Matrix(block + block.transpose()),
                        own ? Matrix() : Matrix(block - block.transpose())});
    }
    // Every error is a share of the Gram matrix of the taps' absolute sum.
    const auto area = static_cast<double>(shape.kernel_area());
    error_ =
        2 * chain_error(kernel.cols() + std::ssize(parts_) + 24) * area * kernel.squaredNorm() +
        kUnderflow;
  }

  /// Opposite frequencies have conjugate matrices, so half of them will do.
  [[nodiscard]] Index frequencies() const { return down_.count * (across_.count / 2 + 1); }
  [[nodiscard]] double work() const {
    return std::pow(size_, 3) * static_cast<double>(frequencies());
  }

  /// A + i B is written as the real matrix [A, -B; B, A], which has the same eigenvalues.
  bool at_most(Index frequency, double bound, const StepNormSearch& search, Matrix& slack) const {
    const double square = below(below(bound * bound) / above(down_.excess * across_.excess));
    const Index size = parts_.size() > 1 ? 2 * size_ : size_;
    slack.setZero(size, size);
    const auto root = [](const auto& roots, Index turns) {
      return roots[(turns % std::ssize(roots) + std::ssize(roots)) % std::ssize(roots)];
    };
    for (const auto& [offset, even, odd] : parts_) {
      const std::complex<double> phase =
          root(down_roots_, frequency % down_.count * offset.first) *
          root(across_roots_, frequency / down_.count * offset.second);
      subtract_multiple(slack, 0, phase.real(), even, true);
      subtract_multiple(slack, size_, phase.imag(), odd, false);
    }
    if (size > size_) {
      slack.bottomRightCorner(size_, size_) = slack.topLeftCorner(size_, size_);
    }
    slack.diagonal().array() += square;
    return std::isfinite(square + error_) &&
           proves_definite(slack, error_ + chain_error(0) * square, search.safety_factor);
  }

 private:
  struct Part {
    Offset offset;
    Matrix even;
    Matrix odd;
  };

  FrequencyAxis down_;
  FrequencyAxis across_;
  std::vector<std::complex<double>> down_roots_ = down_.roots();
  std::vector<std::complex<double>> across_roots_ = across_.roots();
  Index size_;
  std::vector<Part> parts_;
  double error_;
};

/// The first of the search's bounds that passes the test.
template <typename Test>
double raise_until(const Test& test, double bound, const StepNormSearch& search) {
  for (int raises = 0; !test(bound); ++raises, bound *= search.growth) {
    if (search.growth == 1 || raises == kMostRaises || search.stop()) {
      return kUnproved;
    }
  }
  return bound;
}

double prove_group(const Spectrum& spectrum, const StepNormSearch& search) {
  std::vector<double> bounds(spectrum.frequencies());
  parallel_ranges(spectrum.frequencies(), spectrum.work(), [&](Index begin, Index end) {
    Matrix slack;
    double bound = search.bound;
    for (Index frequency = begin; frequency < end && bound < kUnproved; ++frequency) {
      const auto test = [&](double tried) {
        return !search.stop() && spectrum.at_most(frequency, tried, search, slack);
      };
      bounds[frequency] = bound = raise_until(test, bound, search);
    }
  });
  return std::ranges::max(bounds);
}

}  // namespace

ChannelAreas channel_areas(const LinearOperator& step) {
  if (!step.is_convolution()) {
    return {};
  }
  const Index output = step.shape().output_area();
  const Index input = step.shape().input_area();
  return step.kind() == LinearOperator::Kind::convolution ? ChannelAreas{output, input}
                                                          : ChannelAreas{input, output};
}

bool has_step_norm(const LinearOperator& step) {
  if (!step.is_convolution()) {
    const Index side = smaller(step.rows(), step.cols());
    return step.kind() == LinearOperator::Kind::dense && side * side <= kMostGramEntries;
  }
  const Convolution& shape = step.shape();
  const Index channels = shape.out_channels / shape.groups;
  const double offsets = (2.0 * static_cast<double>(FrequencyAxis(shape.axes[0]).degree) + 1) *
                         (2.0 * static_cast<double>(FrequencyAxis(shape.axes[1]).degree) + 1);
  return offsets * static_cast<double>(channels * channels) <= kMostGramEntries &&
         shape.kernel_area() * shape.kernel_area() <= kMostGramEntries;
}

double prove_step_norm(const LinearOperator& step, const Vector& output_scales,
                       const Vector& input_scales, StepNormSearch search) {
  if (!step.is_convolution()) {
    const Matrix scaled = output_scales.asDiagonal() * step.weight() * input_scales.asDiagonal();
    const double error = chain_error(8) * norm_above(scaled.data(), scaled.size());
    SpectralNorm norm(scaled, search.safety_factor);
    const auto test = [&](double bound) { return norm.at_most(below(bound - error)); };
    return error < 1e80 ? raise_until(test, search.bound, search) : kUnproved;
  }
  const Convolution& shape = step.shape();
  const bool forward = step.kind() == LinearOperator::Kind::convolution;
  const Vector& row_scales = forward ? output_scales : input_scales;
  const Vector& column_scales = forward ? input_scales : output_scales;
  const Index rows = shape.out_channels / shape.groups;
  const Index channels = shape.in_channels / shape.groups;
  for (Index group = 0; group < shape.groups && search.bound < kUnproved; ++group) {
    Matrix kernel = row_scales.segment(group * rows, rows).asDiagonal() *
                    step.weight().middleRows(group * rows, rows);
    for (Index channel = 0; channel < channels; ++channel) {
      kernel.middleCols(channel * shape.kernel_area(), shape.kernel_area()) *=
          column_scales[group * channels + channel];
    }
    search.bound = prove_group(Spectrum(shape, kernel), search);
  }
  return search.bound;
}

}  // namespace kinkbound::proof
