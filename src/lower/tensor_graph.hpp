// The operations on tensors that every reader calls, on top of a GraphBuilder.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "lower/pooling.hpp"
#include "lower/request.hpp"
#include "lower/tensor.hpp"

namespace kinkbound::io::shaped {

/// How long affine steps are held back before they make a node. Each has its class in steps/.
enum class Holding : std::uint8_t {
  never,
  between_marks,
  while_exact,
  /// The result is a Network: see two_layers.hpp.
  always
};

/// One function has many graphs, and a stored certificate names one of them. So each kind of file
/// keeps the style in which it was first read.
struct Style {
  Holding holds = Holding::never;
  /// A step whose operand is constant is worked out, and makes no node.
  bool works_out_constants = false;
  /// A selection or a scaling that changes nothing still makes a node.
  bool keeps_idle_steps = false;
  /// Padding makes one node for each axis.
  bool pads_axis_by_axis = false;

  [[nodiscard]] bool merges() const { return holds == Holding::between_marks; }
  [[nodiscard]] bool multiplies_out() const { return holds == Holding::always; }
  /// Every affine operation is then a linear map or a sum, on constants too.
  [[nodiscard]] bool is_lazy() const { return holds >= Holding::while_exact; }
};

/// Operators broadcast by NumPy's rules, and throw InputError for what they cannot do.
class TensorGraph {
 public:
  explicit TensorGraph(Index inputs, Style style = {});

  [[nodiscard]] const Style& style() const { return style_; }
  /// Whether `Style::works_out_constants` would have changed a step so far.
  [[nodiscard]] bool made_nodes_of_constants() const { return made_nodes_of_constants_; }
  [[nodiscard]] Tensor input() const { return {{steps_->size(GraphBuilder::input())}}; }
  [[nodiscard]] LargeProducts& large_products() { return steps_->large_products; }
  /// Names the steps that follow, and returns the name before.
  std::string name(std::string name);
  void assume(std::string sentence) { notes_.assume(std::move(sentence)); }
  void guess(std::string subject, std::string remedy) {
    notes_.guess(std::move(subject), std::move(remedy));
  }
  void assume_rounding();

  Tensor select(const Tensor& x, Selection selection);
  /// The places count through the entries of one part after another.
  Tensor select(const std::vector<Tensor>& parts, const Selection& selection);
  Tensor widened(const Tensor& x, const Shape& shape);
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
  Tensor maximum(const Tensor& left, const Tensor& right) { return extreme(left, right, true); }
  Tensor minimum(const Tensor& left, const Tensor& right) { return extreme(left, right, false); }
  /// Applies `function` to each entry of a constant.
  Tensor map(const Tensor& x, const std::function<double(double)>& function);
  Tensor combined(const Tensor& left, const Tensor& right,
                  const std::function<double(double, double)>& function);
  /// (x - mean) / spread * scale + shift as one step, for constant statistics.
  Tensor normalise(const Tensor& x, const Tensor& mean, const Tensor& spread, const Tensor& scale,
                   const Tensor& shift);

  /// Along the last axis. `weight` has one row for each output.
  Tensor dense(const Tensor& x, const Tensor& weight);
  Tensor apply(const Tensor& x, const LinearMap& map, Shape shape);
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

  /// For `Holding::between_marks`: see MergedSteps.
  void begin(bool as_matrices);
  Tensor opened(const Tensor& x);
  /// x as a node.
  Tensor built(const Tensor& x) { return {x.shape, {}, node_of(x)}; }
  /// For a tensor with several readers, so that it is built only once.
  Tensor shared(const Tensor& x) { return x.is_constant() || x.size() == 0 ? x : built(x); }
  /// Has a lazy style make a node of each step meanwhile, so that a layer of many steps gets the
  /// same graph from every reader. Its operands are `shared`.
  Tensor step_by_step(const std::function<Tensor()>& lower);
  /// In a lazy style: whether an activation lies between the input and x.
  [[nodiscard]] bool follows_units(const Tensor& x) const {
    return !x.is_constant() && steps_->follows_units(x.value);
  }

  /// Counts numbers that a reader is about to make against a limit, since a loop can repeat a step.
  void spend(Index numbers);
  /// A last softmax becomes the head. So does a bare last activation, if it `may_be_head`.
  GraphModel finish(const Tensor& output, bool may_be_head);
  /// With no head. If the graph is `batch` equal ones side by side, this is one of them.
  GraphModel finish_whole(const Tensor& output, Index batch = 1);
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
  Steps::Value settled(const Tensor& x);
  GraphBuilder::Value node_of(const Tensor& x) { return steps_->built(settled(x)); }
  GraphBuilder& builder() { return steps_->builder; }
  Tensor scaled_lazily(const Tensor& x, const Tensor& factors);
  Tensor added_lazily(const Tensor& left, const Tensor& right);
  Tensor extreme(const Tensor& left, const Tensor& right, bool largest);
  /// A constant broadcast to the shape of x, in the order of x.value.
  Vector aligned(const Tensor& numbers, const Tensor& x);
  /// Whether a step on x is to be worked out.
  bool works_out(const Tensor& x);
  Tensor affine(const Tensor& x, const std::optional<Tensor>& factors, const Tensor& shift);

  Style style_;
  std::unique_ptr<Steps> steps_;
  std::string name_;
  Notes notes_;
  /// By the node of the result.
  std::map<Index, SoftmaxCall> softmaxes_;
  Index spent_ = 0;
  bool has_masks_ = false;
  bool made_nodes_of_constants_ = false;
};

}  // namespace kinkbound::io::shaped
