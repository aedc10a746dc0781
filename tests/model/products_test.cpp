// base/blas and base/narrow against plain loops. Entries are small integers, so sums are exact in
// any order. The large shapes are big enough for two threads to share them.
#include <gtest/gtest.h>

#include <latch>
#include <limits>
#include <thread>
#include <vector>

#include "base/narrow.hpp"
#include "base/parallel.hpp"
#include "base/random.hpp"

namespace kinkbound {
namespace {

struct Shape {
  Index rows;
  Index cols;
  Index depth;

  /// In large products only every `step`th diagonal is recomputed.
  [[nodiscard]] Index step() const { return rows * cols * depth > 100000 ? 37 : 1; }
};

/// A random matrix whose stored rows are followed by entries that nothing may change.
template <typename T>
class Block {
 public:
  Block(Random& random, Index rows, Index cols, bool transposed = false)
      : rows_(transposed ? cols : rows),
        cols_(transposed ? rows : cols),
        transposed_(transposed),
        entries_((rows_ + 1) * (cols_ + kMargin), kGuard) {
    std::uint64_t bits = 0;
    for (Index i = 0; i < rows_; ++i) {
      T* row = entries_.data() + i * (cols_ + kMargin);
      for (Index j = 0; j < cols_; ++j, bits >>= 3) {
        bits = j % 21 == 0 ? random.bits() : bits;
        row[j] = static_cast<T>(bits & 7) - 3;
      }
    }
  }

  T& operator()(Index i, Index j) {
    return entries_[transposed_ ? j * (cols_ + kMargin) + i : i * (cols_ + kMargin) + j];
  }
  View<T> out() { return {entries_.data(), rows_, cols_, cols_ + kMargin}; }
  [[nodiscard]] View<const T> in() const {
    const View<const T> view(entries_.data(), rows_, cols_, cols_ + kMargin);
    return transposed_ ? view.t() : view;
  }
  [[nodiscard]] bool guards_intact() const {
    return std::ranges::count(entries_, kGuard) == std::ssize(entries_) - rows_ * cols_;
  }

 private:
  static constexpr Index kMargin = 3;
  static constexpr T kGuard = 0.125;

  Index rows_;
  Index cols_;
  bool transposed_;
  std::vector<T> entries_;
};

template <typename T, typename Expected>
void expect_entries(Block<T>& actual, const Shape& shape, const Expected& expected) {
  EXPECT_TRUE(actual.guards_intact());
  for (Index i = 0; i < shape.rows; ++i) {
    for (Index j = i % shape.step(); j < shape.cols; j += shape.step()) {
      ASSERT_EQ(actual(i, j), expected(i, j)) << "entry " << i << ", " << j << " of " << shape.rows
                                              << " x " << shape.cols << " x " << shape.depth;
    }
  }
}

template <typename Term>
auto sum_over(Index count, const Term& term) {
  decltype(term(0)) sum = 0;
  for (Index k = 0; k < count; ++k) {
    sum += term(k);
  }
  return sum;
}

/// `compute` must set c to alpha * a * b + beta * c.
template <typename T, typename Compute>
void expect_product(const Shape& shape, int transposes, T alpha, T beta, const Compute& compute) {
  const ThreadBudget budget(2);
  Random random(720, transposes);
  Block<T> a(random, shape.rows, shape.depth, (transposes & 1) != 0);
  Block<T> b(random, shape.depth, shape.cols, (transposes & 2) != 0);
  Block<T> before(random, shape.rows, shape.cols);
  Block<T> c = before;
  compute(c.out(), a.in(), b.in());
  expect_entries(c, shape, [&](Index i, Index j) {
    return alpha * sum_over(shape.depth, [&](Index k) { return a(i, k) * b(k, j); }) +
           beta * before(i, j);
  });
}

template <typename T>
void expect_blas_products(const Shape& shape) {
  for (int transposes = 0; transposes < 4; ++transposes) {
    expect_product<T>(shape, transposes, -2, 3,
                      [](auto c, auto a, auto b) { multiply(c, a, b, T{-2}, T{3}); });
  }
}

template <typename T>
void expect_narrow_products(const Shape& shape) {
  for (const int transposes : {0, 1}) {
    for (const bool add : {false, true}) {
      expect_product<T>(shape, transposes, 1, add ? 1 : 0,
                        [&](auto c, auto a, auto b) { narrow_multiply(c, a, b, add); });
    }
  }
}

TEST(Products, MultiplyMatchesPlainLoops) {
  for (const Shape& shape : {Shape{0, 3, 2}, Shape{3, 0, 2}, Shape{3, 2, 0}, Shape{1, 1, 1},
                             Shape{5, 17, 9}, Shape{33, 4, 21}}) {
    expect_blas_products<float>(shape);
    expect_blas_products<double>(shape);
  }
  expect_blas_products<float>({331, 311, 320});
  expect_blas_products<double>({311, 331, 320});
}

TEST(Products, NarrowMultiplyMatchesPlainLoops) {
  for (const Index rows : {0, 1, 2, 3, 7, 8, 15}) {
    for (const Shape& shape : {Shape{rows, 8, 0}, Shape{rows, 8, 64}, Shape{rows, 16, 129},
                               Shape{rows, 32, 5}, Shape{rows, 40, 3}}) {
      expect_narrow_products<float>(shape);
      expect_narrow_products<double>(shape);
    }
  }
  expect_narrow_products<float>({1027, 16, 513});
  expect_narrow_products<double>({515, 32, 513});
}

TEST(Products, AddGramChangesOnlyTheLowerTriangle) {
  const ThreadBudget budget(2);
  Random random(721);
  for (const Shape& shape : {Shape{1, 1, 4}, Shape{4, 4, 0}, Shape{19, 19, 7}, {411, 411, 400}}) {
    for (const bool transposed : {false, true}) {
      Block<double> a(random, shape.rows, shape.depth, transposed);
      Block<double> before(random, shape.rows, shape.rows);
      Block<double> c = before;
      add_gram(c.out(), a.in(), -2, 3);
      expect_entries(c, shape, [&](Index i, Index j) {
        const auto term = [&](Index k) { return a(i, k) * a(j, k); };
        return j > i ? before(i, j) : 3 * before(i, j) - 2 * sum_over(shape.depth, term);
      });
    }
  }
}

/// Lower triangular, with 64 on the diagonal: dividing by that is exact.
Block<double> triangular_factor(Random& random, Index size) {
  Block<double> factor(random, size, size);
  for (Index i = 0; i < size; ++i) {
    for (Index j = i; j < size; ++j) {
      factor(i, j) = i == j ? 64 : 0;
    }
  }
  return factor;
}

TEST(Factorisations, SolveRightUndoesAProduct) {
  const ThreadBudget budget(2);
  Random random(722);
  for (const Shape& shape : {Shape{1, 1, 1}, Shape{6, 11, 11}, Shape{811, 290, 290}}) {
    const Block<double> factor = triangular_factor(random, shape.cols);
    for (const View<const double>& view : {factor.in(), factor.in().t()}) {
      Block<double> solution(random, shape.rows, shape.cols);
      Block<double> b = solution;
      multiply(b.out(), solution.in(), view);
      solve_right(b.out(), view);
      expect_entries(b, shape, [&](Index i, Index j) { return solution(i, j); });
    }
  }
}

TEST(Products, HoldWithMoreCallersThanBlasHasBuffers) {
  constexpr int kCallers = 300;
  const Matrix ones = Matrix::Ones(200, 200);
  std::vector<double> sums(kCallers);
  std::latch start(kCallers);
  {
    std::vector<std::jthread> callers;
    callers.reserve(kCallers);
    for (double& sum : sums) {
      callers.emplace_back([&, result = &sum] {
        start.arrive_and_wait();
        *result = product(ones, ones)(199, 199);
      });
    }
  }
  EXPECT_EQ(sums, std::vector<double>(kCallers, 200));
}

TEST(Factorisations, CholeskyRecoversAFactorAndRefusesBadPivots) {
  using Limits = std::numeric_limits<double>;
  const ThreadBudget budget(2);
  Random random(723);
  for (const Index size : {1, 5, 32, 33, 150}) {
    Block<double> factor = triangular_factor(random, size);
    Block<double> gram = factor;
    add_gram(gram.out(), factor.in(), 1, 0);
    for (const Index pivot : {Index{0}, size / 2, size - 1}) {
      for (const double change : {-64.0 * 64, -1e6, Limits::quiet_NaN(), Limits::infinity()}) {
        Block<double> bad = gram;
        bad(pivot, pivot) += change;
        EXPECT_FALSE(cholesky(bad.out())) << pivot << " of " << size << " changed by " << change;
      }
    }
    ASSERT_TRUE(cholesky(gram.out()));
    expect_entries(gram, {size, size, 1}, [&](Index i, Index j) { return factor(i, j); });
  }
}

}  // namespace
}  // namespace kinkbound
