// Read-only access to the datasets of one HDF5 file, and to no other file.
#pragma once

#include <hdf5.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/array.hpp"

namespace pairsum::io {

/// Owns an identifier of any kind. A failed call's negative result is an empty handle.
class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id) : id_(id) {}
  Hdf5Handle(Hdf5Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Hdf5Handle& operator=(Hdf5Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Hdf5Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

void register_lzf_filter();

class Hdf5File {
 public:
  /// Bytes that are not mapped from `path`, as after decompression, are read from memory.
  Hdf5File(std::string path, const Bytes& bytes);

  /// The paths of all links in the file, a group's before its members'.
  std::vector<std::string> links() const;

  bool is_group(const std::string& name) const;
  bool is_dataset(const std::string& name) const;

  /// Empty unless the object has such an attribute and it is one string.
  std::string attribute(const std::string& name, const char* key) const;

  /// The values of an attribute; empty if there is none of that kind.
  std::vector<std::string> texts_of(const std::string& name, const char* key) const;
  std::vector<double> numbers_of(const std::string& name, const char* key) const;

  /// What a dataset holds where it was never written, if its writer chose that.
  std::optional<double> fill_value(const std::string& name) const;

  bool holds_records(const std::string& name) const;

  /// A dataset's kind and shape; `other` for what cannot be read.
  Entry describe(const std::string& name) const;

  /// A dataset of numbers with one or two dimensions, or only a rank's `own` rows of it.
  Matrix numbers(const std::string& name, const std::optional<OwnRows>& own = std::nullopt) const;

  /// Visits each element of a dataset of strings.
  void strings(const std::string& name, const std::function<void(std::string_view)>& visit) const;

  /// Refuses a name whose data would come from another file.
  void require_local(const std::string& name) const;

 private:
  Hdf5Handle open(const std::string& name) const;
  Hdf5Handle open_for_reading(const std::string& name, std::size_t element_size) const;
  [[noreturn]] void fail_to_read(const std::string& name, hid_t dataset) const;

  std::string path_;
  Hdf5Handle file_{-1};
  Hdf5Handle local_links_{-1};
};

}  // namespace pairsum::io
