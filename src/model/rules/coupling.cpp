#include "model/rules/coupling.hpp"

#include <sstream>

#include "base/require.hpp"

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

template <typename T>
std::vector<T> pulled_back(const Coupling& coupling, std::span<const T> u, const double* g) {
  std::vector<T> back(u.size(), T(0.0));
  std::visit([&](const auto& rule) { pull_back(rule, u, g, std::span(back)); }, coupling.rule);
  return back;
}

}  // namespace
}  // namespace formulas

const char* Coupling::title() const {
  return std::visit([](const auto& kind) { return kind.kTitle; }, rule);
}

std::string Coupling::signature() const {
  return std::visit([](const auto& kind) { return kind.signature(); }, rule);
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
  return std::visit([size](const auto& kind) { return kind.fits(size); }, rule);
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
