// A fixture that runs each test in a folder of its own, beside links to fixtures/.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "core/element.hpp"
#include "io/read.hpp"
#include "pairsum/error.hpp"

namespace pairsum::io {

using Rows = std::vector<std::vector<double>>;
using Texts = std::vector<std::string>;

inline const Rows kPoints = {{1, 2}, {3, 5}, {7, 11}};

class Files : public testing::Test {
 protected:
  void SetUp() override {
    folder_ = testing::TempDir() + "pairsum-io-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    std::filesystem::current_path(folder_);
    for (const auto& entry : std::filesystem::directory_iterator(PAIRSUM_FIXTURES)) {
      std::filesystem::create_symlink(entry.path(), entry.path().filename());
    }
  }
  void TearDown() override {
    std::filesystem::current_path("/");
    std::filesystem::remove_all(folder_);
  }

 private:
  std::string folder_;
};

inline std::string save(const std::string& name, std::string_view bytes) {
  std::filesystem::remove(name);
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

inline std::string contents(const std::string& name) {
  std::ostringstream bytes;
  bytes << std::ifstream(name, std::ios::binary).rdbuf();
  return bytes.str();
}

inline Rows rows_of(const Matrix& matrix) {
  Rows rows(matrix.view.rows);
  for (std::int64_t i = 0; i < matrix.view.rows; ++i) {
    for (std::int64_t j = 0; j < matrix.view.columns; ++j) {
      rows[i].push_back(Elements(matrix.view)(i, j));
    }
  }
  return rows;
}

inline Rows rows_of(const std::optional<Matrix>& matrix) {
  return matrix ? rows_of(*matrix) : Rows{};
}

inline Rows points_of(const Request& request) { return rows_of(read_inputs(request).points); }

/// Each point's label.
inline Texts labels_of(const Inputs& inputs) {
  Texts texts;
  if (inputs.labels.empty()) return texts;
  for (const std::int32_t code : inputs.labels[0].codes)
    texts.push_back(inputs.labels[0].names.at(code));
  return texts;
}

/// The labels in a file, for three points; unlabelled rows are dropped.
inline Texts labels_in(const std::string& file) {
  return labels_of(
      read_inputs({.points = "version1.npy", .labels = file, .drop_unlabelled = true}));
}

inline Texts texts_of(const Strings& strings) {
  Texts texts;
  for (std::int64_t i = 0; i < strings.size(); ++i) texts.emplace_back(strings[i]);
  return texts;
}

inline testing::AssertionResult mentions(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no \"" << part << "\" in: " << text;
}

inline testing::AssertionResult refused(const Request& request, std::string_view cause) {
  try {
    read_inputs(request);
  } catch (const InputError& error) {
    return mentions(error.what(), cause);
  }
  return testing::AssertionFailure() << "it was read";
}

inline testing::AssertionResult noted(const Request& request, std::string_view part) {
  std::string notes;
  for (const std::string& note : read_inputs(request).notes) notes += note + "\n";
  return mentions(notes, part);
}

}  // namespace pairsum::io
