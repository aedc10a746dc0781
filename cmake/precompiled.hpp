// What takes most of the time to compile a small file. None of our own headers belongs here, or
// `./dev apart` would not notice a file that fails to include it.
#pragma once

#include <Random123/philox.h>
#include <fmt/format.h>
#include <gmpxx.h>

#include <Eigen/Core>
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <vector>

// Never called. It has the commonest templates instantiated here, once for all files.
inline void instantiate_common_templates() {
  Eigen::Matrix<double, -1, -1, Eigen::RowMajor | Eigen::DontAlign> matrix(1, 1);
  Eigen::Matrix<double, -1, 1, Eigen::DontAlign> vector = matrix.row(0);
  matrix.col(0) = vector;
  matrix = decltype(matrix)::Zero(1, 1);
  vector = decltype(vector)::Zero(1);
  std::tuple<decltype(matrix), decltype(vector)> copies{matrix, vector};
  const auto use = [](auto list) {
    list.push_back({});
    auto copy = list;
    list = copy;
    list = std::move(copy);
  };
  use(std::vector<double>(1));
  use(std::vector<Eigen::Index>(1));
  use(std::vector<std::string>(1));
  use(std::vector<mpq_class>(1));
  nlohmann::ordered_json json = {{"text", nlohmann::json::parse("").dump()}, {"number", 1.0}};
  json["list"].push_back(json.dump());
}
