"""Turns measure.py's figures into Markdown tables, on stdout, and a plot of rate against d.

python tests/peers/render.py gpu.json --plot docs/rate.svg
"""

import argparse
from dataclasses import replace
from pathlib import Path

from cases import PRECISIONS, Case, by_dimension, headline
from results import Measurement, Results

TITLES = {
    "keops": "KeOps",
    "cdist": "torch.cdist",
    "compiled": "cuBLAS + torch.compile",
    "triton": "Triton",
    "sklearn": "scikit-learn",
    "tuned": "scikit-learn, tuned chunks",
    "pairsum": "pairsum",
}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = dict(
    zip(
        TITLES,
        ("#009e73", "#56b4e9", "#cc79a7", "#0072b2", "#56b4e9", "#0072b2", "#d55e00"),
        strict=True,
    )
)


def measured(results: Results, cases: list[Case]) -> list[Case]:
    """Those of the cases that have figures. After a trial run they have other numbers of points."""
    if not results.cases.keys() & {*headline(results.backend), *by_dimension(results.backend)}:
        cases = [replace(case, points=each.points) for case in cases for each in results.cases]
    return [case for case in dict.fromkeys(cases) if case in results.cases]


def tools_of(results: Results) -> list[str]:
    return [tool for tool in TITLES if any(results.rate(case, tool) for case in results.cases)]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def cell(measurement: Measurement | None) -> str:
    if measurement is None or measurement.rate is None:
        return "–" if measurement is None else "failed"
    error = "" if measurement.error is None else f" ({measurement.error:.0e})"
    return number(measurement.rate) + error


def title(case: Case) -> str:
    columns = [f"{case.columns:,} columns"] if case.columns > 1 else []
    return ", ".join([case.precision, f"d = {case.dim:,}", *columns, *case.oddities])


def table(results: Results, cases: list[Case], with_peers: bool) -> str:
    """Compares pairsum with the best peer, or else with itself on the plain case."""
    against = "the best peer" if with_peers else "uniform, Euclidean"
    tools = tools_of(results) if with_peers else ["pairsum"]
    rows = [["Case", "N", *(TITLES[tool] for tool in tools), f"Against {against}"]]
    rows.append(["---", *["--:"] * (len(tools) + 2)])
    for case in cases:
        if with_peers:
            base = max((results.rate(case, t) or 0 for t in tools if t != "pairsum"), default=0)
        else:
            base = results.rate(case.plain, "pairsum") or 0
        ours = results.rate(case, "pairsum")
        ratio = f"{ours / base:.2f}×" if ours and base else "–"
        cells = [cell(results.cases[case].get(tool)) for tool in tools]
        rows.append([title(case), f"{case.points:,}", *cells, ratio])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def markdown(results: Results) -> str:
    parts = [
        "Rates are in Gpair/s, with the worst relative error of the sampled sums in brackets. "
        "A dash was not measured.",
        "; ".join(dict.fromkeys(results.setups.values())) + ".",
    ]
    if results.ceilings:
        rates = ", ".join(f"{number(rate)} in {name}" for name, rate in results.ceilings.items())
        parts.append(f"cuBLAS multiplies large matrices at these TFLOP/s: {rates}.")
    main = measured(results, headline(results.backend))
    for cases, with_peers in (
        ([case for case in main if case.has_peers], True),
        ([case for case in main if case != case.plain], False),
        (measured(results, by_dimension(results.backend)), True),
    ):
        parts += [table(results, cases, with_peers)] if cases else []
    return "\n\n".join(parts)


def plot(results: Results, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    # Text stays text, and the same figures give the same file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pairsum"})
    figure = Figure(figsize=(9, 4), layout="constrained")
    sweep = measured(results, by_dimension(results.backend))
    for axes, precision in zip(figure.subplots(1, 2, sharey=True), PRECISIONS, strict=True):
        for tool in reversed(tools_of(results)):
            cases = [c for c in sweep if c.precision == precision and results.rate(c, tool)]
            axes.plot(
                [case.dim for case in cases],
                [results.rate(case, tool) for case in cases],
                marker="o",
                markersize=3,
                linewidth=2.5 if tool == "pairsum" else 1.2,
                color=COLOURS[tool],
                label=TITLES[tool],
            )
        axes.set(xscale="log", yscale="log", xlim=(0.8, 5000), xlabel="Features, d")
        axes.set_title(precision.replace("f", "float"))
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Gpair/s")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, frameon=False, loc="outside lower center", ncols=len(labels))
    figure.suptitle(results.setups.get("pairsum", ""), parse_math=False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("figures", type=Path)
    parser.add_argument("--plot", type=Path, help="an .svg or .png file to write")
    arguments = parser.parse_args()
    results = Results.load(arguments.figures)
    print(markdown(results))
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
