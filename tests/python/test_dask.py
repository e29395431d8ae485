"""The manual's use of Dask, on two local workers, against one process."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
CHECK = """
        import os

        import pandas as pd

        from posterity import PFNRegressor

        whole = pd.read_csv("examples/faithful.csv")
        written = dd.read_parquet("labelled").compute()
        assert table.npartitions > 2
        assert written["cluster"].tolist() == fit.predict(whole).tolist()
        assert written["cluster"].nunique() == 2

        workers = Client.current().run(lambda: (os.getpid(), os.environ["OMP_NUM_THREADS"]))
        assert len({pid for pid, _ in workers.values()} - {os.getpid()}) == 2
        assert {threads for _, threads in workers.values()} == {"1"}

        model = PFNRegressor().fit(whole[["eruptions"]][:50], whole["waiting"][:50])
        means = table.map_partitions(lambda p: pd.Series(model.predict(p)), meta=(None, float))
        assert means.compute().tolist() == model.predict(whole).tolist()
"""


def test_workers_label_each_partition_as_one_process_does(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    page = (ROOT / "docs/long-tables.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"(?ms)^```python\n(.*?)^```", page)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "example.py").write_text(example + CHECK)
    subprocess.run([sys.executable, "example.py"], cwd=tmp_path, check=True)
