// Format 1 is format 2 without names, errors and integers, and with XXH3-64 as its checksum. A
// finished batch has its columns, a *floor* that bounds the absolute error of its sums, and its
// results. Those of a product are each column's total, and then the rows of y. The rows that the
// floor may have spoilt are marked here for the second pass.
#include "engine/checkpoint/format1.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <sstream>

#include "comm/solo.hpp"
#include "engine/points/prepared_points.hpp"
#include "engine/reductions/weighted_sum_steps.hpp"
#include "engine/rows.hpp"
#include "engine/runtime/local.hpp"
#include "engine/schedule/skipping.hpp"

namespace pairsum::engine {
namespace {

constexpr std::string_view kConverting = "converting the checkpoint";

struct Batch {
  Index columns = 1;
  double floor = 0;
  std::vector<double> values{};
};

struct Begun : Partial {
  std::vector<std::int64_t> sums{};  ///< Its words.
};

template <class T>
std::vector<T> take_front(std::vector<T>& values, Index count) {
  std::vector<T> front(values.begin(), values.begin() + count);
  values.erase(values.begin(), values.begin() + count);
  return front;
}

/// Moves a file's batches, from the front, into a checkpoint.
class Converter {
 public:
  Converter(std::istream* file, const std::string& path) : in_(*alone_, file, path) {
    result_.fingerprint = in_.value<Fingerprint>();
    in_.array(result_.producer);
    result_.producer += " in format 1";
    batches_.resize(in_.length(24));
    for (Batch& batch : batches_) {
      batch.columns = in_.value<Index>();
      batch.floor = in_.value<double>();
      in_.array(batch.values);
      in_.expect(batch.columns > 0 && std::ssize(batch.values) % batch.columns == 0);
    }
    result_.sizes = in_.sizes();
    orders_.resize(in_.length(8));
    for (std::vector<Row>& order : orders_) in_.array(order);
    partials_.resize(in_.length(24));
    for (Begun& partial : partials_) {
      in_.progress(partial);
      in_.array(partial.sums);
    }
    in_.expect(partials_.empty() || !orders_.empty());
    in_.expect_end();
  }

 protected:
  /// The file in the present format.
  std::string finish() {
    result_.orders.assign(orders_.begin(), orders_.end());
    for (Begun& partial : partials_) {
      result_.partials.push_back(static_cast<Partial&>(partial));
      result_.partials.back().words = std::move(partial.sums);
    }
    std::string bytes;
    write_checkpoint(*alone_, result_,
                     [&](std::string_view piece, Index /*offset*/) { bytes += piece; });
    return bytes;
  }

  Batch take() {
    Batch batch = std::move(batches_.front());
    batches_.pop_front();
    return batch;
  }

  void name_partials(const std::string& name) {
    for (Partial& partial : partials_) partial.name = name;
  }

  /// Takes a product's next batch, by column.
  Batch take_sums() {
    const Batch batch = take();
    Batch turned{batch.columns, batch.floor};
    for (Index c = 0; c < batch.columns; ++c) {
      for (Index i = c; i < std::ssize(batch.values); i += batch.columns) {
        turned.values.push_back(batch.values[i]);
      }
    }
    return turned;
  }

  void keep_sums(Batch batch) {
    result_.entries.push_back({"sums", batch.columns, std::move(batch.values)});
  }

  std::unique_ptr<comm::Ranks> alone_ = comm::solo_ranks();
  CheckpointReader in_;
  Checkpoint result_{};
  std::deque<Batch> batches_{};
  std::vector<std::vector<Row>> orders_{};
  std::deque<Begun> partials_{};
};

/// For all jobs but products. Their results need only names.
class NamingConverter : Converter {
 public:
  using Converter::Converter;

  /// `sizes` are those of the groups, and it is `single` in float32.
  std::string convert(std::string_view kind, const std::vector<Index>& sizes, bool single) && {
    // An empty batch only marks a choice of method.
    const bool marked = std::erase_if(batches_, [](auto& batch) { return batch.values.empty(); });
    if (kind.starts_with("energy")) {
      energy(std::stoll(std::string(kind.substr(kind.rfind('=') + 1))), sizes, marked);
    } else if (kind.starts_with("silhouette")) {
      while (!batches_.empty()) keep("group distances");
      const bool by_strips = kind.ends_with("others") || words() == 2 * points();
      name_partials(by_strips ? "group distances by strips" : "group distances by bounds");
    } else if (kind == "medoid") {
      medoid(std::reduce(sizes.begin(), sizes.end()), sizes.size() == 1, single);
    } else if (kind.starts_with("solve")) {
      if (!batches_.empty()) keep("iteration");
    } else if (!kind.starts_with("within") || keep_or_name("counts", 1)) {
      keep_or_name("neighbours", 0.5);
    }
    return finish();
  }

 private:
  /// Both are of the pass under way, or else 0.
  [[nodiscard]] Index points() const { return partials_.empty() ? 0 : std::ssize(orders_[0]); }
  [[nodiscard]] Index words() const {
    return partials_.empty() ? 0 : std::ssize(partials_[0].sums);
  }

  /// Keeps the next batch, whose values end with this share of integers.
  void keep(const std::string& name, double integer_share = 0) {
    std::vector<double> values = take().values;
    std::vector<std::int64_t> integers(
        std::llrint(integer_share * static_cast<double>(values.size())));
    std::ranges::transform(std::span(values).last(integers.size()), integers.begin(),
                           [](double bits) { return std::bit_cast<std::int64_t>(bits); });
    values.resize(values.size() - integers.size());
    result_.entries.push_back({name, 1, std::move(values), std::move(integers)});
  }

  /// Keeps the next pass, and returns whether it is finished.
  bool keep_or_name(const std::string& name, double integer_share = 0, const char* method = "") {
    const bool finished = !batches_.empty();
    finished ? keep(name, integer_share) : name_partials(name + method);
    return finished;
  }

  void keep_products() {
    while (!batches_.empty()) keep_sums(take_sums());
    name_partials("sums");
  }

  /// Under one label it is a product, unless bounds paid. They add a word for each point.
  void medoid(Index count, bool one_label, bool single) {
    const Index product_words = (single ? 1 : 2) * round_up(count, kPanel);
    if (batches_.empty() ? one_label && words() == product_words
                         : std::ssize(batches_[0].values) > count) {
      return keep_products();
    }
    keep_or_name("own sums", 0, words() == count ? " by strips" : " by bounds");
  }

  /// The sums by group come first. Tests of small groups may follow, and then products.
  void energy(Index control, const std::vector<Index>& sizes, bool has_small_groups) {
    const bool finished = control < 0 ? pair_sums(std::ssize(sizes))
                                      : keep_or_name("control's sums", 0, " by strips") &&
                                            keep_or_name("own sums", 0, " by strips");
    if (finished && (!has_small_groups || small_groups(sizes.at(control), sizes))) keep_products();
  }

  /// Cuts the sums between every two groups into passes, since a file may have them as one.
  /// Returns whether they are finished.
  bool pair_sums(Index groups) {
    constexpr Index kPairsAtOnce = Index{1} << 19;
    std::deque<Begun> cut;
    for (Index high = 0; high < groups && !(batches_.empty() && partials_.empty());) {
      Index pairs = ++high;
      while (high < groups && pairs + high + 1 <= kPairsAtOnce) pairs += ++high;
      const Index left =
          batches_.empty() ? words() / Total::kDigits : std::ssize(batches_[0].values);
      in_.expect(pairs <= left);
      if (batches_.empty()) {
        Begun& whole = partials_[0];
        cut.push_back({{"pair sums by strips", whole.done, whole.unit_exponents},
                       take_front(whole.sums, pairs * Total::kDigits)});
        if (pairs == left) partials_.pop_front();
      } else {
        result_.entries.push_back({"pair sums", 1, take_front(batches_[0].values, pairs)});
        if (pairs == left) batches_.pop_front();
      }
    }
    if (cut.empty()) return true;
    partials_ = std::move(cut);
    return false;
  }

  /// Returns whether the tests of small groups are finished.
  bool small_groups(Index controls, const std::vector<Index>& sizes) {
    // A product is of one pool, which holds all the points only if there are two groups.
    const bool in_product = points() != std::accumulate(sizes.begin(), sizes.end(), Index{0}) ||
                            (sizes.size() == 2 && words() >= round_up(points(), kPanel));
    const auto ends_with = [&](const std::string& name) {
      if (!batches_.empty() || in_product) return true;
      name_partials(name);
      return false;
    };
    if (batches_.empty() || std::ssize(batches_[0].values) != controls) {
      return ends_with("control's rows");
    }
    const bool spread = std::ranges::max(batches_[0].values) > 0;
    keep("control's rows");
    // A count has the bits of a subnormal number, and the total that begins a product has not.
    while (spread && !batches_.empty() && !std::isnormal(batches_[0].values[0])) {
      keep("split counts", 1);
    }
    return ends_with("split counts");
  }
};

class ProductConverter : Converter {
 public:
  ProductConverter(std::istream* file, const std::string& path, const ProductInputs& product)
      : Converter(file, path), product_(product), points_(product.points) {}

  std::string convert() && {
    name_partials(product_.gradient ? "gradient" : "sums");
    for (Partial& partial : partials_) partial.error = points_.formula.decays() ? error_ : 0;
    if (product_.logs) {
      log_sums();
    } else if (product_.gradient) {
      gradient();
    } else {
      sums();
    }
    return finish();
  }

 private:
  /// Row by row, the logarithm of a sum is a shift plus a rest. The rest is NaN until it is known.
  struct Logs {
    std::vector<double> shifts{};
    std::vector<double> rests{};
    Index tails = 0;  ///< The sums that were too near the floor.
  };

  std::vector<double> take_values(Index count) {
    in_.expect(std::ssize(batches_[0].values) == count);
    return take().values;
  }

  [[nodiscard]] std::vector<double> alpha(Index column) const {
    std::vector<double> values(sources_, product_.logs ? 0 : 1);
    if (product_.alpha.data == nullptr) return values;
    in_.expect(column < product_.alpha.columns);
    ConvertRows step{.from = Elements(from_column(product_.alpha, column)),
                     .rows = {0, sources_},
                     .columns = 1,
                     .to = {values.data(), false},
                     .to_stride = 1};
    if (product_.alpha.memory == Memory::host) {
      convert_on_host(*points_.runtime, step);
      return values;
    }
    Device& device = *points_.runtime->device;
    const Buffer copy = allocate<double>(device, sources_);
    step.to.data = copy.get();
    run(device, step);
    return download<double>(device, copy.get(), sources_);
  }

  /// The power of 2 that a column's weights were multiplied by, unless they are all 0.
  [[nodiscard]] std::optional<Index> weight_exponent(Index c) const {
    std::vector<double> values = alpha(c);
    if (product_.logs) {
      const double top = std::ranges::max(values);
      for (double& value : values) value = std::exp(value - top);
    }
    Column column{};
    const MeasureAlpha measure{
        {sources_, 1}, {Elements(matrix_view(values.data(), sources_))}, &column};
    for (Index i = 0; i < measure.indices(); ++i) measure(i);
    ChooseExponents{&column, 1, points_.scaling.largest_entry}(0);
    return column.buckets_used == 0 ? std::nullopt : std::optional(column.exponent);
  }

  void sums() {
    for (Index first = 0; !batches_.empty();) {
      in_.expect(std::ssize(batches_[0].values) == batches_[0].columns * (1 + rows_));
      Batch batch = take_sums();
      for (Index c = 0; batch.floor > 0 && c < batch.columns; ++c) {
        const std::optional<Index> exponent = weight_exponent(first + c);
        if (!exponent) continue;
        const double least = PowerOfTwo(points_.scaling.entry_exponent - *exponent)(least_);
        double* total = &batch.values[c * (1 + rows_)];
        for (double& y : std::span(total + 1, rows_)) {
          if (std::abs(y) < least) *total = y = NAN;
        }
      }
      first += batch.columns;
      keep_sums(std::move(batch));
    }
  }

  /// The first batch has the gradient's rows, and then each row's limbs of y. In low rank the file
  /// holds only y, which comes at no cost beside the gradient.
  void gradient() {
    if (points_.scaling.metric->low_rank()) return;
    if (batches_.empty()) return unstretch();
    const std::vector<double> slopes = take_values(rows_ * (dim_ + points_.limbs()));
    const std::optional<Index> exponent = weight_exponent(0);
    const PowerOfTwo to_result(points_.scaling.entry_exponent - exponent.value_or(0));
    const bool decays = points_.formula.decays();
    const double least = exponent && (decays || points_.scaling.judged_by_entries) ? least_ : 0;
    std::vector<double> y(rows_);
    for (Index row = 0; row < rows_; ++row) {
      const double* limbs = &slopes[rows_ * dim_ + row * points_.limbs()];
      const auto limb = [&](int i) { return static_cast<double>(std::bit_cast<Index>(limbs[i])); };
      const double sum = limb(0) + (points_.single() ? 0 : limb(1) / kFractionUnits);
      y[row] = std::abs(sum) < least ? NAN : to_result(sum);
    }
    const double unit = decays && exponent ? slope_unit(*exponent) : 0;
    const auto total = static_cast<double>(std::accumulate(y.begin(), y.end(), 0.0L));
    keep_gradient(total, slopes, y, [&](Index /*row*/) { return unit; });
  }

  /// Under a kernel: what a unit of a gradient's sums is worth, if its terms were multiplied by 2
  /// to this power.
  [[nodiscard]] double slope_unit(Index exponent) const {
    const double factor = derivative_of(points_.formula, 1).factor;
    return PowerOfTwo(points_.scaling.exponent - exponent)(factor);
  }

  [[nodiscard]] double feature_factor(Index f) const {
    const std::vector<double>& bandwidths = points_.scaling.bandwidths;
    return bandwidths.empty() ? 1 : least_bandwidth_ / bandwidths[f];
  }

  /// Puts row-major `slopes` before y. It marks the rows that are NaN, or too few of their units.
  void keep_gradient(double total, std::span<const double> slopes, std::span<const double> y,
                     const std::function<double(Index row)>& unit_of) {
    std::vector<double> values(1 + dim_ * rows_);
    values[0] = total;
    for (Index row = 0; row < rows_; ++row) {
      double length = 0;
      for (Index f = 0; f < dim_; ++f) {
        values[1 + f * rows_ + row] = slopes[row * dim_ + f];
        length = std::hypot(length, slopes[row * dim_ + f] / feature_factor(f));
      }
      const bool trusted = length >= least_ * std::sqrt(dim_) * std::abs(unit_of(row));
      if (!trusted || (points_.formula.decays() && std::isnan(y[row]))) {
        values[0] = values[1 + row] = NAN;
      }
    }
    values.insert(values.end(), y.begin(), y.end());
    result_.entries.push_back({"gradient", 1, std::move(values)});
  }

  /// The accumulators of the pass under way.
  [[nodiscard]] AnySums accumulators(Index lines, bool single) {
    const Index padded = round_up(rows_, kPanel);
    const std::vector<Row>& order = orders_.back();
    in_.expect(std::ssize(partials_[0].sums) == lines * (single ? 1 : 2) * padded &&
               std::ssize(order) == rows_ &&
               std::ranges::all_of(order, [&](Row row) { return row >= 0 && row < rows_; }));
    return {{partials_[0].sums.data(), padded}, single};
  }

  static void set(const AnySums& all, Index line, Index position, double sum) {
    if (all.single) {
      *all.sums.at<float>(line, position) = std::llrint(sum);
      return;
    }
    std::int64_t* limbs = all.sums.at<double>(line, position);
    limbs[0] = limbs[all.sums.stride] = 0;
    all.sums.add<false>(line, position, sum);
  }

  /// The sums of a gradient under way were of stretched differences.
  void unstretch() {
    const std::vector<double>& stretches = points_.scaling.stretches;
    if (partials_.empty() || stretches.empty()) return;
    const AnySums all = accumulators(dim_ + 1, points_.single());
    for (Index f = 0; f < dim_; ++f) {
      for (Index p = 0; p < rows_; ++p) set(all, f, p, all.value(f, p) / stretches[f]);
    }
  }

  /// Visits the finished targets, if a pass by strips is under way.
  void visit_finished(Index lines, bool single,
                      const std::function<void(const AnySums&, Index position, Index row)>& visit) {
    if (partials_.empty()) return;
    const AnySums all = accumulators(lines, single);
    for (const Range strips : partials_[0].done) {
      const Range done = positions_of(strips, result_.sizes.strip, rows_);
      for (Index p = done.begin; p < done.end; ++p) visit(all, p, orders_.back()[p]);
    }
  }

  /// Each column of weights that are not all 0 has its own batches. A gradient comes last.
  void log_sums() {
    // Today's single pass makes the sums at no cost beside their gradient.
    if (product_.gradient && batches_.empty()) partials_.clear();
    for (Index c = 0; !batches_.empty() || !partials_.empty(); ++c) {
      std::vector<double> values(1 + rows_, -INFINITY);
      values[0] = 0;
      if (std::isfinite(std::ranges::max(alpha(c)))) {
        if (batches_.empty()) return;
        const Logs logs = take_logs();
        values[0] = 1;
        for (Index row = 0; row < rows_; ++row) {
          values[1 + row] = logs.shifts[row] + logs.rests[row];
          if (std::isnan(values[1 + row])) values[0] = NAN;
        }
        if (product_.gradient) return log_gradient(logs, values);
      }
      result_.entries.push_back({"sums", 1, std::move(values)});
    }
  }

  /// A plain product comes first. If some of its sums are too near the floor, one pass finds their
  /// largest terms as their shifts, and another their rests.
  Logs take_logs() {
    const double least = batches_[0].floor / (tolerance(points_.precision()) / 16);
    const std::vector<double> plain = take_values(1 + rows_);
    Logs logs;
    for (const double y : std::span(plain).subspan(1)) {
      const double whole = y <= least ? NAN : std::log(y);
      logs.shifts.push_back(points_.single() ? static_cast<float>(whole) : whole);
      logs.rests.push_back(whole - logs.shifts.back());
    }
    logs.tails = rows_ - std::ranges::count_if(logs.rests, is_finite);
    if (logs.tails == 0) return logs;
    if (batches_.empty()) {
      partials_.clear();  // The second pass finds the largest terms on its way.
      return logs;
    }
    logs.shifts = take_values(rows_);
    if (!batches_.empty()) {
      logs.rests = take_values(rows_);
      return logs;
    }
    const Formula<double>& formula = points_.formula;
    visit_finished(1, false, [&](const AnySums& all, Index p, Index row) {
      if (!std::isnan(logs.rests[row])) return;
      const double a = std::fmin(largest_argument(logs, row), points_.single() ? 0x1p30 : 0x1p60);
      const double most =
          static_cast<double>(sources_) * (1 + a * (formula.linear + a * formula.quadratic));
      logs.rests[row] = std::log(std::fmax(std::ldexp(all.value(0, p), std::ilogb(most) - 60), 1));
    });
    partials_.clear();
    return logs;
  }

  /// Terms with larger arguments were left out.
  [[nodiscard]] double largest_argument(const Logs& logs, Index row) const {
    return (points_.single() ? 80 : 700) - logs.shifts[row];
  }

  /// `y` has the total and the rows. Each row's terms were scaled to fill the accumulator.
  void log_gradient(const Logs& logs, std::span<const double> y) {
    const auto unit_of = [&](Index row) -> double {
      if (std::isnan(logs.rests[row])) return NAN;
      const double sum = std::exp(logs.rests[row]);
      const double slope =
          points_.formula.takes_root() ? 1 : std::sqrt(largest_argument(logs, row));
      return slope_unit(60 - std::ilogb(sum * slope)) / sum;
    };
    std::vector<double> slopes =
        batches_.empty() ? std::vector<double>(rows_ * dim_, NAN) : take_values(rows_ * dim_);
    visit_finished(dim_ + 1, points_.single(), [&](const AnySums& all, Index p, Index row) {
      const double unit = unit_of(row);
      for (Index f = 0; f < dim_; ++f) {
        slopes[row * dim_ + f] = all.value(f, p) * unit * feature_factor(f);
      }
    });
    // A row costs twice as much in the second pass, which the tails need in any case.
    const Index left = rows_ - std::ranges::count_if(slopes, is_finite) / dim_;
    if (left > 2 * logs.tails) return rescale_log_gradient(logs, unit_of);
    partials_.clear();
    keep_gradient(y[0], slopes, y.subspan(1), unit_of);
  }

  /// Turns the pass under way into today's first pass, which has one scale and goes by cells.
  void rescale_log_gradient(const Logs& logs, const std::function<double(Index row)>& unit_of) {
    if (partials_.empty()) return;
    const Index exponent = weight_exponent(0).value_or(0);
    visit_finished(dim_ + 1, points_.single(), [&](const AnySums& all, Index p, Index row) {
      const double y = std::exp(logs.shifts[row] + logs.rests[row]);
      const double factor = y * unit_of(row) / slope_unit(exponent);
      for (Index f = 0; f < dim_; ++f) set(all, f, p, all.value(f, p) * factor);
      set(all, dim_, p, PowerOfTwo(exponent)(y));
    });
    unstretch();
    const Grid grid(rows_, sources_, result_.sizes.strip, false);
    std::vector<Range> cells;
    for (const Range strips : partials_[0].done) {
      std::array sides{Range{0, sources_}, positions_of(strips, result_.sizes.strip, rows_)};
      if (grid.home_is_targets()) std::swap(sides[0], sides[1]);
      std::ranges::copy(grid.cells(sides[0], sides[1]), std::back_inserter(cells));
    }
    partials_[0].done = united(std::move(cells));
  }

  const ProductInputs& product_;
  const PreparedPoints& points_;
  Index sources_ = points_.sources().count;
  Index rows_ = points_.targets().count;
  Index dim_ = points_.input_dim;
  double least_bandwidth_ =
      points_.scaling.bandwidths.empty() ? 1 : std::ranges::min(points_.scaling.bandwidths);
  /// In units of the first limb: a sum's error, with that of skipping, and the least trusted sum.
  double error_ = 1.125 * summing_error(sources_, points_.single());
  double least_ = points_.least_trusted(error_);
};

/// Collective. The size of each group, from the ranks' labels.
std::vector<Index> sizes_of(const Runtime& runtime, const MatrixView& labels) {
  const auto own = std::span(static_cast<const std::int32_t*>(labels.data), labels.rows);
  std::vector<Index> sizes(
      1 + greatest_of(runtime, own.empty() ? 0 : std::ranges::max(own), kConverting));
  for (const std::int32_t label : own) ++sizes[label];
  runtime.ranks->allreduce(sizes.data(), std::ssize(sizes), comm::Reduce::sum, kConverting);
  return sizes;
}

/// Collective. Rank 0 converts.
Checkpoint converted(const Runtime& runtime, const std::string& path,
                     const std::function<std::string()>& convert) {
  std::istringstream file;
  runtime.ranks->agree(kConverting, [&] {
    if (runtime.ranks->rank() == 0) file.str(convert());
  });
  return parse_checkpoint(runtime, &file, path);
}

}  // namespace

std::uint64_t format1_checksum(
    const std::function<void(const std::function<void(std::string_view)>&)>& read) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       &XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_64bits_reset(state.get());
  read([&](std::string_view more) { XXH3_64bits_update(state.get(), more.data(), more.size()); });
  return XXH3_64bits_digest(state.get());
}

std::optional<Checkpoint> convert_format1(const Runtime& runtime, std::istream* file,
                                          const std::string& path, std::string_view identity,
                                          std::span<const MatrixView> inputs, Precision precision) {
  const std::string_view kind = identity.substr(0, identity.find('\n'));
  if (kind.ends_with("apply")) return std::nullopt;
  const bool has_groups = kind.starts_with("energy") || kind == "medoid";
  const std::vector<Index> sizes = has_groups ? sizes_of(runtime, inputs[1]) : std::vector<Index>();
  const bool narrow = is_narrow(outline_of(runtime, inputs[0], "points").type);
  const bool single = precision == Precision::f32 || (precision == Precision::automatic && narrow);
  return converted(runtime, path,
                   [&] { return NamingConverter(file, path).convert(kind, sizes, single); });
}

Checkpoint convert_format1(std::istream* file, const std::string& path,
                           const ProductInputs& product) {
  const Runtime& runtime = *product.points.runtime;
  MatrixView alpha = outline_of(runtime, product.alpha, "alpha");
  Buffer joined;
  if (alpha.local && alpha.rows > 0) {  // The converter needs all of it on rank 0.
    const PointSet first{.held = on_first_rank(runtime, alpha.rows),
                         .piece_bytes = kHostPieceBytes};
    joined = deal_rows(runtime, first, product.alpha, alpha.columns);
    alpha = matrix_view(data_of<double>(joined), first.held.size(), alpha.columns);
    alpha.memory = runtime.device->is_host() ? Memory::host : Memory::device;
  }
  const ProductInputs whole{product.points, alpha, product.logs, product.gradient};
  return converted(runtime, path, [&] { return ProductConverter(file, path, whole).convert(); });
}

}  // namespace pairsum::engine
