// Tensors with shapes on top of a GraphBuilder, for the formats that describe a network as calls of
// a framework's layers or operators: Keras, stable-baselines3 and PyTorch. ONNX calls it for all
// that multiplies or normalises.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "lower/pooling.hpp"
#include "lower/request.hpp"
#include "lower/selection.hpp"
#include "lower/steps.hpp"

namespace kinkbound::io::shaped {

/// A constant, or a value that depends on the input. It is cheap to copy.
struct Tensor {
  Shape shape;
  /// The entries of a constant.
  std::shared_ptr<const std::vector<double>> numbers{};
  GraphBuilder::Value value{};
  /// If set, entry i is entry order[i] of `value`. So transposes cost nothing where they cancel,
  /// as those around convolutions on channels-last images do.
  std::shared_ptr<const Places> order{};

  [[nodiscard]] bool is_constant() const { return numbers != nullptr; }
  [[nodiscard]] size_t rank() const { return shape.size(); }
  /// Throws InputError unless it is a constant.
  [[nodiscard]] const std::vector<double>& constants() const;
};

Tensor constant(Shape shape, std::vector<double> numbers);
Tensor scalar(double number);
/// One length may be -1, for whatever is left.
Tensor reshaped(Tensor x, Shape shape);

/// For each entry of a result, the entries of a tensor that it comes from. Sums need them in
/// rising order.
struct Groups {
  Shape shape;
  std::vector<Places> members;
};

/// Operators broadcast by NumPy's rules, and throw InputError for what they cannot do.
class TensorGraph {
 public:
  explicit TensorGraph(Index inputs, Style style = {})
      : style_(style), steps_(inputs, style.merges) {}

  [[nodiscard]] const Style& style() const { return style_; }
  /// Whether `Style::folds_constants` would have changed a step so far.
  [[nodiscard]] bool left_constants_unfolded() const { return left_constants_unfolded_; }
  [[nodiscard]] Tensor input() const { return {{steps_.size(GraphBuilder::input())}}; }
  [[nodiscard]] GraphBuilder& builder() { return steps_.builder; }
  void name(std::string name) { steps_.builder.name(std::move(name)); }
  void assume(std::string sentence) { notes_.assume(std::move(sentence)); }
  void guess(std::string subject, std::string remedy) {
    notes_.guess(std::move(subject), std::move(remedy));
  }
  void assume_rounding();

  Tensor select(const Tensor& x, Selection selection);
  /// The places count through the entries of one part after another.
  Tensor select(const std::vector<Tensor>& parts, const Selection& selection);
  Tensor transpose(const Tensor& x, const Shape& order);
  /// Positions `first` to `end` - 1 of an axis. Those that it does not have are 0.
  Tensor slice(const Tensor& x, size_t axis, Index first, Index end);
  Tensor concatenate(const std::vector<Tensor>& parts, Index axis);

  Tensor add(const Tensor& left, const Tensor& right);
  Tensor subtract(const Tensor& left, const Tensor& right);
  Tensor multiply(const Tensor& left, const Tensor& right);
  Tensor divide(const Tensor& left, const Tensor& right);
  /// Each entry of the result sums a run of the products left[lefts[k]] * right[rights[k]]. Both
  /// tensors depend on the input.
  Tensor sum_products(const Tensor& left, const Places& lefts, const Tensor& right,
                      const Places& rights, Shape shape);
  Tensor maximum(const Tensor& left, const Tensor& right);
  Tensor minimum(const Tensor& left, const Tensor& right);
  /// Applies `function` to each entry of a constant.
  Tensor map(const Tensor& x, const std::function<double(double)>& function);
  Tensor combined(const Tensor& left, const Tensor& right,
                  const std::function<double(double, double)>& function);
  /// (x - mean) / spread * scale + shift as one step, for constant statistics.
  Tensor normalise(const Tensor& x, const Tensor& mean, const Tensor& spread, const Tensor& scale,
                   const Tensor& shift);

  /// Along the last axis. `weight` has one row for each output.
  Tensor dense(const Tensor& x, const Tensor& weight);
  Tensor apply(const Tensor& x, const LinearOperator& step, Shape shape);
  /// The sum of each group, times its factor.
  Tensor sums(const Tensor& x, const Groups& groups, const std::vector<double>& factors);
  Tensor maxima(const Tensor& x, Groups groups);
  /// x with each group's entries in falling order. The groups are disjoint, and have one size.
  Tensor sorted(const Tensor& x, const Groups& groups);
  /// Applies a rule to each group. The groups are disjoint, have the rule's size, and cover x.
  Tensor coupled(const Tensor& x, const Groups& groups, Coupling rule);
  /// Entries that had -infinity added are left out.
  Tensor softmax(const Tensor& x, const Shape& axes, bool logarithm);
  /// Over the last axes of x.
  Tensor pooled_maxima(const Tensor& x, const std::vector<AxisWindows>& axes, Shape shape);

  /// One activation for all entries, or one for each.
  Tensor activate(const Tensor& x, std::vector<Activation> activations);
  /// A name that Activation knows, or selu, log_sigmoid, hardswish, mish, log1p, expm1, or softmax
  /// or log_softmax along the last axis.
  Tensor activate(const Tensor& x, const std::string& name);
  Tensor leaky_relu(const Tensor& x, const Tensor& negative_slopes);
  /// The limits are constants, and may be infinite.
  Tensor clip(const Tensor& x, const Tensor& low, const Tensor& high);

  /// For `Style::merges`: see Steps.
  void begin(bool as_matrices) { steps_.begin(as_matrices); }
  Tensor opened(const Tensor& x) { return {x.shape, {}, steps_.opened(settled(x))}; }
  Tensor built(const Tensor& x) { return {x.shape, {}, steps_.built(settled(x))}; }

  /// Counts numbers that a reader is about to make against a limit, since a loop can repeat a step.
  void spend(Index numbers);
  /// A last softmax becomes the head. So does a bare last activation, if it `may_be_head`.
  GraphModel finish(const Tensor& output, bool may_be_head);
  /// With no head.
  GraphModel finish_whole(const Tensor& output);
  /// The finite number that stands for -infinity in a sum, until a softmax leaves its entry out.
  double masked();

 private:
  struct SoftmaxCall {
    Tensor logits;
    Tensor result;
    /// As a step of a head.
    std::string step;
  };

  /// The tensor's entries in row-major order.
  GraphBuilder::Value settled(const Tensor& x);
  Tensor widened(const Tensor& x, const Shape& shape);
  /// A constant broadcast to the shape of x, in the order of x.value.
  Vector aligned(const Tensor& numbers, const Tensor& x);
  /// Whether a step on x is to be worked out.
  bool folds(const Tensor& x);
  Tensor affine(const Tensor& x, const std::optional<Tensor>& factors, const Tensor& shift);

  Style style_;
  Steps steps_;
  Notes notes_;
  /// By the node of the result.
  std::map<Index, SoftmaxCall> softmaxes_;
  Index spent_ = 0;
  bool has_masks_ = false;
  bool left_constants_unfolded_ = false;
};

}  // namespace kinkbound::io::shaped
