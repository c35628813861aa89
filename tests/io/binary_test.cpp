// The binary formats. make_fixtures.py shows what the fixtures hold.
#include <bit>

#include "io/files.hpp"

namespace pairsum::io {
namespace {

using Binary = Files;

const Texts kLabels = {"b10", "é", "b2"};

std::string npy(std::string dictionary, std::size_t data_bytes) {
  dictionary.resize(118, ' ');
  return std::string("\x93NUMPY\1\0\x76\0", 10) + dictionary + std::string(data_bytes, '\0');
}

std::string words(std::initializer_list<std::uint32_t> values) {
  return {reinterpret_cast<const char*>(values.begin()), 4 * values.size()};
}

std::uint32_t bits(float value) { return std::bit_cast<std::uint32_t>(value); }

TEST_F(Binary, NpyOfEveryVersionIsMapped) {
  for (const char* file : {"version1.npy", "version2.npy", "version3.npy"}) {
    const Inputs inputs = read_inputs({file});
    EXPECT_EQ(rows_of(inputs.points), kPoints) << file;
    EXPECT_TRUE(inputs.points.mapped);
    EXPECT_EQ(inputs.points.view.name, file);
  }
}

TEST_F(Binary, NpyOfEveryTypeAndOrder) {
  for (const char* order : {"types.npz:little_", "types.npz:big_"}) {
    for (const char* type : {"i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"}) {
      EXPECT_EQ(points_of({std::string(order) + type}), kPoints) << order << type;
    }
  }
  EXPECT_EQ(read_inputs({"types.npz:big_f4"}).points.view.type, ElementType::f32);
  EXPECT_EQ(points_of({"types.npz:bool"}), (Rows{{0, 0}, {1, 1}, {1, 1}}));
  EXPECT_EQ(points_of({"types.npz:column"}), (Rows{{1}, {3}, {7}}));
  EXPECT_EQ(points_of({"transposed.npy"}), (Rows{{1, 3, 7}, {2, 5, 11}}));
  EXPECT_EQ(points_of({.points = "transposed.npy", .transpose = true}), kPoints);
}

TEST_F(Binary, NpyFromPython2AndOtherWriters) {
  for (const char* header : {"{'descr': '<f8', 'fortran_order': False, 'shape': (2L,), }",
                             R"({"shape":(2,1),"fortran_order":True,"descr":"=f8"})"}) {
    EXPECT_EQ(points_of({save("a", npy(header, 16))}), (Rows{{0}, {0}})) << header;
  }
}

TEST_F(Binary, ArraysThatCannotBePointsAreRefused) {
  EXPECT_TRUE(refused({"types.npz:scalar"}, "single value"));
  EXPECT_TRUE(refused({"types.npz:cube"}, "3 dimensions (2 x 2 x 2)"));
  EXPECT_TRUE(refused({"types.npz:empty"}, "no values"));
  EXPECT_TRUE(refused({"types.npz:complex"}, "'<c16'"));
  EXPECT_TRUE(refused({"types.npz:objects"}, "pickle"));
  EXPECT_TRUE(refused({"types.npz:records"}, "records"));
  EXPECT_TRUE(refused({"types.npz:unicode"}, "holds text"));
  EXPECT_TRUE(refused({"sparse.npz"}, "sparse"));
}

TEST_F(Binary, EveryCutOfAFileIsRefused) {
  for (const char* file :
       {"version1.npy", "version2.npy", "stored.npz", "cells-0.7.h5ad", "tensors.safetensors"}) {
    const std::string whole = contents(file);
    for (std::size_t size = 0; size < whole.size(); size += 1 + whole.size() / 200) {
      EXPECT_TRUE(refused({save("cut", whole.substr(0, size))}, "cut: ")) << file << " " << size;
    }
  }
}

TEST_F(Binary, NpyHeaderThatClaimsTooMuch) {
  const std::string start = "{'descr': '<f8', 'fortran_order': False, 'shape': ";
  EXPECT_TRUE(refused({save("a", npy(start + "(3, 2)}", 40))}, "claims 3 rows"));
  EXPECT_TRUE(refused({save("a", npy(start + "(4294967296, 4294967296)}", 8))}, "cut short"));
  EXPECT_TRUE(refused({save("a", npy(start + "(-1, 2)}", 16))}, "header is damaged"));
  EXPECT_TRUE(refused({save("a", "\x93NUMPY\2" + std::string(9, '\xff'))}, "limit"));
  EXPECT_TRUE(refused({save("a", contents("version1.npy") + "more")}, "4 bytes after its 3 rows"));
}

TEST_F(Binary, LabelsOfEveryType) {
  for (const char* file : {"types.npz:unicode", "types.npz:big_unicode", "types.npz:bytes",
                           "plain.h5:bytes", "cells.h5ad:obs/kind", "cells-0.7.h5ad"}) {
    EXPECT_EQ(labels_in(file), kLabels) << file;
  }
  EXPECT_EQ(labels_in("types.npz:huge"),
            (Texts{"4611686018427387905", "-3", "4611686018427387904"}));
  EXPECT_EQ(labels_in("types.npz:whole"), (Texts{"10", "2"}));
  EXPECT_EQ(labels_in("types.npz:flags"), (Texts{"True", "False", "True"}));
  EXPECT_EQ(labels_in("plain.h5:flags"), (Texts{"True", "False", "True"}));
  EXPECT_TRUE(refused({.points = "version1.npy", .labels = "types.npz:fractions"}, "row 1"));
  EXPECT_TRUE(refused({.points = "version1.npy", .labels = "version1.npy"}, "one column"));
}

TEST_F(Binary, ArchiveWithOneCandidateNeedsNoName) {
  const Inputs inputs = read_inputs({.points = "stored.npz", .labels = "stored.npz"});
  EXPECT_EQ(rows_of(inputs.points), kPoints);
  EXPECT_EQ(labels_of(inputs), (Texts{"5", "5", "4"}));
  EXPECT_EQ(points_of({"zip64.npz"}), kPoints);
  EXPECT_TRUE(refused({"types.npz"}, "little_i1 (3 x 2), big_i1 (3 x 2)"));
  EXPECT_TRUE(refused({"stored.npz:Z"}, "no array 'Z'; for the points it has X (3 x 2)"));
}

TEST_F(Binary, ArchiveWithAFlippedBitOrAFalseSize) {
  std::string bytes = contents("stored.npz");
  bytes[bytes.find("NUMPY") + 140] ^= 1;
  EXPECT_TRUE(refused({save("a", bytes)}, "damaged"));
  bytes = contents("types.npz");
  bytes.replace(bytes.find("PK\1\2") + 24, 4, words({4'000'000'000}));
  EXPECT_TRUE(refused({save("a", bytes) + ":little_i1"}, "claim to expand"));
}

TEST_F(Binary, Hdf5Datasets) {
  for (const char* file : {"plain.h5:group/big", "plain.h5:/half", "plain.h5:soft"}) {
    EXPECT_EQ(points_of({file}), kPoints) << file;
  }
  Rows tiled;
  for (int i = 0; i < 50; ++i) tiled.insert(tiled.end(), kPoints.begin(), kPoints.end());
  EXPECT_EQ(points_of({"plain.h5:gzip"}), tiled);
  EXPECT_EQ(points_of({"plain.h5:lzf"}), tiled);
  EXPECT_TRUE(refused({"plain.h5"}, "several arrays"));
  EXPECT_TRUE(refused({"plain.h5:unwritten"}, "never written"));
  EXPECT_TRUE(refused({"plain.h5:bomb"}, "claim to expand"));
}

TEST_F(Binary, Hdf5NeverReadsAnotherFile) {
  for (const char* file : {"plain.h5:link", "plain.h5:external", "plain.h5:virtual"}) {
    EXPECT_TRUE(refused({file}, "another file")) << file;
  }
}

TEST_F(Binary, AnnData) {
  const Inputs inputs = read_inputs({.points = "cells.h5ad:obsm/X_pca",
                                     .alpha = "cells.h5ad:obs/weight",
                                     .labels = "cells.h5ad:obs/kind"});
  EXPECT_EQ(rows_of(inputs.points), kPoints);
  EXPECT_EQ(inputs.points.view.type, ElementType::f32);
  EXPECT_EQ(rows_of(inputs.alpha), (Rows{{1}, {3}, {7}}));
  EXPECT_EQ(inputs.labels.at(0).names, (Texts{"b2", "b10", "é"}));
  EXPECT_EQ(texts_of(inputs.row_names), (Texts{"r1", "r2", "r3"}));
  EXPECT_EQ(points_of({"cells-0.7.h5ad"}), kPoints);
  EXPECT_TRUE(refused({"cells.h5ad"}, "X is sparse"));
  EXPECT_TRUE(refused({"cells.h5ad:X"}, "obsm/X_pca (3 x 2)"));
}

TEST_F(Binary, AnnDataColumnsWithGaps) {
  EXPECT_EQ(labels_in("cells.h5ad:obs/gappy"), (Texts{"x", "NA"}));
  EXPECT_EQ(labels_in("cells.h5ad:obs/count"), (Texts{"10", "2"}));
  EXPECT_EQ(labels_in("cells.h5ad:obs/text"), (Texts{"x", "y"}));
  EXPECT_EQ(labels_in("cells.h5ad:obs/dose"), (Texts{"0.5", "10", "2"}));
  EXPECT_TRUE(refused({.points = "version1.npy", .labels = "cells.h5ad:obs/gappy"}, "row 1"));
  EXPECT_TRUE(refused({.points = "version1.npy", .alpha = "cells.h5ad:obs/count"}, "row 1"));
  EXPECT_TRUE(refused({.points = "version1.npy", .alpha = "cells.h5ad:obs/kind"}, "categories"));
}

TEST_F(Binary, FbinAndFvecs) {
  const std::string fbin = words({2, 2, bits(1), bits(2), bits(3), bits(5)});
  const std::string fvecs = words({2, bits(1), bits(2), 2, bits(3), bits(5)});
  for (const std::string& file : {save("a.fbin", fbin), save("a.FVECS", fvecs)}) {
    const Inputs inputs = read_inputs({file});
    EXPECT_EQ(rows_of(inputs.points), (Rows{{1, 2}, {3, 5}}));
    EXPECT_TRUE(inputs.points.mapped);
  }
  EXPECT_TRUE(refused({save("b.fbin", fbin.substr(0, 20))}, "claims 2 x 2"));
  EXPECT_TRUE(refused({save("b.fvecs", fvecs.substr(0, 20))}, "inside row 1"));
  EXPECT_TRUE(refused({save("b.fvecs", words({2, 0, 0, 1, 0, 0}))}, "row 1"));
  EXPECT_TRUE(refused({save("b.bin", fbin)}, "is binary"));
}

TEST_F(Binary, FbinWithCountsOf64Bits) {
  const std::string values = words({bits(1), bits(2), bits(3), bits(5), bits(7), bits(11)});
  const Inputs inputs = read_inputs({save("a.fbin", words({3, 0, 2, 0}) + values)});
  EXPECT_EQ(rows_of(inputs.points), kPoints);
  EXPECT_TRUE(inputs.points.mapped);
  EXPECT_EQ(points_of({save("a.u8bin", words({1, 0, 2, 0}) + "\7\13")}), (Rows{{7, 11}}));
  EXPECT_TRUE(refused({save("b.fbin", words({4, 0, 2, 0}) + values)}, "claims 4 x 2"));
}

TEST_F(Binary, VectorsOfBytes) {
  const std::string values = "\1\2\3\xff";
  EXPECT_EQ(points_of({save("a.u8bin", words({2, 2}) + values)}), (Rows{{1, 2}, {3, 255}}));
  EXPECT_EQ(points_of({save("a.i8bin", words({2, 2}) + values)}), (Rows{{1, 2}, {3, -1}}));
  EXPECT_EQ(points_of({save("a.bvecs", words({4}) + values)}), (Rows{{1, 2, 3, 255}}));
  EXPECT_EQ(labels_in(save("a.ibin", words({3, 1, 5, 5, 4}))), (Texts{"5", "5", "4"}));
  EXPECT_EQ(points_of({save("a.ivecs", words({2, 7, 11}))}), (Rows{{7, 11}}));
  EXPECT_TRUE(refused({save("b.u8bin", words({2, 3}) + values)}, "claims 2 x 3 uint8"));
  constexpr std::uint32_t kLikeGzip = 0x8b1f;
  EXPECT_EQ(points_of({save("c.u8bin", words({kLikeGzip, 1}) + std::string(kLikeGzip, '\7'))}),
            Rows(kLikeGzip, {7}));
}

TEST_F(Binary, Safetensors) {
  const Inputs inputs =
      read_inputs({.points = "tensors.safetensors", .labels = "tensors.safetensors"});
  EXPECT_EQ(rows_of(inputs.points), kPoints);
  EXPECT_EQ(inputs.points.view.type, ElementType::bf16);
  EXPECT_TRUE(inputs.points.mapped);
  EXPECT_EQ(labels_of(inputs), (Texts{"5", "5", "4"}));
  const auto tensor = [](const std::string& fields) {
    const std::string header = "{\"a\":{" + fields + "}}";
    return Request{
        save("a", words({static_cast<std::uint32_t>(header.size()), 0}) + header + "\1\2")};
  };
  EXPECT_EQ(points_of(tensor(R"("dtype":"U8","shape":[2],"data_offsets":[0,2])")),
            (Rows{{1}, {2}}));
  for (const char* fields :
       {R"("dtype":"U8","shape":[3],"data_offsets":[0,2])",
        R"("dtype":"U8","shape":[2],"data_offsets":[1,3])",
        R"("dtype":"U8","shape":[-2],"data_offsets":[0,2])", R"("dtype":"U8","shape":[2])"}) {
    EXPECT_TRUE(refused(tensor(fields), "damaged")) << fields;
  }
}

TEST_F(Binary, Gzip) {
  for (const char* file :
       {"pandas-index.csv.gz", "version1.npy.gz", "members.bvecs.gz", "matlab.mat.gz:X"}) {
    EXPECT_EQ(points_of({file}), kPoints) << file;
  }
  std::string bytes = contents("pandas-index.csv.gz");
  EXPECT_EQ(points_of({save("padded", bytes + std::string(9, '\0'))}), kPoints);
  for (std::size_t size = 2; size < bytes.size(); ++size) {
    EXPECT_TRUE(refused({save("a", bytes.substr(0, size))}, "cut short")) << size;
  }
  bytes[bytes.size() - 6] ^= 1;
  EXPECT_TRUE(refused({save("a", bytes)}, "cannot be decompressed"));
}

TEST_F(Binary, OneArrayInSeveralFiles) {
  const std::string column = "{'descr': '<i4', 'fortran_order': False, 'shape': (1,)}";
  save("part10.npy", npy("{'descr': '<f8', 'fortran_order': True, 'shape': (1, 2)}", 16));
  save("part9.npy", contents("version2.npy"));
  for (const std::uint32_t i : {8, 9, 10, 11}) {
    save("label" + std::to_string(i) + ".npy", npy(column, 0) + words({i / 10}));
  }
  const Inputs inputs = read_inputs({.points = "part*.npy", .labels = "label*.npy"});
  EXPECT_EQ(rows_of(inputs.points), (Rows{{1, 2}, {3, 5}, {7, 11}, {0, 0}}));
  EXPECT_EQ(labels_of(inputs), (Texts{"0", "0", "1", "1"}));
  EXPECT_TRUE(noted({"part*.npy"}, "in this order: part9.npy, part10.npy"));
  EXPECT_EQ(files_of("part*.npy"), (Texts{"part9.npy", "part10.npy"}));
  EXPECT_TRUE(read_inputs({"part?.npy"}).points.mapped);
  save("part11.npy", contents("transposed.npy"));
  EXPECT_TRUE(refused({"part*.npy"}, "part11.npy: has 3 columns"));
  EXPECT_TRUE(refused({"none*.npy"}, "no such file"));
}

TEST_F(Binary, MatlabVariablesAreAsMatlabShowsThem) {
  EXPECT_EQ(points_of({"matlab.mat"}), kPoints);
  for (const char* file : {"matlab.mat:column", "matlab.mat:row"}) {
    EXPECT_EQ(labels_in(file), (Texts{"5", "5", "4"})) << file;
    EXPECT_EQ(points_of({file}), (Rows{{5}, {5}, {4}})) << file;
  }
  EXPECT_EQ(rows_of(read_inputs({.points = "matlab.mat:X", .other_points = "matlab.mat:target"})
                        .other_points),
            (Rows{{1, 2}}));
  EXPECT_TRUE(refused({"matlab.mat:empty"}, "holds no values"));
  EXPECT_TRUE(refused({"matlab.mat:text"}, "neither plain numbers"));
}

TEST_F(Binary, NetcdfIsUnpackedAndItsFillValuesAreMissing) {
  EXPECT_EQ(points_of({"packed.nc"}), kPoints);
  EXPECT_EQ(labels_in("packed.nc:gappy"), (Texts{"5", "4"}));
  EXPECT_TRUE(refused({"packed.nc:gappy"}, "row 1, column 0 (from 0) holds the fill value -1"));
  EXPECT_TRUE(refused({"packed.nc:unfinished"}, "row 2, column 0 (from 0) holds the fill value"));
  EXPECT_EQ(read_inputs({"packed.nc:whole"}).points.view.type, ElementType::f32);
}

TEST_F(Binary, AnnDataFramesAndRecords) {
  const Inputs inputs = read_inputs({"frames.h5ad"});
  EXPECT_EQ(rows_of(inputs.points), kPoints);
  EXPECT_EQ(texts_of(inputs.points.column_names), (Texts{"x", "y"}));
  EXPECT_EQ(texts_of(inputs.row_names), (Texts{"r1", "r2", "r3"}));
  EXPECT_TRUE(noted({"frames.h5ad:obsm/frame"}, "not holding numbers: column 'kind'"));
  EXPECT_EQ(points_of({.points = "frames.h5ad:obsm/frame", .features = "y"}),
            (Rows{{2}, {5}, {11}}));
  EXPECT_EQ(labels_in("frames.h5ad:obsm/frame/kind"), (Texts{"a", "b", "a"}));
  EXPECT_TRUE(refused({"frames.h5ad:obsm/late"}, "row 0 (from 0) has more digits"));
  EXPECT_EQ(points_of({"cells-0.5.h5ad"}), kPoints);
  EXPECT_TRUE(refused({"cells-0.5.h5ad:obsm/X_pca"}, "AnnData before 0.7"));
}

TEST_F(Binary, NaIsALabelInEveryAnnDataEncoding) {
  for (const char* file : {"cells.h5ad:obs/gappy", "frames.h5ad:obs/plain"}) {
    EXPECT_EQ(labels_in(file), (Texts{"x", "NA"})) << file;
  }
}

TEST_F(Binary, OtherFormatsAreNamedWithALineThatConvertsThem) {
  EXPECT_TRUE(refused({save("a\".ply", "1 2 3\n")}, R"(trimesh.load("a\".ply")"));
  std::filesystem::create_directory("a.zarr");
  save("a.zarr/zarr.json", "{}");
  EXPECT_TRUE(refused({"a.zarr"}, R"(zarr.open("a.zarr")"));
  std::filesystem::create_directory("a.zarr/obs");
  EXPECT_TRUE(refused({"a.zarr:obsm/X_pca"}, "anndata.read_zarr"));
}

TEST_F(Binary, PointsAreCountedFromTheHeader) {
  const auto count_of = [](const std::string& file, bool transpose = false) {
    try {
      read_inputs({.points = file, .transpose = transpose, .admit = [](const PointCount& count) {
                     throw InputError(std::to_string(count.points) + (count.narrow ? " f32" : ""));
                   }});
    } catch (const InputError& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  EXPECT_EQ(count_of("plain.h5:bomb"), "1048576");  // Reading it would be refused.
  EXPECT_EQ(count_of("plain.h5:bomb", true), "1024");
  EXPECT_EQ(count_of("types.npz:big_f4"), "3 f32");
  EXPECT_EQ(count_of("version1.npy.gz"), "3");
  EXPECT_EQ(count_of("version*.npy"), "9");
}

TEST_F(Binary, ContentOutranksTheName) {
  EXPECT_EQ(points_of({save("a.csv", contents("version1.npy"))}), kPoints);
  EXPECT_EQ(points_of({save("a.npy", contents("zip64.npz"))}), kPoints);
  EXPECT_TRUE(refused({save("a.csv", "\x1f\x8b\x08")}, "decompress"));
  EXPECT_TRUE(refused({save("a.txt", "%%MatrixMarket matrix\n2 2 1\n1 1 5\n")}, "Matrix Market"));
}

}  // namespace
}  // namespace pairsum::io
