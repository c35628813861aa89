"""The manual's lines for Spack, against a stand-in that only records what the recipe declares."""

import os
import re
import sys
from pathlib import Path
from unittest.mock import MagicMock

ROOT = Path(__file__).resolve().parents[2]


class Package:
    """Has the variants of Spack's CudaPackage, and gives the names of CMake's options."""

    cuda_arch_values = ("70", "90")
    spec = prefix = MagicMock()

    def define(self, name, _):
        return name

    define_from_variant = define


def load(recipe, monkeypatch):
    """The recipe's classes, and the mock on which it has called its directives."""
    directives = MagicMock()
    modules = {
        "spack.package": MagicMock(__all__=[]),
        "spack_repo.builtin.build_systems.cmake": MagicMock(CMakePackage=type("CMake", (), {})),
        "spack_repo.builtin.build_systems.cuda": MagicMock(CudaPackage=Package),
    }
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    words = "conflicts depends_on extends requires run_after variant version when"
    names = {word: getattr(directives, word) for word in words.split()}
    names["__file__"] = recipe
    exec(recipe.read_text(), names)
    return names, directives


def test_the_recipe_fits_the_manual_and_the_build(example, monkeypatch):
    lines = r"spack repo add (\S+)\nspack install (\w+) (.*)\n"
    folder, name, choices = re.fullmatch(lines, example("spack")).groups()
    assert (ROOT / folder / "repo.yaml").is_file()
    names, directives = load(ROOT / folder / "packages" / name / "package.py", monkeypatch)
    variants = {call.args[0] for call in directives.variant.call_args_list} | {"cuda", "cuda_arch"}
    assert set(re.findall(r"[a-z_]+", choices)) <= variants

    package = names[name.title()]()
    assert Path(package.root_cmakelists_dir) == ROOT
    cache = Path(os.environ["PAIRSUM_BUILD_DIR"], "CMakeCache.txt").read_text()
    cached = dict(re.findall(r"^(\w+):\w+=(.*)", cache, re.MULTILINE))
    directives.version.assert_called_once_with(cached["CMAKE_PROJECT_VERSION"])
    own = {option for option in package.cmake_args() if option.startswith("PAIRSUM_")}
    assert own and own <= cached.keys()
