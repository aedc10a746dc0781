#include "formats/onnx/curve.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/require.hpp"
#include "lower/formulas/unit.hpp"

namespace kinkbound::io {

struct Curve {
  /// Has no curve of its own. When multiplying out, it is affine in the input.
  std::shared_ptr<const Tensor> base;
  std::vector<Formula> formulas;
  /// The formula of each element. Empty if there is only one.
  std::vector<std::int32_t> choices;
  /// Whether a constant in the formulas was rounded.
  bool rounded = false;
  int steps = 0;
  /// The node to name if the formulas turn out to be no activation.
  std::string origin;
  /// So that all readers share one group of units.
  mutable std::optional<Tensor> result;
  mutable std::function<Tensor()> fallback;

  [[nodiscard]] std::int32_t choice(Index element) const {
    return choices.empty() ? 0 : choices[element];
  }
};

namespace {

// Exact arithmetic is slow. Past these, affine steps go on in float64.
constexpr int kMaxAffineSteps = 64;
constexpr Index kMaxAffineConstants = Index{1} << 14;
// Each fallback calls those of the steps before it.
constexpr int kMaxFallbackSteps = 128;
constexpr Index kMaxFormulas = Index{1} << 18;

Shape common_shape(std::span<const Tensor> operands) {
  Shape shape;
  for (const Tensor& operand : operands) {
    shape = broadcast_shape(shape, operand.shape);
  }
  return shape;
}

void force_curve(Tensor& tensor) {
  Curve curve;
  curve.base = std::make_shared<const Tensor>(tensor);
  curve.formulas = {Formula::identity()};
  tensor.curve = std::make_shared<const Curve>(std::move(curve));
}

bool share_base(std::span<const Tensor> operands) {
  const Index count = element_count(common_shape(operands));
  const Tensor* base = nullptr;
  for (const Tensor& operand : operands) {
    if (operand.curve) {
      if (operand.size() != count || (base != nullptr && base != operand.curve->base.get())) {
        return false;
      }
      base = operand.curve->base.get();
    } else if (!operand.is_constant()) {
      return false;
    }
  }
  return base != nullptr;
}

/// The operands of a step, element by element.
class StepOperands {
 public:
  StepOperands(shaped::TensorGraph& graph, std::span<const Tensor> operands, const Shape& shape) {
    for (const Tensor& operand : operands) {
      const bool as_is = operand.curve || operand.size() == 1;
      tensors_.push_back(as_is ? operand : Tensor(graph.widened(operand, shape), operand.element));
      uniform_ = uniform_ && (operand.curve ? operand.curve->choices.empty() : as_is);
    }
  }

  [[nodiscard]] bool uniform() const { return uniform_; }

  /// Equal for elements with equal formulas.
  void fill_key(Index element, std::vector<double>& key) const {
    key.clear();
    for (const Tensor& tensor : tensors_) {
      key.push_back(tensor.curve ? tensor.curve->choice(element)
                                 : tensor.constants()[tensor.numbers->size() == 1 ? 0 : element]);
      require(std::isfinite(key.back()), "a constant is NaN, or infinite where it sets a limit");
    }
  }

  [[nodiscard]] std::vector<Formula> formulas(const std::vector<double>& key) const {
    std::vector<Formula> found(key.size());
    for (size_t i = 0; i < key.size(); ++i) {
      found[i] = tensors_[i].curve ? tensors_[i].curve->formulas[static_cast<size_t>(key[i])]
                                   : Formula::constant(key[i]);
    }
    return found;
  }

 private:
  std::vector<Tensor> tensors_;
  bool uniform_ = true;
};

Tensor stepped(const Node& node, std::span<const Tensor> operands, const Step& step,
               std::string origin) {
  Tensor result = *std::ranges::find_if(operands, [](const Tensor& t) { return !!t.curve; });
  result.shape = common_shape(operands);
  Curve curve;
  curve.base = result.curve->base;
  curve.origin = std::move(origin);
  for (const Tensor& operand : operands) {
    curve.rounded |= operand.curve ? operand.curve->rounded : operand.rounded;
    curve.steps = std::max(curve.steps, operand.curve ? operand.curve->steps + 1 : 0);
  }
  const StepOperands elements(node.graph(), operands, result.shape);
  std::map<std::vector<double>, std::int32_t> known;
  std::vector<double> key;
  const Index count = elements.uniform() ? 1 : result.size();
  for (Index element = 0; element < count; ++element) {
    elements.fill_key(element, key);
    const auto [place, is_new] = known.try_emplace(key, static_cast<std::int32_t>(known.size()));
    if (is_new) {
      require(std::ssize(known) <= kMaxFormulas, "it is over the limit of {} different activations",
              kMaxFormulas);
      curve.formulas.push_back(step(elements.formulas(key)));
    }
    curve.choices.push_back(place->second);
  }
  require(!curve.formulas.empty(), "it acts on a tensor with no elements");
  if (curve.formulas.size() == 1) {
    curve.choices.clear();
  }
  result.curve = std::make_shared<const Curve>(std::move(curve));
  return result;
}

/// A curve's units, and the tensors that their numbers make.
class CurveUnits {
 public:
  CurveUnits(const Curve& curve, Element element, Reading& reading)
      : curve_(curve), reading_(reading), graph_(*reading.graph) {
    for (const Formula& formula : curve.formulas) {
      units_.push_back(unit_of(formula, element));
    }
  }

  shaped::Tensor tensor() {
    const shaped::Tensor& base = *curve_.base;
    if (std::ranges::none_of(units_, [](const FormulaUnit& unit) { return !!unit.activation; })) {
      return line_of(base, &FormulaUnit::rest);
    }
    for (FormulaUnit& unit : units_) {
      if (!unit.activation) {  // such as a PRelu slope of 1
        unit = {Activation::leaky_relu(1),
                Polynomial::line(0, 1),
                unit.rest[1],
                Polynomial::line(unit.rest[0]),
                false,
                {}};
      }
      if (!unit.assumption.empty()) {
        reading_.assume(unit.assumption);
      }
      if (unit.rounded || curve_.rounded) {
        reading_.assume("the constants of the activation are worked out in float64");
      }
    }
    const shaped::Tensor hidden = activated(line_of(base, &FormulaUnit::input));
    const shaped::Tensor sum =
        graph_.multiply(hidden, numbers([](const FormulaUnit& unit) { return unit.gain; }));
    if (all_zero(&FormulaUnit::rest, 1)) {
      return shifted(sum, &FormulaUnit::rest);
    }
    return graph_.add(sum, line_of(base, &FormulaUnit::rest));
  }

 private:
  using Line = Polynomial FormulaUnit::*;

  [[nodiscard]] bool all_zero(Line line, Index power) const {
    return std::ranges::all_of(units_,
                               [&](const FormulaUnit& unit) { return (unit.*line)[power] == 0; });
  }

  shaped::Tensor numbers(const std::function<Rational(const FormulaUnit&)>& number_of) const {
    bool rounded = curve_.rounded;
    std::vector<double> distinct(units_.size());
    for (size_t i = 0; i < units_.size(); ++i) {
      distinct[i] = nearest_double(number_of(units_[i]), rounded);
    }
    const shaped::Tensor& base = *curve_.base;
    Matrix values(base.size(), 1);
    for (Index i = 0; i < values.size(); ++i) {
      values(i) = distinct[curve_.choice(i)];
    }
    return shaped::Tensor::of(base.shape, std::move(values), rounded);
  }

  [[nodiscard]] shaped::Tensor shifted(const shaped::Tensor& tensor, Line line) const {
    return all_zero(line, 0) ? tensor : graph_.add(tensor, numbers([&](const FormulaUnit& unit) {
                                                     return (unit.*line)[0];
                                                   }));
  }

  [[nodiscard]] shaped::Tensor line_of(const shaped::Tensor& tensor, Line line) const {
    return shifted(
        graph_.multiply(tensor, numbers([&](const FormulaUnit& unit) { return (unit.*line)[1]; })),
        line);
  }

  shaped::Tensor activated(const shaped::Tensor& input) const {
    std::vector<Activation> activations(std::max<size_t>(curve_.choices.size(), 1));
    for (Index i = 0; i < std::ssize(activations); ++i) {
      activations[i] = units_[curve_.choice(i)].activation.value_or(Activation());
    }
    if (std::ranges::adjacent_find(activations, std::not_equal_to()) == activations.end()) {
      activations.resize(1);
    }
    if (!input.is_constant()) {
      return graph_.activate(input, std::move(activations));
    }
    Matrix values(input.size(), 1);
    bool rounded = input.rounded;
    const Activation absolute = Activation::named("abs");
    for (Index i = 0; i < values.size(); ++i) {
      const Activation& activation = activations[activations.size() == 1 ? 0 : i];
      values(i) = activation(input.constants()[i]);
      rounded = rounded || (activation != Activation() && activation != absolute);
    }
    return shaped::Tensor::of(input.shape, std::move(values), rounded);
  }

  const Curve& curve_;
  Reading& reading_;
  shaped::TensorGraph& graph_;
  std::vector<FormulaUnit> units_;
};

// Makes the one operand that depends on the input the base of a new curve.
void restart_curve(std::vector<Tensor>& operands, Reading& reading) {
  const auto varies = [](const Tensor& tensor) { return !tensor.is_constant(); };
  require(std::ranges::count_if(operands, varies) <= 1,
          "its operands depend on the input in different ways, so it is not affine and no "
          "activation");
  const Shape shape = common_shape(operands);
  const auto found = std::ranges::find_if(operands, varies);
  Tensor& base = found == operands.end() ? operands[0] : *found;
  base = {reading.graph->widened(settled(base, reading), shape), base.element};
  require(!reading.multiplies_out() || !reading.graph->follows_units(base),
          "it acts on values that have passed an activation already");
  force_curve(base);
}

// Whether the steps so far make an activation, after which the next layer may begin.
bool ends_a_layer(const Tensor& tensor, const Reading& reading) {
  return !reading.multiplies_out() && !tensor.is_constant() && tensor.curve &&
         !all_formulas(tensor, &Formula::is_polynomial) && can_settle(tensor);
}

// A step after an activation continues it if the two make one activation, and else starts a layer.
// If it is no activation either way, later steps may yet complete one.
Tensor step_after_activation(const Node& node, std::vector<Tensor> operands, const Step& step) {
  std::optional<Tensor> continued;
  try {
    continued = stepped(node, operands, step, node.description());
  } catch (const InputError&) {
    continued.reset();
  }
  if (continued &&
      (all_formulas(*continued, &Formula::is_piecewise_linear) || can_settle(*continued))) {
    return *continued;
  }
  restart_curve(operands, node.reading());
  Tensor started = stepped(node, operands, step, node.description());
  return continued && !can_settle(started) ? *continued : started;
}

}  // namespace

void share(Tensor& tensor, Reading& reading) {
  if (tensor.is_constant() || !tensor.head.empty()) {
    return;
  }
  if (!reading.multiplies_out() && (!tensor.curve || ends_a_layer(tensor, reading))) {
    tensor = {reading.graph->shared(settled(tensor, reading)), tensor.element};
  }
  if (!tensor.curve && (!reading.multiplies_out() || !reading.graph->follows_units(tensor))) {
    force_curve(tensor);
  }
}

Tensor settled(const Tensor& tensor, Reading& reading) {
  if (!tensor.curve) {
    return tensor;
  }
  const Curve& curve = *tensor.curve;
  if (!curve.result) {
    try {
      curve.result = curve.steps == 0 ? *curve.base
                                      : Tensor(CurveUnits(curve, tensor.element, reading).tensor(),
                                               tensor.element);
    } catch (const InputError& error) {
      if (!curve.fallback) {
        refuse("{}: {}", curve.origin, error.what());
      }
      curve.result = curve.fallback();
    }
    curve.fallback = nullptr;
  }
  Tensor result = reshaped(curve.result.value_or(Tensor()), tensor.shape);
  result.element = tensor.element;
  return result;
}

void set_fallback(const Tensor& tensor, std::function<Tensor()> fallback) {
  if (tensor.curve && !tensor.curve->result && tensor.curve->steps <= kMaxFallbackSteps) {
    tensor.curve->fallback = std::move(fallback);
  }
}

bool can_settle(const Tensor& tensor) {
  try {
    if (tensor.curve) {
      for (const Formula& formula : tensor.curve->formulas) {
        unit_of(formula, tensor.element);
      }
    }
    return true;
  } catch (const InputError&) {
    return false;
  }
}

bool all_formulas(const Tensor& tensor, bool (Formula::*test)() const) {
  return tensor.curve && std::ranges::all_of(tensor.curve->formulas, test);
}

bool on_one_curve(std::span<const Tensor> operands) {
  return share_base(operands) && std::ranges::all_of(operands, [](const Tensor& tensor) {
           return tensor.curve ? tensor.curve->steps < kMaxAffineSteps
                               : tensor.size() <= kMaxAffineConstants;
         });
}

Tensor affine_step(const Node& node, std::span<const Tensor> operands, const Step& step) {
  std::string origin;
  for (const Tensor& operand : operands) {
    if (operand.curve && !operand.curve->origin.empty()) {
      origin = operand.curve->origin;
    }
  }
  return stepped(node, operands, step, origin.empty() ? node.description() : origin);
}

Tensor nonlinear_step(const Node& node, std::vector<Tensor> operands, const Step& step) {
  if (!share_base(operands)) {
    restart_curve(operands, node.reading());
  }
  const auto framed_step = [&](std::span<const Formula> given) {
    std::vector<Formula> framed(given.begin(), given.end());
    for (Formula& formula : framed) {
      if (formula.frame.degree() < 1 && formula.cuts.empty() && formula.cells[0].is_linear()) {
        formula.frame = formula.cells[0].plain;
      }
    }
    return step(framed);
  };
  if (std::ranges::count(operands, false, &Tensor::is_constant) == 1 &&
      std::ranges::any_of(operands,
                          [&](const Tensor& each) { return ends_a_layer(each, node.reading()); })) {
    return step_after_activation(node, std::move(operands), framed_step);
  }
  const Tensor result = stepped(node, operands, framed_step, node.description());
  return result.is_constant() ? settled(result, node.reading()) : result;
}

}  // namespace kinkbound::io
