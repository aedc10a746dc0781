#include "base/blas.hpp"

#include <cblas.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <new>
#include <string>
#include <thread>
#include <vector>

#include "base/parallel.hpp"
#include "base/simd.hpp"

// Absent from a shared OpenBLAS, which has started before this library loads.
extern "C" [[gnu::weak]] void gotoblas_init();
// OpenBLAS's pool of work buffers. It keeps a buffer that is freed for the next caller.
extern "C" void* blas_memory_alloc(int position);
extern "C" void blas_memory_free(void* buffer);

namespace kinkbound {
namespace {

// BLAS runs about this many times faster than the plain loops for which thread costs are set.
constexpr double kBlasSpeed = 32;
constexpr Index kSmallCholesky = 32;

// OpenBLAS starts spinning threads in its constructor, unless the environment says otherwise.
// Starting it here first keeps that setting from the rest of the process.
[[gnu::constructor(101)]] void start_openblas() {
  constexpr const char* kThreads = "OPENBLAS_NUM_THREADS";
  if (gotoblas_init == nullptr) {
    return;
  }
  const char* set = std::getenv(kThreads);
  const std::string before = set != nullptr ? set : "";
  setenv(kThreads, "1", 1);
  gotoblas_init();
  if (set != nullptr) {
    setenv(kThreads, before.c_str(), 1);
  } else {
    unsetenv(kThreads);
  }
}

void keep_blas_on_one_thread() {
  [[maybe_unused]] static const bool done = (openblas_set_num_threads(1), true);
}

/// Debian's OpenBLAS has work buffers for 128 callers in the whole process, and breaks beyond that.
constexpr size_t kMostBlasSlots = 96;

bool is_limited(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

bool can_map(size_t bytes) {
  void* place = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return place != MAP_FAILED && munmap(place, bytes) == 0;
}

/// How many threads may be in BLAS at once. Each needs a buffer of 128 MB, and OpenBLAS retries for
/// ever if it cannot map one. So under a limit on memory all buffers are made now: one if it fits,
/// and more while they leave most of the room to the rest of the work.
size_t reserve_blas_buffers() {
  constexpr size_t kRoomForABuffer = size_t{144} << 20U;
  if (!is_limited(RLIMIT_AS) && !is_limited(RLIMIT_DATA)) {
    return kMostBlasSlots;
  }
  const size_t wanted = std::clamp<size_t>(std::thread::hardware_concurrency(), 1, kMostBlasSlots);
  std::vector<void*> buffers;
  buffers.reserve(wanted);
  while (buffers.size() < wanted && can_map((1 + 3 * buffers.size()) * kRoomForABuffer)) {
    buffers.push_back(blas_memory_alloc(0));
  }
  if (buffers.empty()) {
    throw std::bad_alloc();
  }
  std::ranges::for_each(buffers, blas_memory_free);
  return buffers.size();
}

/// Held during each call to BLAS. A thread returns to the slot that it had last, on a cache line of
/// its own, so this costs one uncontended exchange.
class BlasSlot {
 public:
  BlasSlot() {
    static const size_t count = reserve_blas_buffers();
    for (size_t tries = 1; slots[mine].taken.exchange(true, std::memory_order_acquire); ++tries) {
      mine = (mine + 1) % count;
      if (tries % count == 0) {
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
    }
  }
  ~BlasSlot() { slots[mine].taken.store(false, std::memory_order_release); }
  BlasSlot(const BlasSlot&) = delete;
  BlasSlot& operator=(const BlasSlot&) = delete;

 private:
  struct alignas(64) Slot {
    std::atomic<bool> taken;
  };
  static inline std::array<Slot, kMostBlasSlots> slots;
  static inline thread_local size_t mine = 0;
};

template <typename T>
CBLAS_TRANSPOSE operation(const View<T>& view) {
  return view.transposed ? CblasTrans : CblasNoTrans;
}

template <typename T>
int leading(const View<T>& view) {
  return static_cast<int>(std::max<Index>(view.stride, 1));
}

double blas_work(Index rows, Index cols, Index depth) {
  return static_cast<double>(rows * cols) * static_cast<double>(depth) / kBlasSpeed;
}

template <typename T, typename Gemm>
void multiply_with(Gemm gemm, View<T> c, View<const T> a, View<const T> b, T alpha, T beta) {
  keep_blas_on_one_thread();
  if (c.rows == 0 || c.cols == 0) {
    return;
  }
  const auto block = [&](View<T> part, View<const T> left, View<const T> right) {
    const BlasSlot slot;
    gemm(CblasRowMajor, operation(left), operation(right), static_cast<int>(part.rows),
         static_cast<int>(part.cols), static_cast<int>(left.cols), alpha, left.data, leading(left),
         right.data, leading(right), beta, part.data, leading(part));
  };
  const auto share = [&](Index begin, Index end) {
    if (c.rows >= c.cols) {
      block(c.row_range(begin, end), a.row_range(begin, end), b);
    } else {
      block(c.col_range(begin, end), a, b.col_range(begin, end));
    }
  };
  parallel_ranges(std::max(c.rows, c.cols), blas_work(c.rows, c.cols, a.cols), std::cref(share));
}

template <typename T, typename Gemv>
void multiply_vector_with(Gemv gemv, T* y, View<const T> a, const T* x, bool add) {
  keep_blas_on_one_thread();
  const View<const T> stored = a.transposed ? a.t() : a;
  std::fill_n(y, add ? 0 : a.rows, T{0});
  const BlasSlot slot;
  gemv(CblasRowMajor, operation(a), static_cast<int>(stored.rows), static_cast<int>(stored.cols), 1,
       a.data, leading(a), x, 1, 1, y, 1);
}

View<const double> read_only(View<double> view) {
  return {view.data, view.rows, view.cols, view.stride};
}

// Right-looking, with the pivot column copied out so that the update runs along rows.
KINKBOUND_VECTORISED bool small_cholesky(double* matrix, Index size, Index stride) {
  double column[kSmallCholesky];
  for (Index k = 0; k < size; ++k) {
    const double pivot = matrix[k * stride + k];
    if (!(pivot > 0 && pivot <= std::numeric_limits<double>::max())) {
      return false;
    }
    const double root = std::sqrt(pivot);
    const double inverse = 1 / root;
    matrix[k * stride + k] = root;
    for (Index i = k + 1; i < size; ++i) {
      double* row = matrix + i * stride;
      const double entry = row[k] * inverse;
      row[k] = column[i] = entry;
      for (Index j = k + 1; j <= i; ++j) {
        row[j] -= entry * column[j];
      }
    }
  }
  return true;
}

}  // namespace

void multiply(View<double> c, View<const double> a, View<const double> b, double alpha,
              double beta) {
  multiply_with(cblas_dgemm, c, a, b, alpha, beta);
}

void multiply(View<float> c, View<const float> a, View<const float> b, float alpha, float beta) {
  multiply_with(cblas_sgemm, c, a, b, alpha, beta);
}

void multiply_vector(double* y, View<const double> a, const double* x, bool add) {
  multiply_vector_with(cblas_dgemv, y, a, x, add);
}

void multiply_vector(float* y, View<const float> a, const float* x, bool add) {
  multiply_vector_with(cblas_sgemv, y, a, x, add);
}

Matrix product(View<const double> a, View<const double> b) {
  Matrix result(a.rows, b.cols);
  multiply(result, a, b);
  return result;
}

void add_gram(View<double> c, View<const double> a, double alpha, double beta) {
  keep_blas_on_one_thread();
  // Bands of rows cut at square roots hold equal parts of the triangle.
  const auto edge = [&](Index share) {
    return static_cast<Index>(std::llround(std::sqrt(static_cast<double>(share * c.rows))));
  };
  const auto band = [&](Index first_share, Index last_share) {
    const Index begin = edge(first_share);
    const Index end = edge(last_share);
    const View<double> rows = c.row_range(begin, end);
    const View<const double> factor = a.row_range(begin, end);
    multiply(rows.col_range(0, begin), factor, a.row_range(0, begin).t(), alpha, beta);
    const BlasSlot slot;
    cblas_dsyrk(CblasRowMajor, CblasLower, operation(a), static_cast<int>(end - begin),
                static_cast<int>(a.cols), alpha, factor.data, leading(a), beta, rows.data + begin,
                leading(c));
  };
  parallel_ranges(c.rows, blas_work(c.rows, c.rows / 2, a.cols), std::cref(band));
}

void solve_right(View<double> b, View<const double> factor) {
  keep_blas_on_one_thread();
  const auto share = [&](Index begin, Index end) {
    const BlasSlot slot;
    cblas_dtrsm(CblasRowMajor, CblasRight, CblasLower, operation(factor), CblasNonUnit,
                static_cast<int>(end - begin), static_cast<int>(b.cols), 1, factor.data,
                leading(factor), b.row_range(begin, end).data, leading(b));
  };
  parallel_ranges(b.rows, blas_work(b.rows, b.cols / 2, b.cols), std::cref(share));
}

bool cholesky(View<double> matrix) {  // NOLINT(misc-no-recursion): halves the size each time
  const Index size = matrix.rows;
  if (size <= kSmallCholesky) {
    return small_cholesky(matrix.data, size, matrix.stride);
  }
  const Index half = (size / 2 + 7) / 8 * 8;
  const View<double> top = matrix.row_range(0, half).col_range(0, half);
  const View<double> panel = matrix.row_range(half, size).col_range(0, half);
  const View<double> rest = matrix.row_range(half, size).col_range(half, size);
  if (!cholesky(top)) {
    return false;
  }
  solve_right(panel, read_only(top).t());
  add_gram(rest, read_only(panel), -1);
  return cholesky(rest);
}

}  // namespace kinkbound
