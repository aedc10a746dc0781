#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "formats/containers/file.hpp"
#include "formats/read_model.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

inline std::filesystem::path sample(const std::string& name) {
  return std::filesystem::path(TEST_DATA) / "forms" / name;
}

inline std::string bytes_of(const std::filesystem::path& path) {
  return std::string(FileBytes(path).view());
}

/// The message of the InputError that `action` throws.
template <typename Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

/// read(options) for the samples, which are compared before their heads, and have ReLU unless they
/// name another activation.
template <typename Read>
auto as_sample(const Read& read, ReadOptions options = {}) {
  options.head = "drop";
  if (refusal([&] { read(options); }).find("ReLU as the activation") != std::string::npos) {
    options.activation = Activation();
  }
  return read(options);
}

inline Model read_sample(const std::filesystem::path& path, const ReadOptions& options = {}) {
  return as_sample([&](const ReadOptions& settled) { return read_model(path, settled); }, options);
}

inline Model sample_from_bytes(std::string_view bytes, const ReadOptions& options = {}) {
  return as_sample(
      [&](const ReadOptions& settled) { return io::model_from_bytes(bytes, "", settled); },
      options);
}

/// Compares each model that `listing` names with its listed outputs, and counts them.
inline int expect_listed_outputs(const std::filesystem::path& listing) {
  std::ifstream list(listing);
  std::string name;
  double tolerance = 0;
  Index rows = 0;
  Index inputs = 0;
  Index outputs = 0;
  int files = 0;
  for (; list >> name >> tolerance >> rows >> inputs >> outputs; ++files) {
    Matrix x(rows, inputs);
    for (Index i = 0; i < x.size(); ++i) {
      list >> x(i);
    }
    ReadOptions options;
    if (name == "custom_holder.pt") {  // whose forward is not in the file
      options.layers = {"net.0", "net.2"};
    }
    const Matrix found = evaluate(read_sample(listing.parent_path() / name, options).network, x);
    EXPECT_EQ(found.cols(), outputs) << name;
    for (Index i = 0; i < found.size(); ++i) {
      double expected = 0;
      list >> expected;
      EXPECT_NEAR(found(i), expected, tolerance * std::max(1.0, std::abs(expected))) << name;
    }
  }
  EXPECT_TRUE(list.eof());
  return files;
}

/// Gives each test an empty folder.
class WithFolder : public testing::Test {
 protected:
  WithFolder() {
    std::string pattern = testing::TempDir() + "kinkbound-XXXXXX";
    folder = ::mkdtemp(pattern.data());
  }
  ~WithFolder() override { std::filesystem::remove_all(folder); }

  std::filesystem::path file_with(std::string_view bytes, const std::string& name = "file") const {
    std::filesystem::remove(folder / name);
    std::ofstream(folder / name, std::ios::binary) << bytes;
    return folder / name;
  }

  std::filesystem::path folder;
};

}  // namespace kinkbound
