"""The measures, the estimates and the files of a report. Needs matplotlib."""

import csv
import json
import re
import unittest
from urllib.parse import unquote
from xml.etree import ElementTree

from scaling_support import RELEASED, InFolder

# isort: split
import analysis
import records
import report

SAMPLE = RELEASED / "native-neuro-strong-r1-t1.json"


def record(ranks, seconds, flop_count=1e9, **changes):
    layout = {"ranks": ranks, "threads": 2, "seconds": seconds, "flop_count": flop_count}
    return {**json.loads(SAMPLE.read_bytes()), **layout, **changes}


def series_of(*runs):
    [study] = analysis.studies_of(map(records.measurement_of, runs))
    [series] = study.series
    return series


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


class Measures(unittest.TestCase):
    def assert_near(self, values, expected):
        for value, wanted in zip(values, expected, strict=True):
            self.assertAlmostEqual(value, wanted)

    def test_a_weak_study_with_repeats(self):
        larger = [record(4, seconds, 4e9, mode="weak") for seconds in (4, 2, 2.5)]
        series = series_of(record(1, 2, mode="weak"), *larger)
        point = series.points[1]
        self.assert_near(vars(series.speed_up(point)).values(), (2, 3.2, 4))
        self.assert_near(vars(series.efficiency(point)).values(), (0.5, 0.8, 1))
        self.assert_near(vars(series.cost_factor(point)).values(), (1, 1.25, 2))
        # 16 cores do twice the work of 8, for which they need 16 to 32 core-seconds if efficiency
        # holds. From 2 cores to 8 a unit of work went from 4 to at worst 8, so it may go to 40 / 3.
        self.assert_near(analysis.estimate(series, 16, 3600).core_hours, (32, 8 * 40 / 3))

    def test_core_hours_follow_a_job_that_obeys_amdahls_law(self):
        def hours(cores):
            return 1 + 64 / cores

        series = series_of(*(record(ranks, 3600 * hours(2 * ranks)) for ranks in (1, 4, 16)))
        for cores, low, basis in ((None, 96, "measured"), (16, 80, "inter"), (512, 96, "extra")):
            estimate = analysis.estimate(series, cores, 10)
            self.assert_near(
                estimate.core_hours, (10 * low, 10 * (cores or 32) * hours(cores or 32))
            )
            self.assertIn(basis, estimate.basis)


class Files(InFolder):
    def write(self, runs):
        report.write_report(runs, self.folder / "my page.html", None, 1)
        return (self.folder / "my page.html").read_text(encoding="utf-8")

    def test_released_records_give_a_page_whose_links_all_open(self):
        page = self.write(records.read_records([RELEASED]))
        for fact in (
            "1 image of 64 × 64, 1 step",
            "Plait 0.1.0 at f622c0a",
            "AMD EPYC",
            "core-hours",
        ):
            self.assertIn(fact, page)
        captions = " ".join(re.findall("<figcaption>([A-Za-z-]+)", page))
        self.assertEqual(captions, "Wall Speed-up Efficiency Cost Time Roofline Time Efficiency")
        links = [unquote(link) for link in re.findall('<a href="([^"]+)"', page)]
        self.assertEqual(len(links), 3 + 2 * 8)
        starts = {".pdf": b"%PDF", ".svg": b"<?xml", ".csv": b'"job"'}
        for link in links:
            self.assertTrue((self.folder / link).read_bytes().startswith(starts[link[-4:]]), link)
        summary = rows_of(self.folder / "my page-summary.csv")
        self.assertAlmostEqual(float(summary[1]["speed_up"]), 0.024366081 / 0.038261322)
        model = rows_of(self.folder / "my page-projections.csv")
        self.assertAlmostEqual(float(model[2]["efficiency"]), 24.950866944 / 6.2377782332 / 4)

    def test_names_stay_text(self):
        name = '=1+1,"<script>$\\x$</script>'
        machine = {"host": name, "processor": name}
        ladder = {"kind": "ladder", "preset": name, "gflops": {name: 1}}
        page = self.write([record(1, 2, strand=f"../{name}", preset=name, machine=machine), ladder])
        self.assertNotIn("<script>", page)
        [row] = rows_of(self.folder / "my page-runs.csv")
        self.assertEqual([row["preset"], row["host"]], [f"'{name}"] * 2)
        [drawing] = self.folder.glob("my page-figures/*-speed-up.svg")
        self.assertIn(name, "".join(ElementTree.parse(drawing).getroot().itertext()))

    def test_without_matplotlib_only_the_figures_are_missing(self):
        result = self.scaling("report", RELEASED, "--output=page.html")
        self.assertIn("lacks matplotlib", result.stderr)
        self.assertIn("<table>", (self.folder / "page.html").read_text(encoding="utf-8"))
        self.assertEqual(len(rows_of(self.folder / "page-runs.csv")), 2)

    def test_a_bad_record_is_named(self):
        good = SAMPLE.read_text()
        for message, content in {
            "is not JSON": good[:100],
            "holds the output of 2 separate runs": good * 2,
            "is not a record": "[]",
            "has format version 3": json.dumps(record(1, 1, format_version=3)),
            "lacks the key 'seconds'": good.replace('"seconds"', '"time"'),
            "is a damaged record": json.dumps(record(1, 0)),
        }.items():
            (self.folder / "bad.json").write_text(content)
            self.assert_refused(f"bad.json {message}", "report", ".")
