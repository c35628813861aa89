// FILE:NAME, the choice of columns, and how a command's files are fitted together.
#include <unistd.h>

#include "io/files.hpp"

namespace pairsum::io {
namespace {

using Together = Files;

constexpr const char* kTable =
    "name,x,y,weight,kind\nr1,1,2,0.5,10\nr2,3,5,1.5,9\nr3,7,11,2.5,10\n";

/// The read end of a pipe that holds `bytes`.
class Pipe {
 public:
  explicit Pipe(const std::string& bytes) {
    EXPECT_EQ(pipe(ends_), 0);
    EXPECT_EQ(write(ends_[1], bytes.data(), bytes.size()), std::ssize(bytes));
    close(ends_[1]);
  }
  ~Pipe() { close(ends_[0]); }
  std::string path() const { return "/dev/fd/" + std::to_string(ends_[0]); }

 private:
  int ends_[2] = {-1, -1};
};

TEST_F(Together, LabelsAndAlphaAreNotFeatures) {
  const Inputs inputs =
      read_inputs({.points = save("t", kTable), .alpha = "./t:weight", .labels = "t:Kind"});
  EXPECT_EQ(rows_of(inputs.points), kPoints);
  EXPECT_EQ(rows_of(inputs.alpha), (Rows{{0.5}, {1.5}, {2.5}}));
  EXPECT_TRUE(inputs.alpha && inputs.alpha->one_dimensional);
  EXPECT_EQ(inputs.labels.at(0).codes, (std::vector<std::int32_t>{1, 0, 1}));
  EXPECT_EQ(texts_of(inputs.row_names), (Texts{"r1", "r2", "r3"}));
  EXPECT_TRUE(refused({.points = "t", .alpha = "t"}, "name the column of alpha"));
  EXPECT_TRUE(refused({.points = "t", .labels = "kind"}, "write FILE:kind"));
}

TEST_F(Together, FeaturesByNameNumberAndRange) {
  save("t", kTable);
  for (const char* features : {"x,y", "X, Y", "2,3", "2-3", "x-y"}) {
    EXPECT_EQ(points_of({.points = "t", .features = features}), kPoints) << features;
  }
  EXPECT_EQ(points_of({"t:x,y"}), kPoints);
  EXPECT_EQ(points_of({.points = "version1.npy", .features = "2,1"}),
            (Rows{{2, 1}, {5, 3}, {11, 7}}));
  EXPECT_TRUE(read_inputs({.points = "version1.npy", .features = "2"}).points.mapped);
  EXPECT_TRUE(refused({.points = "t", .features = "x,z"}, "no column 'z'"));
  EXPECT_TRUE(refused({.points = "t", .features = "0"}, "from 1 to 5"));
  EXPECT_TRUE(refused({.points = "t", .features = "x,2"}, "twice"));
  EXPECT_TRUE(refused({.points = "t", .features = "name"}, "'r1' is not a number"));
  EXPECT_TRUE(refused({save("u", "a,a,b\n1,2,3\n") + ":a"}, "columns 1, 2 are all called"));
}

TEST_F(Together, ManyFeaturesInAnotherCase) {
  constexpr int kColumns = 30'000;
  std::string header = "Gene0";
  std::string row = "0";
  std::string features = "gene0";
  Rows expected{{0}};
  for (int i = 1; i < kColumns; ++i) {
    header.append(",Gene").append(std::to_string(i));
    row.append(",").append(std::to_string(i));
    features.append(",gene").append(std::to_string(kColumns - i));
    expected[0].push_back(kColumns - i);
  }
  EXPECT_EQ(points_of({.points = save("t", header + "\n" + row), .features = features}), expected);
}

TEST_F(Together, ADistanceMatrixIsRefusedUnlessItsColumnsAreChosen) {
  EXPECT_TRUE(refused({save("t", "0,1.5,3\n1.5,0,2\n3,2,0\n")}, "--features 1-3"));
  EXPECT_EQ(points_of({.points = "t", .features = "1-3"})[2], (std::vector<double>{3, 2, 0}));
  EXPECT_EQ(points_of({save("t", "0,1.5,3\n1.5,0,2\n3,4,0\n")}).size(), 3U);
  EXPECT_EQ(points_of({save("t", "1,1.5,3\n1.5,0,2\n3,2,0\n")}).size(), 3U);
}

TEST_F(Together, TargetsHaveTheFeaturesThatWereChosenOfThePoints) {
  const auto request = [](const char* targets, const char* features) {
    return Request{.points = save("p", "well,x,y,v\na,1,2,9\nb,3,5,9\n"),
                   .other_points = save("t", targets),
                   .features = features};
  };
  for (const char* features : {"2,3", "2-3", "x,y"}) {
    for (const char* targets :
         {"x,y,z\n7,11,0\n", "z,Y,X,w\n0,11,7,0\n", "7,11\n", "c,7,11,0\n", "east,north\n7,11\n"}) {
      EXPECT_EQ(rows_of(read_inputs(request(targets, features)).other_points), (Rows{{7, 11}}))
          << features << " " << targets;
    }
  }
  EXPECT_TRUE(refused(request("7,11,0\n", "2,3"), "has 3 features, but p has 2"));
  for (const std::string names : {"id,y,z,w", "x,b,z,q", "x (m),y (m),z,q"}) {
    Request wide = request((names + "\n7,11,0,0\n").c_str(), "2,3");
    EXPECT_TRUE(refused(wide, "as in t:NAME,NAME")) << names;
    wide.other_points = "t:1,2";
    EXPECT_EQ(rows_of(read_inputs(wide).other_points), (Rows{{7, 11}}));
  }
  Request leading{.points = save("q", "x,y,v\n1,2,9\n"),
                  .other_points = save("t", "a,b,c\n7,11,0\n"),
                  .features = "1,2"};
  EXPECT_EQ(rows_of(read_inputs(leading).other_points), (Rows{{7, 11}}));
  save("t", "a,b,x\n0,11,7\n");
  EXPECT_TRUE(refused(leading, "has 'a' where q has the feature 'x'"));
  Request chosen = request("7,11,0\n", "2,3");
  chosen.other_points = "t:1,2";
  EXPECT_EQ(rows_of(read_inputs(chosen).other_points), (Rows{{7, 11}}));
}

TEST_F(Together, SkippingLinesCostsNoTableARow) {
  const auto request = [](const std::string& points, const std::string& targets) {
    return Request{.points = save("p", points),
                   .other_points = save("t", targets),
                   .table = {.skip_lines = 2}};
  };
  const std::string rows = "1,2\n3,5\n7,11\n";
  const std::string title = "Survey 12\nof 2020, spring, wet\n";
  const Texts texts = {rows, "x,y\n" + rows, "# a\n" + rows, title + rows, title + "x,y\n" + rows};
  for (const std::string& text : texts) {
    SCOPED_TRACE(text);
    const Inputs inputs = read_inputs(request(title + rows, text));
    EXPECT_EQ(rows_of(inputs.points), kPoints);
    EXPECT_EQ(rows_of(inputs.other_points), kPoints);
    if (text.starts_with(title)) continue;
    EXPECT_TRUE(refused(request(text, title + rows), "p: the lines that --skip-lines names"));
  }
  const std::string titled = title + "x,y\n" + rows;
  for (const std::string above : {"Targets,\ny,x\n", "y,x\n(m),(m)\n"}) {
    const Inputs inputs = read_inputs(request(titled, above + "11,7\n5,3\n"));
    EXPECT_EQ(rows_of(inputs.other_points), (Rows{{7, 11}, {3, 5}})) << above;
  }
  EXPECT_EQ(rows_of(read_inputs(request(title + rows, "7,11\n")).other_points), (Rows{{7, 11}}));
  EXPECT_EQ(rows_of(read_inputs(request(title + "x,y\n" + rows, "y,x\n11,7\n")).other_points),
            (Rows{{7, 11}}));
  Request alone = request(rows, rows);
  alone.points = "version1.npy";
  EXPECT_TRUE(refused(alone, "t: the lines that --skip-lines names"));
  EXPECT_TRUE(refused(request(rows, rows), "look like its header or rows"));
}

TEST_F(Together, SkippingLinesIsNeverIgnoredForThePoints) {
  const std::string rows = "1,2\n3,5\n7,11\n";
  Request request{.points = save("p", "2.5,0.5\n" + rows),
                  .other_points = save("t", "Survey\n\n" + rows),
                  .table = {.skip_lines = 1}};
  EXPECT_TRUE(refused(request, "leave it out, and start each line that is to be skipped with #"));
  EXPECT_EQ(points_of({.points = save("q", "#" + contents("p")), .other_points = "t"}), kPoints);
  request.other_points = "version1.npy";
  EXPECT_EQ(points_of(request), kPoints);
  save("p", "x,y\n" + rows);
  EXPECT_EQ(points_of(request), kPoints);
  save("p", "x,y\nm,m\n" + rows);
  request.table.skip_lines = 2;
  for (const std::string& other : {std::string("version1.npy"), save("t", contents("p"))}) {
    request.other_points = other;
    EXPECT_EQ(points_of(request), kPoints);
    EXPECT_EQ(rows_of(read_inputs(request).other_points), kPoints);
  }
}

TEST_F(Together, NamesInTwoEncodingsAreNotPairedInOrder) {
  const std::string legacy = save("a",
                                  "h\xf6he,gr\xf6\xdf"
                                  "e\n1,2\n");
  const std::string utf8 = save("b", "größe,höhe\n2,1\n");
  for (Request request : {Request{legacy, utf8}, Request{utf8, legacy}}) {
    EXPECT_TRUE(refused(request, "a: the features"));
    EXPECT_TRUE(refused(request, "--encoding, such as CP1252"));
    request.table.encoding = "CP1252";
    EXPECT_EQ(rows_of(read_inputs(request).other_points), points_of(request));
  }
}

TEST_F(Together, TransposedTableSwapsItsNames) {
  const Inputs inputs =
      read_inputs({.points = save("t", "gene,a,b,c\nx,1,3,7\nz,0,0,0\ny,2,5,11\n"),
                   .transpose = true,
                   .features = "x,y"});
  EXPECT_EQ(rows_of(inputs.points), kPoints);
  EXPECT_EQ(texts_of(inputs.row_names), (Texts{"a", "b", "c"}));
}

TEST_F(Together, TransposeLeavesLabelsAndAlphaInColumns) {
  save("t", ",a,b,c\nx,1,3,7\nk,0,0,1\n");
  EXPECT_TRUE(refused({.points = "t", .labels = "t:k", .transpose = true},
                      "--transpose leaves labels in a column"));
  EXPECT_TRUE(refused({.points = "t", .alpha = "t:k", .transpose = true},
                      "--transpose leaves alpha in a column"));
  EXPECT_FALSE(refused({.points = "t", .labels = "t:k"}, "--transpose"));
  EXPECT_FALSE(refused({.points = "t:k", .transpose = true}, "--transpose"));
}

TEST_F(Together, ColonsInNames) {
  EXPECT_EQ(points_of({save("12:30.npy", contents("version1.npy"))}), kPoints);
  EXPECT_EQ(points_of({save("a:b.csv", "t:1,u\n4,5\n") + ":t:1"}), (Rows{{4}}));
  EXPECT_TRUE(refused({"version1.npy:X"}, "single array"));
  EXPECT_TRUE(refused({"absent.npz:X"}, "absent.npz:X: no such file"));
  EXPECT_TRUE(refused({"."}, "directory"));
  EXPECT_TRUE(refused({"/dev/zero"}, "device"));
}

TEST_F(Together, Pipes) {
  const Pipe table(kTable);
  const Inputs inputs = read_inputs({.points = table.path() + ":x,y", .labels = table.path()});
  EXPECT_EQ(rows_of(inputs.points), kPoints);
  EXPECT_EQ(labels_of(inputs), (Texts{"10", "9", "10"}));
  const Inputs array = read_inputs({Pipe(contents("version1.npy")).path()});
  EXPECT_EQ(rows_of(array.points), kPoints);
  EXPECT_FALSE(array.points.mapped);
  EXPECT_EQ(points_of({Pipe(contents("zip64.npz")).path()}), kPoints);
  EXPECT_EQ(points_of({Pipe(contents("cells-0.7.h5ad")).path()}), kPoints);
  EXPECT_TRUE(refused({Pipe(contents("plain.h5").substr(0, 1000)).path()}, "pipe"));
}

TEST_F(Together, AlphaHasARowForEachPoint) {
  const auto alpha = [](const std::string& file) {
    return Request{.points = "version1.npy", .alpha = file};
  };
  const Inputs wide = read_inputs(alpha("version2.npy"));
  EXPECT_TRUE(wide.alpha && !wide.alpha->one_dimensional);
  for (const char* text : {"1.5\n2.5\n3.5\n", "1.5 2.5 3.5\n", "0\n1.5\n2.5\n3.5\n"}) {
    EXPECT_EQ(rows_of(read_inputs(alpha(save("a", text))).alpha), (Rows{{1.5}, {2.5}, {3.5}}));
  }
  EXPECT_TRUE(
      refused(alpha(save("a", "1\n2\n3\n4\n5\n")), "5 rows, but version1.npy has 3 points"));
  EXPECT_TRUE(refused(alpha(save("a", "1\n2\n")), "--transpose"));
  EXPECT_TRUE(refused(alpha("transposed.npy"), "save its transpose"));
}

TEST_F(Together, NamedFeaturesArePairedByName) {
  const auto other = [](const char* text) {
    return Request{.points = "pandas-index.csv", .other_points = save("b", text)};
  };
  EXPECT_EQ(rows_of(read_inputs(other("y,z,x\n2,0,1\n")).other_points), (Rows{{1, 2}}));
  EXPECT_EQ(rows_of(read_inputs(other("Y,X\n2,1\n")).other_points), (Rows{{1, 2}}));
  EXPECT_TRUE(refused(other("y,v\n2,1\n"), "'y' is in another place"));
  EXPECT_EQ(
      rows_of(read_inputs({.points = "pandas-index.csv", .other_points = "b:v,y"}).other_points),
      (Rows{{1, 2}}));
  for (const char* text : {"u,v\n1,2\n", "x,v\n1,2\n"}) {
    EXPECT_EQ(rows_of(read_inputs(other(text)).other_points), (Rows{{1, 2}})) << text;
  }
  EXPECT_TRUE(refused(other("1,2,3\n"), "has 3 features, but pandas-index.csv has 2; both"));
  EXPECT_TRUE(refused(other("x\n1\n"), "has 2; only pandas-index.csv has 'y'; both"));
  EXPECT_TRUE(refused(other("x,u,v\n1,2,3\n"), "has 'y'; only b has 'u', 'v'; both"));
}

TEST_F(Together, MissingLabelsAreAnErrorOrDropped) {
  Request request{.points = save("t", "name,x,w,kind\na,1,4,p\nb,2,5,\nc,3,6,q\n"),
                  .alpha = "t:w",
                  .labels = "t:kind"};
  EXPECT_TRUE(refused(request, "line 3, column 4 ('kind')"));
  EXPECT_TRUE(refused(request, "--drop-unlabelled"));
  request.drop_unlabelled = true;
  const Inputs inputs = read_inputs(request);
  EXPECT_EQ(rows_of(inputs.points), (Rows{{1}, {3}}));
  EXPECT_EQ(rows_of(inputs.alpha), (Rows{{4}, {6}}));
  EXPECT_EQ(labels_of(inputs), (Texts{"p", "q"}));
  EXPECT_EQ(inputs.file_row(1), 2);
  EXPECT_EQ(texts_of(inputs.row_names), (Texts{"a", "b", "c"}));
}

TEST_F(Together, LabelsAreInNaturalOrder) {
  save("t", "x,k\n1,c10\n1,10\n1,c9\n1,-1\n1,9\n1,-2\n1,c09b\n");
  EXPECT_EQ(read_inputs({.points = "t", .labels = "t:k"}).labels.at(0).names,
            (Texts{"-2", "-1", "9", "10", "c9", "c09b", "c10"}));
}

TEST(TableOptions, AreParsedOrRefused) {
  const TableOptions options = parse_table_options("no", "tab", ",");
  EXPECT_EQ(options.header, false);
  EXPECT_EQ(options.delimiter, '\t');
  EXPECT_EQ(options.decimal, ',');
  EXPECT_FALSE(parse_table_options("", "", "").header.has_value());
  EXPECT_THROW(parse_table_options("maybe", "", ""), InputError);
  EXPECT_THROW(parse_table_options("", "5", ""), InputError);
  EXPECT_THROW(parse_table_options("", "", ";"), InputError);
}

}  // namespace
}  // namespace pairsum::io
