// The simplex method on "maximise the sum of y >= 0, where the rows times y add up to 0", which is
// unbounded just if a sum cancels. Pivots are fraction-free (Edmonds, 1967), and Bland's rule keeps
// them from cycling.
#include "proof/cells/gordan.hpp"

#include <algorithm>

namespace kinkbound::proof {
namespace {

/// One equation for each coordinate, and one column for each weight.
class ConeTableau {
 public:
  explicit ConeTableau(const std::vector<std::vector<mpz_class>>& rows) {
    for (size_t k = 0; k < rows[0].size(); ++k) {
      std::vector<mpz_class>& equation = equations_.emplace_back();
      for (const std::vector<mpz_class>& row : rows) {
        equation.push_back(row[k]);
      }
    }
    for (size_t i = 0; i < equations_.size();) {
      const auto first =
          std::ranges::find_if(equations_[i], [](const mpz_class& entry) { return entry != 0; });
      if (first == equations_[i].end()) {
        equations_.erase(equations_.begin() + static_cast<std::ptrdiff_t>(i));
      } else {
        basis_.push_back(first - equations_[i].begin());
        pivot(i++, basis_.back());
      }
    }
  }

  bool is_unbounded(size_t columns) {
    for (size_t column = 0; column < columns;) {
      mpz_class gain = denominator_;
      size_t leaving = equations_.size();
      for (size_t i = 0; i < equations_.size(); ++i) {
        gain -= equations_[i][column];
        if (is_positive(equations_[i][column]) &&
            (leaving == equations_.size() || basis_[i] < basis_[leaving])) {
          leaving = i;
        }
      }
      if (leaving == equations_.size()) {
        return true;
      }
      if (is_positive(gain)) {
        basis_[leaving] = column;
        pivot(leaving, column);
        column = 0;
      } else {
        ++column;
      }
    }
    return false;
  }

 private:
  [[nodiscard]] bool is_positive(const mpz_class& numerator) const {
    return sgn(numerator) == sgn(denominator_);
  }

  void pivot(size_t row, size_t column) {
    const std::vector<mpz_class>& kept = equations_[row];
    for (std::vector<mpz_class>& equation : equations_) {
      if (&equation == &kept) {
        continue;
      }
      factor_ = equation[column];
      for (size_t j = 0; j < equation.size(); ++j) {
        product_ = equation[j] * kept[column];
        mpz_submul(product_.get_mpz_t(), factor_.get_mpz_t(), kept[j].get_mpz_t());
        mpz_divexact(equation[j].get_mpz_t(), product_.get_mpz_t(), denominator_.get_mpz_t());
      }
    }
    denominator_ = kept[column];
  }

  std::vector<std::vector<mpz_class>> equations_;
  std::vector<size_t> basis_;
  mpz_class denominator_ = 1;
  mpz_class factor_;
  mpz_class product_;
};

}  // namespace

bool some_sum_cancels(const std::vector<std::vector<mpz_class>>& rows) {
  return ConeTableau(rows).is_unbounded(rows.size());
}

}  // namespace kinkbound::proof
