"""An installed copy works away from the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def test_the_built_wheel_holds_every_file_and_runs_the_demo(tmp_path):
    subprocess.run([sys.executable, "-m", "uv", "build", "--quiet", "--wheel", "-o", tmp_path, CHECKOUT], check=True)
    [wheel] = tmp_path.glob("*.whl")
    files = [path for path in (CHECKOUT / "attention_assets").rglob("*") if path.is_file()]
    expected = {path.relative_to(CHECKOUT).as_posix() for path in files if "__pycache__" not in path.parts}
    assert expected - set(zipfile.ZipFile(wheel).namelist()) == set()

    site = tmp_path / "site"
    install = ["uv", "pip", "install", "--quiet", "--no-deps", "--python", sys.executable, "--target", site, wheel]
    subprocess.run([sys.executable, "-m", *install], check=True)
    environment = os.environ | {"PYTHONPATH": str(site)}
    where = [sys.executable, "-c", "import attention_assets; print(attention_assets.__file__)"]
    assert subprocess.check_output(where, cwd=tmp_path, env=environment, text=True).startswith(str(site))
    printed = subprocess.check_output([site / "bin" / "attention", "demo"], cwd=tmp_path, env=environment, text=True)
    assert "topics over" in printed
    assert printed.rstrip().endswith("ui --data attention-demo")
    assert (tmp_path / "attention-demo" / "report.html").exists()
