#include "model/coupling.hpp"

#include <fmt/format.h>

#include <sstream>

#include "base/overloaded.hpp"
#include "base/require.hpp"
#include "model/coupling_formulas.hpp"

namespace kinkbound {
namespace formulas {
namespace {

/// A number and its derivative in one direction.
struct Dual {
  explicit Dual(double number, double derivative = 0) : x(number), dx(derivative) {}
  double x;
  double dx;
};

Dual operator+(Dual a, Dual b) { return Dual(a.x + b.x, a.dx + b.dx); }
Dual operator-(Dual a, Dual b) { return Dual(a.x - b.x, a.dx - b.dx); }
Dual operator*(Dual a, Dual b) { return Dual(a.x * b.x, a.dx * b.x + a.x * b.dx); }
Dual operator/(Dual a, Dual b) { return Dual(a.x / b.x, (a.dx - a.x / b.x * b.dx) / b.x); }
Dual square(Dual a) { return a * a; }
Dual log(Dual a) { return Dual(std::log(a.x), a.dx / a.x); }
Dual at_least(Dual a, double least) { return a.x < least ? Dual(least) : a; }
double rough(Dual a) { return a.x; }

Dual sqrt(Dual a) {
  const double root = std::sqrt(a.x);
  return Dual(root, a.dx == 0 ? 0 : a.dx / (2 * root));
}

Dual exp(Dual a) {
  const double power = std::exp(a.x);
  return Dual(power, power * a.dx);
}

Dual tanh(Dual a) {
  const double t = std::tanh(a.x);
  return Dual(t, (1 - t * t) * a.dx);
}

Dual sigmoid(Dual a) {
  const double s = formulas::sigmoid(a.x);
  return Dual(s, s * (1 - s) * a.dx);
}

std::vector<Dual> duals(std::span<const double> u, std::span<const double> du) {
  std::vector<Dual> numbers;
  numbers.reserve(u.size());
  for (size_t i = 0; i < u.size(); ++i) {
    numbers.emplace_back(u[i], du[i]);
  }
  return numbers;
}

using formulas::at_least;
using formulas::rough;
using formulas::sigmoid;
using formulas::square;
using std::sqrt;
using std::tanh;

// Each writes J(u)' g, and expects zeros in `back`.

template <typename T>
void pull_back(const Products& rule, std::span<const T> u, const double* g, std::span<T> back) {
  for (const auto& [output, left, right] : rule.terms) {
    back[left] = back[left] + T(g[output]) * u[right];
    back[right] = back[right] + T(g[output]) * u[left];
  }
}

template <typename T>
void pull_back(const Normalisation& rule, std::span<const T> u, const double* g,
               std::span<T> back) {
  for (Index first = 0; first < std::ssize(u); first += rule.group) {
    const T length = divisor(rule, u.subspan(first, rule.group));
    const T factor = T(1.0) / length;
    T along(0.0);
    const bool turns = !rule.clamped || rough(length) > rule.epsilon;
    for (Index i = first; i < first + rule.group && turns; ++i) {
      along = along + T(g[i]) * u[i];
    }
    along = along * square(factor);
    for (Index i = first; i < first + rule.group; ++i) {
      back[i] = (T(g[i]) - u[i] * along) * factor;
    }
  }
}

template <typename T>
void pull_back(const Length& rule, std::span<const T> u, const double* g, std::span<T> back) {
  for (Index first = 0; first < std::ssize(u); first += rule.group) {
    const T length = at_least(sqrt(sum_of_squares(u.subspan(first, rule.group))), 1e-150);
    for (Index i = first; i < first + rule.group; ++i) {
      back[i] = T(g[first / rule.group]) * u[i] / length;
    }
  }
}

template <typename T>
void pull_back(const Softmax& rule, std::span<const T> u, const double* g, std::span<T> back) {
  value(rule, u, back);
  for (Index first = 0; first < std::ssize(u); first += rule.group) {
    T mean(0.0);
    for (Index i = first; i < first + rule.group; ++i) {
      mean = mean + T(g[i]) * back[i];
    }
    for (Index i = first; i < first + rule.group; ++i) {
      back[i] = back[i] * (T(g[i]) - mean);
    }
  }
}

template <typename T>
void pull_back(const LogSumExp& rule, std::span<const T> u, const double* g, std::span<T> back) {
  value(Softmax{rule.group}, u, back);
  for (Index i = 0; i < std::ssize(u); ++i) {
    back[i] = back[i] * T(g[i / rule.group]);
  }
}

template <typename T>
void pull_back(const LstmOutput& /*rule*/, std::span<const T> u, const double* g,
               std::span<T> back) {
  const Index n = std::ssize(u) / 5;
  const T one(1.0);
  for (Index j = 0; j < n; ++j) {
    const T input = sigmoid(u[j]);
    const T forget = sigmoid(u[n + j]);
    const T fresh = tanh(u[2 * n + j]);
    const T output = sigmoid(u[3 * n + j]);
    const T shown = tanh(forget * u[4 * n + j] + input * fresh);
    const T cell = T(g[j]) * output * (one - square(shown));
    back[j] = cell * fresh * input * (one - input);
    back[n + j] = cell * u[4 * n + j] * forget * (one - forget);
    back[2 * n + j] = cell * input * (one - square(fresh));
    back[3 * n + j] = T(g[j]) * shown * output * (one - output);
    back[4 * n + j] = cell * forget;
  }
}

template <typename T>
std::vector<T> pulled_back(const Coupling& coupling, std::span<const T> u, const double* g) {
  std::vector<T> back(u.size(), T(0.0));
  std::visit([&](const auto& rule) { pull_back(rule, u, g, std::span(back)); }, coupling.rule);
  return back;
}

}  // namespace
}  // namespace formulas

const char* Coupling::title() const {
  return std::visit(Overloaded{[](const Products&) { return "a product"; },
                               [](const Normalisation&) { return "a normalisation"; },
                               [](const Length&) { return "a 2-norm"; },
                               [](const Softmax&) { return "a softmax"; },
                               [](const LogSumExp&) { return "a log-sum-exp"; },
                               [](const LstmOutput&) { return "an LSTM cell"; }},
                    rule);
}

std::string Coupling::signature() const {
  return std::visit(
      Overloaded{[](const Products& products) {
                   std::string text = "products";
                   for (const auto& [output, left, right] : products.terms) {
                     fmt::format_to(std::back_inserter(text), ":{},{},{}", output, left, right);
                   }
                   return text;
                 },
                 [](const Normalisation& norm) {
                   return fmt::format("{}:{}:{}", norm.clamped ? "direction" : "normalise",
                                      norm.group, norm.epsilon);
                 },
                 [](const Length& length) { return fmt::format("length:{}", length.group); },
                 [](const Softmax& softmax) { return fmt::format("softmax:{}", softmax.group); },
                 [](const LogSumExp& sum) { return fmt::format("log_sum_exp:{}", sum.group); },
                 [](const LstmOutput&) { return std::string("lstm_output"); }},
      rule);
}

Coupling Coupling::from_signature(std::string text) {
  std::ranges::replace_if(
      text, [](char letter) { return letter == ':' || letter == ','; }, ' ');
  std::istringstream words(text);
  words.imbue(std::locale::classic());
  std::string kind;
  words >> kind;
  if (kind == "products") {
    Products products;
    for (GraphBuilder::Product term{}; words >> term.output >> term.left >> term.right;) {
      products.terms.push_back(term);
    }
    return {std::move(products)};
  }
  Index group = 0;
  double epsilon = 0;
  words >> group >> epsilon;
  for (Coupling& known : std::vector<Coupling>{{Normalisation{group, epsilon, false}},
                                               {Normalisation{group, epsilon, true}},
                                               {Length{group}},
                                               {Softmax{group}},
                                               {LogSumExp{group}},
                                               {LstmOutput{}}}) {
    if (const std::string own = known.signature(); own.substr(0, own.find(':')) == kind) {
      return std::move(known);
    }
  }
  refuse("a step is of no known kind");
}

bool Coupling::fits(Index size) const {
  const auto inside = [&](const GraphBuilder::Product& term) {
    const auto [least, most] = std::minmax({term.output, term.left, term.right});
    return least >= 0 && most < size;
  };
  const auto divides = [&](Index group) { return group > 0 && size % group == 0; };
  return std::visit(Overloaded{[&](const Products& products) {
                                 return std::ranges::all_of(products.terms, inside) &&
                                        std::ranges::is_sorted(products.terms, {},
                                                               &GraphBuilder::Product::output);
                               },
                               [&](const Normalisation& norm) {
                                 return divides(norm.group) && norm.epsilon >= 0 &&
                                        std::isfinite(norm.epsilon);
                               },
                               [&](const LstmOutput&) { return divides(5); },
                               [&](const auto& in_runs) { return divides(in_runs.group); }},
                    rule);
}

void Coupling::value(std::span<const double> u, std::span<double> result) const {
  std::ranges::copy(formulas::values(*this, u), result.begin());
}

void Coupling::tangent(std::span<const double> u, std::span<const double> du,
                       std::span<double> result) const {
  std::ranges::transform(formulas::values<formulas::Dual>(*this, formulas::duals(u, du)),
                         result.begin(), &formulas::Dual::dx);
}

void Coupling::adjoint(std::span<const double> u, std::span<const double> g,
                       std::span<double> result) const {
  std::ranges::copy(formulas::pulled_back(*this, u, g.data()), result.begin());
}

// Second derivatives are symmetric, so this is the adjoint's derivative along du.
void Coupling::bend(std::span<const double> u, std::span<const double> du,
                    std::span<const double> g, std::span<double> result) const {
  std::ranges::transform(
      formulas::pulled_back<formulas::Dual>(*this, formulas::duals(u, du), g.data()),
      result.begin(), &formulas::Dual::dx);
}

}  // namespace kinkbound
