#include "paper/law/paper_rates.hpp"

#include <algorithm>
#include <cmath>

namespace kinkbound::law {
namespace {

void add_kink_rates(const ScalarLaw& law, double eps, double k, std::vector<PaperRate>& rates) {
  const double n = law.n;
  const double d = law.d;
  const double log_delta = std::log(8 / law.delta);
  const double log_n_delta = log_delta + std::log(n);
  SideCondition inputs{"inputs on the sphere or Gaussian", law.inputs == InputLaw::sphere};
  if (law.inputs == InputLaw::gaussian) {
    inputs = {"d >= 2 ln(8n/delta)", d >= 2 * log_n_delta};
  }
  const char* formula = "eps sqrt(n / ((k+1) ln((k+1)nd/eps)))";
  const double value = eps * std::sqrt(n / ((k + 1) * (std::log((k + 1) * n * d) - std::log(eps))));
  rates.push_back({"Theorem 1.2",
                   formula,
                   value,
                   {inputs, {"n >= C ln(8/delta) / eps^2", n * eps * eps >= log_delta}}});
  rates.push_back({"Theorem 1.5",
                   formula,
                   value,
                   {inputs,
                    {"n >= C ln(8n/delta) / eps^2", n * eps * eps >= log_n_delta},
                    {"k <= n", k <= n}}});
  const double log_size = 1 + std::log((k + 1) * d * d * d * (2 + 1 / eps));
  const double needed = log_delta / (eps * eps) + (k + 1) * d * (1 / eps + d) * log_size;
  rates.push_back({"Theorem 7.5",
                   "eps sqrt(n / ((k+1) A)), A = ln(e(k+1)d^3(2 + 1/eps))",
                   eps * std::sqrt(n / ((k + 1) * log_size)),
                   {{"inputs on the sphere", law.inputs == InputLaw::sphere},
                    {"n >= C (ln(8/delta) / eps^2 + (k+1)d(d + 1/eps)A)", n >= needed}}});
}

void add_width_rates(const ScalarLaw& law, double mse, double m, std::vector<PaperRate>& rates) {
  const double n = law.n;
  const double d = law.d;
  const double p = m + 1;
  const SideCondition exact{"an exact fit of fair signs on the sphere",
                            law.inputs == InputLaw::sphere && !law.noise && mse == 0};
  rates.push_back({"Theorem 8.1",
                   "n^(1/p) / sqrt(p), p = m + 1",
                   std::pow(n, 1 / p) / std::sqrt(p),
                   {exact,
                    {"n >= C (d ln n + md)", n >= d * (std::log(n) + m)},
                    {"m <= c min(n, d)", m <= std::min(n, d)}}});
  const double net_cost = p * d * std::log(n * d);
  rates.push_back({"Theorem 8.3",
                   "(sqrt(d) / p) (n^2 / (pd ln(nd)))^(1/p)",
                   std::sqrt(d) / p * std::pow(n * n / net_cost, 1 / p),
                   {exact,
                    {"d >= Cp", d >= p},
                    {"n >= Cpd ln(nd)", n >= net_cost},
                    {"p <= c ln n", p <= std::log(n)}}});
}

}  // namespace

std::vector<PaperRate> paper_rates(const ScalarLaw& law, double mse,
                                   std::optional<std::int64_t> kinks,
                                   std::optional<std::int64_t> units) {
  std::vector<PaperRate> rates;
  if (const auto size = static_cast<double>(units.value_or(kinks.value_or(0))); size > 0) {
    rates.push_back(
        {"Conjecture 1.1", units ? "sqrt(n / m)" : "sqrt(n / k)", std::sqrt(law.n / size), {}});
  }
  if (kinks) {
    add_kink_rates(law, law.variance() - mse, static_cast<double>(*kinks), rates);
  }
  if (units) {
    add_width_rates(law, mse, static_cast<double>(*units), rates);
  }
  return rates;
}

}  // namespace kinkbound::law
