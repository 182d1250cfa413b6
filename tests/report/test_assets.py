import subprocess
import sys


def test_assets_load_without_importing_pandas_plotly_or_replay():
    program = """
import sys
from svr_online.pages.assets import get_plotly_path, bundle_scripts
assert get_plotly_path().is_file() and bundle_scripts()
print(*sys.modules)
"""
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"pandas", "plotly", "svr_online.replay"} & set(modules)
